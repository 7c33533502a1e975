"""Testing a user's operator, and giving it the one form that the solvers work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import norm

from cssim.acquisition.row_operator import RowMap, RowOperator
from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers, make_rng

#: The relative difference that the tests allow. Operators that compute in single precision stay
#: well within it.
_TEST_TOL = 1e-4


@dataclass(frozen=True)
class CheckedOperator:
    """An operator whose adjoint has passed the dot test.

    Attributes
    ----------
    products : RowOperator
        The operator, on batches of rows.
    splits_measurements : bool
        Whether the user's operator takes real coefficients to M complex measurements. `products`
        then gives their 2 M real and imaginary parts, in turn.
    is_complex_linear : bool
        False for an operator on complex coefficients that is linear over the reals only, such as
        one that conjugates them. No complex matrix does the same.
    """

    products: RowOperator
    splits_measurements: bool = False
    is_complex_linear: bool = True


def check_operator(A: Any) -> CheckedOperator:
    """Find out over which field a SciPy or PyLops operator is linear, and test its adjoint."""
    M, K = A.shape
    if not M or not K:
        raise InputError(f"A must be 2-D, (M, K), and not empty, but has shape {A.shape}")
    forward: RowMap
    adjoint: RowMap
    if isinstance(A, RowOperator):
        forward, adjoint = A.forward, A.backward
    else:
        forward, adjoint = _row_by_row(A.matvec, M), _row_by_row(A.rmatvec, K)
    rng = make_rng(0, "probe")
    x = rng.standard_normal((1, K))
    image = as_numbers(forward(x), "A's product with a random vector")
    try:
        if np.iscomplexobj(image) or np.dtype(A.dtype).kind == "c":
            operator = _complex_operator((M, K), forward, adjoint, x, image, rng)
        else:
            operator = CheckedOperator(RowOperator((M, K), float, forward, _real_part(adjoint)))
        _dot_test(operator.products, rng)
    except NotImplementedError:
        raise InputError("A is an operator without an adjoint: define its rmatvec") from None
    return operator


def gaussian_rows(rng: np.random.Generator, count: int, length: int, dtype: Any) -> Array:
    """Return real or complex Gaussian rows whose entries have variance 1."""
    if np.dtype(dtype).kind == "c":
        return rng.standard_normal((count, 2 * length)).view(complex) / np.sqrt(2)
    return rng.standard_normal((count, length))


def _row_by_row(product: Callable[[Array], Array], length: int) -> RowMap:
    """Apply a product to each row as a 1-D vector.

    SciPy's own ``matmat`` passes columns of shape (K, 1), which a function that was written for
    vectors, such as an FFT, gets wrong without an error.
    """

    def apply(rows: Array) -> Array:
        results = np.array([product(row) for row in rows]).reshape(len(rows), length)
        return results.astype(np.result_type(results, float), copy=False)

    return apply


def _real_part(function: RowMap) -> RowMap:
    return lambda rows: np.ascontiguousarray(function(rows).real)


def _complex_operator(
    shape: tuple[int, int],
    forward: RowMap,
    adjoint: RowMap,
    x: Array,
    image: Array,
    rng: np.random.Generator,
) -> CheckedOperator:
    """Classify an operator with complex measurements, given its `image` of a real row x."""
    M, K = shape
    back = adjoint(gaussian_rows(rng, 1, M, complex))
    # An operator on real coefficients may refuse complex ones, so its adjoint is asked first.
    if not _is_negligible(back.imag, back):
        turned = forward(1j * x)
        if not _is_negligible(turned, image):
            products = RowOperator(
                shape,
                complex,
                lambda X: forward(X).astype(complex, copy=False),
                lambda Y: adjoint(Y).astype(complex, copy=False),
            )
            is_linear = _is_negligible(turned - 1j * image, image)
            return CheckedOperator(products, is_complex_linear=is_linear)
    products = RowOperator(
        (2 * M, K),
        float,
        lambda X: np.ascontiguousarray(forward(X), complex).view(float),
        _real_part(lambda Y: adjoint(Y.view(complex))),
    )
    return CheckedOperator(products, splits_measurements=True)


def _is_negligible(part: Array, whole: Array) -> bool:
    return bool(np.abs(part).max() <= _TEST_TOL * np.abs(whole).max())


def _dot_test(A: RowOperator, rng: np.random.Generator) -> None:
    """Refuse an operator unless ``Re <A x, u> = Re <x, A^H u>`` for random x and u."""
    M, K = A.shape
    for _ in range(2):  # A wrong adjoint passes one test by chance about once in 1 / _TEST_TOL.
        x = gaussian_rows(rng, 1, K, A.dtype)
        u = gaussian_rows(rng, 1, M, A.dtype)
        image = A.forward(x)[0]
        by_forward = np.vdot(image, u).real
        by_adjoint = np.vdot(x, A.backward(u)).real
        if not abs(by_forward - by_adjoint) <= _TEST_TOL * norm(image, check_finite=False):
            raise InputError(
                "A's rmatvec is not the adjoint of its matvec: for random x and u, "
                f"<A x, u> is {by_forward:.6g} but <x, A^H u> is {by_adjoint:.6g}"
            )
