"""The papers' translating disk and square."""

import math

import numpy as np

from cssim.core.bounds import Count, NonNegative, Positive, checked
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.signals.base import Samples
from cssim.signals.manifolds import _render_kernels
from cssim.signals.manifolds.base import Manifold


class _Shape(Manifold):
    """A white shape on black, whose parameters are its centre's row and column in pixels."""

    def __init__(self, width: float, size: int, margin: float | None, grid: bool) -> None:
        require_memory(8 * size**2, f"an image of {size:,} x {size:,}")
        # On the grid, a shape of odd width is centred mid-pixel, so that its sides lie on edges.
        offset = 0.5 if grid and width % 2 == 1 else 0.0
        if margin is None:
            margin = math.ceil(width / 2 - offset) + offset
        steps = np.arange(size + 1) + offset
        self._steps = steps[(steps >= margin) & (steps <= size - margin)]
        if margin >= size / 2 or (grid and len(self._steps) < 2):
            raise InputError(
                f"a margin of {margin:g} pixels leaves a shape {width:g} wide no room to move in "
                f"a {size} x {size} image: raise size, or lower margin"
            )
        limits = (margin, size - margin)
        super().__init__((size, size), {"row": limits, "column": limits})
        self.size = size
        self.margin = margin
        self.grid = grid

    @cached_property
    def population(self) -> Samples | None:
        """Every position on the pixel grid, or None if the position is continuous."""
        if not self.grid:
            return None
        self._require_memory(len(self._steps) ** 2)
        centres = np.dstack(np.meshgrid(self._steps, self._steps, indexing="ij")).reshape(-1, 2)
        return Samples(self.render(centres), parameters=centres)


@register("signal", "disk")
@checked
class Disk(_Shape):
    """A translating disk; each pixel holds the exact area that the disk covers of it.

    Parameters
    ----------
    radius : float
        In pixels.
    size : int
        The image is `size` x `size`, so N is its square.
    margin : float, optional
        The centre's least distance from the border. By default the radius, rounded up.
    grid : bool
        Move by whole pixels, which makes the model finite.

    Examples
    --------
    >>> image = Disk(radius=2).render([7.3, 9.1])
    >>> image.shape, round(float(image.sum()) / math.pi, 6)
    ((256,), 4.0)
    """

    def __init__(
        self,
        radius: Positive = 4.0,
        size: Count = 16,
        margin: NonNegative | None = None,
        grid: bool = False,
    ) -> None:
        self.radius = radius
        super().__init__(2 * self.radius, size, margin, grid)

    def _render(self, parameters: Array, out: Array) -> None:
        _render_kernels.disks(parameters, self.radius, out.reshape(-1, *self.shape))


@register("signal", "square")
@checked
class Square(_Shape):
    """A translating square; each pixel holds the exact area that the square covers of it.

    Parameters
    ----------
    side : float, optional
        In pixels. By default ``4 sqrt(pi)``, which gives the area of the default disk.
    size : int
        The image is `size` x `size`, so N is its square.
    margin : float, optional
        The centre's least distance from the border. By default half the side, rounded up.
    grid : bool
        Move by whole pixels, which makes the model finite: 81 images for a side of 8.
    """

    def __init__(
        self,
        side: Positive | None = None,
        size: Count = 16,
        margin: NonNegative | None = None,
        grid: bool = False,
    ) -> None:
        self.side = 4 * math.sqrt(math.pi) if side is None else side
        super().__init__(self.side, size, margin, grid)

    def _render(self, parameters: Array, out: Array) -> None:
        _render_kernels.squares(parameters, self.side / 2, out.reshape(-1, *self.shape))
