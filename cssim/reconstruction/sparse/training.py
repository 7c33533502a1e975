"""What a sparse solver learns from the training signals of a data set.

Measured signals are not exactly sparse, and their zero is arbitrary. A solver that ignores this
explains the part that its atoms leave out by atoms that the sensor barely sees, with enormous
coefficients. That is the rule with learned rows, which see few atoms well.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator

from cssim.core.linalg import squared_norms
from cssim.core.validation import Array
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.signals.dictionaries.base import Dictionary

#: ``pursuit(A, Y, sparsity)`` is a greedy solver.
Pursuit = Callable[..., SparseResult]

#: The most training signals that are used, as this work is repeated for every matrix. Their mean
#: adds about 0.1% to the error of answering the mean.
_MOST_SIGNALS = 1024
#: Fewer long signals are used, so that they have at most this many coefficients in all.
_MOST_COEFFICIENTS = 2**22
#: So many of them are approximated by few atoms. That gives one number, which need only be rough.
_APPROXIMATED = 128
#: A pursuit, which costs more, approximates fewer where it would take more correlations than this.
_MOST_CORRELATIONS = 2**23
#: A remainder below this share of the energy is rounding error.
_NEGLIGIBLE = 1e-20
#: A pursuit misses the atoms of some exactly sparse signals. If it matches this share of them
#: exactly, the others are taken for such misses.
_MOSTLY = 0.75


@dataclass(frozen=True)
class SparseModel:
    """Signals as a centre, plus a few atoms, plus a remainder.

    Attributes
    ----------
    centre : ndarray of shape (N,)
        The training mean, or zero if the signals are sparser as they are.
    variances : ndarray of shape (K,)
        The mean energy of the centred signals along each atom.
    active_variance : float
        The mean energy of a centred signal, for each of its few atoms.
    remainder_power : float
        The mean energy of the remainder's measurements. To a solver it is noise.
    """

    centre: Array
    variances: Array
    active_variance: float
    remainder_power: float

    def ridge(self, noise_power: float, M: int) -> Array:
        """Return the (K,) ridge that makes a least-squares fit the most probable one.

        For Gaussian coefficients, that is the variance of the error in a measurement divided by
        the variance of the coefficient. The sensor's noise is set against an atom in use, so that
        it does not shrink the coefficients of signals that really are sparse.
        """
        return (self.remainder_power / self.variances + noise_power / self.active_variance) / M


def learn_model(
    X: Array, dictionary: Dictionary, Phi: Array | LinearOperator, sparsity: int, pursuit: Pursuit
) -> SparseModel:
    """Describe (n, N) training signals, as a solver with `sparsity` atoms sees them through Phi."""
    X = _spread_sample(X, min(_MOST_SIGNALS, max(2, _MOST_COEFFICIENTS // dictionary.n_atoms)))
    mean = X.mean(axis=0)
    # With as many atoms as dimensions every signal is sparse about any centre, so the two centres
    # are compared with at most half as many.
    few = min(sparsity, max(1, dictionary.n_features // 2))
    uncentred = _remainders(X, dictionary, few, pursuit)
    centred = _remainders(X - mean, dictionary, few, pursuit)
    is_sparser_as_it_is = squared_norms(uncentred).sum() <= squared_norms(centred).sum()
    centre = np.zeros_like(mean) if is_sparser_as_it_is else mean
    remainders = uncentred if is_sparser_as_it_is else centred
    if few < sparsity:
        remainders = _remainders(X - centre, dictionary, sparsity, pursuit)
    remainder_power = squared_norms((Phi @ remainders.T).T).mean()

    X = X - centre
    active_variance = squared_norms(X).mean() / sparsity or 1.0
    variances = np.mean(np.abs(dictionary.analyze(X)) ** 2, axis=0)
    # An atom that none of n signals used may still be used by one new signal in n.
    variances += active_variance / len(X)
    return SparseModel(centre, variances, float(active_variance), float(remainder_power))


def _spread_sample(X: Array, count: int) -> Array:
    """Return at most `count` rows, spread evenly over X."""
    return X[np.linspace(0, len(X) - 1, min(count, len(X))).astype(int)]


def _remainders(X: Array, dictionary: Dictionary, sparsity: int, pursuit: Pursuit) -> Array:
    """Return what is left of some of the signals after their approximation by `sparsity` atoms."""
    synthesis = dictionary.operator()
    if dictionary.orthonormal:
        X = _spread_sample(X, _APPROXIMATED)
        coef = dictionary.analyze(X)
        largest = np.argpartition(np.abs(coef), -sparsity, axis=1)[:, -sparsity:]
        np.put_along_axis(coef, largest, 0, axis=1)
        remainders = synthesis.forward(coef)
    else:
        affordable = max(4, _MOST_CORRELATIONS // (sparsity * dictionary.n_atoms))
        X = _spread_sample(X, min(_APPROXIMATED, affordable))
        remainders = X - synthesis.forward(pursuit(synthesis, X, sparsity).coef)
    is_exact = squared_norms(remainders) <= _NEGLIGIBLE * squared_norms(X)
    remainders[is_exact] = 0
    # Silence is exactly sparse in any dictionary, so it does not count.
    is_heard = X.any(axis=1)
    if not dictionary.orthonormal and is_exact[is_heard].sum() >= _MOSTLY * is_heard.sum():
        remainders[:] = 0
    return remainders
