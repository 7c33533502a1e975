import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import cssim
from cssim.acquisition.hardware.base import as_hardware
from cssim.sensing.trained import buildable

SHAPE = (8, 8)
N = 64
KINDS = ["signs", "binary", "grey", "sparse", "pixels", "hadamard", "dct", "fourier"]


def blobs(n, seed, dtype=float):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(1, 6, (n, 2, 1, 1))
    X = np.exp(-((np.indices(SHAPE) - centres) ** 2).sum(axis=1) / 5).reshape(n, N)
    return X * np.exp(1j * centres[:, 0, 0]) if dtype is complex else X


X = blobs(300, 0)
NEW = blobs(150, 1)
LABELS = (X[:, :32].sum(axis=1) > X[:, 32:].sum(axis=1)).astype(int)
ATOMS = np.random.default_rng(0).normal(size=(40, 24))


def distortions(Phi, X):
    def distances(Y):
        return pdist(np.ascontiguousarray(Y).view(float), "sqeuclidean")

    return abs(distances(X @ Phi.T) / distances(X) - 1)


def linear_error(Phi):
    return np.mean((cssim.LMMSE(Phi).fit(X).predict(NEW @ Phi.T) - NEW) ** 2)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("kind", KINDS)
def test_numax_is_built_for_any_hardware_and_audited_as_built(kind, dtype):
    train = blobs(200, 0, dtype)
    design = cssim.Buildable(cssim.NuMax(n_components=8), kind, shape=SHAPE).fit(train)
    assert design.hardware_.allows(design.patterns_.astype(dtype), SHAPE)
    assert_array_equal(design.components_, design.mixing_ @ design.patterns_)
    worst = distortions(design.components_, train).max()
    assert design.certificate_.distortion == pytest.approx(worst)
    new = blobs(100, 1, dtype)
    plain = cssim.Acquisition(design.design_, train, hardware=kind, shape=SHAPE)
    projected = distortions(plain.mixing @ plain.Phi, new).mean()
    assert distortions(design.components_, new).mean() < 0.8 * projected


@pytest.mark.parametrize("kind", ["signs", "binary", "grey"])
def test_mirrors_estimate_signals_nearly_as_well_as_free_principal_axes(kind):
    design = cssim.Buildable(cssim.PCA(on="points"), kind, n_components=6).fit(X)
    assert linear_error(design.patterns_) < 1.1 * linear_error(design.design_.components_)


def test_chosen_pixels_beat_qr_pivots_and_keep_to_the_mask():
    design = cssim.Buildable(cssim.PCA(6), "pixels").fit(X)
    assert linear_error(design.patterns_) < linear_error(cssim.QRPivots(6).fit(X).components_)
    left = np.indices(SHAPE)[1] < 3
    design = cssim.Buildable(cssim.PCA(6), {"kind": "pixels", "allowed": left}).fit(X)
    assert design.patterns_[:, left.ravel()].sum() == 6


@pytest.mark.parametrize("kind", ["signs", "sparse", "pixels"])
def test_rows_are_added_until_the_patterns_meet_delta(kind):
    design = cssim.Buildable(cssim.NuMax(0.1, objective="rank"), kind).fit(X)
    assert design.certificate_.converged
    assert distortions(design.components_, X).max() <= 0.1
    free = len(design.design_.components_)
    assert free <= len(design.patterns_) <= 3 * free


def test_a_delta_that_the_allowed_places_cannot_meet_is_said_to_be_missed():
    hardware = {"kind": "pixels", "allowed": np.arange(N) < 9}
    with pytest.warns(cssim.DesignWarning, match="as built, a limit is passed"):
        design = cssim.Buildable(cssim.NuMax(0.5), hardware).fit(X[:60])
    assert len(design.patterns_) == 9
    assert not design.certificate_.converged


def test_the_worst_case_stays_the_aim_of_the_mixing():
    worst, usual = (
        cssim.Buildable(cssim.NuMax(n_components=8, objective=objective), "signs").fit(X)
        for objective in ("worst", "trace")
    )
    assert worst.certificate_.distortion < usual.certificate_.distortion


def test_patterns_meet_mu():
    design = cssim.Buildable(cssim.CoherenceNuMax(mu=0.5), "signs").fit(ATOMS)
    assert cssim.coherence(design.components_ @ ATOMS.T).mutual <= 0.5
    assert len(design.patterns_) <= len(design.design_.components_) + 4


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    "designer",
    [
        cssim.NuMax(n_components=4),
        cssim.NuMax(n_components=4, pairs="directional"),
        cssim.NuMax(n_components=4, pairs="neighbors"),
        cssim.CoherenceNuMax(n_components=4),
    ],
    ids=str,
)
def test_designers_losses_against_finite_differences(designer, dtype):
    train = blobs(300, 0, dtype)
    rng = np.random.default_rng(0)
    rows = cssim.PCA(4).fit(train).components_
    loss = designer.goal(train, LABELS).loss(rows)
    mixing = (np.eye(4) + 0.2 * rng.normal(size=(4, 4))).astype(dtype)
    _, in_rows, in_extras = loss.gradient(rows, {"mixing": mixing}, rng)
    for gradient, value in (
        (in_rows, lambda step: loss.value(rows + step, {"mixing": mixing}, rng)),
        (in_extras["mixing"], lambda step: loss.value(rows, {"mixing": mixing + step}, rng)),
    ):
        step = gradient * (1 + rng.normal(size=gradient.shape))
        step *= 3e-3 / np.linalg.norm(step)
        change = (value(step) - value(-step)) / 2
        assert np.vdot(gradient, step).real == pytest.approx(change, rel=0.02)


