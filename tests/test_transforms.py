from functools import reduce

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import cssim
from cssim.acquisition.transforms import TRANSFORMS, FourierTransform, HadamardTransform

SHAPES = [(1,), (16,), (4, 8), (8, 1), (2, 4, 2)]
ODD_SHAPES = [(7,), (5, 6), (6, 5), (3, 4, 3)]


def walsh(n):
    H = scipy.linalg.hadamard(n)
    return H[np.argsort((np.diff(H) != 0).sum(axis=1))] / n**0.5


def expected_matrix(name, shape, complex_signals):
    along_an_axis = {
        "hadamard": walsh,
        "dct": lambda n: scipy.fft.dct(np.eye(n), norm="ortho", axis=0),
        "fourier": lambda n: scipy.linalg.dft(n, "sqrtn"),
    }[name]
    F = reduce(np.kron, map(along_an_axis, shape))
    if name != "fourier" or complex_signals:
        return F
    is_sine = np.abs(F @ F.T).argmax(axis=1) < np.arange(len(F))
    rows = np.where(is_sine[:, None], F.imag, F.real)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("complex_signals", [False, True])
@pytest.mark.parametrize(
    ("name", "shape"),
    [(name, shape) for name in TRANSFORMS for shape in SHAPES]
    + [(name, shape) for name in ("dct", "fourier") for shape in ODD_SHAPES],
    ids=str,
)
def test_any_rows_are_those_of_scipys_matrices(name, shape, complex_signals):
    rng = np.random.default_rng(0)
    transform = TRANSFORMS[name](shape, complex_signals)
    expected = expected_matrix(name, shape, complex_signals)
    X = rng.normal(size=(3, transform.size)) * (1 + 1j if complex_signals else 1)
    assert_allclose(transform.analyse(X), X @ expected.T, atol=1e-12)
    for M in (transform.size, transform.size // 2 + 1):
        chosen = rng.permutation(transform.size)[:M]
        rows = transform.rows(chosen)
        assert rows.dtype == expected.dtype
        assert_allclose(rows, expected[chosen], atol=1e-12)
        assert_allclose(rows @ rows.conj().T, np.eye(M), atol=1e-12)


def test_a_shape_that_hadamard_does_not_fit_is_refused():
    with pytest.raises(cssim.InputError, match="powers of two, not 28 x 28"):
        HadamardTransform((28, 28))


@pytest.mark.parametrize("complex_signals", [False, True])
@pytest.mark.parametrize("shape", [(6, 4), (5, 3)])
def test_the_rows_of_a_line_hold_that_line_of_k_space(shape, complex_signals):
    transform = FourierTransform(shape, complex_signals)
    image = np.random.default_rng(0).normal(size=shape)
    rows = transform.rows(np.flatnonzero(transform.lines() == 1))
    kept = np.fft.fft2((rows.conj().T @ rows @ image.ravel()).reshape(shape))
    mask = np.isin(np.arange(shape[0]), [1] if complex_signals else [1, shape[0] - 1])
    assert_allclose(kept, mask[:, None] * np.fft.fft2(image), atol=1e-12)


def test_frequencies_rise_with_each_cosine_before_its_sine():
    assert_array_equal(FourierTransform((6,)).lowest_first(), [0, 1, 5, 2, 4, 3])
    assert_array_equal(FourierTransform((4, 4)).lowest_first()[:5], [0, 1, 3, 4, 12])
    assert_array_equal(HadamardTransform((2, 8)).lowest_first()[:6], [0, 1, 2, 3, 4, 8])
