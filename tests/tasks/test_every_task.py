"""What must hold for every registered task and solver."""

import numpy as np
import pytest
import pywt
from numpy.lib.stride_tricks import sliding_window_view

import cssim
from cssim.study.scenario.catalogue import load_catalogue

CATALOGUE = load_catalogue()
TASKS = [name for name, kind in CATALOGUE["task"].items() if kind.__module__.startswith("cssim.")]
SOLVERS = [
    name for name, kind in CATALOGUE["solver"].items() if kind.__module__.startswith("cssim.")
]
#: Sparse recovery and detection depend on where zero lies, by their definitions.
SPARSE = {"omp", "cosamp", "subspace_pursuit", "iht", "basis_pursuit", "lasso"}
DIGITS = cssim.Digits().population[:500]
STUDY = {"sensing": ["pca", "gaussian"], "measurements": [12], "trials": 100, "draws": 2}


def digits(gain=1.0, shift=0.0, dictionary=False):
    X = gain * DIGITS.X.reshape(-1, 8, 8) + shift
    model = cssim.Dataset(X, DIGITS.labels, parameters=DIGITS.X[:, 20])
    if dictionary:
        model.dictionary = cssim.DCT((8, 8))
    return model


def run_on_digits(task, gain=1.0, shift=0.0, **noise):
    solver = task.get("solver")
    model = digits(gain, shift, dictionary=solver in SPARSE)
    study = STUDY | {"signal": model, "task": task}
    if task["kind"] == "image":
        study |= {"test": model, "train": 300, "trials": 20}
    if task["kind"] != "distortion":
        study["noise"] = noise
    results = cssim.run(study)
    assert not results.failures
    return results.table


def every_task():
    tasks = [{"kind": name} for name in TASKS]
    tasks.append({"kind": "image", "prior": "patches"})
    tasks.append({"kind": "image", "solver": "lmmse"})
    tasks.append({"kind": "classify", "classifier": "mixture"})
    solvers = [name for name in SOLVERS if name != "oracle"]
    return tasks + [{"kind": "reconstruct", "solver": name} for name in solvers]


def name_of(task):
    return "-".join(map(str, task.values()))


@pytest.mark.parametrize("task", every_task(), ids=name_of)
def test_units_and_offset_change_no_metric(task):
    depends_on_zero = task["kind"] == "detect" or task.get("solver") in SPARSE
    plain = run_on_digits(task, snr_db=15, bits=6)
    changed = run_on_digits(task, 2048.0, 0.0 if depends_on_zero else 1e5, snr_db=15, bits=6)
    assert changed.metric.tolist() == plain.metric.tolist()
    assert np.all((plain.low - 1e-9 <= changed["mean"]) & (changed["mean"] <= plain.high + 1e-9))


class ShotNoise(cssim.NoiseModel):
    def add_noise(self, Y, X, sensor, rng):
        return Y + rng.poisson(1 + abs(Y)) - (1 + abs(Y))


@pytest.mark.parametrize("name", [name for name in TASKS if name != "distortion"])
def test_a_plug_in_noise_model_works_in_every_task(name):
    task = {"kind": name}
    noisy = run_on_digits(task, snr_db=40, model=ShotNoise())
    quiet = run_on_digits(task, snr_db=40)
    main = CATALOGUE["task"][name]().metrics(digits())[0]
    loss = (noisy["mean"] - quiet["mean"])[noisy.metric == main.name].sum()
    assert (-loss if main.higher_is_better else loss) > 0


@pytest.mark.parametrize("copies", [1, 2, 5])
@pytest.mark.parametrize(
    "task", [task for task in every_task() if task["kind"] in ("classify", "estimate")], ids=name_of
)
def test_labels_without_information_give_chance_whatever_the_copies(task, copies):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(400, 16)), (copies, 1))
    labels = np.tile(rng.integers(2, size=400), copies)
    sensing = [{"kind": "numax", "pairs": "inter-class"}, "gaussian"]
    model = cssim.Dataset(X, labels, parameters=labels)
    study = STUDY | {"signal": model, "task": task, "sensing": sensing, "trials": 1000}
    errors = cssim.run(study).table.query("metric == 'error_rate'")
    assert errors["mean"].to_numpy() == pytest.approx(0.5, abs=0.11)


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "oracle"])
def test_no_solver_profits_from_copies(solver):
    model = cssim.Dataset(np.tile(np.random.default_rng(0).normal(size=(150, 16)), (3, 1)))
    model.dictionary = cssim.DCT(16)
    task = {"kind": "reconstruct", "solver": solver}
    table = cssim.run(STUDY | {"signal": model, "task": task, "measurements": [4]}).table
    assert table.query("metric == 'nmse'")["mean"].min() > 0.68  # 4 of 16 dimensions leave 0.75.


