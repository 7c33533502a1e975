"""The loop of a soft nearest-neighbour vote."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def vote_derivatives(
    distances: Array,
    cross: Array,
    square: Array,
    t: float,
    starts: Array,
    credit: Array,
    find_all: bool,
    out: Array,
) -> tuple[float, float]:
    """Return the first and second derivative in t of the loss of a `vote.Vote`.

    The candidates' squared distances are ``distances + 2 t cross + t^2 square``, and those of point
    i begin at ``starts[i]``. `out` is set to the loss's derivative in each of those distances,
    which is the share of the vote that the candidate should have, less the share that it has.
    """
    first = 0.0
    second = 0.0
    for i in range(len(starts) - 1):
        candidates = range(starts[i], starts[i + 1])
        nearest = np.inf
        for s in candidates:
            out[s] = distances[s] + t * (2 * cross[s] + t * square[s])
            nearest = min(nearest, out[s])
        total_votes = 0.0
        total_credit = 0.0
        for s in candidates:
            out[s] = np.exp(nearest - out[s])
            total_votes += out[s]
            total_credit += credit[s] * (1.0 if find_all else out[s])
        # The derivatives are the mean and the variance of the distances' rates of change, taken
        # under the actual shares and under the wanted ones.
        mean = 0.0
        mean_square = 0.0
        wanted_mean = 0.0
        wanted_mean_square = 0.0
        for s in candidates:
            share = out[s] / total_votes
            wanted_share = credit[s] * (1.0 if find_all else out[s]) / total_credit
            rate = 2 * (cross[s] + t * square[s])
            mean += share * rate
            mean_square += share * rate**2
            wanted_mean += wanted_share * rate
            wanted_mean_square += wanted_share * rate**2
            out[s] = wanted_share - share
            second += 2 * square[s] * out[s]
        first += wanted_mean - mean
        second += mean_square - mean**2
        if not find_all:
            second -= wanted_mean_square - wanted_mean**2
    return first, second
