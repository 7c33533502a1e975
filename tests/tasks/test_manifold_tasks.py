import numpy as np
import pytest

from cssim import InputError
from cssim.acquisition.settings import Noise
from cssim.reconstruction.base import Recovery, Solver
from cssim.reconstruction.linear import LMMSESolver, PseudoInverseSolver
from cssim.reconstruction.manifold_search import ManifoldSolver
from cssim.signals.base import Samples
from cssim.signals.dataset import Dataset, Digits
from cssim.signals.manifolds.pulses import Pulse
from cssim.signals.manifolds.shapes import Disk, Square
from cssim.signals.union import Union
from cssim.tasks.base import Trials
from cssim.tasks.classify import Classify
from cssim.tasks.detect import Detect
from cssim.tasks.estimate import Estimate
from cssim.tasks.reconstruct import Reconstruct
from cssim.tasks.retrieve import Retrieve
from cssim.tasks.sensor import Sensor


def means(task, model, Phi, n=300, **noise):
    """Run a task as a study does, and return the mean of each metric that has values."""
    rng = np.random.default_rng(0)
    if np.isscalar(Phi):
        Phi = rng.normal(size=(Phi, model.n_features))
    task.check(model, None, Noise(**noise))
    sensor = Sensor(model, model.draw(300, rng), Phi, Noise(**noise))
    prepared, trials = task.prepare(sensor), Trials(model.draw(n, rng), rng)
    values = task.score(sensor, prepared, trials)
    assert set(values) == {metric.name for metric in task.metrics(model) if not metric.restates}
    task.pictures(sensor, prepared, trials)
    totals = {name: np.sum(v, axis=0) for name, v in values.items() if not np.isnan(v).all()}
    return {name: np.divide(*total) if total.ndim else total / n for name, total in totals.items()}


def test_solvers_rank_by_what_they_know():
    solvers = [None, ManifoldSolver(refine=False), LMMSESolver(), PseudoInverseSolver()]
    results = [means(Reconstruct(solver), Square(), 10) for solver in solvers]
    assert np.all(np.diff([result["nmse"] for result in results]) > 0)
    assert [result["success"] for result in results] == [1, 0, 0, 0]
    assert ["converged" in result for result in results] == [True, False, False, False]


def test_reconstruct_scores_any_solver_and_passes_on_its_note():
    class Half(Solver):
        def prepare(self, acquisition, model, train):
            return lambda Y, truth: Recovery(truth.X / 2, note="halved")

    signals = Samples(np.array([[3j, 4], [0, 0]]))
    sensor, trials = Sensor(Dataset(signals.X, offset=0), signals, np.eye(2)), Trials(signals, 0)
    task = Reconstruct(Half())
    values = task.score(sensor, task.prepare(sensor), trials)
    np.testing.assert_array_equal(values["nmse"], [[6.25, 25], [0, 0]])
    np.testing.assert_array_equal(values["median_error"], [0.5, np.nan])
    assert values["success"].tolist() == [False, True]
    assert trials.notes == {"halved"}


def test_reconstruct_refuses_an_answer_of_another_shape():
    signals = Samples(np.eye(2))
    sensor = Sensor(Dataset(signals.X), signals, np.eye(2))
    with pytest.raises(InputError, match=r"shape \(1, 2\), not \(2, 2\)"):
        Reconstruct().score(sensor, lambda Y, truth: Recovery(Y[:1]), Trials(signals, 0))


def test_refinement_removes_the_errors_of_sparse_samples():
    model = Union([Disk(), Square()])
    assert means(Classify(), model, 6)["error_rate"] > 0.05
    assert means(Classify(refine=True), model, 6)["error_rate"] == 0


def test_detection_meets_its_rates_and_knowing_the_signal_helps():
    known, unknown = (
        means(Detect(0.05, known), Pulse(), 12, 8000, snr_db=-3) for known in (True, False)
    )
    assert known["detection_rate"] == pytest.approx(known["detection_theory"], abs=0.02)
    assert known["detection_rate"] > unknown["detection_rate"] > 0.2
    for result in (known, unknown):
        assert result["false_alarm_rate"] == pytest.approx(0.05, abs=0.012)


def test_estimate_meets_the_bound_for_one_parameter():
    result = means(Estimate("column"), Disk(), 16, 2000, snr_db=40)
    assert result["rmse"] == pytest.approx(result["cramer_rao"], rel=0.15)


def test_estimate_wraps_poses_and_counts_wrong_classes():
    train = Samples(np.eye(2), np.array(["a", "b"]), np.array([[355.0], [100.0]]))
    trials = Trials(Samples(np.eye(2), np.array(["a", "a"]), np.array([[5.0], [70.0]])), 0)
    sensor, task = Sensor(Dataset(train.X), train, np.eye(2)), Estimate(period=360)
    values = task.score(sensor, task.prepare(sensor), trials)
    assert values["median_error"].tolist() == [10, 30]
    assert values["error_rate"].tolist() == [False, True]


def test_recall_is_full_only_without_compression():
    assert means(Retrieve(), Digits(), np.eye(64))["recall"] == 1
    assert means(Retrieve(), Digits(), 4)["recall"] < 0.6


@pytest.mark.parametrize(
    ("task", "model", "message"),
    [
        (Classify(), Disk(), "needs labels"),
        (Classify(refine=True), Dataset(np.eye(2), [0, 1]), "continuous"),
        (Detect(), Disk(), "needs noise"),
        (Estimate(), Dataset(np.eye(2)), "parameters"),
        (Estimate("x"), Disk(), "row, column"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(task, model, message):
    with pytest.raises(InputError, match=message):
        task.check(model, None, Noise())


@pytest.mark.parametrize(
    ("component", "name"), [(Retrieve, "k"), (ManifoldSolver, "n_starts"), (Detect, "false_alarm")]
)
def test_a_parameter_out_of_range_is_refused(component, name):
    with pytest.raises(InputError, match=f"{name} must"):
        component(**{name: 0})


@pytest.mark.parametrize("known", [True, False])
def test_a_coarse_quantiser_leaves_the_false_alarm_rate_as_asked(known):
    result = means(Detect(0.05, known), Pulse(), 12, 8000, snr_db=3, bits=2)
    assert result["false_alarm_rate"] == pytest.approx(0.05, abs=0.012)
