"""Estimates with 95% intervals, for trials that share matrices or test signals."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cssim.core.validation import Array

_LEVEL = 0.975


class Estimate(NamedTuple):
    """A value with its 95% interval, from n trials. The ends are NaN if there is no interval."""

    mean: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Chunk:
    """The values of n trials, and what they share.

    Attributes
    ----------
    values : ndarray of shape (n,)
        NaN leaves a trial out.
    groups : ndarray of shape (n,), or None
        Each trial's matrix or training set, numbered from 0.
    items : ndarray of shape (n, 1) or (n, 2), or None
        Each trial's signal, or the ends of its secant, in a finite test set.
    """

    values: Array
    groups: Array | None = None
    items: Array | None = None


class _Tally:
    """The count and the sum of the values in each cluster."""

    def __init__(self) -> None:
        self.counts, self.sums = np.zeros(0), np.zeros(0)

    def add(self, clusters: Array, values: Array) -> None:
        known = len(self.counts)
        counts = np.bincount(clusters, minlength=known).astype(float)
        sums: Array = np.bincount(clusters, values, known)
        counts[:known] += self.counts
        sums[:known] += self.sums
        self.counts, self.sums = counts, sums

    def __len__(self) -> int:
        return int(np.count_nonzero(self.counts))

    def squares(self, mean: float) -> float:
        """Return the sum over clusters of their residuals' squared sums, corrected for bias."""
        residuals = self.sums - mean * self.counts
        return float(residuals @ residuals) * len(self) / max(1, len(self) - 1)


class _Moments:
    """The mean and its variance, in one pass and in memory that does not grow with the trials.

    With residuals r, ``n^2 var`` is the sum of ``r_i r_j`` over all i, j that share a group or a
    test signal: the two-way cluster-robust estimate, which for secants is the dyadic one. Each
    kind of sharing may only add to the variance of independent trials.
    """

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self.groups, self.items = _Tally(), _Tally()
        self.n, self.least, self.ends = 0, math.inf, 1
        shift = total = squares = 0.0
        for chunk in chunks:
            missing = np.isnan(chunk.values)
            kept = ~missing if missing.any() else slice(None)
            if not len(values := chunk.values[kept].astype(float)):
                continue
            if not self.n and math.isfinite(values[0]):
                shift = float(values[0])
            self.n, self.least = self.n + len(values), min(self.least, values.min())
            values -= shift
            total, squares = total + values.sum(), squares + values @ values
            if chunk.groups is not None:
                self.groups.add(chunk.groups[kept], values)
            if chunk.items is not None:
                self.ends = chunk.items.shape[1]
                self.items.add(chunk.items[kept].ravel(), values.repeat(self.ends))
        self._centre = total / self.n if self.n else math.nan
        self.mean = float(shift + self._centre)
        self._squares = max(0.0, squares - total * self._centre) * self.n / max(1, self.n - 1)

    def spread(self) -> tuple[float, float]:
        """Return the variance of the mean, and its degrees of freedom (Satterthwaite's)."""
        first, freedom = self._squares, self.n - 1.0
        if 1 < len(self.groups) < self.n:
            first = max(first, self.groups.squares(self._centre))
            freedom = self.n**2 / float(self.groups.counts @ self.groups.counts) - 1
        second = 0.0
        if self.items:
            second = max(0.0, self.items.squares(self._centre) - self.ends * self._squares)
        total, freedom = first + second, max(1.0, freedom)
        if second:
            weights = (
                (first / total) ** 2 / freedom,
                (second / total) ** 2 / max(1, len(self.items) - 1),
            )
            freedom = 1 / sum(weights)
        return total / self.n**2, freedom

    def half_width(self) -> float:
        if self.n < 2 or len(self.items) == 1 or not math.isfinite(self.mean):
            return math.nan
        variance, freedom = self.spread()
        return float(stdtrit(freedom, _LEVEL)) * math.sqrt(variance)


def mean(chunks: Iterable[Chunk], signed: bool = False) -> Estimate:
    """Return the mean, with Student's interval.

    Unless `signed`, values that are never negative get a score interval with variance
    proportional to the mean. It stays positive, and leans upwards as skewed errors do.
    """
    moments = _Moments(chunks)
    centre, half = moments.mean, moments.half_width()
    if signed or moments.least < 0 or not centre > 0:
        return Estimate(centre, centre - half, centre + half, moments.n)
    lean = (half / centre) ** 2 / 2
    factor = 1 + lean + math.sqrt(lean * (2 + lean))
    return Estimate(centre, centre / factor, centre * factor, moments.n)


