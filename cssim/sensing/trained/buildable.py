"""Any designer's matrix, as patterns that a device can show and a mixing of their readings."""

import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.acquisition.hardware.base import (
    Hardware,
    Shape,
    as_hardware,
    as_shape,
    nearest_patterns,
)
from cssim.acquisition.operators import as_counted_rows
from cssim.core.bounds import Count, check_parameters
from cssim.core.errors import DesignWarning, InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import squared_norms
from cssim.core.progress import logger
from cssim.core.registry import register
from cssim.core.validation import Array, as_matrix, make_rng
from cssim.secants.certificate import Certificate
from cssim.sensing.base import Designer, PreparedDesigner
from cssim.sensing.bisection import least_passing
from cssim.sensing.fixed import FixedMatrix
from cssim.sensing.load import load
from cssim.sensing.optim.patterns.goal import Goal
from cssim.sensing.optim.patterns.linear_estimate import Covariance, LinearEstimate
from cssim.sensing.optim.patterns.optimise import optimise, spread
from cssim.sensing.random.base import random_normal

#: The design's rows are one start, and this many rotations of them are others.
_ROTATED_STARTS = 3
#: Patterns show a design as it is if their mixed rows miss its rows by less than this share.
_EXACT = 1e-6
#: Rows that are added to meet a promise are this long for the design's mean row, so that the
#: patterns still attend to the design first.
_ADDED_LENGTH = 0.3


class _Built(NamedTuple):
    design: Any
    patterns: Array
    mixing: Array
    certificate: Certificate | None


