"""What a search knows of one design's metric against M, and what that says of the M needed."""

import math
from dataclasses import dataclass, field
from typing import Literal

from cssim.study.estimates.intervals import Interval
from cssim.study.estimates.rows_needed import ROUNDING
from cssim.tasks.base import Metric

#: The estimate of a metric, or the better or the worse end of its interval.
Level = Literal["estimate", "best", "worst"]

#: With nothing known below some M, errors are taken to fall as M to the minus this power. Most
#: fall faster, so the guess tends to be too low, and then brackets the target.
_TYPICAL_POWER = 0.7


@dataclass(eq=False)
class Curve:
    """A metric at the values of M that have been tried, and its target.

    Attributes
    ----------
    fewest, most : int
        The limits of M.
    complexity : int
        The rank of its design, from the simplest up.
    scores : dict of int to Interval
        The metric, by M.
    refused : set of int
        The values of M that were tried and gave no score.
    """

    metric: Metric
    target: float
    fewest: int = 1
    most: int = 1
    complexity: int = 0
    scores: dict[int, Interval] = field(default_factory=dict)
    refused: set[int] = field(default_factory=set)

    def was_tried(self, M: int) -> bool:
        """Return whether M has been tried."""
        return M in self.scores or M in self.refused

    def shortfall(self, M: int, level: Level = "estimate") -> float:
        """Return how far the metric at M is from its target; it is negative beyond the target."""
        excess = self._value(M, level) - self.target
        return -excess if self.metric.higher_is_better else excess

    def meets(self, M: int, level: Level = "estimate") -> bool:
        """Return whether the metric has been scored at M, and meets its target there."""
        return M in self.scores and self.shortfall(M, level) <= ROUNDING * abs(self.target)

    def is_in_doubt(self, M: int) -> bool:
        """Return whether the interval at M holds the target."""
        return self.meets(M, "best") and not self.meets(M, "worst")

    def surely_needs_more_than(self, M: int) -> bool:
        """Return whether a whole interval misses the target at M or above."""
        return any(rows >= M and not self.meets(rows, "best") for rows in self.scores)

    def needed(self, level: Level = "estimate") -> int | None:
        """Return the least M so far that meets the target."""
        return min((M for M in self.scores if self.meets(M, level)), default=None)

    def tried_below(self, M: float) -> int:
        """Return the nearest value below M that has been tried, or one less than the fewest."""
        below = [rows for rows in (*self.scores, *self.refused) if rows < M]
        return max(below, default=self.fewest - 1)

    def rows_needed(self) -> tuple[float, float, float]:
        """Return the M needed with its interval, as `rows_needed` does for a grid.

        Here M is one that was tried, and a failure at a larger M does not count against it.
        """
        first_possible = self.needed("best") or math.inf
        low = max((M for M in self.scores if first_possible > M), default=0) + 1
        return float(self.needed() or math.nan), float(low), float(self.needed("worst") or math.inf)

    def guess(self, below: int, above: int, level: Level) -> int:
        """Return the M strictly between two at which a power law would first meet the target."""
        goal = self._log_error(self.target)
        upper = self._log_error(self._value(above, level))
        power = _TYPICAL_POWER
        if below in self.scores:
            power = (self._log_error(self._value(below, level)) - upper) / math.log(above / below)
        if not (0 < power < math.inf and math.isfinite(upper - goal)):
            return (below + above) // 2
        M = math.ceil(above * math.exp(min(upper - goal, 0) / power))
        return min(max(M, below + 1), above - 1)

    def _value(self, M: int, level: Level) -> float:
        value, low, high, _ = self.scores[M]
        if level == "estimate" or math.isnan(low) or math.isnan(high):
            return value
        return high if (level == "best") == self.metric.higher_is_better else low

    def _log_error(self, value: float) -> float:
        """Return the logarithm of the error that a value of the metric stands for, or NaN."""
        if not self.metric.higher_is_better:
            error = value
        elif self.metric.kind == "rate":
            error = 1 - value
        else:  # Such metrics are mostly decibels. If not, the guess is only slower to close in.
            return -value * math.log(10) / 10
        return math.log(error) if error > 0 else math.nan
