"""Each kind of metric's estimate, with a 95% interval."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr, ndtri, stdtrit

from cssim.core.validation import Array
from cssim.study.estimates.variance import Chunk, ClusterSums, Spread, spread_of
from cssim.tasks.base import Metric

#: Reads a metric's trials, from the start each time that it is called.
Chunks = Callable[[], Iterable[Chunk]]

#: The chance that the true value lies beyond one given end of an interval.
_TAIL = 0.025
_NORMAL_QUANTILE = float(-ndtri(_TAIL))
#: A relative spread below this is the rounding of sums.
_ROUNDING = 1e-12
#: Decibels are taken of no less than the square of float64's precision, which gives 313 dB.
_LEAST_POWER = float(np.finfo(float).eps) ** 2


class Interval(NamedTuple):
    """An estimate from n trials, and the ends of its 95% interval.

    An end is infinite if the trials cannot bound the value, and NaN if they tell nothing of its
    spread.
    """

    value: float
    low: float
    high: float
    n: int


_NO_TRIALS = Interval(math.nan, math.nan, math.nan, 0)


class Pooled(NamedTuple):
    """A sum of numerators over a sum of denominators. In a mean, every denominator is 1."""

    value: float
    denominator: float
    n: int
    least_numerator: float

    @classmethod
    def of(cls, chunks: Iterable[Chunk]) -> "Pooled":
        """Add up all trials."""
        numerator = 0.0
        denominator = 0.0
        n = 0
        least = math.inf
        for chunk in chunks:
            numerators, denominators = _fractions(chunk.values)
            kept = ~np.isnan(numerators)
            numerator += float(numerators[kept].sum())
            denominator += float(denominators[kept].sum())
            n += int(kept.sum())
            least = float(numerators[kept].min(initial=least))
        if not denominator:
            return cls(math.nan, 0, 0, least)
        return cls(numerator / denominator, denominator, n, least)

    def contributions(self, values: Array) -> Array:
        """Return, to first order, what each of some trials adds to the error of `value`."""
        numerators, denominators = _fractions(values)
        return (numerators - self.value * denominators) / self.denominator

    def spread(self, chunks: Iterable[Chunk]) -> Spread:
        """Return the spread of `value`, given the same trials again."""
        return spread_of(replace(c, values=self.contributions(c.values)) for c in chunks)


def _fractions(values: Array) -> tuple[Array, Array]:
    """Return the trials' numerators, which are NaN for the trials left out, and denominators."""
    if values.ndim == 1:
        return np.asarray(values, float), np.ones(len(values))
    return np.where(np.isnan(values[:, 1]), np.nan, values[:, 0]), values[:, 1]


def students_quantile(spread: Spread) -> float:
    """Return how many standard deviations a symmetric interval reaches to each side."""
    return float(-stdtrit(spread.freedom, _TAIL))


def mean(chunks: Chunks, failure: float | None = None) -> Interval:
    """Return a mean, or a pooled ratio if the trials give numerators and denominators.

    Values of both signs get Student's interval. Errors, which are never negative, often owe much
    of their mean to a few bad trials, and a sample that lacks those looks both too good and too
    certain. They get Fay and Feuer's gamma interval, whose upper end allows for one more case as
    bad as the worst so far, or as bad as `failure` if that is worse.

    References
    ----------
    M. P. Fay and E. J. Feuer, "Confidence intervals for directly standardized rates: a method
    based on the gamma distribution", Statistics in Medicine 16, 1997.
    """
    pooled = Pooled.of(chunks())
    value = pooled.value
    if not math.isfinite(value):
        return Interval(value, math.nan, math.nan, pooled.n)
    spread = pooled.spread(chunks())
    reach = students_quantile(spread)
    deviation = math.sqrt(spread.variance)
    if pooled.least_numerator < 0 or math.isnan(deviation):
        return Interval(value, value - reach * deviation, value + reach * deviation, pooled.n)
    rise = max(spread.largest_rise, ((failure or 0) - value) / spread.n_cases)
    tail = float(ndtr(-reach))  # It is below `_TAIL`, as the variance is itself an estimate.
    low = _gamma_quantile(gammaincinv, value, deviation, tail)
    high = _gamma_quantile(gammainccinv, value + rise, math.hypot(deviation, rise), tail)
    return Interval(value, low, high, pooled.n)


def _gamma_quantile(inverse: np.ufunc, mean: float, deviation: float, tail: float) -> float:
    """Return a lower or upper quantile of the gamma distribution with this mean and deviation."""
    if deviation <= _ROUNDING * mean:
        return mean
    shape = (mean / deviation) ** 2
    return mean * float(inverse(shape, tail)) / shape


def rate(chunks: Chunks) -> Interval:
    """Return the mean of values in [0, 1], with Wilson's interval on the effective sample size.

    Where all trials agree, that size is the number of trials, or of test signals if fewer.
    """
    pooled = Pooled.of(chunks())
    if not pooled.n:
        return _NO_TRIALS
    p = min(max(pooled.value, 0.0), 1.0)
    spread = pooled.spread(chunks())
    if math.sqrt(spread.variance) > _ROUNDING and 0 < p < 1:
        k = students_quantile(spread) ** 2 * spread.variance / (p * (1 - p))
    else:
        k = _NORMAL_QUANTILE**2 / spread.n_signals
    centre = (p + k / 2) / (1 + k)
    half_width = math.sqrt(k * p * (1 - p) + k * k / 4) / (1 + k)
    low = 0.0 if p == 0 else centre - half_width
    high = 1.0 if p == 1 else centre + half_width
    return Interval(p, low, high, pooled.n)


