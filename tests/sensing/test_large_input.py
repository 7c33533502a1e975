"""Sparse, single-precision and memory-mapped signals, taken as they come."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import cssim

rng = np.random.default_rng(0)


def peak_and_result(function):
    tracemalloc.start()
    try:
        result = function()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_a_sparse_matrix_is_not_made_dense(form):
    n = N = 20_000
    X = form((rng.random(n), (np.arange(n), rng.integers(N, size=n))), shape=(n, N))
    design = cssim.Gaussian(3).fit(np.zeros((1, N)))
    peak, Y = peak_and_result(lambda: design.transform(X))
    assert peak < n * N * 8 / 500
    assert_allclose(Y[:5], X[:5].toarray() @ design.components_.T)


@pytest.mark.parametrize(
    ("given", "rows", "expected"),
    [
        ("f4", "f8", "f4"),
        (">f4", "f8", "f4"),
        ("f4", "c16", "c8"),
        ("c8", "f8", "c8"),
        ("u1", "f8", "f8"),
        ("f2", "f8", "f8"),
        ("f8", "c16", "c16"),
    ],
)
def test_single_precision_stays_single(given, rows, expected):
    X = rng.integers(0, 200, (7, 5))
    design = cssim.Gaussian(2).fit(X.astype(rows))
    Y = design.transform(X.astype(given))
    assert Y.dtype == expected
    assert_allclose(Y, X @ design.components_.T, atol=1e-3)
    assert design.inverse_transform(Y).dtype == expected


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_bad_value_is_placed_in_any_block(form):
    X = np.ones((60_000, 40), np.float32)
    X[59_000, 3] = np.inf
    with pytest.raises(cssim.InputError, match=r"infinity, first at index \[59000, 3\]"):
        cssim.Gaussian(2).fit(X[:1]).transform(form(X))
    with pytest.raises(cssim.InputError, match=r"infinity, first at index \[59000, 3\]"):
        cssim.NuMax(n_components=2).fit(form(X))


def test_the_inverse_gives_the_least_energy_signals():
    X = rng.standard_normal((30, 8)) * 0.5 ** np.arange(8)
    design = cssim.NuMax(0.4).fit(X)
    assert design.n_components_ == len(design.components_) < 8
    Y = design.transform(X)
    assert_allclose(design.inverse_transform(Y), np.linalg.lstsq(design.components_, Y.T)[0].T)
    with pytest.raises(cssim.InputError, match="8 measurements"):
        design.inverse_transform(X)


def test_a_mapped_file_is_fitted_and_measured_in_less_than_its_size(tmp_path):
    shape = (1_000_000, 32)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, shape)
    rng.random(out=X, dtype=np.float32)
    X *= 0.7 ** np.arange(32, dtype=np.float32)
    small = cssim.NuMax(n_components=4).fit(X[:2000])
    peak, Y = peak_and_result(lambda: cssim.NuMax(n_components=4).fit_transform(X))
    assert peak < X.nbytes
    design = cssim.NuMax(n_components=4).fit(X)
    assert_array_equal(Y, design.transform(X))
    assert cssim.distortion(design, X[-500:]).mean < 1.03 * cssim.distortion(small, X[-500:]).mean
