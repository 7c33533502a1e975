"""Gradient-histogram descriptors of images, for retrieval."""

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.registry import register
from cssim.core.validation import Array, check_count, make_rng
from cssim.signals._descriptor_kernels import pool_gradients
from cssim.signals.base import SignalModel
from cssim.signals.dataset import Dataset, as_model


def gradient_histograms(images: Array, cells: int = 8, orientations: int = 8) -> Array:
    """Return unit-length descriptors, (n, cells * cells * orientations), of (n, h, w) images.

    A pixel's gradient magnitude is shared linearly between its two nearest directions, and
    between the nearest of `cells` x `cells` places. A flat image gives zeros.
    """
    n, images = len(images), np.ascontiguousarray(images, float)
    require_memory(24 * n * (cells + 2) ** 2 * orientations, f"describing {n:,} images")
    pooled = np.zeros((n, cells + 2, cells + 2, orientations))
    parts = blocks(n, (1 << 15) // images[0].size)
    thread_map(lambda part: pool_gradients(images[part], pooled[part]), parts)
    return unit_rows(pooled[:, 1:-1, 1:-1].reshape(n, -1))


@register("signal", "gradient_histograms")
class GradientHistograms(Dataset):
    """Descriptors of another model's images: a stand-in for GIST, with N = 512 by default.

    Parameters
    ----------
    images : signal model
        A model of real 2-D signals. Labels and parameters carry over.
    count : int, optional
        How many images to describe, chosen at random. By default all of a finite model.
    cells : int
        Places along each side.
    orientations : int
        Directions around the circle.
    seed : int
        Chooses the images.
    """

    def __init__(
        self,
        images: SignalModel,
        count: int | None = None,
        cells: int = 8,
        orientations: int = 8,
        seed: int = 0,
    ) -> None:
        images = as_model(images)
        chosen, self.remarks = images.population, images.remarks
        if count is not None:
            chosen = images.draw(check_count(count, "count"), make_rng(seed, "pictures"))
        if chosen is None:
            raise InputError("count is needed: the model of the images is endless")
        if len(images.shape) != 2 or min(images.shape) < 2 or np.iscomplexobj(chosen.X):
            raise InputError(
                f"gradient histograms need real images, not {chosen.X.dtype} signals of shape "
                f"{images.shape}"
            )
        X = gradient_histograms(
            chosen.X.reshape(-1, *images.shape),
            check_count(cells, "cells"),
            check_count(orientations, "orientations", 2),
        )
        super().__init__(X, chosen.labels, chosen.parameters)
