import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cssim.core.linalg import inner, product, squared_norms


@given(st.integers(0, 11), st.integers(40, 70), st.integers(1, 35), st.booleans())
def test_product_is_numpys_for_any_shape_and_order(n, N, M, fortran):
    rng = np.random.default_rng(n * N * M)
    X, Phi = rng.standard_normal((n, N)), rng.standard_normal((M, N))
    found = product(np.asfortranarray(X) if fortran else X, Phi.T)
    np.testing.assert_allclose(found, X @ Phi.T, atol=1e-12)


@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_products_and_norms_match_numpy_across_threads(unit):
    rng = np.random.default_rng(0)
    X, Phi = unit * rng.standard_normal((3001, 901))[:, 1:], rng.standard_normal((3, 900))
    np.testing.assert_allclose(product(X, Phi.T), X @ Phi.T, atol=1e-11)
    np.testing.assert_allclose(squared_norms(X), np.linalg.norm(X, axis=1) ** 2)


@pytest.mark.parametrize("unit", [1, 1 + 2j])
@pytest.mark.parametrize("shape", [(3, 5), (9001, 33), (700, 300), (130, 2000)])
def test_products_in_blocks_match_numpy(shape, unit):
    rng = np.random.default_rng(0)
    A = rng.standard_normal(shape) + (unit - 1) * rng.standard_normal(shape)
    B = rng.standard_normal((shape[1], 17))
    np.testing.assert_allclose(product(A, B), A @ B, atol=1e-10)
    for C in A, A.T:
        if C.shape[1] < 1000:
            np.testing.assert_allclose(inner(C, C), C.conj().T @ C, atol=1e-9)
