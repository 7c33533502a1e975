"""Atoms learned from signals."""

import warnings

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.parallel import serial_blas
from cssim.core.registry import register
from cssim.core.validation import check_count, check_range, make_rng
from cssim.signals.base import SignalModel
from cssim.signals.dataset import as_model
from cssim.signals.dictionaries.base import MatrixDictionary, require_atoms


@register("dictionary", "learned")
class LearnedAtoms(MatrixDictionary):
    """Atoms learned by scikit-learn's ``MiniBatchDictionaryLearning``.

    Parameters
    ----------
    signal : SignalModel
        Real signals to learn from. For a fair score, use others than the study tests on.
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

    def __init__(
        self,
        signal: SignalModel,
        n_atoms: int,
        n_train: int = 2000,
        penalty: float = 0.1,
        epochs: int = 5,
        seed: int = 0,
    ) -> None:
        from sklearn.decomposition import MiniBatchDictionaryLearning
        from sklearn.exceptions import ConvergenceWarning

        signal = as_model(signal)
        K, n = check_count(n_atoms, "n_atoms"), check_count(n_train, "n_train")
        require_atoms(K, K + signal.n_features)
        rng = make_rng(check_count(seed, "seed", 0), "dictionary")
        population = signal.population
        X = signal.sample(n if population is None else min(n, len(population)), rng)
        if np.iscomplexobj(X) or not X.any():
            raise InputError("a dictionary is learned from real signals that are not all zero")
        learner = MiniBatchDictionaryLearning(
            K,
            alpha=check_range(penalty, "penalty", high=1),
            max_iter=check_count(epochs, "epochs"),
            fit_algorithm="cd",
            random_state=int(rng.integers(2**32)),
        )
        with serial_blas(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a step's codes may be rough
            learner.fit(unit_rows(X[X.any(axis=1)]))
        super().__init__(learner.components_.reshape(K, *signal.shape))
