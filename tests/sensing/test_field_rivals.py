"""The designs that cameras, scanners and telemetry use."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import cssim

SIDE = 8


def smooth(n, N, seed=0):
    noise = np.random.default_rng(seed).normal(size=(n, N))
    return scipy.ndimage.gaussian_filter1d(noise, 2, mode="wrap")


def hadamard_patterns(order, M=None):
    Phi = cssim.OrderedHadamard(M, order, (SIDE, SIDE)).draw(SIDE**2)
    return np.rint(Phi * SIDE).reshape(-1, SIDE, SIDE)


def sign_changes(rows):
    return (np.diff(rows) != 0).sum(axis=-1)


def k_space_mask(design):
    Phi = design.draw(np.prod(design.shape), complex_data=True)
    return np.abs(np.fft.ifft2(Phi.reshape(-1, *design.shape))).sum(axis=0) > 1e-9


@pytest.mark.parametrize("order", ["zigzag", "cake-cutting", "sequency"])
def test_each_order_holds_every_hadamard_row_once(order):
    patterns = hadamard_patterns(order)
    assert {*map(tuple, patterns.reshape(64, 64))} == {*map(tuple, scipy.linalg.hadamard(64))}
    assert_array_equal(hadamard_patterns(order, 10), patterns[:10])
    assert_array_equal(sign_changes(cssim.OrderedHadamard(order=order).draw(16)), range(16))


def test_the_three_orders_are_as_published():
    assert_array_equal(sign_changes(hadamard_patterns("sequency").reshape(64, 64)), range(64))
    pieces = [
        scipy.ndimage.label(pattern > 0)[1] + scipy.ndimage.label(pattern < 0)[1]
        for pattern in hadamard_patterns("cake-cutting")
    ]
    assert pieces == sorted(pieces)
    zigzag = hadamard_patterns("zigzag")
    places = SIDE * sign_changes(zigzag[:, :, 0]) + sign_changes(zigzag[:, 0])
    jpeg = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5]
    assert places[:16].tolist() == jpeg and places[-4:].tolist() == [47, 55, 62, 63]


def test_low_frequencies_are_those_of_scipys_transforms():
    image = smooth(8, 8)
    cosines = cssim.LowFrequency(4, shape=(8, 8)).fit_transform(image.reshape(1, -1))
    assert_allclose(cosines[0], scipy.fft.dctn(image, norm="ortho")[:2, :2].ravel())
    Phi = cssim.LowFrequency(13, "fourier", (8, 8)).draw(64)
    k = np.fft.fftfreq(8, 1 / 8)
    disc = np.hypot(k[:, None], k) <= 2
    assert_allclose(Phi.T @ Phi @ image.ravel(), np.fft.ifft2(disc * np.fft.fft2(image)).ravel())


@pytest.mark.parametrize("basis", ["hadamard", "dct", "fourier"])
def test_variance_order_keeps_the_rows_that_vary_most(basis):
    X = smooth(200, 16) * np.arange(16) + 50
    every = cssim.VarianceOrder(basis=basis, shape=(4, 4)).fit(X)
    assert_allclose(every.components_ @ every.components_.T, np.eye(16), atol=1e-12)
    assert (np.diff(every.transform(X).var(axis=0)) <= 0).all()


def test_variable_density_fills_the_centre_and_thins_out():
    k = np.fft.fftfreq(16, 1 / 16)
    radii = np.hypot(k[:, None], k)
    masks = [k_space_mask(cssim.VariableDensity(64, seed, shape=(16, 16))) for seed in range(50)]
    assert all(mask.sum() == 64 and mask[radii < 2.5].all() for mask in masks)
    rings = [np.mean(masks, axis=0)[abs(radii - r) < 1].mean() for r in (4, 6, 8)]
    assert rings[0] > 1.5 * rings[1] > 2 * rings[2] > 0


def test_frequencies_are_drawn_by_their_weights():
    designs = (cssim.VariableDensity(2, seed, centre=0.5) for seed in range(600))
    second = [abs(np.fft.ifft(design.draw(7, True)[1])).argmax() for design in designs]
    weights = np.array([1, 2, 3, 3, 2, 1]) ** -2.0
    assert_allclose(np.bincount(second)[1:] / 600, weights / weights.sum(), atol=0.05)


def test_line_masks_take_whole_lines_for_real_and_complex_signals():
    design = cssim.VariableDensity(5 * 6, lines=True, shape=(15, 6))
    Phi = design.draw(90)
    seen = np.abs(np.fft.fft2(Phi.reshape(-1, 15, 6))).sum(axis=0) > 1e-9
    for mask in (k_space_mask(design), seen):
        assert mask.all(axis=1).sum() == mask.any(axis=1).sum() == 5 and mask[0].all()


def test_sparse_binary_spreads_its_ones_evenly():
    Phi = cssim.SparseBinary(10, ones=3).draw(20_000)
    assert_allclose(np.sort(Phi, axis=0).T, np.tile([0] * 7 + [3**-0.5] * 3, (20_000, 1)))
    together = Phi @ Phi.T * 3 / 20_000
    assert_allclose(together, np.where(np.eye(10), 3 / 10, 3 / 10 * 2 / 9), atol=0.01)


def test_rakeness_rows_have_the_published_correlation():
    X = smooth(4000, 24)
    designs = (cssim.Rakeness(24, seed).fit(X) for seed in range(300))
    signs = np.vstack([design.components_ for design in designs]) * 24**0.5
    assert_allclose(np.abs(signs), 1)
    wanted = (np.corrcoef(X.T) + np.eye(24)) / 2
    assert_allclose(signs.T @ signs / len(signs), wanted, atol=0.06)


@pytest.mark.parametrize("n", [15, 200])
def test_qr_pivots_are_pysensors(n):
    pysensors = pytest.importorskip("pysensors")
    X = smooth(n, 40) * np.linspace(1, 2, 40)
    basis = pysensors.basis.SVD(n_basis_modes=6, algorithm="arpack")
    peer = pysensors.SSPOR(basis, n_sensors=6).fit(X - X.mean(axis=0))
    chosen = cssim.QRPivots(6).fit(X).components_.argmax(axis=1)
    assert_array_equal(chosen, peer.get_selected_sensors())


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (cssim.OrderedHadamard(4, shape=(6, 6)), "powers of two, not 6 x 6"),
        (cssim.VarianceOrder(4), "powers of two, not 36"),
        (cssim.LowFrequency(4, shape=(5, 5)), "shape is 5 x 5, but the signals have length 36"),
        (cssim.VariableDensity(4, lines=True), "two axes"),
        (cssim.SparseBinary(4, ones=5), "ones is 5"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_work(design, message):
    with pytest.raises(cssim.InputError, match=message):
        design.check(36)


def test_an_ordered_design_is_saved_with_its_shape(tmp_path):
    design = cssim.OrderedHadamard(5, shape=(4, 4)).fit(np.ones((1, 16)))
    design.save(tmp_path / "a.npz")
    assert_array_equal(cssim.load(tmp_path / "a.npz").draw(16), design.components_)


def test_a_study_supplies_the_shape():
    def errors(**options):
        kinds = ["ordered_hadamard", "low_frequency", "variable_density"]
        sensing = [{"kind": kind} | options for kind in kinds]
        sensing.insert(0, {"kind": "variance_order", "basis": "dct"} | options)
        study = {"signal": "disk", "train": 50, "sensing": sensing, "measurements": [10]}
        table = cssim.run(study | {"task": "distortion", "trials": 50, "draws": 1}).table
        return table[table.metric == "distortion"]["mean"].to_numpy()

    assert_array_equal(errors()[:3], errors(shape=[16, 16])[:3])
    assert (errors() != errors(shape=[256])).all()


def test_a_study_applies_a_large_ordered_design_without_its_matrix():
    signal = {"kind": "sparse", "sparsity": 2, "dictionary": {"kind": "dct", "size": [512, 512]}}
    study = {"signal": signal, "train": 2, "sensing": ["ordered_hadamard"], "task": "distortion"}
    table = cssim.run(study | {"measurements": [512**2], "trials": 4}).table
    assert table[table.metric == "distortion"]["mean"].item() < 1e-9
