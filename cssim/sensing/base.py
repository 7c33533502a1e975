"""What every designer of a sensing matrix shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_rows, check_count


class Designer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn transformer that learns or draws a sensing matrix.

    A subclass stores its typed parameters in ``__init__`` and implements `_design`.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
        The sensing matrix.
    """

    #: Whether the matrix is a random draw, which a study repeats with other seeds.
    is_random: ClassVar[bool] = False
    #: Whether the matrix depends on the values in X, and not only on its width and type.
    is_learned: ClassVar[bool] = True
    #: What X holds: training "signals", or the "atoms" of a dictionary.
    learns_from: ClassVar[str] = "signals"

    n_components: int | None
    components_: Array

    @abstractmethod
    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        """Return the (M, N) matrix for validated (n, N) data, which must not be changed."""

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        self._n_rows(N)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Design the matrix.

        Parameters
        ----------
        X : array_like of shape (n, N)
            Training signals, real or complex.
        y : array_like of shape (n,), optional
            Class labels, for the designs that use them.

        Returns
        -------
        self
        """
        with serial_blas():
            self.components_ = self._design(self._validate(X), y)
        return self

    def sweep(self, X: ArrayLike, y: ArrayLike | None = None, *, rows: Iterable[int]) -> list[Self]:
        """Return one fitted copy for each number of `rows`, the same as `fit` would give."""
        return [clone(self).set_params(n_components=M).fit(X, y) for M in rows]

    def transform(self, X: ArrayLike) -> Array:
        """Measure (n, N) signals: return ``X @ components_.T``, (n, M). Nothing is centred."""
        check_is_fitted(self, "components_")
        return self._validate(X, reset=False) @ self.components_.T

    def save(self, path: str | PathLike[str]) -> None:
        """Write the design to .npz, for `cssim.load`, or its bare matrix to .npy, .mat or .csv."""
        from cssim.sensing.load import save

        check_is_fitted(self, "components_")
        save(self, path)

    def _validate(self, X: ArrayLike, reset: bool = True) -> Array:
        """Return X as clean rows, and record or check its width and column names."""
        rows = as_rows(X)
        named = X if hasattr(X, "columns") else rows
        try:
            validate_data(self, named, reset=reset, skip_check_array=True)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        return rows

    def _n_rows(self, N: int) -> int:
        """Return the checked number of rows M: ``n_components``, or N if that is None."""
        M = N if self.n_components is None else check_count(self.n_components, "n_components")
        if M > N:
            raise InputError(f"M = {M} rows (n_components) is above the signal length N = {N}")
        return M

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


#: Gives the matrix for a copy of a designer that differs only in ``n_components``.
Rows = Callable[[Any], Array]


class PreparedDesigner(Designer):
    """A designer whose work is mostly the same for every M, so that a sweep does it once."""

    @abstractmethod
    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        """Do the shared work on validated data. What it returns must keep no state across calls."""

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        self.check(X.shape[1], y)
        return self._prepare(X, y)(self)

    def fitter(self, X: ArrayLike, y: ArrayLike | None = None) -> Callable[[int], Self]:
        """Return a function from M to a fitted copy; its first call does the shared work."""
        matrix: Rows | None = None

        @serial_blas()
        def fit(M: int) -> Any:
            nonlocal matrix
            design = clone(self).set_params(n_components=M)
            data = design._validate(X)
            design.check(data.shape[1], y)
            matrix = matrix or design._prepare(data, y)
            design.components_ = matrix(design)
            return design

        return fit

    def sweep(self, X: ArrayLike, y: ArrayLike | None = None, *, rows: Iterable[int]) -> list[Self]:
        """Return one fitted copy for each number of `rows`, the same as `fit` would give."""
        return list(map(self.fitter(X, y), rows))
