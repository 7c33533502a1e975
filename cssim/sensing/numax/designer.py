"""NuMax as a scikit-learn estimator: its parameters, and which of the five fits they ask for."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Bounds, Count, NonNegative, Share, Whole, check, check_parameters
from cssim.core.errors import DesignWarning, InputError, ParameterWarning
from cssim.core.linalg import unit_rows
from cssim.core.parallel import serial_blas
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array, as_matrix, as_rows, make_rng
from cssim.secants.certificate import Certificate
from cssim.secants.constraints import LISTED
from cssim.secants.selection import PairKind, Sampling, Selection
from cssim.sensing.base import PreparedDesigner
from cssim.sensing.large_input import sample_rows
from cssim.sensing.numax.boosting import fit_boosted
from cssim.sensing.numax.convex import fit_convex
from cssim.sensing.numax.fewest_rows import fit_fewest_rows
from cssim.sensing.numax.goal import NuMaxGoal
from cssim.sensing.numax.least_squares import fit_least_squares
from cssim.sensing.numax.options import (
    Boosted,
    Convex,
    FewestRows,
    LeastSquares,
    Options,
    SolverName,
    WorstCase,
)
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.numax.worst_case import fit_worst_case
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.promises.atlas import Atlas, manifolds_of
from cssim.sensing.promises.exchange import fit_manifold
from cssim.sensing.promises.search import check_kind
from cssim.signals.base import SignalModel

_DEFAULT_DELTA = 0.2
#: The rounds of boosting that a rank-limited fit takes by default, on pairs that name a task.
_DEFAULT_BOOST = 6
#: A plain rank-limited fit draws its pairs from at most this many signals, unless `n_pairs` is
#: larger. With the default sample that is four pairs at each signal, so more would add little.
_MOST_SIGNALS = 50_000

_FIT_FUNCTIONS: dict[type, Callable[[TrainingSecants, Any, Deadline], Design]] = {
    Convex: fit_convex,
    FewestRows: fit_fewest_rows,
    LeastSquares: fit_least_squares,
    WorstCase: fit_worst_case,
    Boosted: fit_boosted,
}


@register("designer", "numax")
class NuMax(PreparedDesigner):
    """A matrix that keeps the length of every secant, with few rows.

    A `DesignWarning` names any parameter that was set but has no effect in the chosen kind of fit.

    Parameters
    ----------
    delta : float in (0, 1), optional
        The distortion allowed. Alone, it gives the convex programme, whose rank is M. It is 0.2
        if `n_components` is not given either.
    n_components : int, optional
        The number of rows. Alone, it gives the rank-limited fit, which promises no delta. With
        `delta`, that design is cut to its leading rows, as in the papers.
    objective : {"trace", "rank", "worst"}
        "rank" goes on from the convex optimum to the fewest rows within `delta`. "worst" lowers
        the worst distortion at `n_components` rows, and not the mean square.
    solver : {"factored", "admm"}
        The solver of the convex programme. Both reach the same optimum, ADMM more slowly.
    pairs : {"all", "inter-class", "directional", "neighbors"} or array_like of shape (S, 2)
        The secants: of all pairs; of pairs from different classes; of all pairs, but only kept
        from shrinking between classes and from growing within one; of each point and its
        `n_neighbors` nearest; or of the given indices.
    n_pairs : int, optional
        Use a sample of this many. By default all, or 100,000 in a rank-limited fit.
    sampling : {"auto", "uniform", "nearest"}
        "nearest" takes each point's closest pairs of the kind. "auto" does so for a rank-limited
        fit on labelled pairs, and is uniform otherwise.
    n_neighbors : int
        The number of close pairs for each point.
    weights : array_like of shape (S,), optional
        A secant of weight w is held to ``delta / w``, or counts w times in the mean square. One
        for each given pair or secant; for all pairs, in the order of ``scipy.spatial``'s ``pdist``.
    bounds : array_like of shape (S, 2), optional
        Lower and upper limits on each ``||Phi v||^2``, in place of 1 -/+ delta. NaN keeps the
        usual limit and infinity lifts it.
    boost : int, optional
        Rounds of refitting toward the secants behind mistakes in nearest-neighbour classification
        or, without labels, retrieval. With `delta`, a round tightens their limits. A rank-limited
        fit minimises the task's own loss in place of the mean square, and by default does so for
        6 rounds on "directional" and "neighbors" pairs.
    max_gain : float or None
        With "rank" and "worst", the most by which the trace, and so the noise, may grow. None or
        infinity lifts the limit.
    tol : float
        How far the trace may be above its lower bound, as a share of it.
    max_iter : int
        The most rounds of the convex solver, or of the search for the "worst" objective.
    max_time : float, optional
        Seconds after which the best design so far is audited and returned, as after Ctrl-C.
    init : array_like of shape (M, N) or a fitted design, optional
        A matrix to start from.
    warm_start : bool
        Start from the last fit.
    whole_manifold : bool
        In a study, fit to `delta` on the signal model itself, and not on the training signals.
        Elsewhere, pass the model to `fit`.
    random_state : int or None
        Seeds the sample of pairs, the held-out points and the search of a manifold.

    Attributes
    ----------
    components_ : ndarray of shape (M, N)
        Orthogonal rows, strongest first.
    certificate_ : Certificate
        What the design reached. A `DesignWarning` is raised too if it has not converged.

    Notes
    -----
    With ``P = Phi^H Phi`` and unit secants v, the convex programme is::

        minimise trace(P)  subject to  P >= 0,  1 - delta <= v^H P v <= 1 + delta.

    The rank-limited fit minimises ``mean((v^H P v - 1)^2) / 2 + tau * trace(P)`` over M rows, with
    tau chosen on held-out points.

    Equal signals have no secant. Pairs of them in different classes are skipped, and the
    certificate counts those as ``n_skipped``.

    References
    ----------
    C. Hegde, A. C. Sankaranarayanan and R. G. Baraniuk, "Near-isometric linear embeddings of
    manifolds", IEEE Statistical Signal Processing Workshop, 2012.

    C. Hegde, A. C. Sankaranarayanan, W. Yin and R. G. Baraniuk, "NuMax: a convex approach for
    learning near-isometric linear embeddings", IEEE Transactions on Signal Processing 63, 2015.

    S. Burer and R. D. C. Monteiro, "A nonlinear programming algorithm for solving semidefinite
    programs via low-rank factorization", Mathematical Programming 95, 2003.

    Examples
    --------
    Keep all distances between the 81 positions of a square in a 16 x 16 picture:

    >>> import cssim
    >>> X = cssim.Square(side=8, grid=True).population.X
    >>> design = cssim.NuMax(delta=0.1).fit(X)
    >>> design.certificate_.converged, round(design.certificate_.trace)
    (True, 28)
    >>> cssim.distortion(design, X).worst <= 0.1
    True

    Or ask for a number of rows:

    >>> cssim.NuMax(n_components=6).fit(X).transform(X).shape
    (81, 6)
    """

    is_iterative = True

    #: The rows' lengths are fitted freely, so `cssim.smallest_design` may also try equal ones.
    has_free_gains = True

    certificate_: Certificate

    def __init__(
        self,
        delta: Share | None = None,
        n_components: Count | None = None,
        *,
        objective: Literal["trace", "rank", "worst"] = "trace",
        solver: SolverName = "factored",
        pairs: PairKind | ArrayLike = "all",
        n_pairs: Count | None = None,
        sampling: Sampling = "auto",
        n_neighbors: Count = 5,
        weights: ArrayLike | None = None,
        bounds: ArrayLike | None = None,
        boost: Whole | None = None,
        max_gain: float | None = 4.0,
        tol: Share = 0.002,
        max_iter: Count = 1000,
        max_time: NonNegative | None = None,
        init: ArrayLike | None = None,
        warm_start: bool = False,
        whole_manifold: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.delta = delta
        self.n_components = n_components
        self.objective = objective
        self.solver = solver
        self.pairs = pairs
        self.n_pairs = n_pairs
        self.sampling = sampling
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.bounds = bounds
        self.boost = boost
        self.max_gain = max_gain
        self.tol = tol
        self.max_iter = max_iter
        self.max_time = max_time
        self.init = init
        self.warm_start = warm_start
        self.whole_manifold = whole_manifold
        self.random_state = random_state

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit every problem, with the secants that matter to its task."""
        pairs = {"classify": "directional", "retrieve": "neighbors"}
        return [{"pairs": pairs[problem.task]} if problem.task in pairs else {}]

    @property
    def description(self) -> str:
        """Which kind of fit this is, in a word or two."""
        name = self._options().name
        return f"truncated {name}" if self._is_truncated() else name

    @property
    def needs_context(self) -> bool:  # type: ignore[override]
        """Whether a study must pass on its signal model."""
        return self.whole_manifold

    @property
    def n_iter_(self) -> int:
        """The rounds that the solver took."""
        return self.certificate_.n_iter

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        if self.max_gain not in (None, np.inf):
            check(self.max_gain, "max_gain", Annotated[float, Bounds(ge=1)])
        if self.objective == "worst" and (self._has_delta() or self.boost):
            raise InputError('objective="worst" needs n_components, and takes no delta or boost')
        if self.whole_manifold and self.context is not None:
            self._check_for_manifold(self.context.model)
        selection = self._selection()
        selection.require_labels(labels)
        all_in_order = selection.kind == "all" and selection.is_whole(fixed_rows=False)
        has_values_by_pair = self.weights is not None or self.bounds is not None
        if has_values_by_pair and not (all_in_order or selection.kind == "given"):
            raise InputError('weights and bounds need an array of pairs, or pairs="all" unsampled')

    def fit(self, X: ArrayLike | SignalModel, y: ArrayLike | None = None) -> Self:
        """Design the matrix.

        Parameters
        ----------
        X : array_like of shape (n, N), or a signal model
            Training signals, real or complex; a finite model stands for all its signals. On a
            manifold, or a `cssim.Union` of them, the fit goes on until a search of all pairs of
            parameters finds no secant above `delta`.
        y : array_like of shape (n,), optional
            Class labels, for the kinds of pairs that use them. A model brings its own.

        Returns
        -------
        self
        """
        if self.whole_manifold and self.context is not None:
            X = self.context.model
        if not isinstance(X, SignalModel):
            return super().fit(X, y)
        if X.population is not None:
            return super().fit(X.population.X, X.population.labels if y is None else y)
        check_parameters(self)
        with serial_blas():
            self._keep(self._fit_manifold(X))
        return self

    def _check_for_manifold(self, model: SignalModel) -> None:
        check_kind(self.pairs, manifolds_of(model)[1])
        for name in ("n_components", "n_pairs", "weights", "bounds"):
            if getattr(self, name) is not None:
                raise InputError(
                    f"a fit on a whole manifold is to a delta on all its secants, so it takes no "
                    f"{name}: leave that out, or fit on some of the model's signals"
                )

    def _fit_manifold(self, model: SignalModel) -> Design:
        N = model.n_features
        self._check_for_manifold(model)
        self.check(N, manifolds_of(model)[1])
        unused = ["solver", "tol", "sampling", "n_neighbors", "boost"]
        self._warn_unused(unused, "on a whole manifold")
        options: Any = self._options()
        is_rank = isinstance(options, FewestRows)
        if not is_rank:
            self._warn_unused(["max_gain"], 'unless objective is "rank"')
        start = None if self._start() is None else as_matrix(self._start(), "init")
        with Deadline(self.max_time) as deadline:
            rows, certificate = fit_manifold(
                Atlas(model),
                self.pairs,
                (options.convex if is_rank else options).delta,
                max_gain=options.max_gain if is_rank else None,
                max_iter=self.max_iter,
                start=start,
                deadline=deadline,
                rng=make_rng(self.random_state, "probe"),
            )
        if len(rows) >= N and certificate.converged:
            other = "" if is_rank else ', or try objective="rank"'
            message = (
                f"NuMax found no design of fewer than N = {N} rows that holds this manifold, as "
                f"its secants point in all directions. Allow a larger delta{other}"
            )
            warnings.warn(message, DesignWarning, stacklevel=3)
        self._stored_signals(rows, reset=True)
        self.training_digests_ = None
        return Design(rows, certificate)

    def _start(self) -> Any:
        return getattr(self, "components_", self.init) if self.warm_start else self.init

    @serial_blas()
    def fit_secants(self, V: ArrayLike) -> Self:
        """Design the matrix for given secants.

        Parameters
        ----------
        V : array_like of shape (S, N)
            Secants of any length, real or complex. Rows of zeros are skipped.

        Returns
        -------
        self
        """
        self._validate(V)
        secants = as_rows(V)  # All of them, where a fit on as many signals would take a sample.
        S, N = secants.shape
        if self._selection().kind != "all" or self.boost:
            raise InputError("given secants have no points, so pairs and boost do not apply")
        self.check(N)
        if not secants.any():
            raise InputError("every secant is zero")
        if self.sampling == "nearest":
            self._warn_unused(["sampling"], "on given secants, which count only by direction")
        # Each secant becomes a point, which is paired with the origin.
        X = np.vstack([unit_rows(secants), np.zeros(N)])
        pairs = np.column_stack([np.arange(S), np.full(S, S)])
        selection = Selection(pairs, self.n_pairs, "auto", self.n_neighbors)
        self._keep(self._prepare_pairs(X, None, selection)(self))
        return self

    def goal(self, X: Array, y: ArrayLike | None) -> NuMaxGoal:
        """Return the loss and the promise of this fit on validated data, for `Buildable`."""
        data = self._training_secants(self._training_rows(X), y, self._selection())
        return NuMaxGoal(data, self._options(), self._is_truncated())

    def _selection(self) -> Selection:
        return Selection(self.pairs, self.n_pairs, self.sampling, self.n_neighbors)

    def _has_delta(self) -> bool:
        """Return whether the fit is to a delta, given or assumed, and not to a number of rows."""
        return self.delta is not None or self.n_components is None or self.objective == "rank"

    def _is_truncated(self) -> bool:
        return self._has_delta() and self.n_components is not None

    def _options(self) -> Options:
        """Resolve the parameters into the record of one kind of fit."""
        max_gain = np.inf if self.max_gain is None else self.max_gain
        if self.n_components is None or self._has_delta():
            delta = _DEFAULT_DELTA if self.delta is None else self.delta
            convex = Convex(delta, self.solver, self.tol, self.max_iter, self.boost or 0)
            return FewestRows(convex, max_gain) if self.objective == "rank" else convex
        if self.objective == "worst":
            return WorstCase(self.n_components, max_gain, self.max_iter)
        rounds = self.boost
        if rounds is None and self._selection().kind in ("directional", "neighbors"):
            rounds = _DEFAULT_BOOST
        return Boosted(self.n_components, rounds) if rounds else LeastSquares(self.n_components)

    def _training_rows(self, signals: Any) -> Array:
        """Read only a sample of very many signals, if the fit uses only a sample of pairs."""
        selection = self._selection()
        is_uniform = selection.kind == "all" and selection.sampling != "nearest"
        is_plain = self.weights is None and self.bounds is None
        count = max(_MOST_SIGNALS, self.n_pairs or 0)
        can_sample = is_uniform and is_plain and isinstance(self._options(), LeastSquares)
        if can_sample and signals.shape[0] > count:
            return sample_rows(signals, count, make_rng(self.random_state, "signals"))
        return as_rows(signals)

    def _prepare(self, X: Array, y: ArrayLike | None) -> Callable[["NuMax"], Design]:
        return self._prepare_pairs(X, y, self._selection())

    def _training_secants(
        self, X: Array, y: ArrayLike | None, selection: Selection
    ) -> TrainingSecants:
        if self.whole_manifold:
            raise InputError(
                "whole_manifold needs a manifold model and no hardware, but this fit is on signals"
            )
        return TrainingSecants(
            X,
            y,
            selection,
            fixed_rows=not self._has_delta(),
            weights=self.weights,
            bounds=self.bounds,
            init=self._start(),
            random_state=self.random_state,
        )

    def _prepare_pairs(
        self, X: Array, y: ArrayLike | None, selection: Selection
    ) -> Callable[["NuMax"], Design]:
        """Prepare the data, and return a function that fits it for any ``n_components``."""
        deadline = Deadline(self.max_time)
        data = self._training_secants(X, y, selection)
        self._warn_about_parameters(data)

        # A sweep of truncated designs asks for the same options at every M, and so solves once.
        @cache
        def solve(options: Options) -> Design:
            with deadline:
                rows, certificate = _FIT_FUNCTIONS[type(options)](data, options, deadline)
            return Design(rows, replace(certificate, interrupted=deadline.interrupted))

        def fit(designer: NuMax) -> Design:
            if deadline.interrupted:
                # Ctrl-C has ended an earlier fit of this sweep, so the others must not begin.
                raise KeyboardInterrupt
            design = solve(designer._options())
            if designer.n_components is None or not designer._has_delta():
                return design
            return data.truncate(design, designer.n_components, designer.description)

        return fit

    def _keep(self, result: Design) -> None:
        """Store a fit's result, and warn if it is less than was asked for."""
        self.components_, self.certificate_ = result
        if not self.certificate_.converged:
            warnings.warn(f"NuMax has {self.certificate_}", DesignWarning, stacklevel=3)
        rank = len(self.components_)
        if self.n_components is not None and rank < self.n_components:
            message = (
                f"the design for delta = {self.certificate_.delta:g} has rank {rank}, "
                f"so it keeps {rank} rows and not {self.n_components}"
            )
            warnings.warn(message, DesignWarning, stacklevel=3)

    def _warn_about_parameters(self, data: TrainingSecants) -> None:
        """Name each value that is assumed, and each parameter that was set but has no effect."""
        options = self._options()
        selection = data.selection
        if self.delta is None and self._is_truncated():
            message = (
                f'NuMax: objective="rank" needs a delta, so {_DEFAULT_DELTA} was assumed, and that '
                "design is cut to n_components rows. For the best n_components rows, leave out "
                'objective or use "worst"'
            )
            warnings.warn(message, ParameterWarning, stacklevel=2)
        if not self._has_delta():
            self._warn_unused(["solver", "tol"], f"on a {options.name} fit, which has no delta")
        if isinstance(options, LeastSquares | Boosted):
            self._warn_unused(["max_iter"], f"on a {options.name} fit")
        if not isinstance(options, FewestRows | WorstCase):
            self._warn_unused(["max_gain"], 'unless objective is "rank" or "worst"')
        if isinstance(options, Boosted):
            self._warn_unused(
                ["n_pairs", "sampling", "weights", "bounds"],
                "on the loss of a boosted fit, which finds its own pairs; boost=0 turns that off",
            )
            return
        is_listed = selection.kind in ("given", "neighbors")
        if is_listed and selection.n_pairs is None and selection.sampling != "auto":
            self._warn_unused(["sampling"], f"on {selection.kind} pairs without n_pairs")
        if not self.boost and not selection.uses_n_neighbors(fixed_rows=not self._has_delta()):
            self._warn_unused(["n_neighbors"], "on pairs that are not each point's few nearest")
        all_fixed = self.bounds is not None and not data.constraints.moves_with_delta[LISTED].any()
        if all_fixed and self._has_delta():
            # Beside n_components, a delta still chooses the kind of fit.
            names = ["weights"] if self._is_truncated() else ["delta", "weights"]
            self._warn_unused(names, "on the limits, since bounds fixes all of them")
