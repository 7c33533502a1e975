"""What a study asks of every solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.core.problem import Candidates, Problem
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
#: What is learned from the training signals alone, as named arrays that a study can store.
Prior = Mapping[str, Array]
#: All that a fitted decoder needs besides its sensor, as a file can hold it: arrays, numbers and
#: text in nested dicts. Design files hold these, so a key may be added but never changed.
Kept = Mapping[str, Any]


class Solver(ABC):
    """A way to recover signals in a study; its typed parameters are its scenario keys."""

    #: Whether ``acquisition.Phi`` must be an array. If not, it may be an operator when N is large.
    needs_matrix: ClassVar[bool] = True

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Return the parameters of each form of this solver that `cssim.recommend` should try.

        ``[{}]`` stands for the defaults, and ``[]`` for a solver that does not suit the problem.
        """
        return []

    def check(self, model: SignalModel) -> None:  # noqa: B027
        """Raise `InputError`, before any work, if signals of this model cannot be recovered."""

    @abstractmethod
    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Do the work that one sensing matrix needs, and return the function for its batches."""

    def keep(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Kept:
        """Return what a saved decoder must hold. By default that is all the training signals."""
        return {"train": vars(train), "prior": dict(prior)}

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Recover:
        """Return the function for batches, from what `keep` returned."""
        return self.prepare(acquisition, model, Samples(**kept["train"]))

    def transition(self, model: SignalModel, rows: Array) -> Array | None:
        """Return, for each M in `rows`, the sparsity at which theory says that recovery fails."""
        return None


class LearningSolver(Solver):
    """A solver that learns once for a training set, and then serves any number of matrices."""

    @abstractmethod
    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Return named arrays that depend on the training signals alone."""

    @abstractmethod
    def decoder(
        self, acquisition: Acquisition, model: SignalModel, train: Samples, prior: Prior
    ) -> Recover:
        """Do the work that one sensing matrix needs, given what `learn` returned."""

    def prepare(self, acquisition: Acquisition, model: SignalModel, train: Samples) -> Recover:
        """Learn, and then prepare for this one matrix."""
        return self.decoder(acquisition, model, train, self.learn(model, train))

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Recover:
        """Prepare for this one matrix, without learning again."""
        prior = {name: np.asarray(value) for name, value in kept["prior"].items()}
        return self.decoder(acquisition, model, Samples(**kept["train"]), prior)
