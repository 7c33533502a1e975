"""Atoms learned from signals."""

import copy
import warnings
from typing import Self

import numpy as np

from cssim.core.bounds import Count, Share, Whole, checked
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import unit_rows
from cssim.core.parallel import serial_blas
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.signals.base import SignalModel
from cssim.signals.dataset import as_model
from cssim.signals.dictionaries.base import MatrixDictionary, require_atoms
from cssim.signals.spare import signal_digests


@register("dictionary", "learned")
class LearnedAtoms(MatrixDictionary):
    """Atoms learned by scikit-learn's ``MiniBatchDictionaryLearning``.

    Parameters
    ----------
    signal : SignalModel
        Real signals to learn from. If a study would test on some of them, the atoms are learned
        from that study's training signals instead.
    n_atoms : int
        The number of atoms K.
    n_train : int
        How many signals to draw, or all of a smaller set.
    penalty : float
        The weight of the l1 term. Signals are scaled to unit length, so it has no units.
    epochs : int
        The most passes over the signals.
    seed : int
        The seed of the draw and of the learning.
    """

    @checked
    def __init__(
        self,
        signal: SignalModel,
        n_atoms: Count,
        n_train: Count = 2000,
        penalty: Share = 0.1,
        epochs: Count = 5,
        seed: Whole = 0,
    ) -> None:
        signal = as_model(signal)
        require_atoms(n_atoms, n_atoms + signal.n_features)
        self.shape = signal.shape
        self.n_atoms = n_atoms
        self.n_train = n_train
        self.penalty = penalty
        self.epochs = epochs
        self.seed = seed
        self._choose_signals(signal)

    def _choose_signals(self, signal: SignalModel) -> None:
        available = self.n_train if signal.population is None else len(signal.population)
        X = signal.sample(min(self.n_train, available), make_rng(self.seed, "dictionary"))
        if np.iscomplexobj(X) or not X.any():
            raise InputError("a dictionary is learned from real signals that are not all zero")
        self._signals = X[X.any(axis=1)]
        # Signals that were not drawn may still overlap those that were, so all count as seen.
        self._source = self._signals if signal.population is None else signal.population.X

    @cached_property
    def atoms(self) -> Array:
        """The atoms as read-only unit rows, (K, N). They are learned when first needed."""
        from sklearn.decomposition import MiniBatchDictionaryLearning
        from sklearn.exceptions import ConvergenceWarning

        learner = MiniBatchDictionaryLearning(
            self.n_atoms,
            alpha=self.penalty,
            max_iter=self.epochs,
            fit_algorithm="cd",
            random_state=int(make_rng(self.seed, "learning").integers(2**32)),
        )
        with serial_blas(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # One step's codes may be rough.
            learner.fit(unit_rows(self._signals))
        return MatrixDictionary(learner.components_).atoms

    def has_seen(self, X: Array) -> Array:
        """Say which of (n, N) signals belong to the set that the atoms are learned from."""
        return np.isin(signal_digests(X, like=X), signal_digests(self._source, like=X))

    def trained_on(self, X: Array) -> Self:
        """Return the dictionary that the same settings learn from these (n, N) signals."""
        dictionary = copy.copy(self)
        vars(dictionary).pop("atoms", None)
        dictionary._choose_signals(as_model(X))
        return dictionary
