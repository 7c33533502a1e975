from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import cssim
from cssim import TaskTrained
from cssim.acquisition.hardware.base import as_hardware
from cssim.acquisition.settings import Noise
from cssim.core.parallel import on_one_thread
from cssim.priors.learning import TEMPERATURE, learn_prior
from cssim.priors.posterior import MeasuredFrame, Posterior, RowSpace
from cssim.sensing.optim.patterns.linear_estimate import Covariance, LinearEstimate
from cssim.sensing.trained import batch, objectives
from cssim.sensing.trained.block_loss import BlockLoss
from cssim.sensing.trained.mixture_loss import MixtureLoss, learn_halves
from cssim.sensing.trained.retrieval_loss import Collection, RetrievalLoss
from cssim.sensing.trained.sensor import TrainingSensor

_order = np.random.default_rng(0).permutation(1797)
X, LABELS = (part[_order] for part in load_digits(return_X_y=True))
TRAIN, TEST = X[:1200], X[1200:]
PHOTONS = {"photons": 2000, "read_noise": 3}
#: A noise and a device: white, coloured, and noise that depends on the patterns' brightness.
SENSORS = [({"snr_db": 10}, None), ({"signal_snr_db": 10}, None), (PHOTONS, "binary")]


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(MixtureLoss, "steps", 60)
    monkeypatch.setattr(MixtureLoss, "exchanges", 60)
    monkeypatch.setattr(BlockLoss, "steps", 30)


@cache
def prior():
    return learn_prior(TRAIN, LABELS[:1200])


def sensor_for(signals, noise, hardware=None):
    device = hardware and as_hardware(hardware)
    return TrainingSensor(signals, Noise(**noise), device, (8, 8), 0.0, 1e-3)


def some_rows(signals, hardware):
    rng = np.random.default_rng(1)
    if hardware:
        return rng.uniform(0.1, 0.9, (5, 64)) / 8
    rows = rng.standard_normal((5, 64)) / 8
    return rows + 1j * rng.standard_normal((5, 64)) / 8 if np.iscomplexobj(signals) else rows


def assert_gradient(loss, Phi, extras, step=1e-6, rel=1e-4):
    def evaluate(Phi, extras):
        return loss.gradient(Phi, extras, np.random.default_rng(2))

    _, gradient, of_extras = evaluate(Phi, extras)
    rng = np.random.default_rng(3)
    for _ in range(3):
        direction = rng.standard_normal(Phi.view(float).shape).view(Phi.dtype) / 8
        moves = {name: rng.standard_normal(extras[name].shape) for name in of_extras}
        ahead, behind = (
            evaluate(Phi + t * direction, extras | {k: extras[k] + t * moves[k] for k in moves})[0]
            for t in (step, -step)
        )
        slope = np.vdot(gradient, direction) + sum(np.vdot(of_extras[k], moves[k]) for k in moves)
        assert (ahead - behind) / (2 * step) == pytest.approx(slope.real, rel=rel)


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(("noise", "hardware"), [*SENSORS, ({"signal_snr_db": 10}, "complex")])
def test_mixture_gradient(classify, noise, hardware, monkeypatch):
    # The cut makes steps in the loss, and 20 coordinates leave some to the floor.
    monkeypatch.setattr(batch, "_NEGLIGIBLE", 1e-14)
    monkeypatch.setattr("cssim.sensing.trained.mixture_loss._LEADING", 20)
    signals = X[:110]
    if hardware == "complex":
        signals, hardware = signals + 1j * signals[:, ::-1], None
    classes = LABELS[:110] % 2
    first, second, spare = np.split(np.arange(110), [50, 100])
    halves = learn_halves(signals, classes, first, second, spare, np.random.default_rng(0))
    sensor = sensor_for(signals, noise, hardware)
    loss = MixtureLoss(halves, classify, sensor, 5, float)
    Phi = some_rows(signals, hardware)
    assert_gradient(loss, Phi, loss.refresh(Phi, {}))


@pytest.mark.parametrize(("noise", "hardware"), SENSORS)
def test_block_gradient(noise, hardware):
    sensor = sensor_for(X, noise, hardware)
    loss = BlockLoss(X, np.arange(50), np.arange(50, 60), (8, 8), sensor, float)
    Phi = some_rows(X, hardware)
    assert_gradient(loss, Phi, loss.refresh(Phi, {}))


@pytest.mark.parametrize("signals", [X[:120], X[:120] + 1j * X[120:240]])
def test_retrieval_gradient(signals):
    collection = Collection(signals[:100], signals[100:], k=4)
    Phi = some_rows(signals, None)
    sensor = sensor_for(signals, {"snr_db": 15}, "signs")
    loss = RetrievalLoss(collection, Phi, LinearEstimate(Covariance(signals)), sensor)
    assert_gradient(loss, Phi, loss.refresh(Phi, {}), step=3e-3, rel=0.02)


