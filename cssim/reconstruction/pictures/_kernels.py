"""The inner loop of SSIM."""

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array

#: The side of SSIM's window, and its two constants, as in scikit-image.
SSIM_WINDOW = 7
_K1 = 0.01
_K2 = 0.03


@kernel
def mean_similarities(originals: Array, estimates: Array) -> Array:
    """Return the (n,) SSIM of (n, h, w) pictures, as the mean over all windows inside them."""
    n, height, width = originals.shape
    down = height - SSIM_WINDOW + 1
    across = width - SSIM_WINDOW + 1
    area = SSIM_WINDOW**2
    unbiased = area / (area - 1)
    # The sums of x, y, x y and x^2 + y^2 down each column of one row of windows.
    columns = np.empty((4, width))
    similarities = np.empty(n)
    for i in range(n):
        total = 0.0
        for top in range(down):
            for column in range(width):
                sum_x = sum_y = products = squares = 0.0
                for step in range(SSIM_WINDOW):
                    x = originals[i, top + step, column]
                    y = estimates[i, top + step, column]
                    sum_x += x
                    sum_y += y
                    products += x * y
                    squares += x * x + y * y
                columns[0, column] = sum_x / area
                columns[1, column] = sum_y / area
                columns[2, column] = products / area
                columns[3, column] = squares / area
            for left in range(across):
                mean_x = mean_y = products = squares = 0.0
                for step in range(SSIM_WINDOW):
                    mean_x += columns[0, left + step]
                    mean_y += columns[1, left + step]
                    products += columns[2, left + step]
                    squares += columns[3, left + step]
                mean_product = mean_x * mean_y
                mean_squares = mean_x * mean_x + mean_y * mean_y
                covariance = unbiased * (products - mean_product)
                variances = unbiased * (squares - mean_squares)
                luminance = (2 * mean_product + _K1**2) / (mean_squares + _K1**2)
                total += luminance * (2 * covariance + _K2**2) / (variances + _K2**2)
        similarities[i] = total / (down * across)
    return similarities
