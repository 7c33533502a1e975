"""What every signal model shares."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, Seed, check_count, make_rng

if TYPE_CHECKING:
    from cssim.signals.manifolds.base import Manifold


@dataclass(frozen=True)
class Samples:
    """Signals with whatever is known about them.

    Attributes
    ----------
    X : ndarray of shape (n, N)
        The signals.
    labels : ndarray of shape (n,), or None
        Their classes.
    parameters : ndarray of shape (n, d), or None
        Their places on a manifold.
    coef : ndarray of shape (n, K), or None
        Their coefficients in a dictionary.
    """

    X: Array
    labels: Array | None = None
    parameters: Array | None = None
    coef: Array | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: Array | slice) -> "Samples":
        return Samples(**{k: v[index] for k, v in vars(self).items() if v is not None})

    def choose(self, n: int, rng: np.random.Generator) -> "Samples":
        """Return n of these signals at random, without replacement."""
        if n > len(self):
            raise InputError(f"{n:,} signals were asked for, but the model has only {len(self):,}")
        return self[rng.choice(len(self), n, replace=False)]


class SignalModel(ABC):
    """A source of signals: an endless distribution, or a finite set.

    Attributes
    ----------
    shape : tuple of int
        The shape of one signal before it is flattened to a row.
    remarks : str
        What a reader decided about a file, to be shown after the signals' number and shape.
    """

    shape: tuple[int, ...]
    remarks: str = ""

    @property
    def n_features(self) -> int:
        """The signal length N."""
        return math.prod(self.shape)

    @property
    def population(self) -> Samples | None:
        """Every signal of a finite model, or None for an endless one."""
        return None

    @property
    def manifolds(self) -> tuple["Manifold", ...]:
        """The continuous families that make up the model, if it is made of such."""
        return ()

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n signals, without replacement from a finite model."""

    def sample(self, n: int, random_state: Seed = 0) -> Array:
        """Return n random signals as an (n, N) array."""
        return self.draw(check_count(n, "n"), make_rng(random_state, "signals")).X
