"""What a study asks of every solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from cssim.acquisition.acquisition import Acquisition
from cssim.core.validation import Array
from cssim.signals.base import Samples, SignalModel


@dataclass(frozen=True)
class Recovery:
    """A solver's answer for a batch of measurements.

    Attributes
    ----------
    X : ndarray of shape (n, N)
        The recovered signals.
    converged : ndarray of shape (n,), or None
        Whether an iterative solver finished on each.
    note : str
        What a reader of the results should know, such as a sparsity that had to be lowered.
    """

    X: Array
    converged: Array | None = None
    note: str = ""


#: Takes (n, M) measurements and the true signals, which only an oracle may look at.
Recover = Callable[[Array, Samples], Recovery]


class Solver(ABC):
    """A way to recover signals in a study; its typed parameters are its scenario keys."""

    def check(self, model: SignalModel) -> None:  # noqa: B027
        """Raise `InputError`, before any work, if signals of this model cannot be recovered."""

    @abstractmethod
    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Do the work that one sensing matrix needs, and return the function for its batches."""

    def transition(self, model: SignalModel, rows: Array) -> Array | None:
        """Return, for each M in `rows`, the sparsity at which theory says that recovery fails."""
        return None
