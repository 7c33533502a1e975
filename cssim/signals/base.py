"""What every signal model shares."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.validation import Array, Seed, make_rng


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
    starts : ndarray of shape (n,), or None
        For windows cut from one long signal, the sample at which each begins. Two windows can
        overlap only if their starts are less than N apart.
    """

    X: Array
    labels: Array | None = None
    parameters: Array | None = None
    coef: Array | None = None
    starts: Array | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: Array | slice) -> "Samples":
        known = {name: values for name, values in vars(self).items() if values is not None}
        return Samples(**{name: values[index] for name, values in known.items()})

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
    offset : float or None
        The level about which signal power and ``nmse`` are taken. It is 0 for rendered and sparse
        models. Measured data has an arbitrary zero, so there it is None, which stands for the mean
        of all training entries.
    default_train : int
        The most training signals that a study takes unless it is told a number.
    """

    shape: tuple[int, ...]
    remarks: str = ""
    offset: float | None = 0.0
    default_train: int = 1000

    @property
    def n_features(self) -> int:
        """The signal length N."""
        return math.prod(self.shape)

    @property
    def population(self) -> Samples | None:
        """Every signal of a finite model, or None for an endless one."""
        return None

    @property
    def test_population(self) -> Samples | None:
        """The test signals of a finite model whose signals overlap, such as a recording.

        Overlapping signals cannot be split at random, so such a model makes the split itself:
        `population` is then the training side, and shares no sample with these.
        """
        return None

    @property
    def prefers_sparse_recovery(self) -> bool:
        """Whether the user gave these signals a dictionary, and so expects a sparse solver."""
        return getattr(self, "dictionary", None) is not None

    def offset_of(self, X: Array) -> complex:
        """Return `offset` as a number, given the (n, N) training signals."""
        return X.mean().item() if self.offset is None else self.offset

    @property
    def manifolds(self) -> tuple[Any, ...]:
        """The `Manifold` objects that make up the model, if it is continuous."""
        return ()

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n signals, without replacement from a finite model."""

    def sample(self, n: int, random_state: Seed = 0) -> Array:
        """Return n random signals as an (n, N) array."""
        return self.draw(check(n, "n", Count), make_rng(random_state, "signals")).X
