"""Signals that are exactly sparse, or compressible, in a dictionary."""

from abc import abstractmethod
from typing import Literal

import numpy as np

from cssim.core.bounds import Count, Positive, checked
from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals._sparse_kernels import choose_supports
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dictionaries.base import Dictionary, as_dictionary


class _InDictionary(SignalModel):
    """Signals that are random combinations of a dictionary's atoms."""

    def __init__(self, dictionary: Dictionary, complex_valued: bool) -> None:
        self.dictionary = as_dictionary(dictionary)
        self.shape = self.dictionary.shape
        self.dtype = complex if complex_valued else self.dictionary.dtype

    @abstractmethod
    def _coefficients(self, n: int, rng: np.random.Generator) -> Array:
        """Return the (n, K) coefficients of n random signals."""

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n signals with their coefficients."""
        width = self.dictionary.n_atoms + self.n_features
        require_memory(n * width * np.dtype(self.dtype).itemsize, f"a draw of {n:,} signals")
        coef = self._coefficients(n, rng)
        return Samples(self.dictionary.operator().forward(coef), coef=coef)


@register("signal", "sparse")
@checked
class Sparse(_InDictionary):
    """Combinations of a few atoms, chosen uniformly, with coefficients of unit variance.

    Parameters
    ----------
    dictionary : Dictionary
        The atoms.
    sparsity : int
        How many atoms each signal uses.
    amplitudes : {"gaussian", "signs"}
        Gaussian coefficients, or ones of modulus 1, the hard case for greedy solvers.
    complex_valued : bool
        Draw circular complex coefficients. A complex dictionary always has them.

    Examples
    --------
    >>> from cssim import DCT
    >>> X = Sparse(DCT(16), sparsity=3).sample(2)
    >>> np.count_nonzero(DCT(16).analyze(X).round(9), axis=1).tolist()
    [3, 3]
    """

    def __init__(
        self,
        dictionary: Dictionary,
        sparsity: Count,
        amplitudes: Literal["gaussian", "signs"] = "gaussian",
        complex_valued: bool = False,
    ) -> None:
        super().__init__(dictionary, complex_valued)
        self.sparsity = sparsity
        self.amplitudes = amplitudes
        if sparsity > self.dictionary.n_atoms:
            raise InputError(
                f"sparsity {sparsity} is above the number of atoms, {self.dictionary.n_atoms}"
            )

    def _coefficients(self, n: int, rng: np.random.Generator) -> Array:
        K = self.dictionary.n_atoms
        k = self.sparsity
        supports = np.empty((n, k), np.int64)
        choose_supports(rng.random((n, k)), K, supports)
        if self.dtype is complex:
            values = rng.standard_normal((n, 2 * k)).view(complex) / np.sqrt(2)
        else:
            values = rng.standard_normal((n, k))
        if self.amplitudes == "signs":
            values = np.sign(values)
        coef = np.zeros((n, K), values.dtype)
        np.put_along_axis(coef, supports, values, axis=1)
        return coef


@register("signal", "compressible")
@checked
class Compressible(_InDictionary):
    """Signals whose j-th largest coefficient has modulus ``j ** -decay``, at a random atom.

    Parameters
    ----------
    dictionary : Dictionary
        The atoms.
    decay : float
        The exponent of the power law. A larger one makes the signals more nearly sparse.
    complex_valued : bool
        Draw random phases in place of random signs. A complex dictionary always has them.
    """

    def __init__(
        self, dictionary: Dictionary, decay: Positive = 1.5, complex_valued: bool = False
    ) -> None:
        super().__init__(dictionary, complex_valued)
        self.decay = decay

    def _coefficients(self, n: int, rng: np.random.Generator) -> Array:
        K = self.dictionary.n_atoms
        moduli = np.arange(1.0, K + 1) ** -self.decay
        if self.dtype is complex:
            directions = np.exp(2j * np.pi * rng.random((n, K)))
        else:
            directions = rng.choice([-1.0, 1.0], (n, K))
        return rng.permuted(moduli * directions, axis=1)
