"""What every designer of a sensing matrix shares."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cssim.core.bounds import Count, check, check_parameters, signature_of
from cssim.core.errors import InputError, ParameterWarning
from cssim.core.memory import require_memory
from cssim.core.parallel import serial_blas
from cssim.core.problem import Candidates, Problem
from cssim.core.rows import equal_rows, row_digests
from cssim.core.validation import Array, as_rows
from cssim.sensing.design_file import save_design
from cssim.sensing.large_input import as_stored, multiply

#: A design remembers at most this many of its training signals, in 32 kB.
_MOST_DIGESTS = 4096


class Designer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A scikit-learn transformer that learns or draws a sensing matrix.

    A subclass stores its typed parameters in ``__init__`` and implements `_design`.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
        The sensing matrix.
    training_digests_ : ndarray of uint64
        In a learned design, digests of the training signals, by which `has_seen` knows them.
    context : object or None
        The sensor and the task, if they were given by `in_context`.
    """

    #: Whether the matrix is a random draw, which a study repeats with other seeds.
    is_random: ClassVar[bool] = False
    #: Whether the matrix depends on the values in X, and not only on its width and type.
    is_learned: ClassVar[bool] = True
    #: Whether each M takes a long descent of its own. Such a design counts as the least simple.
    is_iterative: ClassVar[bool] = False
    #: What X holds: training "signals", or the "atoms" of a dictionary.
    learns_from: ClassVar[str] = "signals"
    #: Whether the matrix depends on the sensor or the task, which a study then puts in `context`.
    needs_context: ClassVar[bool] = False
    #: Whether, in that context, it also depends on the task's decoder or on what that has learned.
    needs_decoder: ClassVar[bool] = True
    #: Whether it fits its own ``patterns_`` to the hardware, so that a study need not build it.
    makes_patterns: ClassVar[bool] = False
    #: Whether the matrix was made before the study, which then says so in its results.
    is_from_outside: ClassVar[bool] = False

    context: Any = None
    n_components: int | None
    components_: Array
    training_digests_: Array | None

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Return the parameters of each form of this design that `cssim.recommend` should try.

        ``[{}]`` stands for the defaults, and ``[]`` for a design that does not suit the problem.
        A ``label`` among the keys names the form.
        """
        return []

    @abstractmethod
    def _design(self, X: Array, y: ArrayLike | None) -> Any:
        """Return the (M, N) matrix for validated (n, N) data, which must not be changed."""

    def _keep(self, result: Any) -> None:
        """Store what `_design` returned. A designer that returns more than a matrix unpacks it."""
        self.components_ = result

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        check_parameters(self)
        self._n_rows(N)

    def in_context(self, context: Any) -> Self:
        """Return an unfitted copy whose ``context`` is this one, as is that of its own copies.

        A study passes a record of the ``noise``, the ``task`` and the signal ``model``.
        """
        designer = clone(self)
        designer.context = context
        return designer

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
        check_parameters(self)
        with serial_blas():
            self._keep(self._design(self._validate(X), y))
        return self

    def fitter(self, X: ArrayLike, y: ArrayLike | None = None) -> Callable[[int], Self]:
        """Return a function from a number of rows M to a copy fitted with that many."""
        return lambda M: clone(self).set_params(n_components=M).fit(X, y)

    def sweep(self, X: ArrayLike, y: ArrayLike | None = None, *, rows: Iterable[int]) -> list[Self]:
        """Return one fitted copy for each number of `rows`, the same as `fit` would give."""
        return list(map(self.fitter(X, y), rows))

    def transform(self, X: ArrayLike) -> Array:
        """Measure (n, N) signals: return ``X @ components_.T``, (n, M). Nothing is centred.

        X is not copied: a sparse matrix stays sparse, and a memory-mapped file is read in blocks.
        The result is dense, and in single precision if X is.
        """
        check_is_fitted(self, "components_")
        return multiply(self._stored_signals(X, reset=False), self.components_)

    def inverse_transform(self, Y: ArrayLike) -> Array:
        """Return the (n, N) signals of least energy that have the (n, M) measurements Y.

        This uses the matrix alone. A decoder that knows the signals, such as
        `cssim.MixtureDecoder`, recovers them far better.
        """
        check_is_fitted(self, "components_")
        measurements = as_stored(Y, "Y")
        if measurements.shape[1] != self.n_components_:
            raise InputError(
                f"Y has {measurements.shape[1]} measurements of each signal, "
                f"but the design has {self.n_components_} rows"
            )
        return multiply(measurements, np.linalg.pinv(self.components_), "Y")

    @property
    def n_components_(self) -> int:
        """The number of rows M that the fit arrived at."""
        check_is_fitted(self, "components_")
        return len(self.components_)

    def save(self, path: str | PathLike[str], shape: tuple[int, ...] | None = None) -> None:
        """Write the design, in the format that the suffix names.

        Parameters
        ----------
        path : path-like
            A .npz file holds the whole design, for `cssim.load`. A .npy, .mat or .csv file holds
            the bare matrix, or the patterns as integers if the design was built for some hardware.
            A .tif file, or a folder if there is no suffix, holds the patterns as pictures.
            The mixing matrix of the patterns is in the .mat file, or else in a file beside them.
        shape : tuple of int, optional
            The height and width of the pictures, if the design does not know its signals' shape.
        """
        check_is_fitted(self, "components_")
        save_design(self, path, shape or getattr(self, "shape_", getattr(self, "shape", None)))

    def has_seen(self, X: ArrayLike) -> Array:
        """Say for each of (n, N) signals whether the design is known to have been trained on it.

        A copy in another number type counts too. The answer is False where nothing is known, as
        for a bare matrix. Of more than 4,096 training signals, a random 4,096 are known.
        """
        known = self.known_digests()
        if known is None:
            return np.zeros(len(as_rows(X, check=False)), bool)
        return np.isin(row_digests(as_rows(X)), known)

    def known_digests(self) -> Array | None:
        """Return the digests of the training signals, or None if those are not known."""
        return getattr(self, "training_digests_", None)

    def _validate(self, X: ArrayLike) -> Array:
        """Return training data as clean rows, and record its width, column names and digests."""
        signals = self._stored_signals(X, reset=True)
        rows = self._training_rows(signals)
        if self.is_learned:
            self.training_digests_ = _training_digests(rows)
        return rows

    def _stored_signals(self, X: ArrayLike, reset: bool) -> Any:
        """Return X without copying it, and record (`reset`) or check its width and column names."""
        signals = as_stored(X)
        named = X if hasattr(X, "columns") else signals
        try:
            validate_data(self, named, reset=reset, skip_check_array=True)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
        return signals

    def _training_rows(self, signals: Any) -> Array:
        """Return the stored signals that the fit needs, as clean rows. By default it needs all."""
        return as_rows(signals)

    def _n_rows(self, N: int) -> int:
        """Return the checked number of rows M: ``n_components``, or N if that is None."""
        M = N if self.n_components is None else check(self.n_components, "n_components", Count)
        if M > N:
            raise InputError(f"M = {M} rows (n_components) is above the signal length N = {N}")
        return M

    def _n_rows_for(self, X: Array) -> int:
        """Return the number of rows to learn from (n, N) data: ``n_components``, or min(n, N)."""
        n, N = X.shape
        M = min(n, N) if self.n_components is None else self._n_rows(N)
        # Making the rows orthogonal takes about three copies of them.
        require_memory(3 * M * N * X.itemsize, f"a design of {M:,} rows (n_components) of {N:,}")
        return M

    def _warn_unused(self, names: Iterable[str], condition: str) -> None:
        """Warn of any of these parameters that is not at its default: the fit will ignore it."""
        parameters = signature_of(type(self)).parameters
        for name in names:
            given = getattr(self, name)
            if name in parameters and not np.array_equal(given, parameters[name].default):
                message = f"{type(self).__name__}: {name} has no effect {condition}"
                warnings.warn(message, ParameterWarning, stacklevel=4)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_clone__(self) -> Self:
        designer = super().__sklearn_clone__()
        if self.context is not None:
            designer.context = self.context
        return designer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


#: Gives the result of `_design` for a copy of a designer that differs only in ``n_components``.
Rows = Callable[[Any], Any]


class PreparedDesigner(Designer):
    """A designer whose work is mostly the same for every M, so that a sweep does it once."""

    @abstractmethod
    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        """Do the shared work on validated data. What it returns must keep no state across calls."""

    def _design(self, X: Array, y: ArrayLike | None) -> Any:
        self.check(X.shape[1], y)
        return self._prepare(X, y)(self)

    def fitter(self, X: ArrayLike, y: ArrayLike | None = None) -> Callable[[int], Self]:
        """Return a function from M to a fitted copy; its first call does the shared work."""
        template = self
        matrix_of: Rows | None = None

        @serial_blas()
        def fit(M: int) -> Any:
            nonlocal template, matrix_of
            if matrix_of is None:
                template = clone(self).set_params(n_components=M)
                data = template._validate(X)
                template.check(data.shape[1], y)
                matrix_of = template._prepare(data, y)
            design = copy(template).set_params(n_components=M)
            design.check(design.n_features_in_, y)
            design._keep(matrix_of(design))
            return design

        return fit


def _training_digests(X: Array) -> Array:
    """Return the smallest digests of the rows, which are a random sample whatever the order.

    A digest that different rows share is left out. It arises where an offset dwarfs the signals,
    so that they are equal in single precision, and new signals would have it too.
    """
    digests = row_digests(X)
    kept, counts = np.unique(digests, return_counts=True)
    kept = kept[:_MOST_DIGESTS]
    sharing = np.flatnonzero(np.isin(digests, kept[counts[:_MOST_DIGESTS] > 1]))
    distinct = sharing[np.unique(equal_rows(X[sharing]))]
    shared, counts = np.unique(digests[distinct], return_counts=True)
    return np.setdiff1d(kept, shared[counts > 1])
