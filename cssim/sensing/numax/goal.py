"""NuMax's own losses and promises, for patterns that some hardware can show."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from cssim.core.forking import cached_property
from cssim.core.linalg import inner, principal_axes, product, trace_of
from cssim.core.validation import Array, make_rng
from cssim.secants.candidates import Candidates
from cssim.secants.certificate import Certificate, audit
from cssim.secants.constraints import count_inseparable
from cssim.secants.frame import Frame
from cssim.sensing.numax.band_descent import PAIRS_PER_SIDE
from cssim.sensing.numax.boosting import CLASS_TRACE_WEIGHT
from cssim.sensing.numax.neighbor_task import NeighborTask
from cssim.sensing.numax.options import Boosted, Convex, FewestRows, Options, WorstCase
from cssim.sensing.numax.sample import Sample
from cssim.sensing.numax.training import TrainingSecants
from cssim.sensing.optim.class_loss import ClassLoss
from cssim.sensing.optim.lbfgs import BandPenalty, best_multiple, minimise
from cssim.sensing.optim.matrix_loss import DistortionLoss
from cssim.sensing.optim.patterns.goal import Goal, MixedLoss, orthonormalising
from cssim.sensing.optim.patterns.loss import Extras

#: The steps that fit a mixing before patterns are scored, and those that fit the last one.
_REFIT_STEPS = 5
_LAST_STEPS = 15
#: The weight of the trace in those fits, which is the least that the rank-limited fit tries.
_TRACE_WEIGHT = 1e-6
#: A mixing that is to meet a delta takes at most this many rounds, of this many steps. It is given
#: up after a round that brought no new secants and left its loss above the share `_STALLED`.
_BAND_ROUNDS = 40
_BAND_STEPS = 40
_STALLED = 0.8
#: It aims this share of the half-width inside the limits, so that it ends in finite time, and works
#: on the secants that are within the second share of a limit.
_INSET = 0.01
_NEAR = 0.3
#: Ratios must be this far inside their limits, so that rounding cannot break them in the rows.
_ROUNDING = 1e-8
#: The least worst distortion of a mixing is found by this many bisections.
_BISECTIONS = 6
#: These multiples of a vote's first scale are tried for a finished design.
_TRIAL_SCALES = np.geomspace(0.25, 4, 9)


class NuMaxGoal(Goal):
    """To keep the secants' lengths, in the sense of one kind of NuMax fit.

    Parameters
    ----------
    data : TrainingSecants
    options : Options
        The kind of fit. Its number of rows is ignored.
    is_truncated : bool
        Whether a design for a delta is cut short. It then has neither a promise nor a loss.
    """

    def __init__(self, data: TrainingSecants, options: Options, is_truncated: bool) -> None:
        self._data = data
        self._options = options.convex if isinstance(options, FewestRows) else options
        self._is_truncated = is_truncated

    @cached_property
    def _split(self) -> tuple[BandPenalty, BandPenalty] | None:
        sample = self._data.sample
        rng = make_rng(0, "split")
        return sample.split or Sample(self._data.frame, sample.constraints, rng, True).split

    def loss(self, rows: Array) -> MixedLoss | None:
        """Return the task's loss or the mean square, if there are points enough to spare some."""
        data = self._data
        if isinstance(self._options, Convex | WorstCase):
            return None
        if isinstance(self._options, Boosted):
            return _TaskLoss(data.task_splits[0], rows) if data.task_splits else None
        return _MeanSquare(data.frame, *self._split) if self._split else None

    def finish(self, Phi: Array, mixing: Array) -> tuple[Array, Certificate]:
        """Fit the mixing on all the training secants, and audit the rows that it gives."""
        data = self._data
        options = self._options
        span = _Span(data.frame, Phi)
        delta = None
        if isinstance(options, Boosted):
            W = _factor_of(data.frame, mixing @ Phi)
            mixing = mixing * np.sqrt(trace_of(best_multiple(data.sample.loss, W)) / trace_of(W))
        elif isinstance(options, Convex):
            if not self._is_truncated:
                delta = options.delta
                mixing = self._meet(delta, span, mixing)[0]
        elif isinstance(options, WorstCase):
            mixing = self._lower_the_worst(span, mixing)
        else:
            mixing = span.descend(data.sample.loss, mixing, _TRACE_WEIGHT, _LAST_STEPS)
        return mixing, self._certify(mixing @ Phi, delta)

    def _meet(self, delta: float, span: "_Span", mixing: Array) -> tuple[Array, bool]:
        """Seek a mixing that keeps every secant within delta; say whether it was found."""
        data = self._data
        candidates = Candidates(data.scanner, data.constraints, delta)
        half_width = data.constraints.half_width(delta)
        last_loss = np.inf
        for round_number in range(_BAND_ROUNDS):
            W = _factor_of(data.frame, mixing @ span.Phi)
            candidates.measure(W)
            if round_number == 0 or candidates.excess().max() < _INSET * half_width:
                candidates.scan(W, PAIRS_PER_SIDE)
            excess = candidates.excess()
            if excess.max() < -_ROUNDING:
                return mixing, True
            chosen, graph = candidates.working_set(_NEAR * half_width, False, len(excess))
            has_news = (excess[candidates.rounds_held == 0] > 0).any()
            loss = float(np.sum((excess + _INSET * half_width).clip(0) ** 2))
            if not has_news and loss > _STALLED * last_loss:
                break
            last_loss = loss
            candidates.rounds_held[chosen] = 1
            low, high = candidates.limits[:, chosen]
            margin = _INSET * np.minimum((high - low) / 2, half_width)
            band = BandPenalty(graph, low + margin, high - margin, np.ones(len(chosen)))
            mixing = span.descend(band, mixing, 0.0, _BAND_STEPS)
        return mixing, False

    def _lower_the_worst(self, span: "_Span", mixing: Array) -> Array:
        too_narrow = 0.0
        reached = self._certify(mixing @ span.Phi, None).distortion
        for _ in range(_BISECTIONS if reached > _ROUNDING else 0):
            delta = (too_narrow + reached) / 2
            trial, is_met = self._meet(delta, span, mixing)
            if is_met:
                mixing = trial
                reached = delta
            else:
                too_narrow = delta
        return mixing

    def _certify(self, rows: Array, delta: float | None) -> Certificate:
        data = self._data
        worst, excess = audit(data.scanner, data.constraints, rows, delta or 0.0)
        certificate = Certificate(
            distortion=worst,
            trace=trace_of(rows),
            lower_bound=None,
            n_secants=data.constraints.count(data.frame),
            converged=True,
            message="certified as built" if delta else "as built, promising no delta",
            delta=delta,
            n_skipped=count_inseparable(data.frame, data.labels),
        )
        if delta is None or excess <= 0:
            return certificate
        message = f"not converged (as built, a limit is passed by {excess:.3g})"
        return replace(certificate, converged=False, message=message)