@register("designer", "buildable")
class Buildable(PreparedDesigner):
    """Another designer's matrix as patterns for a device, and a mixing that software applies.

    Parameters
    ----------
    designer : Designer
        It is fitted afresh, and is not changed.
    hardware : str, dict or Hardware
        The device, such as ``"signs"`` or ``{"kind": "grey", "bits": 4}``. A study supplies it.
    n_components : int, optional
        The number of rows M, in place of the designer's own.
    shape : tuple of int, optional
        The shape of one signal, such as (height, width). A study supplies it; else it is the
        designer's, or (N,).
    random_state : int or None
        Seeds the starts of the search. A random designer keeps its own seed.

    Attributes
    ----------
    patterns_ : ndarray of shape (M, N)
        What the device shows.
    mixing_ : ndarray of shape (M, M)
    components_ : ndarray of shape (M, N)
        ``mixing_ @ patterns_``.
    hardware_ : Hardware
    shape_ : tuple of int
    design_ : Designer
        The fitted designer, with its free rows.
    certificate_ : Certificate
        For a designer that gives one, what `components_` reach. With a ``delta`` or a ``mu``, rows
        are added until they meet it.

    Notes
    -----
    Rows that the device can show are kept. Other random or ordered rows are moved to the nearest
    patterns. For all other designs the patterns first match the rows' span where the signals have
    energy, and then descend on the designer's own loss, if it has one.

    Examples
    --------
    >>> import cssim
    >>> X = cssim.Square(side=8, grid=True).population.X
    >>> design = Buildable(cssim.PCA(n_components=4), hardware="signs").fit(X)
    >>> np.unique(design.patterns_)
    array([-1.,  1.])
    >>> np.allclose(design.components_, design.mixing_ @ design.patterns_)
    True
    """

    needs_context: ClassVar[bool] = True
    makes_patterns: ClassVar[bool] = True

    def __init__(
        self,
        designer: Designer,
        hardware: Hardware | str | None = None,
        *,
        n_components: Count | None = None,
        shape: tuple[Count, ...] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.designer = designer
        self.hardware = hardware
        self.n_components = n_components
        self.shape = shape
        self.random_state = random_state

    @property
    def learns_from(self) -> str:  # type: ignore[override]
        """What the designer's X holds."""
        return self.designer.learns_from

    @property
    def is_from_outside(self) -> bool:  # type: ignore[override]
        """Whether the designer's matrix was made before the study."""
        return self.designer.is_from_outside

    @property
    def description(self) -> str:
        """Which kind of fit the designer made, in a word or two."""
        design = getattr(self, "design_", self.designer)
        return str(getattr(getattr(design, "design", design), "description", ""))

    def known_digests(self) -> Array | None:
        """Return the digests of the signals that the patterns or an outside design have seen."""
        own = super().known_digests()
        if not self.is_from_outside:
            return own
        design: Any = getattr(self, "design_", self.designer)
        theirs = design.known_digests()
        return theirs if own is None or theirs is None else np.union1d(own, theirs)

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, a designer or hardware that cannot work on these signals."""
        check_parameters(self)
        if not isinstance(self.designer, Designer):
            found = type(self.designer).__name__
            raise InputError(f"designer must be one of cssim's, such as cssim.PCA(), not a {found}")
        designer = self._inner(N)
        M = getattr(designer, "n_components", None)
        if hasattr(designer, "n_components"):
            designer.check(N, labels)
        hardware = self._hardware()
        shape = self._shape(N)
        hardware.check(M or hardware.most_rows(shape), shape)

    def _hardware(self) -> Hardware:
        hardware = self.hardware or getattr(self.context, "hardware", None)
        if hardware is None:
            raise InputError('Buildable needs hardware, such as hardware="signs"')
        return as_hardware(hardware)

    def _shape(self, N: int) -> Shape:
        shape = getattr(self.designer, "shape", None) if self.shape is None else self.shape
        if shape is None and self.context is not None:
            shape = self.context.model.shape
        return as_shape(shape, N)

    def _inner(self, N: int) -> Any:
        """Return an unfitted copy of the designer that knows M, the shape and the context."""
        designer = clone(self.designer)
        if designer.needs_context and self.context is not None:
            designer = designer.in_context(self.context)
        parameters = designer.get_params(deep=False)
        if "shape" in parameters and parameters["shape"] is None:
            designer.set_params(shape=self._shape(N))
        if self.n_components is not None:
            if "n_components" not in parameters:
                raise InputError("this design has a fixed size, so leave out n_components")
            designer.set_params(n_components=self.n_components)
        return designer

    def _prepare(self, X: Array, y: ArrayLike | None) -> Callable[["Buildable"], _Built]:
        N = X.shape[1]
        inner = self._inner(N)
        builder = _Builder(inner, X, y, self._hardware(), self._shape(N), self.random_state)
        fit_rows = inner.fitter(X, y)

        def build(designer: Buildable) -> _Built:
            M = designer.n_components
            return builder.build(clone(inner).fit(X, y) if M is None else fit_rows(M))

        return build

    def _keep(self, result: _Built) -> None:
        self.design_, self.patterns_, self.mixing_, certificate = result
        self.components_ = self.mixing_ @ self.patterns_
        self.hardware_ = self._hardware()
        self.shape_ = self._shape(self.patterns_.shape[1])
        self.__dict__.pop("certificate_", None)
        if certificate is not None:
            self.certificate_ = certificate
            if not certificate.converged:
                warnings.warn(f"Buildable has {certificate}", DesignWarning, stacklevel=3)


def _as_first_made(design: Any) -> Any:
    """Return the design behind one that a study has wrapped, or that was read whole from a file."""
    if (
        isinstance(design, FixedMatrix)
        and design.key is None
        and Path(design.path).suffix == ".npz"
    ):
        saved = load(design.path)
        return saved if saved.components_.shape == design.components_.shape else design
    return getattr(design, "design", design)


class _Builder:
    """Finds patterns for one designer's fits on one set of signals, sharing what it can."""

    def __init__(
        self,
        designer: Designer,
        X: Array,
        y: ArrayLike | None,
        hardware: Hardware,
        shape: Shape,
        seed: int | None,
    ) -> None:
        self._designer = designer
        self._X = X
        self._y = y
        self._hardware = hardware
        self._shape = shape
        self._seed = seed
        self._is_complex = X.dtype.kind == "c"

    @cached_property
    def _goal(self) -> Goal:
        designer: Any = self._designer
        return designer.goal(self._X, self._y) if hasattr(designer, "goal") else Goal()

    @cached_property
    def _covariance(self) -> Covariance:
        return Covariance(self._X, centre=self._designer.learns_from == "signals")

    def build(self, design: Any) -> _Built:
        """Return patterns for a fitted design."""
        made = _as_first_made(design)
        certificate = getattr(made, "certificate_", None)
        if getattr(certificate, "interrupted", False):
            raise KeyboardInterrupt
        if getattr(made, "hardware_", None) == self._hardware:
            return _Built(design, made.patterns_, made.mixing_, certificate)
        M = getattr(design, "n_components", None)
        rows = as_counted_rows(as_matrix(design, "the design"), self._is_complex, M)
        if rows.shape[1] != self._X.shape[1] or not rows.any():
            raise InputError(f"the design has shape {rows.shape}, or is all zeros")
        patterns, mixing = nearest_patterns(self._hardware, rows, self._shape, self._is_complex)
        if np.linalg.norm(mixing @ patterns - rows) <= _EXACT * np.linalg.norm(rows):
            return _Built(design, patterns, mixing, certificate)
        if not (design.is_learned or design.is_from_outside):
            return _Built(design, patterns, mixing, None)
        if design.is_random:
            # A study makes many such designs, so only their mixing is fitted to the signals.
            scale = self._hardware.scale(len(rows), self._shape, self._is_complex)
            mixing = scale * LinearEstimate(self._covariance, rows).mixing(scale * patterns, rows)
            return _Built(design, patterns, mixing, None)
        return _Built(design, *self._keep_promise(rows.astype(self._X.dtype)))

    def _keep_promise(self, rows: Array) -> tuple[Array, Array, Certificate | None]:
        """Design patterns for the rows, and for more rows if their certificate asks for that."""

        @cache
        def with_added(count: int) -> tuple[Array, Array, Certificate | None]:
            logger.info("designing %d patterns", len(rows) + count)
            return self._design(np.vstack([rows, self._further_rows(rows, count)]))

        def is_enough(count: int) -> bool:
            certificate = with_added(count)[2]
            return certificate is None or certificate.converged

        most = self._hardware.most_rows(self._shape) - len(rows)
        first = max(1, len(rows) // 8)
        added = 0 if is_enough(0) else least_passing(is_enough, 1, most, first)
        return with_added(most if added is None else added)

    def _further_rows(self, rows: Array, count: int) -> Array:
        """Return rows along which the signals vary, and that are orthogonal to the given ones."""
        if not count:
            return rows[:0]
        further = random_normal(count, rows.shape[1], self._is_complex, make_rng(self._seed))
        for _ in range(2):
            stacked = np.vstack([rows, self._covariance.times(further)])
            further = np.linalg.qr(stacked.T)[0].T[len(rows) :]
        return _ADDED_LENGTH * np.sqrt(squared_norms(rows).mean()) * further

    def _design(self, rows: Array) -> tuple[Array, Array, Certificate | None]:
        rng = make_rng(self._seed, "patterns")
        guide = self._goal.guide(self._covariance, rows)
        starts = [rows] + [spread(rows, rng) for _ in range(_ROTATED_STARTS)]
        found = optimise(guide, starts, self._hardware, self._shape, rng)
        mixing = guide.mixing(found.Phi, rows)
        loss = self._goal.loss(rows)
        if loss is not None:
            start = found.patterns.astype(rows.dtype)
            extras = {"mixing": mixing}
            found = optimise(loss, [start], self._hardware, self._shape, rng, extras=extras)
            mixing = found.extras["mixing"]
        mixing, certificate = self._goal.finish(found.Phi, mixing)
        scale = self._hardware.scale(len(rows), self._shape, self._is_complex)
        return found.patterns, scale * mixing, certificate
