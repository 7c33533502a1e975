"""Several dictionaries side by side."""

from itertools import accumulate, pairwise

import numpy as np

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.files.contents import shape_text
from cssim.signals.dictionaries.base import Dictionary, as_dictionary


@register("dictionary", "union")
class DictionaryUnion(Dictionary):
    """The atoms of several dictionaries, in order, such as spikes and cosines.

    Parameters
    ----------
    parts : list of Dictionary
        Dictionaries for signals of one size.

    Examples
    --------
    >>> from cssim import DCT, Identity
    >>> DictionaryUnion([Identity(32), DCT(32)]).atoms.shape
    (64, 32)
    """

    def __init__(self, parts: list[Dictionary]) -> None:
        parts = [as_dictionary(part) for part in parts]
        self.parts = parts
        self.shape = max((part.shape for part in parts), key=len, default=())
        if not parts or not all(part.suits(self.shape) for part in parts):
            sizes = ", ".join(shape_text(part.shape) for part in parts) or "none"
            raise InputError(f"a union needs parts of one size, but they have: {sizes}")
        self.n_atoms = sum(part.n_atoms for part in parts)
        self.dtype = complex if any(part.dtype is complex for part in parts) else float
        ends = accumulate(part.n_atoms for part in parts)
        self._places = [slice(*pair) for pair in pairwise([0, *ends])]

    def has_seen(self, X: Array) -> Array:
        """Say which of (n, N) signals any part was learned from."""
        return np.any([part.has_seen(X) for part in self.parts], axis=0)

    def trained_on(self, X: Array) -> Dictionary:
        """Return the union with its learned parts learned from these (n, N) signals."""
        return DictionaryUnion([part.trained_on(X) for part in self.parts])

    def _synthesize(self, coef: Array) -> Array:
        X = np.zeros((len(coef), self.n_features), coef.dtype)
        for part, place in zip(self.parts, self._places, strict=True):
            X += part.operator().forward(coef[:, place])
        return X

    def _analyze(self, X: Array) -> Array:
        coef = np.empty((len(X), self.n_atoms), X.dtype)
        for part, place in zip(self.parts, self._places, strict=True):
            coef[:, place] = part.operator().backward(X)
        return coef