@pytest.mark.parametrize(("K", "M"), [(1, 1), (5, 7), (16, 2), (35, 20), (3, 110)])
def test_inverses_are_numpys(K, M):
    roots = np.random.default_rng(K).standard_normal((K, M, 2 * M))
    matrices = roots @ roots.mT
    inverses = matrices.astype(np.float32)
    assert batch._invert(inverses) == pytest.approx(np.linalg.slogdet(matrices)[1], abs=1e-4)
    assert inverses == pytest.approx(np.linalg.inv(matrices), abs=1e-4)


def test_batch_has_the_decoders_posterior():
    frame, mixtures = prior().family
    Phi = some_rows(X, None)
    measured = MeasuredFrame(frame, RowSpace(Phi, is_noisy=False))
    estimate = Posterior(measured, mixtures[2]).estimate(TEST @ Phi.T, TEMPERATURE)
    errors = (measured.signals([estimate], np.ones(1)) - TEST) / frame.scale
    ours = batch.Batch(
        batch.Model(frame, mixtures[2], 64, np.float32),
        batch.Readings(Phi, np.full(5, 1e-12), 0.0),
        ((TEST - frame.mean) / frame.scale).astype(np.float32),
        TEMPERATURE,
        np.random.default_rng(0),
    )
    Z = frame.coordinates(TEST, np.arange(len(TEST)))
    assert ours.squared_error(Z) == pytest.approx((errors**2).sum(axis=1).mean(), rel=2e-3)


def test_training_noise_is_the_sensors():
    patterns = (np.random.default_rng(0).random((5, 64)) < 0.4) / 8
    darker = patterns * (np.arange(64) < 40)
    noise = sensor_for(X, PHOTONS, "binary").noise_near(patterns)
    actual = cssim.Acquisition(8 * darker, X, hardware="binary", **PHOTONS).noise_variance
    assert noise["readings"] + darker @ noise["slope"] == pytest.approx(actual)


def error_of(task, design, hardware=None, **noise):
    sensor = cssim.Acquisition(design, TRAIN, hardware=hardware, **noise)
    Y = sensor.measure(TEST)
    if task == "classify":
        classifier = cssim.MixtureClassifier(sensor.Phi, sensor.covariance).fit_prior(prior())
        return 1 - classifier.score(Y, LABELS[1200:])
    if task == "retrieve":
        return (
            1 - cssim.Retriever(design).fit(TRAIN).recall(design.transform(TEST), TEST, 10).mean()
        )
    decoder = cssim.MixtureDecoder(sensor.Phi, sensor.covariance).fit_prior(prior())
    return np.mean((decoder.predict(Y) - TEST) ** 2)


@pytest.mark.parametrize(
    ("task", "hardware", "noise", "share"),
    [
        ("classify", None, {}, 0.7),
        ("classify", "signs", PHOTONS, 0.8),
        ("reconstruct", None, {"snr_db": 20}, 0.98),
        ("retrieve", None, {}, 0.95),
    ],
)
def test_beats_pca_on_new_signals(task, hardware, noise, share, quick):
    M = 8 if task == "retrieve" else 3  # With 3 rows, ranking does not beat PCA on these digits.
    trained = TaskTrained(M, task, hardware, noise).fit(TRAIN, LABELS[:1200])
    pca = cssim.PCA(M, on="points")
    rival = (cssim.Buildable(pca, hardware) if hardware else pca).fit(TRAIN)
    ours, theirs = (error_of(task, design, hardware, **noise) for design in (trained, rival))
    assert ours < share * theirs


def faint_feature():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    signals = 10 * rng.standard_normal((400, 8))
    signals[:, -1] = labels + 0.05 * rng.standard_normal(400)
    return signals, labels


@pytest.mark.parametrize(
    ("table", "M"), [(faint_feature(), 1), (faint_feature(), 2), (load_wine(return_X_y=True), 2)]
)
def test_features_in_mixed_units_classify_as_well_as_by_lda(table, M):
    signals, labels = table
    train, test = np.array_split(np.random.default_rng(3).permutation(len(labels)), 2)
    design = TaskTrained(M, "classify").fit(signals[train], labels[train])
    classifier = cssim.MixtureClassifier(design.components_).fit(signals[train], labels[train])
    lda = LinearDiscriminantAnalysis().fit(signals[train], labels[train])
    ours = classifier.score(design.transform(signals[test]), labels[test])
    assert ours >= lda.score(signals[test], labels[test]) - 0.03


