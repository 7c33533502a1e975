"""Histograms of an image's gradients."""

import math

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def pool_gradients(images: Array, out: Array) -> None:
    """Add each pixel's gradient magnitude to `out`, (n, cells + 2, cells + 2, orientations).

    The magnitude is shared linearly among the four nearest cells and the two nearest
    orientations. The border cells of `out` take the shares that fall outside the image.
    """
    _, height, width = images.shape
    cells = out.shape[1] - 2
    orientations = out.shape[3]
    for k in range(len(images)):
        for i in range(height):
            above = max(i - 1, 0)
            below = min(i + 1, height - 1)
            row = (i + 0.5) * cells / height + 0.5  # In cells, whose centres are whole numbers.
            for j in range(width):
                before = max(j - 1, 0)
                after = min(j + 1, width - 1)
                down = (images[k, below, j] - images[k, above, j]) / (below - above)
                right = (images[k, i, after] - images[k, i, before]) / (after - before)
                if down == 0 and right == 0:
                    continue
                column = (j + 0.5) * cells / width + 0.5
                angle = math.atan2(down, right) * (orientations / (2 * math.pi))  # In bins.
                if angle < 0:
                    angle += orientations
                lower = min(int(angle), orientations - 1)
                upper = lower + 1 if lower + 1 < orientations else 0
                magnitude = math.sqrt(down * down + right * right)
                for a in range(int(row), int(row) + 2):
                    for b in range(int(column), int(column) + 2):
                        share = magnitude * (1 - abs(row - a)) * (1 - abs(column - b))
                        out[k, a, b, lower] += share * (1 - (angle - lower))
                        out[k, a, b, upper] += share * (angle - lower)
