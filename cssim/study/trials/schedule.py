"""Which matrix each trial meets."""

from dataclasses import dataclass
from typing import Any

#: A random design gets new matrices after this many trials. No batch crosses a multiple of it.
EPOCH = 10_000


@dataclass(frozen=True)
class Schedule:
    """The order in which trials take turns among a design's matrices.

    Attributes
    ----------
    period : int
        Trial t meets matrix ``t % period``.
    rolling : bool
        Whether all the matrices are replaced by new ones after each `EPOCH` of trials.
    """

    period: int
    rolling: bool = False

    def draws(self, trials: Any) -> Any:
        """Return the number of the matrix that each trial meets."""
        replaced = trials // EPOCH * self.period if self.rolling else 0
        return replaced + trials % self.period

    def groups(self, start: int, stop: int) -> list[slice]:
        """Split a batch into the groups of trials that share a matrix, counted from `start`."""
        return [slice(first, None, self.period) for first in range(min(self.period, stop - start))]

    def count(self, n: int) -> int:
        """Return how many matrices the first n trials meet."""
        if not self.rolling:
            return min(n, self.period)
        epochs, remainder = divmod(n, EPOCH)
        return epochs * min(EPOCH, self.period) + min(remainder, self.period)