def quantile(chunks: Chunks, level: float) -> Interval:
    """Return a quantile with Woodruff's interval: that of the share beyond it, mapped back.

    Where the trials are too few to bound it from one side, that end is open: infinite, or zero
    below values that are never negative.
    """
    values = np.concatenate([c.values[~np.isnan(c.values)] for c in chunks()], dtype=float)
    n = len(values)
    if not n:
        return _NO_TRIALS
    values.sort()
    value = float(np.quantile(values, level))

    def beyond() -> Iterator[Chunk]:
        """Mark the trials in the smaller tail."""
        for chunk in chunks():
            in_tail = chunk.values > value if level >= 0.5 else chunk.values < value
            yield replace(chunk, values=np.where(np.isnan(chunk.values), np.nan, in_tail))

    spread = Pooled.of(beyond()).spread(beyond())
    binomial = level * (1 - level) / spread.n_cases
    # A few matrices may hold most of the tail, so allow for one more like the worst.
    variance = np.fmax(spread.variance, binomial) + spread.largest_rise**2
    half_width = students_quantile(spread) * math.sqrt(variance)
    first = math.floor(n * (level - half_width) - 0.5)
    last = math.ceil(n * (level + half_width) - 0.5)
    open_below = 0.0 if values[0] >= 0 else -math.inf
    low = float(values[first]) if first >= 0 else open_below
    high = float(values[last]) if last < n else math.inf
    return Interval(value, low, high, n)


def exact(chunks: Chunks) -> Interval:
    """Return the mean over matrices of a value that each matrix has exactly."""
    matrices = ClusterSums()
    extremes = set()
    for chunk in chunks():
        kept = ~np.isnan(chunk.values)
        groups = np.zeros(len(kept), int) if chunk.groups is None else chunk.groups
        matrices.add(groups[kept], chunk.values[kept])
        if kept.any():
            extremes |= {float(chunk.values[kept].min()), float(chunk.values[kept].max())}
    n = int(matrices.counts.sum())
    if len(extremes) == 1:
        [value] = extremes
        return Interval(value, value, value, n)
    used = matrices.counts > 0
    each = Chunk(matrices.sums[used] / matrices.counts[used])
    return mean(lambda: [each])._replace(n=n)


@np.errstate(all="ignore")
def estimate(metric: Metric, chunks: Chunks) -> Interval:
    """Return a metric's estimate, as it is reported."""
    if metric.kind == "quantile":
        value, low, high, n = quantile(chunks, metric.level)
    elif metric.kind == "rate":
        value, low, high, n = rate(chunks)
    elif metric.kind == "exact":
        value, low, high, n = exact(chunks)
    else:
        value, low, high, n = mean(chunks, metric.failure)
    ends = [shown(metric, low), shown(metric, high)]
    if metric.shown_as == "decibels":
        ends.reverse()
    return Interval(shown(metric, value), ends[0], ends[1], n)


def shown(metric: Metric, value: float) -> float:
    """Return the figure that is reported for a mean, ratio or quantile of a metric's trials."""
    if metric.kind == "rms":
        value = np.sqrt(value)
    if metric.shown_as == "percent_root":
        value = 100 * np.sqrt(value)
    if metric.shown_as == "decibels":
        value = -10 * np.log10(np.maximum(value, _LEAST_POWER))
    return float(value)


@np.errstate(all="ignore")
def difference(metric: Metric, pairs: Callable[[], Iterable[tuple[Chunk, Chunk]]]) -> Interval:
    """Return one design's figure less another's, from the trials that both have scored.

    `pairs` reads the two designs' values, chunk by chunk. The interval is Student's, from the
    differences of what each trial contributes to the two figures.
    """

    def common_trials() -> Iterator[tuple[Chunk, Chunk]]:
        for first, second in pairs():
            left_out = np.isnan(_fractions(first.values)[0] + _fractions(second.values)[0])
            yield _without(first, left_out), _without(second, left_out)

    a = Pooled.of(first for first, _ in common_trials())
    b = Pooled.of(second for _, second in common_trials())
    if not (a.n and b.n):
        return _NO_TRIALS
    slope_a = _slope(metric, a.value)
    slope_b = _slope(metric, b.value)
    spread = spread_of(
        replace(x, values=slope_a * a.contributions(x.values) - slope_b * b.contributions(y.values))
        for x, y in common_trials()
    )
    value = shown(metric, a.value) - shown(metric, b.value)
    half_width = students_quantile(spread) * math.sqrt(spread.variance)
    ends = [value - half_width, value + half_width]
    # Either design may have failures too rare to have been seen. Wilson's bound gives their rate.
    z_squared = _NORMAL_QUANTILE**2
    if metric.kind == "rate":
        unseen = z_squared / (spread.n_signals + z_squared)
    else:
        unseen = z_squared / (spread.n_cases + z_squared) * (metric.failure or 0)
    ends.append(shown(metric, a.value + unseen) - shown(metric, b.value))
    ends.append(shown(metric, a.value) - shown(metric, b.value + unseen))
    if metric.kind == "rate" and metric.shown_as == "value":
        ends = np.clip(ends, -1, 1).tolist()
    return Interval(value, float(np.min(ends)), float(np.max(ends)), a.n)


def _without(chunk: Chunk, left_out: Array) -> Chunk:
    values = chunk.values.astype(float)
    values[left_out] = np.nan
    return replace(chunk, values=values)


def _slope(metric: Metric, value: float) -> float:
    """Return the derivative of `shown` at a value, by a finite difference."""
    nearby = value + (1e-6 * abs(value) or 1e-6)
    return (shown(metric, nearby) - shown(metric, value)) / (nearby - value)
