"""Whole images: measured block by block or all at once, and recovered."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.operators import as_operator, project
from cssim.core.errors import InputError
from cssim.core.validation import Array, Seed, as_numbers, as_rows
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.methods import IMAGE_TOL
from cssim.sensing.random.base import FastDesigner
from cssim.signals.dictionaries.base import Dictionary, Size, as_shape
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.wavelet import Wavelet


@dataclass(frozen=True)
class RecoveredImage:
    """The (h, w) `image`, and the solver's `result`, which has one entry a block."""

    image: Array
    result: SparseResult


class ImageSensor:
    """A sensor for grey images of one shape.

    Parameters
    ----------
    design : fitted design, array_like, Hadamard, Fourier, operator or Acquisition
        A matrix, (M, N), measures every block of N pixels. An unfitted `Hadamard` or `Fourier`, or
        a SciPy or PyLops operator, measures the whole image with no matrix. An `Acquisition`
        adds its noise.
    shape : (int, int)
        The height and width of the images.
    block : int or (int, int), optional
        A block's side, or its height and width; by default the image, if it has N pixels, or else
        a square. Blocks that overhang the image are filled by reflection.
    """

    def __init__(self, design: Any, shape: tuple[int, ...], block: Size | None = None) -> None:
        self.shape = _as_plane(shape)
        pixels = math.prod(self.shape)
        if isinstance(design, FastDesigner) and not hasattr(design, "components_"):
            design = design.operator(pixels if block is None else math.prod(_as_plane(block)))
        self.acquisition = design if isinstance(design, Acquisition) else None
        self.Phi = design.Phi if self.acquisition else as_operator(design)
        N = self.Phi.shape[1]
        self.block = _as_plane(block or (self.shape if pixels == N else math.isqrt(N)))
        if math.prod(self.block) != N:
            raise InputError(
                f"the design measures {N:,} pixels, which is neither the image nor a block of "
                f"{self.block[0]} x {self.block[1]}: give block=(height, width)"
            )
        self._down = math.ceil(self.shape[0] / self.block[0])
        self._across = math.ceil(self.shape[1] / self.block[1])

    def to_blocks(self, image: ArrayLike) -> Array:
        """Cut an (h, w) image into flattened blocks, (blocks, N), in reading order."""
        image = as_numbers(image, "image")
        if image.shape != self.shape:
            raise InputError(f"image has shape {image.shape}, but the sensor's is {self.shape}")
        height, width = self.block
        below = self._down * height - self.shape[0]
        beside = self._across * width - self.shape[1]
        padded = np.pad(image, ((0, below), (0, beside)), mode="symmetric")
        grid = padded.reshape(self._down, height, self._across, width)
        return grid.swapaxes(1, 2).reshape(-1, height * width)

    def from_blocks(self, blocks: Array) -> Array:
        """Put (blocks, N) together again into the (h, w) image."""
        height, width = self.block
        grid = blocks.reshape(self._down, self._across, height, width).swapaxes(1, 2)
        padded = grid.reshape(self._down * height, self._across * width)
        return padded[: self.shape[0], : self.shape[1]]

    def measure(self, image: ArrayLike, random_state: Seed = 0) -> Array:
        """Return the (blocks, M) measurements of an (h, w) image, with an `Acquisition`'s noise."""
        if self.acquisition:
            return self.acquisition.measure(self.to_blocks(image), random_state)
        return project(self.to_blocks(image), self.Phi)

    def recover(
        self,
        Y: ArrayLike,
        dictionary: Dictionary | None = None,
        solver: Callable[[Any, Array], SparseResult] | None = None,
    ) -> RecoveredImage:
        """Recover an image from its (blocks, M) measurements.

        Parameters
        ----------
        Y : array_like of shape (blocks, M)
        dictionary : Dictionary, optional
            Atoms of a block's size: by default wavelets for a whole image, else the DCT.
        solver : callable, optional
            ``solver(A, Y)``, such as ``functools.partial(cssim.omp, sparsity=6)``; by default
            `basis_pursuit` to a gap of 1e-3.
        """
        Y = as_rows(np.atleast_2d(Y), "Y", width=self.Phi.shape[0])
        count = self._down * self._across
        if len(Y) != count:
            raise InputError(f"Y has {len(Y)} rows, but the image has {count} blocks")
        dictionary = dictionary or (Wavelet if count == 1 else DCT)(self.block)
        if dictionary.n_features != self.Phi.shape[1]:
            raise InputError(
                f"the dictionary has size {dictionary.shape}, but a block is {self.block}"
            )
        synthesis = dictionary.operator()
        if hasattr(self.Phi, "matvec"):
            A = self.Phi @ synthesis
        else:
            A = dictionary.measured_by(self.Phi)
        result = (solver or partial(basis_pursuit, tol=IMAGE_TOL))(A, Y)
        blocks = synthesis.forward(result.coef)
        image = self.from_blocks(blocks if np.iscomplexobj(Y) else blocks.real)
        return RecoveredImage(image, result)


def _as_plane(size: Any) -> tuple[int, int]:
    sides = as_shape(size)
    return sides[0], sides[-1]
