"""Two ways to denoise a picture by its overlapping patches.

Both take a float32 picture in units of the noise's deviation. Their patches lie on a coarse grid,
which moves with each `turn`, so that a run of calls meets patches at every position.
"""

from collections.abc import Callable

import numpy as np

from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.priors.pictures import _kernels
from cssim.priors.pictures._kernels import GROUP_SIDE, GROUP_SIZE, REACH, SIDE
from cssim.priors.pictures.shapes import ShapeTree

#: The step between the mixture's patches; a step of 2 gained only 0.06 dB.
_STRIDE = 4
#: The step between the patches that lead a group of similar ones.
_GROUP_STRIDE = 5
#: A patch's estimate counts most at its centre, and less the more noise its filter lets through.
_BELL = np.exp(-1.5 * ((np.arange(SIDE) - (SIDE - 1) / 2) / (SIDE / 2)) ** 2)
_WINDOW = np.outer(_BELL, _BELL).astype(np.float32)
_TRUST_POWER = -0.3
#: Squared singular values of a group are halved at this multiple of the largest that noise has.
_THRESHOLD = 1.5
#: A thread takes about this many patches at a time.
_PATCHES_AT_ONCE = 2500


def _grid(shape: tuple[int, ...], side: int, stride: int, turn: int) -> tuple[Array, Array]:
    """Return the rows and the columns of patches that cover a picture, in reading order."""
    shifts = turn % stride, (turn // stride + turn) % stride
    rows, columns = (
        np.unique(np.arange(shift - stride, size - side + stride, stride).clip(0, size - side))
        for size, shift in zip(shape, shifts, strict=True)
    )
    return rows.repeat(len(columns)), np.tile(columns, len(rows))


def _average(
    picture: Array, rows: Array, margin: int, add: Callable[[slice, Array, Array, Array], None]
) -> Array:
    """Return the weighted mean of overlapping estimates, which threads add up strip by strip.

    ``add(part, strip, rows_in_strip, sums)`` adds those of the patches ``rows[part]``, which reach
    at most `margin` rows up or down.
    """

    def add_strip(part: slice) -> tuple[slice, Array]:
        top = max(0, rows[part][0] - margin)
        strip = slice(top, rows[part][-1] + margin)
        sums = np.zeros((2, *picture[strip].shape), np.float32)
        add(part, picture[strip], rows[part] - top, sums)
        return strip, sums

    totals = np.zeros((2, *picture.shape), np.float32)
    for strip, sums in thread_map(add_strip, _parts(len(rows))):
        totals[:, strip] += sums
    return totals[0] / totals[1]


def _parts(n: int) -> list[slice]:
    """Cut n patches into an even number of runs, which two or more threads share well."""
    count = 2 * -(-n // (2 * _PATCHES_AT_ONCE))
    return blocks(n, -(-n // count))


class MixtureFilter:
    """Gives each patch the Wiener filter of its likeliest Gaussian in a `ShapeTree`."""

    def __init__(self, tree: ShapeTree) -> None:
        self.tree = tree
        self._trust = (1 + np.sum(tree.shapes.gains**2, axis=2)) ** np.float32(_TRUST_POWER)

    def __call__(self, picture: Array, turn: int) -> Array:
        """Return the denoised picture."""
        border = SIDE // 2
        padded = np.pad(picture, border, "symmetric")
        rows, columns = _grid(padded.shape, SIDE, _STRIDE, turn)
        filters = self.tree.shapes.axes, self.tree.shapes.gains, self._trust, _WINDOW

        def add(part: slice, strip: Array, own_rows: Array, sums: Array) -> None:
            places = own_rows, columns[part]
            patches, means = _kernels.cut_patches(strip, *places)
            chosen = self.tree.choose(patches)
            _kernels.add_wiener_estimates(patches, means, *places, chosen, *filters, sums)

        return _average(padded, rows, SIDE, add)[border:-border, border:-border]


class SimilarPatches:
    """Groups of patches that look alike in a `guide` picture. Each group has a low rank."""

    #: In a smaller picture, a patch has too few others to choose from.
    least_side = 2 * GROUP_SIDE

    def __init__(self, guide: Array, turn: int) -> None:
        self._rows, self._columns = _grid(guide.shape, GROUP_SIDE, _GROUP_STRIDE, turn)
        padded = np.pad(guide, REACH, constant_values=1e15)

        def search(part: slice) -> Array:
            return _kernels.find_similar(padded, self._rows[part], self._columns[part])

        self._steps = np.concatenate(thread_map(search, _parts(len(self._rows))))

    def __call__(self, picture: Array) -> Array:
        """Return the denoised picture."""
        # The largest singular value of an m x d matrix of unit noise is about sqrt(m) + sqrt(d).
        threshold = _THRESHOLD * (GROUP_SIZE**0.5 + GROUP_SIDE) ** 2

        def add(part: slice, strip: Array, own_rows: Array, sums: Array) -> None:
            groups = own_rows, self._columns[part], self._steps[part]
            _kernels.add_low_rank_estimates(strip, *groups, threshold, sums)

        return _average(picture, self._rows, REACH + GROUP_SIDE, add)
