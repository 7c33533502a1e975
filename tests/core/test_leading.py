import numpy as np
import pytest

from cssim.core import leading
from cssim.core.leading import leading_axes

N = 400
SPECTRA = {
    "in equal pairs": 0.7 ** (np.arange(N) // 2),
    "in equal fours": 1 / (1 + np.arange(N) // 4),
    "in tiny units": 1e-30 / (1 + np.arange(N) // 4),
    "flat": np.linspace(2, 1, N),
    "of low rank": np.maximum(5.0 - np.arange(N), 0),
    "with one giant": np.r_[1e9, 0.8 ** np.arange(N - 1)],
}


@pytest.mark.parametrize(("unit", "large"), [(0, 2000), (1j, 2000), (0, 100)])
@pytest.mark.parametrize("name", SPECTRA)
def test_leading_axes_of_a_known_spectrum(name, unit, large, monkeypatch):
    monkeypatch.setattr(leading, "_LARGE", large)
    values, parts = SPECTRA[name], np.random.default_rng(0).standard_normal((2, N, N))
    Q = np.linalg.qr(parts[0] + unit * parts[1])[0]
    moment = (Q * values) @ Q.conj().T
    axes = leading_axes(moment)
    for k in 8, 20:
        V = axes(k)
        np.testing.assert_allclose(V.conj().T @ V, np.eye(k), atol=1e-12)
        np.testing.assert_allclose(moment @ V, V * values[:k], atol=1e-12 * values[0])


def test_a_large_matrix_needs_no_decomposition(monkeypatch):
    monkeypatch.delattr(leading, "eigh")
    monkeypatch.setattr(leading, "_LARGE", 100)
    V = leading_axes(np.diag(SPECTRA["in equal pairs"]))(6)
    np.testing.assert_allclose(V[6:], 0, atol=1e-11)


def test_an_answer_does_not_depend_on_earlier_ones():
    A = np.random.default_rng(1).standard_normal((200, 150))
    axes = leading_axes(A.T @ A)
    assert axes(500).shape == (150, 150)
    np.testing.assert_array_equal(axes(5), leading_axes(A.T @ A)(5))