def _factor_of(frame: Frame, rows: Array) -> Array:
    """Return the (r, M) factor that measures the frame's coordinates as the rows do signals."""
    return np.ascontiguousarray(frame.coordinates(rows.conj()).conj().T)


class _Span:
    """The rows that M patterns Phi can be mixed into. A fit among them has M unknowns a row."""

    def __init__(self, frame: Frame, Phi: Array) -> None:
        self.Phi = Phi
        to_basis = orthonormalising(Phi)
        basis = _factor_of(frame, to_basis @ Phi)
        # Along the principal axes of the readings, the preconditioner of `minimise` works best.
        readings = product(frame.Z, basis)
        turn = principal_axes(inner(readings, readings))[1]
        self._basis = basis @ turn
        self._to_basis = turn.T @ to_basis

    def descend(self, penalty: Any, mixing: Array, trace_weight: float, steps: int) -> Array:
        """Return the mixing after some steps on a penalty and the mixed rows' trace."""
        within = copy(penalty)
        within.graph = copy(penalty.graph)
        within.Z = within.graph.Z = product(penalty.Z, self._basis.astype(penalty.Z.dtype))
        start = (mixing @ self.Phi) @ (self._to_basis @ self.Phi).conj().T
        return minimise(within, start.T, trace_weight, steps).T @ self._to_basis


class _MeanSquare(MixedLoss):
    """The mean squared distortion, which the rank-limited fit minimises."""

    def __init__(self, frame: Frame, training: BandPenalty, spare: BandPenalty) -> None:
        self._frame = frame
        self._loss = DistortionLoss(training)
        self._spare = spare

    def of_rows(self, rows: Array) -> tuple[float, Array]:
        value, gradient = self._loss(_factor_of(self._frame, rows).T)
        return value, self._frame.lift(gradient.T)

    def refit(self, Phi: Array, extras: Extras) -> Extras:
        span = _Span(self._frame, Phi)
        penalty = self._loss.penalty
        return {"mixing": span.descend(penalty, extras["mixing"], _TRACE_WEIGHT, _REFIT_STEPS)}

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        return self._spare.value(_factor_of(self._frame, extras["mixing"] @ Phi))


class _TaskLoss(MixedLoss):
    """The loss of a boosted fit, on the neighbours that compete under the free design's `rows`."""

    refresh_every = 10

    def __init__(self, task: NeighborTask, rows: Array) -> None:
        self._task = task
        self._loss = task.new_loss()
        self._scale = 1.0
        self._trace_weight = 0.0
        free = _factor_of(task.frame, rows).T
        self._loss.refresh(free)
        if isinstance(self._loss, ClassLoss):
            self._loss.refresh(free)  # The first candidates were random ones.
            self._trace_weight = CLASS_TRACE_WEIGHT
            # The finished design was rescaled, so find again the scale at which it was trained.
            scales = self._loss.best_scale(free) * _TRIAL_SCALES
            values = [self.of_rows(scale * rows)[0] for scale in scales]
            self._scale = float(scales[np.argmin(values)])

    def _factor(self, rows: Array) -> Array:
        return self._scale * _factor_of(self._task.frame, rows)

    def of_rows(self, rows: Array) -> tuple[float, Array]:
        W = self._factor(rows)
        value, gradient = self._loss(W.T)
        weight = self._trace_weight / self._loss.n_terms
        gradient = self._task.frame.lift(gradient.T + 2 * weight * W)
        return value + weight * trace_of(W), self._scale * gradient

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        self._loss.refresh(self._factor(extras["mixing"] @ Phi).T)
        return extras

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        return 1 - float(self._task.scores(self._factor(extras["mixing"] @ Phi)).mean())
