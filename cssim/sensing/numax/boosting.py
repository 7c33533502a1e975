"""The boosted fit: M rows trained on the loss of a nearest-neighbour task, while that helps."""

import numpy as np

from cssim.core.validation import Array
from cssim.sensing.numax.least_squares import least_squares
from cssim.sensing.numax.neighbor_task import TaskLoss
from cssim.sensing.numax.options import Boosted
from cssim.sensing.numax.training import Design, TrainingSecants
from cssim.sensing.optim.class_loss import ClassLoss
from cssim.sensing.optim.deadline import Deadline
from cssim.sensing.optim.lbfgs import best_multiple, minimise
from cssim.sensing.optim.multipliers import Solution

#: In classification, the weight of the trace against the loss summed over the points.
CLASS_TRACE_WEIGHT = 0.7
#: The steps on the first vote of classes, and on each later one, whose neighbours soon change.
_FIRST_STEPS = 15
_LATER_STEPS = 6
#: A round that shrinks the factor to this share is undone. Where the votes teach nothing, the trace
#: term alone would leave a matrix of zeros.
_COLLAPSED = 0.05
#: The steps of a round in retrieval, and the least curvature that they assume (see `minimise`).
#: The loss has no trace term, so that floor is what keeps it from fitting weak directions first.
_RANKING_STEPS = 10
_RANKING_CURVATURE = 2.0
#: A round is clearly worse than the best if it is this many standard errors below it. The best of
#: several noisy scores is itself about one too high.
_CLEARLY = 2
#: If the earlier rounds have helped the spare points, this many last ones train on those too.
_ROUNDS_ON_ALL = 3


def fit_boosted(data: TrainingSecants, options: Boosted, deadline: Deadline) -> Design:
    """Find the M rows under which new signals' nearest neighbours are most often right."""
    M = options.n_components
    r = data.frame.width
    if data.is_prescribed or data.start is not None:
        W = least_squares(data, M, deadline).W
    else:
        # The principal axes of the points are a better start than the least-squares design.
        W = np.eye(r, min(r, M))
    rounds = 0
    # With a row for every dimension of the data, retrieval is exact already.
    if r > M or data.task.labels is not None or data.is_prescribed or data.start is not None:
        W, rounds = _train(data, W, options.rounds + 1, deadline)
    solution = Solution(best_multiple(data.sample.loss, W), None, rounds, deadline.reason_to_stop())
    return data.certify_rows(solution, M, options.name)


def _train(data: TrainingSecants, W: Array, rounds: int, deadline: Deadline) -> tuple[Array, int]:
    """Return the factor after as many rounds as the spare signals allow, and that number."""
    loss = data.task.new_loss()
    splits = data.task_splits
    done = 0
    if splits:
        tried = max(rounds - _ROUNDS_ON_ALL, 1)
        losses = [task.new_loss() for task in splits]
        paths = [_descend(split_loss, W, range(tried), deadline) for split_loss in losses]
        if deadline.reason_to_stop():
            return paths[0][-1], len(paths[0]) - 1
        scores = [
            [task.scores(factor) for factor in path]
            for task, path in zip(splits, paths, strict=True)
        ]
        good = _last_good_round(np.hstack(scores))
        if good == tried:
            # Nothing has been overfitted so far, so the spare points join in for the last rounds.
            W = paths[0][-1]
            done = tried
            loss.continue_from(losses[0])
        else:
            rounds = good
    path = _descend(loss, W, range(done, rounds), deadline)
    return path[-1], done + len(path) - 1


def _last_good_round(scores: Array) -> int:
    """Return the last round that is not clearly below the best, and not at all below the start.

    `scores` has a row for the start and for each round, and a column for each spare point. Where
    they cannot tell two rounds apart the later one wins, as it leaves wider margins against noise.
    """
    means = scores.mean(axis=1)
    shortfalls = scores[means.argmax()] - scores
    standard_errors = shortfalls.std(axis=1) / np.sqrt(scores.shape[1])
    good = (shortfalls.mean(axis=1) <= _CLEARLY * standard_errors) & (means >= means[0])
    return int(np.flatnonzero(good)[-1])


def _descend(loss: TaskLoss, W: Array, rounds: range, deadline: Deadline) -> list[Array]:
    """Return the start and the factor after each round, which finds the neighbours afresh."""
    path = [W]
    for round_number in rounds:
        if deadline.reason_to_stop():
            break
        loss.refresh(W.T)
        if isinstance(loss, ClassLoss):
            if round_number <= 1:
                W = W * loss.best_scale(W.T)
            steps = _FIRST_STEPS if round_number == 0 else _LATER_STEPS
            moved = minimise(loss.penalty, W, CLASS_TRACE_WEIGHT, steps)
        else:
            if round_number == 0:
                W = best_multiple(loss.penalty, W)
            moved = minimise(loss.penalty, W, 0.0, _RANKING_STEPS, min_curvature=_RANKING_CURVATURE)
        if np.linalg.norm(moved) > _COLLAPSED * np.linalg.norm(W):
            W = moved
        path.append(W)
    return path