@pytest.mark.parametrize("task", ["reconstruct", "classify", "retrieve", "image"])
@pytest.mark.parametrize("hardware", ["binary", "sparse", "pixels", "hadamard"])
def test_every_task_gives_patterns_that_the_device_can_show(task, hardware, quick):
    design = TaskTrained(4, task, hardware, PHOTONS, shape=(8, 8)).fit(X[:100], LABELS[:100])
    assert as_hardware(hardware).allows(design.patterns_, (8, 8))
    assert_array_equal(design.components_, design.mixing_ @ design.patterns_)
    assert np.isfinite(design.components_).all()
    assert np.isfinite(design.spare_loss_)


@pytest.mark.parametrize("task", ["reconstruct", "classify", "retrieve"])
@pytest.mark.parametrize("hardware", [None, "signs", "fourier"])
def test_complex_signals(task, hardware, quick):
    signals = X[:100] + 1j * X[100:200]
    design = TaskTrained(3, task, hardware, {"snr_db": 20}).fit(signals, LABELS[:100])
    assert np.iscomplexobj(design.patterns_) == (hardware != "signs")
    assert np.isfinite(design.spare_loss_)


def test_never_worse_on_spare_signals_than_its_start(monkeypatch):
    monkeypatch.setattr(MixtureLoss, "steps", 0)
    start = TaskTrained(4).fit(X[:150])
    monkeypatch.setattr(MixtureLoss, "steps", 24)
    monkeypatch.setattr(MixtureLoss, "free_rate", 100.0)
    assert_array_equal(TaskTrained(4).fit(X[:150]).components_, start.components_)


def test_a_sweep_learns_once_and_equals_single_fits_on_any_threads(quick, monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(1)
        return learn_halves(*arguments)

    monkeypatch.setattr(objectives, "learn_halves", counted)
    swept = TaskTrained(hardware="signs").sweep(X[:150], rows=[2, 5])
    assert len(calls) == 1
    alone = on_one_thread(lambda: TaskTrained(5, hardware="signs").fit(X[:150]))
    assert_array_equal(swept[1].components_, alone.components_)


@pytest.mark.parametrize("task", ["reconstruct", "classify", "retrieve", "image"])
def test_units_and_offset_change_nothing(task, quick):
    plain, moved = (
        TaskTrained(4, task).fit(signals, LABELS[:150]).spare_loss_
        for signals in (X[:150], 1e-20 * (X[:150] + 1e4))
    )
    assert moved == pytest.approx(plain, rel=0.1)


def test_too_few_signals_give_the_principal_axes_and_a_warning():
    with pytest.warns(cssim.DesignWarning, match="about 50 different signals"):
        design = TaskTrained(3).fit(np.tile(X[:20], (10, 1)))
    axes = np.linalg.svd(X[:20] - X[:20].mean(axis=0))[2][:3]
    assert abs(design.components_ @ axes.T) == pytest.approx(np.eye(3), abs=1e-6)
    assert design.spare_loss_ is None


@pytest.mark.parametrize(
    ("options", "signals", "message"),
    [
        ({"task": "classify"}, X, "labels are needed"),
        ({"task": "detect"}, X, "task must be"),
        ({"task": "image"}, X[:, :60], "not square"),
        ({"noise": {"snr": 10}}, X, "keys among snr_db"),
        ({"noise": PHOTONS}, X - 1, "never negative"),
        ({"hardware": {"kind": "sparse", "ones": 5}}, X, "5 ones in each column"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, signals, message, monkeypatch):
    monkeypatch.delattr(objectives, "spare_split")
    with pytest.raises(cssim.InputError, match=message):
        TaskTrained(3, **options).fit(signals)


@pytest.mark.parametrize("hardware", [None, "signs"])
def test_a_study_gives_its_task_noise_and_hardware(hardware, tmp_path, quick):
    scenario = {
        "signal": "digits",
        "sensing": ["trained", "pca"],
        "measurements": [3],
        "noise": PHOTONS if hardware else {"snr_db": 30},
        "task": {"kind": "classify", "classifier": "mixture"},
    }
    scenario |= {"hardware": hardware} if hardware else {}
    table = cssim.run(scenario, out=tmp_path, jobs=1).table
    trained, pca = table[table.metric == "error_rate"]["mean"]
    assert trained < 0.85 * pca


def test_free_rows_are_saved_as_a_plain_matrix(tmp_path, quick):
    design = TaskTrained(3).fit(X[:100])
    design.save(tmp_path / "rows.npy")
    assert [file.name for file in tmp_path.iterdir()] == ["rows.npy"]
    with pytest.raises(cssim.InputError):
        design.save(tmp_path / "rows.tif", shape=(8, 8))
