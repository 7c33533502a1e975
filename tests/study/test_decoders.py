"""A saved decoder gives the answers that its study scored."""

import pickle

import numpy as np
import pytest

import cssim
from cssim.study.run import plan_study, run_plan
from cssim.study.storage.decoders import decoder_of
from cssim.study.storage.store import Store
from cssim.study.trials.score_job import Batch

pytestmark = pytest.mark.usefixtures("no_figures")

TRIALS = 60
DIGITS = cssim.Digits().population
WORDS = np.array(["zero", "=1+1", "zwölf", "a,b"])[DIGITS.labels % 4]
NOISE = {"snr_db": 20, "signal_snr_db": 25, "bits": 8}
LIGHT = {"photons": 5000, "read_noise": 3, "gain_error": 0.02}
IN_DCT = {"kind": "digits", "dictionary": {"kind": "dct", "size": [8, 8]}}
COMPLEX = {"kind": "sparse", "dictionary": {"kind": "fourier", "size": 24}, "sparsity": 2}


def studied(folder, **scenario):
    """Return the first point's decoder, test signals, a device's readings, and the scores."""
    usual = {"signal": "digits", "train": 150, "sensing": "pca", "measurements": 8, "draws": 1}
    plan = plan_study(usual | {"trials": TRIALS, "pictures": []} | scenario)
    run_plan(plan, folder, 1, None)
    point = plan.points[0]
    with Store(folder) as store:
        decoder = decoder_of(point, store)
        scores = store.scores(point.key, point.recipe.metrics[0].name, 0, TRIALS)
        if decoder.answers == "signals":
            scores = store.scores(point.key, "nmse", 0, TRIALS)[:, 0]
        matrices = {0: store.arrays(point.design_keys[0])} if point.fits else {}
    batch = Batch(point.recipe, 0, TRIALS, matrices)
    trials = batch._draw_trials(point.source)(slice(None))
    sensor = batch.sensor(point.source, 0)
    rows = decoder.design.patterns_ if sensor.hardware else decoder.design.components_
    gain = np.linalg.norm(sensor.Phi) / np.linalg.norm(rows)
    return decoder, trials.signals, sensor.measure(trials.signals.X, trials.rng) / gain, scores


def all_answers(decoder, readings, folder):
    """Yield the answers by both methods, before saving, after loading, and from a copy."""
    decoder.save(folder / "design.npz")
    mixing = getattr(decoder.design, "mixing_", np.eye(readings.shape[1]))
    for each in (decoder, cssim.Decoder.load(folder), pickle.loads(pickle.dumps(decoder))):
        yield each.decode(readings @ mixing.T)
        yield each.decode_readings(readings)


def entries_of(path):
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


