"""Whole images: measured block by block or all at once, and recovered."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.operators import as_operator, project
from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.validation import Array, Seed, as_matrix, as_numbers, as_rows
from cssim.inference.whitener import noise_parts
from cssim.priors.pictures.patch_prior import PatchPrior
from cssim.reconstruction.pictures import admm
from cssim.reconstruction.pictures.evidence import Evidence, from_blocks, to_blocks
from cssim.reconstruction.pictures.rows import MatrixRows, OperatorRows, Rows
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.methods import IMAGE_TOL
from cssim.sensing.random.base import FastDesigner
from cssim.signals.dictionaries.base import Dictionary, Size, as_shape
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.wavelet import Wavelet

#: Total variation, a patch prior, or any function ``denoise(image, sigma)``.
PicturePrior = Literal["tv"] | PatchPrior | Callable[[Array, float], ArrayLike]


@dataclass(frozen=True)
class PriorResult:
    """What a recovery under a prior reached. The blocks are recovered together.

    Attributes
    ----------
    residual : ndarray of shape (blocks,)
        ``||y - Phi x||``, recomputed from the answer.
    n_iter : ndarray of shape (blocks,)
        The steps taken.
    converged : ndarray of shape (blocks,), or None
        Whether total variation's last step moved the pixels by under 0.2% of their deviation.
        A denoiser takes a fixed number of steps, and has no such test.
    """

    residual: Array
    n_iter: Array
    converged: Array | None


@dataclass(frozen=True)
class RecoveredImage:
    """The (h, w) `image`, and the solver's `result`, which has one entry a block."""

    image: Array
    result: PriorResult | SparseResult


