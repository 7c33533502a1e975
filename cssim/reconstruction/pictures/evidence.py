"""What the measurements say about a picture, in units that do not depend on the user's."""

import math

import numpy as np

from cssim.core.validation import Array
from cssim.reconstruction.pictures.rows import Rows

#: Rows whose readings of a flat picture have less than this share of its energy cannot see it.
_BLIND = 1e-12


def to_blocks(canvas: Array, block: tuple[int, int]) -> Array:
    """Cut (h, w, ...) pixels into flattened blocks, in reading order. The blocks fit exactly."""
    down = canvas.shape[0] // block[0]
    across = canvas.shape[1] // block[1]
    return canvas.reshape(down, block[0], across, -1).swapaxes(1, 2).reshape(down * across, -1)


def from_blocks(blocks: Array, block: tuple[int, int], shape: tuple[int, ...]) -> Array:
    """Undo `to_blocks`, for a canvas of this shape."""
    grid = blocks.reshape(shape[0] // block[0], shape[1] // block[1], block[0], -1)
    return grid.swapaxes(1, 2).reshape(shape)


class Evidence:
    """The readings of one picture.

    A recovery works on a float32 *canvas*: the picture and the overhang of its blocks, less its
    mean level, and divided by a rough guess at its contrast.

    Parameters
    ----------
    rows : Rows
    Y : ndarray of shape (blocks, M)
    block : (int, int)
    shape : (int, int, int)
        The canvas's height, width and planes: one plane, or the real and the imaginary one.

    Attributes
    ----------
    level : ndarray of shape (planes,)
    scale : float
        The picture is ``level + scale * canvas``.
    share : float
        The number of readings over the number of pixels.
    """

    def __init__(
        self, rows: Rows, Y: Array, block: tuple[int, int], shape: tuple[int, int, int]
    ) -> None:
        self.rows = rows
        self.block = block
        self.shape = shape
        readings = rows.readings(Y)
        self.share = min(1.0, readings.size / math.prod(shape))

        # The quieter half of the readings is trusted alike, and the others less.
        typical = np.median(rows.variances)
        weights = typical / rows.variances.clip(typical) if typical else np.ones(readings.shape[1])
        ones = np.eye(shape[2])[:, None].repeat(math.prod(block), axis=1)
        flat = rows.forward(ones.reshape(shape[2], -1))
        self.level = np.zeros(shape[2])
        if np.sum(flat**2) > _BLIND * block[0] * block[1]:
            roots = np.sqrt(weights)
            self.level = np.linalg.lstsq((flat * roots).T, readings.mean(axis=0) * roots)[0]
        readings = readings - self.level @ flat
        peak = float(abs(readings).max()) or 1.0
        power = np.average(np.mean((readings / peak) ** 2, axis=0), weights=weights)
        self.scale = peak * float(power) ** 0.5 or 1.0
        self._readings = readings / self.scale
        self._rounded = self._readings.astype(np.float32)
        # A block's own level, and the details that disturb its readings, both have a variance of
        # about 1. That makes this the Wiener estimate of the level.
        seen = flat * weights
        self._block_levels = self._readings @ seen.T / (1 + np.vecdot(seen, flat))

    def flat_blocks(self) -> Array:
        """Return the canvas in which each block has the one level that its readings suggest."""
        blocks = self._block_levels.astype(np.float32)[:, None].repeat(math.prod(self.block), 1)
        return from_blocks(blocks, self.block, self.shape)

    def correction(self, canvas: Array, deviation: float) -> Array:
        """Return the step to the likeliest canvas, if this one has white errors of a deviation.

        Without noise, that is the projection onto the canvases that fit the readings.
        """
        readings = self._rounded if canvas.dtype == np.float32 else self._readings
        residual = readings - self.rows.forward(to_blocks(canvas, self.block))
        errors = self.rows.errors(residual, (deviation * self.scale) ** 2)
        return from_blocks(errors.astype(canvas.dtype, copy=False), self.block, self.shape)

    def noise(self, floor: float) -> float:
        """Return the deviation of a typical reading's noise, in the canvas's units.

        It is a harmonic mean, so useless readings count for little. Adding the deviation `floor`
        to each for the time being keeps a few very precise ones from deciding alone.
        """
        variances = self.rows.variances / self.scale**2 + floor**2
        return float(max(1 / np.mean(1 / variances) - floor**2, 0) ** 0.5)

    def fitted(self, canvas: Array, deviation: float) -> Array:
        """Return a canvas plus its `correction`, in double precision."""
        precise = canvas.astype(float)
        precise += self.correction(precise, deviation)
        return precise

    def picture(self, canvas: Array) -> Array:
        """Return a canvas in the user's units, as a real or complex (h, w) array."""
        planes = self.level + self.scale * canvas
        return (planes.view(complex) if self.shape[2] == 2 else planes)[:, :, 0]