def rate(chunks: Iterable[Chunk]) -> Estimate:
    """Return the mean of values in [0, 1], with Wilson's interval on the effective sample size.

    Where all trials agree, that size is the number of trials, or of test signals if fewer.
    """
    moments = _Moments(chunks)
    p = min(max(moments.mean, 0.0), 1.0)
    if not moments.n:
        return Estimate(math.nan, math.nan, math.nan, 0)
    size, quantile = float(min(moments.n, len(moments.items) or moments.n)), 1.959964
    variance, freedom = moments.spread()
    if variance > 0 and 0 < p < 1:
        size, quantile = p * (1 - p) / variance, float(stdtrit(freedom, _LEVEL))
    k = quantile**2 / size
    centre, half = (p + k / 2) / (1 + k), math.sqrt(k * p * (1 - p) + k * k / 4) / (1 + k)
    return Estimate(
        p, 0.0 if p == 0 else centre - half, 1.0 if p == 1 else centre + half, moments.n
    )


def quantile(chunks: Callable[[], Iterable[Chunk]], level: float) -> Estimate:
    """Return a quantile with Woodruff's interval: that of the share below it, mapped back.

    Where the trials are too few to bound it from one side, that end is the extreme value seen.
    """
    values = np.concatenate(
        [chunk.values[~np.isnan(chunk.values)] for chunk in chunks()], dtype=float
    )
    if not len(values):
        return Estimate(math.nan, math.nan, math.nan, 0)
    estimate = float(np.quantile(values, level, overwrite_input=True))
    below = rate(
        replace(chunk, values=np.where(np.isnan(chunk.values), np.nan, chunk.values <= estimate))
        for chunk in chunks()
    )
    # The share is known and the threshold is sought, so the interval is the normal one about it.
    half = math.sqrt(abs((below.high - below.mean) * (below.mean - below.low))) or 3 / len(values)
    half = max(half, (below.high - below.low) / 2)
    low = np.quantile(values, max(0, level - half), method="lower", overwrite_input=True)
    high = np.quantile(values, min(1, level + half), method="higher", overwrite_input=True)
    return Estimate(estimate, float(low), float(high), len(values))


def exact(chunks: Iterable[Chunk]) -> Estimate:
    """Return the mean over matrices of a value that each matrix has exactly."""
    moments = _Moments(chunks)
    if len(moments.groups) < 2:
        return Estimate(moments.mean, moments.mean, moments.mean, moments.n)
    used = moments.groups.counts > 0
    values = moments.groups.sums[used] / moments.groups.counts[used]
    return mean([Chunk(values + moments.mean - moments._centre)])._replace(n=moments.n)


@np.errstate(all="ignore")
def estimate(kind: str, chunks: Callable[[], Iterable[Chunk]], level: float = 0.5) -> Estimate:
    """Return the estimate of a metric of some kind; `chunks` gives its trials, again if need be."""
    if kind == "quantile":
        return quantile(chunks, level)
    if kind == "rms":
        square, low, high, n = mean(chunks())
        return Estimate(math.sqrt(square), math.sqrt(low), math.sqrt(high), n)
    return exact(chunks()) if kind == "exact" else (rate if kind == "rate" else mean)(chunks())


def rows_needed(
    rows: Array, curve: Array, target: float, higher_is_better: bool
) -> tuple[float, float, float]:
    """Return the M from which on a curve meets a target, with an interval.

    Parameters
    ----------
    rows : ndarray of shape (k,)
        The values of M, ascending.
    curve : ndarray of shape (k, 3)
        The estimate at each, and the ends of its interval.
    target : float
    higher_is_better : bool

    Returns
    -------
    M : float
        Interpolated between the last M that fails and the next, and rounded up; NaN if the last
        one fails.
    low, high : float
        One more than the last M whose whole interval fails; and the first M from which on every
        whole interval passes, or infinity. They assume nothing between the values of M.
    """
    excess = (target - curve) if higher_is_better else (curve - target)
    best, worst = np.sort(excess[:, 1:], axis=1).T

    def after(fails: Array) -> int:
        return int(np.flatnonzero(fails)[-1]) + 1 if fails.any() else 0

    first, surely, possibly = after(~(excess[:, 0] <= 0)), after(~(worst <= 0)), after(best > 0)
    M = float(rows[first]) if first < len(rows) else math.nan
    if 0 < first < len(rows):
        values = np.array([curve[first - 1, 0], target, curve[first, 0]])
        if not higher_is_better and values.min() > 0:  # errors fall geometrically
            values = np.log(values)
        if np.isfinite(values).all():
            share = (values[1] - values[0]) / (values[2] - values[0])
            M = math.ceil(rows[first - 1] + share * (rows[first] - rows[first - 1]) - 1e-9)
    low = rows[possibly - 1] + 1 if possibly else 1
    return float(M), float(low), float(rows[surely]) if surely < len(rows) else math.inf
