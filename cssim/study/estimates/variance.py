"""The variance of an estimate whose trials share matrices or test signals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cssim.core.validation import Array


@dataclass(frozen=True)
class Chunk:
    """The values of n trials, and what they share. A study is read a chunk at a time.

    Attributes
    ----------
    values : ndarray of shape (n,), or (n, 2) for numerators and denominators
        NaN leaves a trial out.
    groups : ndarray of shape (n,), or None
        Each trial's matrix or training set, numbered from 0.
    items : ndarray of shape (n, 1) or (n, 2), or None
        Each trial's signal, or the ends of its secant, in a finite test set.
    """

    values: Array
    groups: Array | None = None
    items: Array | None = None


class Spread(NamedTuple):
    """How much an estimate would vary if the study were repeated.

    Attributes
    ----------
    variance : float
        NaN if there is only one trial, or one test signal.
    freedom : float
        Its degrees of freedom.
    largest_rise : float
        The most that one trial, one group or one test signal has raised the estimate.
    n_signals : int
        The number of test signals: for an endless model, one a trial.
    n_cases : int
        The number of trials, or of the different signals or secants if they are fewer.
    """

    variance: float
    freedom: float
    largest_rise: float
    n_signals: int
    n_cases: int


class ClusterSums:
    """The count and the sum of the values in each cluster, such as each matrix."""

    def __init__(self) -> None:
        self.counts: Array = np.zeros(0)
        self.sums: Array = np.zeros(0)

    def add(self, clusters: Array, values: Array) -> None:
        """Add (n,) values, given the (n,) numbers of their clusters."""
        known = len(self.counts)
        counts = np.bincount(clusters, minlength=known).astype(float)
        sums = np.bincount(clusters, values, minlength=known).astype(float)
        counts[:known] += self.counts
        sums[:known] += self.sums
        self.counts = counts
        self.sums = sums

    def __len__(self) -> int:
        return int(np.count_nonzero(self.counts))

    def squares(self) -> float:
        """Return the sum of the squared sums, with Bessel's correction."""
        return float(self.sums @ self.sums) * len(self) / max(1, len(self) - 1)


def spread_of(contributions: Iterable[Chunk]) -> Spread:
    """Return the spread of an estimate, from what each trial contributes to its error.

    Trial i of a mean contributes ``r_i = (value_i - mean) / n``. The variance is the sum of
    ``r_i r_j`` over all i and j that share a group or a test signal. That is the two-way
    cluster-robust estimate, and for secants the dyadic one. Each kind of sharing may only add to
    the variance of independent trials.
    """
    groups = ClusterSums()
    signals = ClusterSums()
    n = 0
    squares = 0.0
    largest = 0.0
    signals_a_trial = 1
    for chunk in contributions:
        kept = ~np.isnan(chunk.values)
        values = chunk.values[kept]
        n += len(values)
        squares += float(values @ values)
        largest = float(values.max(initial=largest))
        if chunk.groups is not None:
            groups.add(chunk.groups[kept], values)
        if chunk.items is not None:
            signals_a_trial = chunk.items.shape[1]
            signals.add(chunk.items[kept].ravel(), values.repeat(signals_a_trial))
    n_signals = min(n, len(signals) or n)
    n_cases = min(n, math.comb(len(signals), signals_a_trial) or n)
    if n_cases < 2:
        return Spread(math.nan, 1, 0, n_signals, n_cases)

    independent = squares * n / (n - 1)
    with_groups = independent
    freedom = n - 1.0
    if 1 < len(groups) < n:
        with_groups = max(independent, groups.squares())
        freedom = max(1.0, n**2 / float(groups.counts @ groups.counts) - 1)
        largest = max(largest, groups.sums.max())
    # The sums by signal count each trial's own square once for each of its signals.
    from_signals = max(0.0, signals.squares() - signals_a_trial * independent)
    variance = with_groups + from_signals
    if from_signals:  # Satterthwaite's rule for a sum of two variances
        share = from_signals / variance
        freedom = 1 / ((1 - share) ** 2 / freedom + share**2 / (len(signals) - 1))
        largest = max(largest, signals.sums.max())
    return Spread(variance, freedom, float(largest), n_signals, n_cases)
