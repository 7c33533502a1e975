"""Whole images: measured block by block or all at once, recovered, and scored."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import aslinearoperator

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_matrix, as_numbers, as_rows, check_range
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.methods import IMAGE_TOL
from cssim.sensing.random.base import FastDesigner
from cssim.signals.dictionaries.base import Dictionary, Size, as_shape
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.wavelet import Wavelet


@dataclass(frozen=True)
class ImageQuality:
    """The peak signal-to-noise ratio `psnr`, in decibels, and the structural similarity `ssim`."""

    psnr: float
    ssim: float


@dataclass(frozen=True)
class RecoveredImage:
    """The (h, w) `image`, and the solver's `result`, which has one entry a block."""

    image: Array
    result: SparseResult


class ImageSensor:
    """A sensor for grey images of one shape.

    Parameters
    ----------
    design : fitted design, array_like, Hadamard, Fourier or LinearOperator
        A matrix, (M, N), measures every block of N pixels. An unfitted `Hadamard` or `Fourier`, or
        a SciPy or PyLops operator, measures the whole image with no matrix.
    shape : (int, int)
        The height and width of the images.
    block : int or (int, int), optional
        A block's side, or its height and width; by default the image, if it has N pixels, or else
        a square. Blocks that overhang the image are filled by reflection.
    """

    def __init__(self, design: Any, shape: tuple[int, int], block: Size | None = None) -> None:
        self.shape = _as_plane(shape)
        pixels = math.prod(self.shape)
        if isinstance(design, FastDesigner) and not hasattr(design, "components_"):
            design = design.operator(pixels if block is None else math.prod(_as_plane(block)))
        self.Phi = design if hasattr(design, "matvec") else as_matrix(design, "design")
        N = self.Phi.shape[1]
        self.block = _as_plane(block or (self.shape if pixels == N else math.isqrt(N)))
        if math.prod(self.block) != N:
            raise InputError(
                f"the design measures {N:,} pixels, which is neither the image nor a block of "
                f"{self.block[0]} x {self.block[1]}: give block=(height, width)"
            )

    def measure(self, image: ArrayLike) -> Array:
        """Return the (blocks, M) measurements of an (h, w) image."""
        image = as_numbers(image, "image")
        if image.shape != self.shape:
            raise InputError(f"image has shape {image.shape}, but the sensor's is {self.shape}")
        return aslinearoperator(self.Phi).matmat(to_blocks(image, self.block).T).T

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
        if len(Y) != (count := math.prod(_grid(self.shape, self.block))):
            raise InputError(f"Y has {len(Y)} rows, but the image has {count} blocks")
        dictionary = dictionary or (Wavelet if count == 1 else DCT)(self.block)
        if dictionary.n_features != self.Phi.shape[1]:
            raise InputError(
                f"the dictionary has size {dictionary.shape}, but a block is {self.block}"
            )
        synthesis = dictionary.operator()
        if hasattr(self.Phi, "matvec"):
            A = aslinearoperator(self.Phi) @ synthesis
        else:
            A = dictionary.measured_by(self.Phi)
        result = (solver or partial(basis_pursuit, tol=IMAGE_TOL))(A, Y)
        blocks = synthesis.forward(result.coef)
        return RecoveredImage(
            from_blocks(blocks if Y.dtype.kind == "c" else blocks.real, self.block, self.shape),
            result,
        )


def image_quality(
    original: ArrayLike, estimate: ArrayLike, data_range: float | None = None
) -> ImageQuality:
    """Score an estimate of a grey image by PSNR and SSIM, as scikit-image defines them.

    Parameters
    ----------
    original, estimate : array_like of shape (h, w)
        At least 7 x 7. A complex original is compared by modulus; of a real one's estimate, the
        real part counts.
    data_range : float, optional
        The span from black to white. By default 255 for an 8-bit original, 1 for one within
        [0, 1], and otherwise the original's own span.
    """
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    truth, guess = as_numbers(original, "original"), as_numbers(estimate, "estimate")
    if truth.shape != guess.shape or truth.ndim != 2 or min(truth.shape) < 7:
        raise InputError(
            f"the images must be grey, of one shape and at least 7 x 7, not {truth.shape} "
            f"and {guess.shape}"
        )
    truth, guess = (abs(truth), abs(guess)) if truth.dtype.kind == "c" else (truth, guess.real)
    if data_range is None and np.asarray(original).dtype == np.uint8:
        data_range = 255
    elif data_range is None:
        data_range = 1 if truth.min() >= 0 and truth.max() <= 1 else np.ptp(truth)
    span = check_range(data_range, "data_range")
    with np.errstate(divide="ignore"):  # a perfect estimate has an infinite PSNR
        psnr = peak_signal_noise_ratio(truth, guess, data_range=span)
    return ImageQuality(float(psnr), float(structural_similarity(truth, guess, data_range=span)))


def to_blocks(image: Array, block: tuple[int, int]) -> Array:
    """Cut an image into flattened blocks, (blocks, N), in reading order."""
    (down, across), (h, w) = _grid(image.shape, block), block
    overhang = (0, down * h - image.shape[0]), (0, across * w - image.shape[1])
    padded = np.pad(image, overhang, mode="symmetric")
    return padded.reshape(down, h, across, w).swapaxes(1, 2).reshape(down * across, h * w)


def from_blocks(blocks: Array, block: tuple[int, int], shape: tuple[int, ...]) -> Array:
    """Undo `to_blocks`."""
    (down, across), (h, w) = _grid(shape, block), block
    padded = blocks.reshape(down, across, h, w).swapaxes(1, 2).reshape(down * h, across * w)
    return padded[: shape[0], : shape[1]]


def _grid(shape: tuple[int, ...], block: tuple[int, int]) -> tuple[int, int]:
    return -(-shape[0] // block[0]), -(-shape[1] // block[1])


def _as_plane(size: Size) -> tuple[int, int]:
    sides = as_shape(size)
    return sides[0], sides[-1]
