"""From signals, a task and a target to a design."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import cssim
from cssim.cli.main import main
from cssim.core.registry import registered
from cssim.study.recommend import plan_recommendation
from cssim.study.scenario.catalogue import load_catalogue

pytestmark = pytest.mark.usefixtures("no_figures")

QUICK = {"sensing": ["gaussian", {"kind": "pca", "on": "points"}]}
PLUGIN = """
import numpy as np
import cssim

@cssim.register("designer", "last_axes")
class LastAxes(cssim.Designer):
    is_learned = False
    def __init__(self, n_components: int | None = None, step: int = 1):
        self.n_components, self.step = n_components, step
    @classmethod
    def candidates(cls, problem):
        return [{}, {"step": 2}] if problem.task == "classify" else []
    def _design(self, X, y):
        return np.roll(np.eye(X.shape[1]), 1 - self.step, axis=0)[::-1][: self.n_components]

@cssim.register("solver", "transpose")
class Transpose(cssim.Solver):
    @classmethod
    def candidates(cls, problem):
        return [{}]
    def prepare(self, acquisition, model, train):
        return lambda Y, truth: cssim.Recovery(Y @ acquisition.Phi)
"""


def hidden_classes(n=400):
    """Return signals whose class shows only in the last sample, which varies least."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    X = 10 * rng.standard_normal((n, 8))
    X[:, -1] = y + 0.05 * rng.standard_normal(n)
    return X, np.array(["cat", "dog"])[y]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds pets.csv and plain.npy."""
    monkeypatch.chdir(tmp_path)
    X, y = hidden_classes()
    pd.DataFrame(X, columns=list("abcdefgh")).assign(label=y).to_csv("pets.csv", index=False)
    np.save("plain.npy", X)

    def call(command):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_the_one_row_that_tells_the_classes_apart_is_found():
    X, y = hidden_classes(1400)
    best = cssim.recommend(X[:400], y[:400], task="classify", target=0.05)
    errors = np.mean(best.decode(X[400:] @ best.design.components_.T) != y[400:])
    assert best.M == 1 and best.reached
    assert best.interval[0] <= errors <= best.interval[1] < 0.1
    assert repr(best).startswith(f"Use the {best.label} design with the ")
    assert np.array_equal(best.results.design(best.label, 1).components_, best.design.components_)


def test_signals_in_a_subspace_need_its_dimension_under_signs():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((300, 5)) @ rng.standard_normal((5, 32))
    best = cssim.recommend(X, task="reconstruct", target=1e-3, hardware="signs")
    assert (best.M, best.label) == (5, "rademacher")
    assert set(np.unique(best.design.patterns_)) == {-1, 1}
    assert np.allclose(best.decode(best.design.transform(X)), X, atol=0.05)


def test_the_command_goes_from_a_table_to_decoded_readings(cli, tmp_path):
    status, text = cli("recommend pets.csv --task classify --target 5% --hardware pixels --out d")
    assert status == 0 and "with M = 1 row (" in text
    patterns = cssim.load("d/design.npz").patterns_
    assert np.array_equal(patterns, np.eye(8)[-1:])
    X, y = hidden_classes()
    np.savetxt("readings.csv", X @ patterns.T)
    assert cli("decode d readings.csv --out answers.csv")[0] == 0
    assert list(pd.read_csv("answers.csv").iloc[:, -1]) == list(y)
    assert all((tmp_path / "d" / name).exists() for name in ("needed.csv", "report.html"))

    design = (tmp_path / "d/design.npz").read_bytes()
    assert cli("report d")[0] == 0
    assert (tmp_path / "d/design.npz").read_bytes() == design


@pytest.mark.parametrize("kind", ["array", "recording"])
def test_the_scenario_that_is_left_runs_from_anywhere_without_new_work(kind, tmp_path, monkeypatch):
    digits = load_digits()
    labels = pd.Series(digits.target[:300]).map("digit {}".format)
    signals = {
        "array": (digits.images[:300], labels, "classify"),
        "recording": (cssim.Recording(digits.data[:40].ravel(), 8, split=0.6), None, "reconstruct"),
    }[kind]
    options = {"hardware": {"kind": "grey", "bits": 4}, "noise": {"snr_db": 30}, "overrides": QUICK}
    best = cssim.recommend(*signals, 0.2, out=tmp_path / "a", **options)
    assert best.verdict == cssim.recommend(*signals, 0.2, **options).verdict
    (tmp_path / "a").rename(tmp_path / "b")
    monkeypatch.chdir(tmp_path / "b")
    again = cssim.run("scenario.yaml", ".")
    assert again.record["computed"] == 0
    assert again.verdicts == best.results.verdicts


def test_an_edited_scenario_is_kept_when_the_question_is_asked_again(tmp_path):
    X, y = hidden_classes()
    cssim.recommend(X, y, "classify", 0.2, out=tmp_path, overrides=QUICK)
    cssim.recommend(X, y, "classify", 0.2, out=tmp_path, overrides=QUICK)
    assert not (tmp_path / "earlier").exists()
    edited = (tmp_path / "scenario.yaml").read_text() + "description: my notes\n"
    (tmp_path / "scenario.yaml").write_text(edited)
    cssim.recommend(X, y, "classify", 0.2, out=tmp_path, overrides=QUICK)
    assert (tmp_path / "earlier/scenario-1.yaml").read_text() == edited


def test_plug_ins_say_what_they_suit_and_can_win(cli, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    status, text = cli("recommend pets.csv --task classify --target 0.05 --plugin mine.py --out d")
    assert status == 0 and "Use the last_axes design" in text and "last_axes 2" in text
    question = {"signal": "digits", "task": "reconstruct", "target": 0.1, "plugins": ["mine.py"]}
    plan = plan_recommendation(question, (), None)
    assert plan.settings[0].sweep == {"task.solver": ["lmmse", "mixture", "transpose"]}
    assert not any("last_axes" in point.label for point in plan.points)


def test_overrides_shape_the_candidates_and_reach_into_them():
    question = {"signal": "digits", "task": "reconstruct", "target": {"prdn": 20}}
    overrides = [
        "signal.dictionary={kind: dct, size: [8, 8]}",
        "sensing.numax.n_pairs=500",
        "trials=77",
    ]
    plan = plan_recommendation(question, overrides, None)
    assert {"omp", "lasso"} <= set(plan.settings[0].sweep["task.solver"])
    designers = {point.label: point.recipe.designer for point in plan.points}
    assert designers["numax"].n_pairs == 500 and "coherence_numax" in designers
    assert plan.points[0].checkpoints == [77]
    assert not plan_recommendation(question, ["task.solver=lmmse"], None).settings[0].sweep


@pytest.mark.parametrize("task", ["classify", "reconstruct", "retrieve", "distortion"])
@pytest.mark.parametrize("shape", [(8, 8), (60,)])
def test_every_device_gets_a_random_baseline_and_learned_designs(task, shape):
    digits = load_digits()
    signal = cssim.Dataset(
        digits.data[:200, : np.prod(shape)].reshape(-1, *shape), digits.target[:200]
    )
    load_catalogue()
    for hardware in [None, *registered("hardware")]:
        if hardware != "hadamard" or shape == (8, 8):
            question = {"signal": signal, "task": task, "target": 0.5, "hardware": hardware}
            points = plan_recommendation(question, (), None).points
            designers = [point.recipe.designer for point in points]
            assert any(each.is_random and not each.is_learned for each in designers)
            assert {"pca", "numax"} <= {point.label for point in points}


def test_the_decoders_of_a_sweep_share_one_trained_design():
    question = {"signal": "digits", "task": "classify", "target": 0.1}
    trained = [p for p in plan_recommendation(question, (), None).points if p.label == "trained"]
    assert len({point.key for point in trained}) == 2
    assert len({point.fits[0] for point in trained}) == 1


def test_a_recommendation_on_a_cluster_is_the_same():
    distributed = pytest.importorskip("distributed")
    question = (*hidden_classes(), "classify", 0.2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", **options
    ) as cluster:
        remote = cssim.recommend(*question, scheduler=cluster.scheduler_address)
    local = cssim.recommend(*question)
    assert remote.verdict == local.verdict
    assert np.array_equal(remote.design.components_, local.design.components_)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("run pets.csv", "type `cssim recommend pets.csv --task"),
        ("run plain.npy", "type `cssim recommend plain.npy --task"),
        ("run .", "type `cssim recommend . --task"),
        ("recommend pets.csv --target 0.1", "Type --task and one of classify"),
        ("recommend pets.csv --task retrieve", "type --target 0.9 for recall"),
        ("recommend plain.npy --task classify --target 0.1", "type --labels"),
        ("recommend pets.csv --task classify --target 0.001", "or type --target 0.037"),
        ("recommend pets.csv --task retrieve --target 0.999", "or type --target 0.963"),
        ("recommend pets.csv --task classify --target 5", "for 5%, type --target 0.05"),
        ("recommend pets.csv --task classify --target 0,05", "as in --target 0.05"),
        ("recommend pets.csv --task reconstruct --target nan", "target"),
        ("recommend pets.csv --task classify --target nmse=0.1", "no metric 'nmse'"),
        ("recommend pets.csv --task retrieve --target .5 --set sweep.task.k=[1,2]", "cssim run"),
        ("recommend pets.csv --task retrieve --target .5 --window 4 --labels label", "labels"),
    ],
)
def test_an_incomplete_question_gets_one_message_that_says_what_to_type(
    cli, tmp_path, command, advice
):
    status, text = cli(command)
    assert status == 2 and advice in text
    assert text.count("\n") == 1
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("n", [3, 30, 200, 401])
def test_the_advised_number_of_signals_is_enough(n):
    def plan(count):
        question = {"signal": cssim.Dataset(*hidden_classes(count)), "task": "classify"}
        return plan_recommendation(question | {"target": 0.01}, (), None)

    with pytest.raises(cssim.InputError, match="too few") as error:
        plan(n)
    advised = int(str(error.value).partition("Give about ")[2].split()[0].replace(",", ""))
    assert plan(advised).points
    with pytest.raises(cssim.InputError, match="too few"):
        plan(advised - 20)


def test_one_long_signal_is_sent_to_recording():
    with pytest.raises(cssim.InputError, match=r"cssim\.Recording\(X, window"):
        cssim.recommend(np.arange(5000.0), task="reconstruct", target=0.1)


def test_a_file_of_signals_and_their_labels_needs_no_key(tmp_path):
    X, y = hidden_classes()
    np.savez(tmp_path / "pets.npz", X=X, y=y)
    signals = cssim.read_signals(tmp_path / "pets.npz")
    assert np.array_equal(signals.X, X) and np.array_equal(signals.labels, y)
    assert np.array_equal(cssim.read_array(tmp_path / "pets.npz"), X)
    np.savez(tmp_path / "two.npz", X=X, noise=X[:, 0])
    with pytest.raises(cssim.InputError, match="several arrays"):
        cssim.read_signals(tmp_path / "two.npz")
