"""Gradient-histogram descriptors of images, for retrieval."""

from typing import Annotated

import numpy as np

from cssim.core.bounds import Bounds, Count, Whole, checked
from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.signals._descriptor_kernels import pool_gradients
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dataset import Dataset, as_model


def gradient_histograms(images: Array, cells: int = 8, orientations: int = 8) -> Array:
    """Return unit-length descriptors, (n, cells * cells * orientations), of (n, h, w) images.

    A pixel's gradient magnitude is shared linearly between its two nearest directions, and
    between the nearest of `cells` x `cells` places. A flat image gives zeros.
    """
    n = len(images)
    images = np.ascontiguousarray(images, float)
    require_memory(24 * n * (cells + 2) ** 2 * orientations, f"describing {n:,} images")
    pooled = np.zeros((n, cells + 2, cells + 2, orientations))
    parts = blocks(n, 2**15 // images[0].size)
    thread_map(lambda part: pool_gradients(images[part], pooled[part]), parts)
    return unit_rows(pooled[:, 1:-1, 1:-1].reshape(n, -1))


@register("signal", "gradient_histograms")
@checked
class GradientHistograms(Dataset):
    """Descriptors of another model's images: a stand-in for GIST, with N = 512 by default.

    Parameters
    ----------
    images : signal model
        A model of real 2-D signals. Labels and parameters carry over.
    count : int, optional
        How many images to describe, chosen at random. By default all of a finite model.
    cells : int
        The number of histograms along each side of an image.
    orientations : int
        The number of bins in a histogram, which share the full circle.
    seed : int
        The seed that chooses the images.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.
    """

    def __init__(
        self,
        images: SignalModel,
        count: Count | None = None,
        cells: Count = 8,
        orientations: Annotated[int, Bounds(ge=2)] = 8,
        seed: Whole = 0,
        offset: float | None = None,
    ) -> None:
        images = as_model(images)
        self.remarks = images.remarks
        chosen = images.population
        if count is not None:
            chosen = images.draw(count, make_rng(seed, "pictures"))
        if chosen is None:
            raise InputError("count is needed: the model of the images is endless")
        if len(images.shape) != 2 or min(images.shape) < 2 or np.iscomplexobj(chosen.X):
            raise InputError(
                f"gradient histograms need real images, not {chosen.X.dtype} signals of shape "
                f"{images.shape}"
            )

        def describe(samples: Samples) -> Samples:
            X = gradient_histograms(samples.X.reshape(-1, *images.shape), cells, orientations)
            return Samples(X, samples.labels, samples.parameters)

        described = describe(chosen)
        super().__init__(described.X, described.labels, described.parameters, offset)
        held_out = images.test_population
        self._held_out = None if held_out is None else describe(held_out)

    @property
    def test_population(self) -> Samples | None:
        """The descriptors of the images that their model keeps for testing, if it keeps any."""
        return self._held_out
