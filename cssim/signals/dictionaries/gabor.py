"""Windowed sinusoids."""

import math
from functools import reduce

import numpy as np

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.dictionaries.base import MatrixDictionary, Size, as_shape, require_atoms


def _line_atoms(n: int, frequencies: int, hop: int) -> Array:
    """Return the (centres, frequencies, n) complex atoms along one axis."""
    centres = np.arange((n - 1) % hop // 2, n, hop)  # With equal margins at both ends.
    offsets = np.arange(n) - centres[:, None, None]
    window = np.exp(-np.pi * offsets**2 / (hop * frequencies))
    window[window < 1e-17] = 0  # Negligible, and denormal numbers would slow products.
    tones = np.exp(2j * np.pi * np.arange(frequencies) / frequencies)
    return window * tones[np.arange(frequencies)[:, None] * offsets % frequencies]


@register("dictionary", "gabor")
@checked
class Gabor(MatrixDictionary):
    """Sinusoids under a Gaussian window on a time-frequency lattice; oriented ones in 2-D.

    Parameters
    ----------
    size : int or (int, int)
        The signal's length, or its height and width.
    frequencies : int, optional
        The number of frequencies L along each axis; by default the even number nearest to
        ``sqrt(2 n)``.
    hop : int, optional
        The distance a between centres; by default L / 2, a redundancy of 2 along each axis.
    complex_valued : bool
        Use complex exponentials, in place of as many cosines and sines.

    Notes
    -----
    The atom at centre c and frequency k is ``exp(-pi (t - c)^2 / (a L) + 2 pi i k (t - c) / L)``,
    cut off at the signal's ends and scaled to unit length.
    """

    def __init__(
        self,
        size: Size,
        frequencies: Count | None = None,
        hop: Count | None = None,
        complex_valued: bool = False,
    ) -> None:
        shape = as_shape(size)
        default = 2 * round(math.sqrt(max(shape) / 2))
        L = default if frequencies is None else frequencies
        a = max(1, L // 2) if hop is None else hop
        if a > L:
            raise InputError(f"hop = {a} is above frequencies = {L}: the atoms would leave gaps")
        sides = [side for side in shape if side > 1]
        require_atoms(math.prod(-(-n // a) * L for n in sides), math.prod(shape), complex)
        atoms = reduce(np.kron, [_line_atoms(n, L, a) for n in sides], np.ones((1, 1, 1), complex))
        if not complex_valued:
            # Of two opposite frequencies, one gives a cosine and the other a sine.
            index = np.arange(atoms.shape[1])
            opposite = -index % L + L * (-(index // L) % L)
            atoms = np.where((index <= opposite)[:, None], atoms.real, atoms.imag)
        atoms = atoms.reshape(-1, *shape)
        peaks = np.abs(atoms).reshape(len(atoms), -1).max(axis=1)
        super().__init__(atoms[peaks > 1e-9])  # A sine can vanish at every sample.