def data_sets():
    rng = np.random.default_rng(0)
    ecg = pywt.data.ecg().astype(float)
    bursts = rng.normal(size=(600, 32)).cumsum(axis=1) * (rng.random((600, 1)) < 0.5)
    return {
        "digits": digits(),
        "patches": cssim.Patches(),
        "ecg": cssim.Recording(ecg, window=32),
        "ecg windows": cssim.Dataset(sliding_window_view(ecg, 16)[::16]),
        "silences": cssim.Dataset(bursts + 1e-4 * rng.normal(size=bursts.shape)),
    }


@pytest.mark.parametrize("name", data_sets())
def test_the_default_decoder_beats_the_training_mean(name):
    model = data_sets()[name]
    study = STUDY | {"signal": model, "task": "reconstruct", "measurements": [2, 8], "trials": 300}
    study["sensing"] = ["numax", "pca", "gaussian"]

    class Mean(cssim.Solver):
        def prepare(self, acquisition, model, train):
            return lambda Y, truth: cssim.Recovery(np.tile(train.X.mean(axis=0), (len(Y), 1)))

    default, mean = (
        cssim.run(study | {"task": task}).table.query("metric == 'nmse'")["mean"].to_numpy()
        for task in ("reconstruct", {"kind": "reconstruct", "solver": Mean()})
    )
    assert np.all(default < mean)


def test_errors_are_pooled_and_shown_in_the_fields_units():
    X = np.random.default_rng(0).normal(size=(200, 8)) * np.logspace(-6, 0, 200)[:, None]
    task = {"kind": "reconstruct", "solver": "pseudo_inverse"}
    signals = {"signal": cssim.Dataset(X[::2], offset=0), "test": X[1::2], "trials": 100}
    table = cssim.run(signals | {"sensing": [np.eye(3, 8)], "task": task}).table
    found = table.set_index("metric")["mean"]
    nmse = np.sum(X[1::2, 3:] ** 2) / np.sum(X[1::2] ** 2)
    assert found["nmse"] == pytest.approx(nmse)
    assert found["prdn"] == pytest.approx(100 * nmse**0.5)
    assert found["snr_db"] == pytest.approx(-10 * np.log10(nmse))


@pytest.mark.parametrize("name", TASKS)
def test_an_operator_gives_the_results_of_its_matrix(name, monkeypatch):
    study = STUDY | {"signal": digits(), "sensing": "hadamard", "task": name}
    if name == "reconstruct":
        study["task"] = {"kind": name, "solver": "lmmse"}
    if name == "image":
        study |= {"test": study["signal"], "train": 300, "trials": 20}
    if name != "distortion":
        study["noise"] = {"snr_db": 10, "signal_snr_db": 10}
    with_matrix = cssim.run(study).table
    monkeypatch.setattr("cssim.study.planning.build._LARGEST_MATRIX", 0)
    monkeypatch.setattr(cssim.Hadamard, "draw", None)
    assert cssim.run(study).table["mean"].to_numpy() == pytest.approx(with_matrix["mean"], abs=0.03)


def test_a_solver_learns_once_and_a_designer_may_ask_for_the_sensor(tmp_path):
    class Mean(cssim.LearningSolver):
        def learn(self, model, train):
            with (tmp_path / "lessons").open("a") as file:
                file.write("x")
            return {"mean": train.X.mean(axis=0)}

        def decoder(self, acquisition, model, train, prior):
            assert np.array_equal(prior["mean"], train.X.mean(axis=0))
            return lambda Y, truth: cssim.Recovery(np.tile(prior["mean"], (len(Y), 1)))

    class RowsByNoise(cssim.Designer):
        needs_context = True

        def _design(self, X, y):
            return np.eye(int(self.context.noise.snr_db), X.shape[1])

    study = STUDY | {"signal": digits(), "sensing": [RowsByNoise(), "gaussian"], "repeats": 2}
    study |= {"task": {"kind": "reconstruct", "solver": Mean()}, "sweep": {"noise.snr_db": [3, 5]}}
    assert sorted(set(cssim.run(study).table.M)) == [3, 5, 12]
    assert (tmp_path / "lessons").read_text() == "xx"


def test_a_range_for_each_row_keeps_the_classes_of_digits_on_an_offset():
    all_digits = cssim.Digits().population
    study = {"signal": cssim.Dataset(all_digits.X + 100, all_digits.labels), "sensing": "pca"}
    results = cssim.run(study | {"measurements": 16, "task": "classify", "noise": {"bits": 8}})
    assert results.table.query("metric == 'error_rate'")["mean"].item() < 0.035


def test_an_ecg_needs_the_same_rows_in_millivolts_and_in_counts(data_dir):
    millivolts = cssim.Recording(data_dir / "ecg" / "100.hea").test_population.X
    study = {"sensing": "pca", "measurements": [48, 64, 96], "target": {"prdn": 20}}
    study |= {"task": {"kind": "reconstruct", "solver": "lmmse"}, "noise": {"bits": 4}}
    first, second = (
        cssim.run(study | {"signal": X}).needed.M.item()
        for X in (millivolts, np.round(200 * millivolts + 1024))
    )
    assert first == second and 48 < first < 96
