import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cssim.core.linalg import measure, squared_norms


@given(st.integers(0, 11), st.integers(40, 70), st.integers(1, 35), st.booleans())
def test_measure_is_the_product_for_any_shape_and_order(n, N, M, fortran):
    rng = np.random.default_rng(n * N * M)
    X, Phi = rng.standard_normal((n, N)), rng.standard_normal((M, N))
    found = measure(np.asfortranarray(X) if fortran else X, Phi)
    np.testing.assert_allclose(found, X @ Phi.T, atol=1e-12)


@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_measure_and_norms_match_numpy_across_threads(unit):
    rng = np.random.default_rng(0)
    X, Phi = unit * rng.standard_normal((3001, 901))[:, 1:], rng.standard_normal((3, 900))
    np.testing.assert_allclose(measure(X, Phi), X @ Phi.T, atol=1e-11)
    np.testing.assert_allclose(squared_norms(X), np.linalg.norm(X, axis=1) ** 2)
