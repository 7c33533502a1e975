"""The best design with exactly M rows: the least ``mean(excess^2) / 2 + tau * trace``."""

import math

import numpy as np

from cssim.core.linalg import trace_of
from cssim.core.validation import Array
from cssim.sensing.numax.options import LeastSquares
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import BandPenalty, best_multiple, minimise
from cssim.sensing.optim.multipliers import Solution

#: The heaviest weight tau of the trace, which fits on classes always use.
_HEAVIEST = 1e-3
#: Otherwise tau then falls tenfold at a time, for at most this many trials of a few steps.
_MOST_TRIALS = 6
_TRIAL_STEPS = 15
#: A lighter weight is taken only if it lowers the validation score to this share.
_IMPROVEMENT = 0.97
#: The most steps of the last descent. It needs fewer where the trials have done part of its work.
_STEPS_AFTER_TRIALS = 45
_STEPS_WITHOUT_TRIALS = 150
#: The last descent ends once a step gains less than this share of the loss that it began with.
_SETTLED = 2e-4
#: Where the caller's start has too few rows, principal axes of this length make up the number.
_FILLER_LENGTH = 0.1


def fit_least_squares(data: TrainingSecants, options: LeastSquares, deadline: Deadline) -> Design:
    """Find the M rows with the least mean squared distortion."""
    solution = least_squares(data, options.n_components, deadline)
    return data.certify_rows(solution, options.n_components, options.name)


def least_squares(data: TrainingSecants, M: int, deadline: Deadline) -> Solution:
    """Return a float64 factor of at most M columns, descending from rescaled PCA or the start."""
    sample = data.sample
    r = data.frame.width
    if r <= M and data.labels is None and not data.is_prescribed:
        # With a row for every dimension that the data spans, no secant is distorted at all.
        return Solution(np.eye(r, dtype=data.frame.Z.dtype), None, 1, deadline.reason_to_stop())
    W = sample.principal_axes(M)
    if data.start is not None:
        W = np.hstack([data.start[:, :M], _FILLER_LENGTH * W[:, data.start.shape[1] :]])
    W = best_multiple(sample.loss, W)
    tau = _HEAVIEST
    if data.labels is None:
        # A trace term above the start's loss would shrink useful rows to zero, from where the
        # descent cannot bring them back. The weight is rounded to a power of ten.
        balanced = max(sample.loss.value(W) / trace_of(W), 1e-30)
        tau = min(tau, 10.0 ** round(math.log10(balanced)))
    if sample.split:
        W, tau, trials = _choose_trace_weight(*sample.split, W, tau, deadline)
        steps = _STEPS_AFTER_TRIALS
    else:
        trials = 0
        steps = _STEPS_WITHOUT_TRIALS
    if not deadline.reason_to_stop():
        W = minimise(sample.loss, W, tau, steps, min_progress=_SETTLED * sample.loss.value(W))
    # The trace term has shrunk the factor, so its scale is set by the loss alone.
    W = best_multiple(sample.loss, W).astype(data.frame.Z.dtype)
    return Solution(W, None, trials + 1, deadline.reason_to_stop())


def _choose_trace_weight(
    training: BandPenalty, validation: BandPenalty, W: Array, heaviest: float, deadline: Deadline
) -> tuple[Array, float, int]:
    """Lower the trace's weight while that pays; return the factor, the weight and the trials made.

    The score is the validation loss times the fourth root of the trace, so a design that amplifies
    noise has to earn it.
    """
    best_tau = heaviest
    best_score = np.inf
    trials = 0
    for tau in heaviest * 0.1 ** np.arange(_MOST_TRIALS):
        trials += 1
        trial = best_multiple(training, minimise(training, W, tau, _TRIAL_STEPS))
        score = validation.value(trial) * float(np.linalg.norm(trial)) ** 0.5
        if not score < _IMPROVEMENT * best_score or deadline.reason_to_stop():
            break
        W = trial
        best_tau = tau
        best_score = score
    return W, best_tau, trials
