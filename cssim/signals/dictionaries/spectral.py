"""What the cosine and Fourier dictionaries share: a transform on a finer grid, cropped."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from cssim.core.bounds import Bounds, checked
from cssim.core.memory import require_memory
from cssim.core.parallel import thread_count
from cssim.core.validation import Array
from cssim.signals.dictionaries.base import Dictionary, Size, as_shape


@checked
class SpectralDictionary(Dictionary):
    """Sinusoids at `redundancy` times as many frequencies as there are samples."""

    def __init__(self, size: Size, redundancy: Annotated[float, Bounds(ge=1)] = 1) -> None:
        self.shape = as_shape(size)
        require_memory(16 * redundancy * self.n_features, f"a redundancy of {redundancy:g}")
        n_axes = max(1, sum(side > 1 for side in self.shape))
        stretch = redundancy ** (1 / n_axes)
        self._grid = tuple(round(side * stretch) if side > 1 else 1 for side in self.shape)
        self.n_atoms = math.prod(self._grid)
        self.orthonormal = self._grid == self.shape

    def _transform(self, function: Callable[..., Array], rows: Array, inverse: bool) -> Array:
        """Apply an orthonormal transform on the finer grid, along each axis in turn.

        Signals are padded with zeros before a forward transform, and cropped after an inverse one.
        """
        values = rows.reshape(len(rows), *(self._grid if inverse else self.shape))
        workers = thread_count() if rows.size > 2**15 else 1  # Small jobs repay no threads.
        for axis, (side, fine) in enumerate(zip(self.shape, self._grid, strict=True), 1):
            values = function(
                values, n=fine, axis=axis, norm="ortho", overwrite_x=axis > 1, workers=workers
            )
            if inverse:
                values = values[(slice(None),) * axis + (slice(side),)]
        return np.ascontiguousarray(values).reshape(len(rows), -1)