class ImageSensor:
    """A sensor for grey images of one shape.

    Parameters
    ----------
    design : fitted design, array_like, fast design, operator or Acquisition
        A matrix, (M, N), measures every block of N pixels. An unfitted fast design, such as
        `Hadamard`, or a SciPy or PyLops operator, measures the whole image with no matrix. An
        `Acquisition` adds its noise, and tells `recover` of it.
    shape : (int, int)
        The height and width of the images.
    block : int or (int, int), optional
        A block's side, or its height and width; by default the image, if it has N pixels, or else
        a square. Blocks that overhang the image are filled by reflection.

    Examples
    --------
    >>> image = np.zeros((16, 16))
    >>> image[3:12, 5:10] = 1
    >>> sensor = ImageSensor(np.random.default_rng(0).normal(size=(32, 64)), image.shape)
    >>> recovered = sensor.recover(sensor.measure(image))
    >>> np.allclose(recovered.image, image, atol=0.02)
    True
    """

    def __init__(self, design: Any, shape: tuple[int, ...], block: Size | None = None) -> None:
        self.shape = _as_plane(shape)
        if isinstance(design, FastDesigner) and not hasattr(design, "components_"):
            sides = _as_plane(block or self.shape)
            if getattr(design, "shape", sides) is None:  # Its order of rows depends on the shape.
                design = clone(design).set_params(shape=sides)
            design = design.operator(math.prod(sides))
        self.acquisition = design if isinstance(design, Acquisition) else None
        self.Phi = design.Phi if self.acquisition else as_operator(design)
        N = self.Phi.shape[1]
        self.block = _as_plane(
            block or (self.shape if math.prod(self.shape) == N else math.isqrt(N))
        )
        if math.prod(self.block) != N:
            raise InputError(
                f"the design measures {N:,} pixels, which is neither the image nor a block of "
                f"{self.block[0]} x {self.block[1]}: give block=(height, width)"
            )
        down = math.ceil(self.shape[0] / self.block[0])
        across = math.ceil(self.shape[1] / self.block[1])
        self._n_blocks = down * across
        self._canvas = down * self.block[0], across * self.block[1]
        self._last_measured: tuple[Any, Array] | None = None

    def to_blocks(self, image: ArrayLike) -> Array:
        """Cut an (h, w) image into flattened blocks, (blocks, N), in reading order."""
        image = as_numbers(image, "image")
        if image.shape != self.shape:
            raise InputError(f"image has shape {image.shape}, but the sensor's is {self.shape}")
        below, beside = np.subtract(self._canvas, self.shape)
        return to_blocks(np.pad(image, ((0, below), (0, beside)), mode="symmetric"), self.block)

    def from_blocks(self, blocks: Array) -> Array:
        """Put (blocks, N) together again into the (h, w) image."""
        return from_blocks(blocks, self.block, self._canvas)[: self.shape[0], : self.shape[1]]

    def measure(self, image: ArrayLike, random_state: Seed = 0) -> Array:
        """Return the (blocks, M) measurements of an (h, w) image, with an `Acquisition`'s noise."""
        blocks = self.to_blocks(image)
        if self.acquisition:
            Y = self.acquisition.measure(blocks, random_state)
        else:
            Y = project(blocks, self.Phi)
        self._last_measured = image, Y  # Only to tell whether a prior has seen this image.
        return Y

    def recover(
        self,
        Y: ArrayLike,
        dictionary: Dictionary | None = None,
        solver: Callable[[Any, Array], SparseResult] | None = None,
        *,
        prior: PicturePrior | None = None,
        noise_variance: Any = None,
        real: bool | None = None,
        steps: Count | None = None,
    ) -> RecoveredImage:
        """Recover an image from its (blocks, M) measurements, under a prior or in a dictionary.

        Parameters
        ----------
        Y : array_like of shape (blocks, M)
        dictionary : Dictionary, optional
            Atoms of a block's size, in which each block is sparse. With a `solver` alone, they are
            wavelets for a whole image, and else the DCT.
        solver : callable, optional
            ``solver(A, Y)``, such as ``functools.partial(cssim.omp, sparsity=6)``. With a
            `dictionary` alone, it is `basis_pursuit` to a gap of 1e-3.
        prior : "tv", PatchPrior or callable, optional
            A prior of the whole image, across the blocks' borders. Total variation is the default
            if neither `dictionary` nor `solver` is given. A function ``denoise(image, sigma)``
            removes white noise of deviation `sigma`, and gets both in the image's own units.
        noise_variance : float, array_like of shape (M,), or NoiseCovariance, optional
            The noise, from which a prior sets its strength; by default the `Acquisition`'s, or 0.
        real : bool, optional
            Whether the image is known to be real although Y is complex, as in k-space. By default
            it is if Phi is complex and the `Acquisition`'s training signals are real.
        steps : int, optional
            The steps of a denoiser: by default from 20 to 60, more for fewer measurements. For
            total variation it is the most steps, by default 500.
        """
        rows = as_rows(np.atleast_2d(Y), "Y", width=self.Phi.shape[0])
        if len(rows) != self._n_blocks:
            raise InputError(f"Y has {len(rows)} rows, but the image has {self._n_blocks} blocks")
        options = {"prior": prior, "noise_variance": noise_variance, "real": real, "steps": steps}
        given = [name for name, value in options.items() if value is not None]
        if dictionary is not None or solver is not None:
            if given:
                raise InputError(f"{given[0]} does not go with a dictionary or a solver")
            return self._recover_sparse(rows, dictionary, solver)
        steps = check(steps, "steps", Count | None)
        self._refuse_seen(rows, prior)
        evidence = self._evidence(rows, noise_variance, real)
        if prior is None or (isinstance(prior, str) and prior == "tv"):
            outcome = admm.minimise_total_variation(evidence, steps)
        else:
            fade = admm.FADE if isinstance(prior, PatchPrior) else admm.CAUTIOUS_FADE
            outcome = admm.plug_and_play(evidence, partial(_denoiser, prior, evidence), steps, fade)
        picture = evidence.picture(outcome.canvas)
        misfit = rows - project(to_blocks(picture, self.block), self.Phi, "the estimate")
        result = PriorResult(
            residual=np.linalg.norm(misfit, axis=1),
            n_iter=np.full(len(rows), outcome.n_steps),
            converged=None if outcome.converged is None else np.full(len(rows), outcome.converged),
        )
        return RecoveredImage(picture[: self.shape[0], : self.shape[1]], result)

    def _refuse_seen(self, Y: Array, prior: Any) -> None:
        if isinstance(prior, PatchPrior) and self._last_measured is not None:
            image, measured = self._last_measured
            if np.array_equal(Y, measured) and prior.has_seen(image):
                raise InputError(
                    "the prior was learned from the picture that was measured, so its recovery "
                    "would be too good: fit the prior on other pictures"
                )

    def _evidence(self, Y: Array, noise_variance: Any, real: bool | None) -> Evidence:
        has_complex_rows = self.Phi.dtype.kind == "c"
        if real is None and has_complex_rows and self.acquisition:
            real = not np.iscomplexobj(self.acquisition.X)
        if has_complex_rows:
            Y = Y.astype(complex, copy=False)
        elif real:
            Y = np.ascontiguousarray(Y.real)
        is_complex = np.iscomplexobj(Y) and not real

        if noise_variance is None:
            noise_variance = self.acquisition.covariance if self.acquisition else 0.0
        on_readings, on_signal = noise_parts(noise_variance, 0.0, self.Phi.shape[0])
        # A complex number shares its variance between its real and imaginary parts.
        if np.iscomplexobj(Y):
            on_readings = np.repeat(on_readings / 2, 2)
        noise = on_readings, on_signal / 2 if is_complex else on_signal
        rows: Rows
        if isinstance(self.Phi, np.ndarray):
            if not as_matrix(self.Phi).any():
                raise InputError("Phi is all zeros, so Y tells nothing about the image")
            rows = MatrixRows(self.Phi, *noise, is_complex)
        else:
            rows = OperatorRows(self.Phi, *noise, is_complex)
        return Evidence(rows, Y, self.block, (*self._canvas, 2 if is_complex else 1))

    def _recover_sparse(
        self,
        Y: Array,
        dictionary: Dictionary | None,
        solver: Callable[[Any, Array], SparseResult] | None,
    ) -> RecoveredImage:
        dictionary = dictionary or (Wavelet if len(Y) == 1 else DCT)(self.block)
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


def _denoiser(prior: Any, evidence: Evidence, plane: int, n_steps: int) -> admm.Denoiser:
    """Return the denoiser for one plane of the evidence's canvas."""
    if isinstance(prior, PatchPrior):
        return prior.denoiser(n_steps)
    if not callable(prior) or isinstance(prior, type):
        raise InputError(
            f"prior must be 'tv', a fitted PatchPrior or a function denoise(image, sigma), not "
            f"{prior!r}; PatchPrior.load reads a saved prior"
        )

    level = evidence.level[plane]

    def in_own_units(noisy: Array, sigma: float) -> Array:
        image = level + evidence.scale * noisy.astype(float)
        denoised = as_numbers(prior(image, evidence.scale * sigma), "what the denoiser returns")
        if denoised.shape != noisy.shape:
            raise InputError(f"the denoiser returned shape {denoised.shape}, not {noisy.shape}")
        return ((denoised.real - level) / evidence.scale).astype(np.float32)

    return in_own_units


def _as_plane(size: Any) -> tuple[int, int]:
    sides = as_shape(size)
    return sides[0], sides[-1]