@pytest.mark.parametrize(
    ("solver", "scenario"),
    [
        ("mixture", {}),
        ("mixture", {"hardware": "signs", "noise": LIGHT, "sensing": "gaussian"}),
        ("lmmse", {"hardware": "binary", "noise": NOISE}),
        ("lmmse", {"signal": COMPLEX, "noise": NOISE, "sensing": "fourier"}),
        ("pseudo_inverse", {"sensing": "low_frequency"}),
        ("manifold_search", {"noise": NOISE}),
        (None, {"signal": {"kind": "pulse", "size": 32}, "sensing": "gaussian"}),
        (None, {"signal": IN_DCT, "noise": NOISE}),
        ("omp", {"signal": cssim.Digits(cssim.DCT((8, 8), 2)), "sensing": "gaussian"}),
    ],
)
def test_signals_have_the_errors_that_were_scored(tmp_path, solver, scenario):
    task = {"kind": "reconstruct", "solver": solver}
    decoder, truth, readings, errors = studied(tmp_path, task=task, **scenario)
    for X in all_answers(decoder, readings, tmp_path):
        assert (abs(X - truth.X) ** 2).sum(axis=1) == pytest.approx(errors, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("classifier", ["gmlc", "mixture"])
@pytest.mark.parametrize("sensor", [{"noise": NOISE}, {"hardware": "signs", "noise": LIGHT}])
def test_labels_have_the_errors_that_were_scored(tmp_path, classifier, sensor):
    task = {"kind": "classify", "classifier": classifier}
    signal = cssim.Dataset(DIGITS.X, WORDS)
    decoder, truth, readings, wrong = studied(
        tmp_path, signal=signal, task=task, measurements=4, **sensor
    )
    assert 0 < wrong.mean() < 0.7
    for labels in all_answers(decoder, readings, tmp_path):
        assert np.array_equal(labels != truth.labels, wrong)


def test_neighbours_are_rows_of_the_data_with_the_recall_that_was_scored(tmp_path):
    X = DIGITS.X + 1e-3 * np.random.default_rng(0).random(DIGITS.X.shape)  # No distances tie.
    task = {"kind": "retrieve", "k": 5}
    decoder, truth, readings, recall = studied(
        tmp_path, signal=X, task=task, hardware="signs", noise=NOISE
    )
    collection = np.flatnonzero(decoder.design.has_seen(X))
    distances = np.linalg.norm(truth.X[:, None] - X[collection], axis=2)
    true = collection[np.argsort(distances)[:, :5]]
    for found in all_answers(decoder, readings, tmp_path):
        shares = [np.isin(row, best).mean() for row, best in zip(found, true, strict=True)]
        assert shares == pytest.approx(recall)


@pytest.mark.parametrize(
    "task",
    ["retrieve", "classify", {"kind": "classify", "classifier": "mixture"}]
    + [{"kind": "reconstruct", "solver": solver} for solver in ("mixture", "lmmse", "omp")],
)
def test_the_file_holds_no_training_signal_and_opens_as_a_design(tmp_path, task):
    decoder, *_ = studied(tmp_path, signal=IN_DCT, task=task)
    decoder.save(tmp_path / "design.npz")
    for array in entries_of(tmp_path / "design.npz").values():
        assert array.shape[1:] != (64,) or not decoder.design.has_seen(array).any()
    design = cssim.load(tmp_path / "design.npz")
    assert np.array_equal(design.components_, decoder.design.components_)
    assert design.has_seen(DIGITS.X).sum() == 150
    sensing = {"kind": "file", "path": tmp_path / "design.npz"}
    with pytest.raises(cssim.InputError, match="fitted on some of the test signals"):
        cssim.run({"signal": "digits", "sensing": sensing, "task": "classify", "seed": 1})


@pytest.mark.parametrize("hardware", ["signs", {"kind": "grey", "bits": 3}, None])
def test_readings_of_exported_patterns_and_frames_decode_alike(tmp_path, hardware):
    tifffile = pytest.importorskip("tifffile")
    task = {"kind": "reconstruct", "solver": "lmmse"}
    sensing = "pca" if hardware else "rademacher"
    decoder, truth, *_ = studied(tmp_path, task=task, hardware=hardware, sensing=sensing)
    expected = decoder.decode(decoder.design.transform(truth.X))
    decoder.save(tmp_path / "design.npz")
    for name in ("patterns.npy", "patterns.tif"):
        cssim.load(tmp_path / "design.npz").save(tmp_path / name)
    patterns = np.load(tmp_path / "patterns.npy")
    frames = tifffile.imread(tmp_path / "patterns.tif").reshape(-1, 64)
    loaded = cssim.Decoder.load(tmp_path)
    assert np.allclose(loaded.decode_readings(truth.X @ patterns.T), expected)
    is_grey = len(frames) == 8
    found = loaded.decode_readings(truth.X @ frames.T, frames=is_grey)
    assert np.allclose(
        found, expected, atol=0.05 if is_grey else 1e-9
    )  # Eight bits round sevenths.
    with pytest.warns(UserWarning, match="much larger"):
        loaded.decode_readings(255 * truth.X @ patterns.T)


def test_a_mixing_that_drops_a_constant_reading_loses_nothing():
    from types import SimpleNamespace

    from cssim.tasks.decoder import _unmixing

    readings = np.column_stack([np.random.default_rng(0).random((20, 2)), np.full(20, 7.0)])
    mixing = np.array([[1.0, 2, 0], [3, 4, 0], [1, 1, 0]])
    unmixing = _unmixing(SimpleNamespace(mixing_=mixing), readings)
    assert np.allclose(readings @ mixing.T @ unmixing[:-1] + unmixing[-1], readings)


SOLVER = """
import cssim

@cssim.register("solver", "shrink")
class Shrink(cssim.Solver):
    def __init__(self, gain: float = 1.0):
        self.gain = gain
    def prepare(self, acquisition, model, train):
        mean = train.X.mean(axis=0)
        Phi = acquisition.Phi
        return lambda Y, truth: cssim.Recovery(mean + self.gain * (Y - Phi @ mean) @ Phi)
"""


def test_a_plug_in_solver_is_built_again_only_where_it_is_named(tmp_path):
    from cssim.study.scenario.catalogue import load_catalogue

    plugin = tmp_path / "shrink.py"
    plugin.write_text(SOLVER)
    task = {"kind": "reconstruct", "solver": {"kind": "shrink", "gain": 0.5}}
    decoder, truth, readings, errors = studied(tmp_path, task=task, plugins=[plugin])
    decoder.save(tmp_path / "design.npz")
    with pytest.raises(cssim.InputError, match="the solver 'shrink', which is a plug-in"):
        cssim.Decoder.load(tmp_path)
    X = cssim.Decoder.load(tmp_path, load_catalogue([plugin])).decode(readings)
    assert ((X - truth.X) ** 2).sum(axis=1) == pytest.approx(errors)


def test_what_a_file_cannot_hold_is_left_out_with_the_reason(tmp_path):
    path = tmp_path / "design.npz"
    decoder, truth, readings, _ = studied(tmp_path, signal=cssim.Pulse(32), task="reconstruct")
    assert np.allclose(decoder.decode(readings), truth.X, atol=1e-4)
    with pytest.warns(cssim.DesignWarning, match="only the design.*manifold"):
        decoder.save(path)
    with pytest.raises(cssim.InputError, match=r"only a design.*manifold"):
        cssim.Decoder.load(path)

    decoder, _, readings, _ = studied(tmp_path, task="distortion")
    decoder.save(path)
    assert cssim.load(path).n_components_ == 8
    for attempt in (lambda: decoder.decode(readings), lambda: cssim.Decoder.load(path)):
        with pytest.raises(cssim.InputError, match="its task gives no signals"):
            attempt()


def test_a_damaged_or_newer_file_gets_one_error(tmp_path):
    path = tmp_path / "design.npz"
    decoder, *_ = studied(tmp_path, task="classify")
    decoder.save(path)
    data = path.read_bytes()
    entries = entries_of(path)
    measured = next(array for array in entries.values() if array.shape == (150, 8))
    place = data.index(measured.tobytes()[:64]) + 99
    for damaged in (data[:-200], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(cssim.InputError, match=r"design\.npz: it cannot be read"):
            cssim.Decoder.load(path)
    np.savez(path, **entries | {"decoder_format": 2})
    with pytest.raises(cssim.InputError, match=r"format 2.*upgrade"):
        cssim.Decoder.load(path)
    decoder.design.save(path)
    with pytest.raises(cssim.InputError, match="holds no decoder"):
        cssim.Decoder.load(path)


def decode_command(capsys, *arguments):
    from cssim.cli.main import main

    with pytest.raises(SystemExit) as stop:
        main(["decode", *map(str, arguments)])
    return stop.value.code, "".join(capsys.readouterr())


def test_the_command_writes_signals_in_each_format(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("cssim.cli.decode._BLOCK_NUMBERS", 64 * 25)
    task = {"kind": "reconstruct", "solver": "lmmse"}
    decoder, _, readings, _ = studied(tmp_path, task=task, hardware="signs")
    decoder.save(tmp_path / "design.npz")
    table = np.column_stack([0.5 * np.arange(TRIALS), readings])
    names = ";".join(["time", *(f"r{k}" for k in range(8))])
    np.savetxt(tmp_path / "readings.csv", table, delimiter=";", header=names, comments="")
    for suffix in ("csv", "tsv", "npy", "npz", "mat", "tif"):
        out = tmp_path / f"signals.{suffix}"
        status, text = decode_command(capsys, tmp_path, tmp_path / "readings.csv", "--out", out)
        assert (status, "left out: time" in text) == (0, True)
        X = cssim.read_array(out, samples_axis=0)
        assert np.allclose(X.reshape(TRIALS, 64), decoder.decode_readings(readings), atol=1e-6)

    backward = tmp_path / "backward.csv"
    header = "r8,r7,r6,r5,r4,r3,r2,r1"
    np.savetxt(backward, readings[:, ::-1], delimiter=",", header=header, comments="")
    command = [tmp_path, backward, "--out", tmp_path / "ordered.npy"]
    status, text = decode_command(capsys, *command)
    assert (status, "--columns 'r1,r2,r3,r4,r5,r6,r7,r8'" in text) == (2, True)
    decode_command(capsys, *command, "--columns", "r1,r2,r3,r4,r5,r6,r7,r8")
    assert np.allclose(np.load(tmp_path / "ordered.npy"), np.load(tmp_path / "signals.npy"))


def test_the_command_keeps_labels_as_text_and_refuses_what_does_not_fit(tmp_path, capsys):
    import csv

    decoder, _, readings, _ = studied(
        tmp_path, signal=cssim.Dataset(DIGITS.X, WORDS), task="classify"
    )
    design = tmp_path / "design.npz"
    decoder.save(design)
    source = tmp_path / "readings.npy"
    out = tmp_path / "labels.csv"

    def decode(array, *options, out=out):
        np.save(source, array)
        return decode_command(capsys, design, source, "--out", out, *options)

    def written():
        with out.open(encoding="utf-8-sig", newline="") as file:
            return [cell for (cell,) in csv.reader(file)]

    for outcome, message in [
        (decode(readings.T), "transposed: say --samples-axis 1"),
        (decode(readings[:, :7]), "7 readings for each of 60 signals, but the design gives 8"),
        (decode(readings * 1j), "complex"),
        (decode(np.where(readings == readings[3, 2], np.nan, readings)), "NaN"),
        (decode(readings, "--force", out=source), "would replace the input"),
        (decode(readings, "--force", out=design), "would replace the input"),
        (decode(readings, out=tmp_path / "labels.tif"), "holds real pictures"),
        (decode(readings, out=tmp_path / "labels.doc"), "end its name in one of"),
    ]:
        assert (outcome[0], message in outcome[1]) == (2, True), outcome
    assert not list(tmp_path.glob("labels*"))

    expected = [label.replace("=", "'=") for label in decoder.decode(readings)]
    assert decode(readings.T, "--samples-axis", 1)[0] == 0
    assert written() == ["labels", *expected]
    assert set(expected) == {"zero", "'=1+1", "zwölf", "a,b"}
    assert "exists" in decode(readings)[1]
    assert decode(readings[:1].T, "--force")[0] == 0
    assert written() == ["labels", expected[0]]


def test_a_winner_that_is_random_goes_from_its_folder_to_labels(tmp_path, capsys):
    study = {"signal": "digits", "task": "classify", "sensing": "rademacher", "hardware": "signs"}
    search = {"measurements": [32], "target": {"error_rate": 0.2}, "reserve": 0.5, "trials": 100}
    results = cssim.run(study | search, tmp_path)
    cssim.load(tmp_path / "design.npz").save(tmp_path / "patterns.csv")
    patterns = np.loadtxt(tmp_path / "patterns.csv", delimiter=",")
    assert np.array_equal(patterns, results.design("rademacher").patterns_)
    np.save(tmp_path / "readings.npy", DIGITS.X @ patterns.T)
    decode_command(capsys, tmp_path, tmp_path / "readings.npy", "--out", tmp_path / "labels.npy")
    assert np.mean(np.load(tmp_path / "labels.npy") == DIGITS.labels) > 0.95