@pytest.mark.parametrize(
    ("designer", "kind"),
    [
        (cssim.Rademacher(8), "signs"),
        (cssim.SparseBinary(8, ones=2), "sparse"),
        (cssim.SparseBinary(8), "binary"),
        (cssim.OrderedHadamard(8), "hadamard"),
        (cssim.OrderedHadamard(8), "binary"),
        (cssim.LowFrequency(8), "dct"),
        (cssim.VariableDensity(24, lines=True), {"kind": "fourier", "lines": True}),
        (cssim.VarianceOrder(8), "signs"),
        (cssim.QRPivots(8), "pixels"),
    ],
    ids=str,
)
def test_rows_that_the_hardware_can_show_are_kept(designer, kind):
    design = cssim.Buildable(designer, kind, shape=SHAPE).fit(X)
    assert_allclose(design.components_, design.design_.components_, atol=1e-12)


def test_random_rows_learn_nothing_from_the_signals():
    design = cssim.Buildable(cssim.Gaussian(8), "signs").fit(X)
    assert_array_equal(design.patterns_, np.sign(cssim.Gaussian(8).draw(N)))


def test_a_sweep_prepares_once_and_equals_single_fits(monkeypatch):
    made = []
    original = buildable.Covariance
    monkeypatch.setattr(
        buildable, "Covariance", lambda *a, **k: made.append(1) or original(*a, **k)
    )
    designs = cssim.Buildable(cssim.NuMax(), "binary").sweep(X, rows=[3, 6])
    assert len(made) == 1
    single = cssim.Buildable(cssim.NuMax(n_components=6), "binary").fit(X)
    assert_array_equal(designs[1].components_, single.components_)


def test_patterns_do_not_depend_on_the_signals_units_or_offset():
    designer = cssim.Buildable(cssim.PCA(5), "pixels")
    assert_array_equal(designer.fit(X).patterns_, designer.fit(1e-9 * (X + 50)).patterns_)


def test_it_saves_and_loads_whole(tmp_path):
    hardware = as_hardware({"kind": "pixels", "allowed": np.indices(SHAPE)[1] < 6})
    design = cssim.Buildable(cssim.NuMax(n_components=5), hardware, shape=SHAPE).fit(X)
    design.save(tmp_path / "design.npz")
    loaded = cssim.load(tmp_path / "design.npz")
    assert (loaded.hardware_, loaded.shape_) == (hardware, SHAPE)
    assert loaded.certificate_ == design.certificate_
    assert_array_equal(loaded.design_.components_, design.design_.components_)
    assert_array_equal(loaded.mixing_ @ loaded.patterns_, design.components_)
    assert_array_equal(loaded.fit(X).patterns_, design.patterns_)


def test_hardware_of_a_plug_in_needs_only_its_projection():
    @dataclass(frozen=True)
    class HalfOn(cssim.Hardware):
        def project(self, matrix, shape):
            return 1.0 * (matrix > np.median(matrix, axis=1, keepdims=True))

    design = cssim.Buildable(cssim.NuMax(n_components=6), HalfOn()).fit(X)
    assert_array_equal(design.patterns_.sum(axis=1), [N // 2] * 6)


@pytest.mark.parametrize("kind", ["signs", "sparse", "pixels", "dct"])
@pytest.mark.parametrize(("n", "M"), [(2, 2), (3, 5), (20, N), (200, N)])
@pytest.mark.parametrize("designer", [cssim.PCA(), cssim.NuMax()], ids=str)
def test_extreme_sizes(designer, n, M, kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        design = cssim.Buildable(designer, kind, n_components=M).fit(X[:n])
    assert design.patterns_.shape == (M, N)
    assert np.isfinite(design.mixing_).all()
    if M == N or isinstance(designer, cssim.NuMax):
        assert np.median(distortions(design.components_, X[:n])) < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((cssim.PCA(3), {"kind": "sparse", "ones": 4}), "4 ones"),
        ((cssim.PCA(3), None), "needs hardware"),
        (("pca", "signs"), "designer must be"),
        ((cssim.PCA(99), "signs"), "above the signal length"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(cssim.InputError, match=message):
        cssim.Buildable(*arguments).fit(X)


def test_a_random_learned_design_keeps_its_scale_on_the_signals():
    design = cssim.Buildable(cssim.Adagio(n_components=16), "signs").fit(X)
    assert_array_equal(design.patterns_, np.sign(design.design_.components_))
    assert distortions(design.components_, NEW).mean() < 0.1
