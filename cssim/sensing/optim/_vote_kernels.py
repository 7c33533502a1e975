"""The loops of a soft nearest-neighbour vote.

The candidates of point i begin at ``starts[i]``. Along a line, their squared distances are
``distances + 2 t cross + t^2 square``.
"""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def log_votes(distances: Array, cross: Array, square: Array, t: float, starts: Array) -> Array:
    """Return minus each candidate's distance at t, plus that of its point's nearest one."""
    out = np.empty(len(distances))
    for s in range(len(out)):
        out[s] = -distances[s] - t * (2 * cross[s] + t * square[s])
    for i in range(len(starts) - 1):
        own = out[starts[i] : starts[i + 1]]
        largest = -np.inf
        for s in range(len(own)):
            largest = max(largest, own[s])
        for s in range(len(own)):
            own[s] -= largest
    return out


@kernel
def vote_derivatives(
    votes: Array,
    cross: Array,
    square: Array,
    t: float,
    starts: Array,
    credit: Array,
    find_all: bool,
    out: Array,
) -> tuple[float, float]:
    """Return the first and second derivative in t of the loss of a `vote.Vote`.

    `votes` are the exponentials of `log_votes`. `out` is set to the loss's derivative in each
    distance, which is the share of the vote that the candidate should have, less the share that
    it has.
    """
    first = 0.0
    second = 0.0
    for i in range(len(starts) - 1):
        # Unsigned indices let the compiler vectorise these loops.
        candidates = range(np.uint64(starts[i]), np.uint64(starts[i + 1]))
        total_votes = 0.0
        total_credit = 0.0
        for s in candidates:
            total_votes += votes[s]
            total_credit += credit[s] * (1.0 if find_all else votes[s])
        # The derivatives are the mean and the variance of the distances' rates of change, taken
        # under the actual shares and under the wanted ones.
        mean = 0.0
        mean_square = 0.0
        wanted_mean = 0.0
        wanted_mean_square = 0.0
        for s in candidates:
            share = votes[s] / total_votes
            wanted_share = credit[s] * (1.0 if find_all else votes[s]) / total_credit
            rate = 2 * (cross[s] + t * square[s])
            mean += share * rate
            mean_square += share * rate**2
            wanted_mean += wanted_share * rate
            wanted_mean_square += wanted_share * rate**2
            second += 2 * square[s] * (wanted_share - share)
            out[s] = wanted_share - share
        first += wanted_mean - mean
        second += mean_square - mean**2
        if not find_all:
            second -= wanted_mean_square - wanted_mean**2
    return first, second
