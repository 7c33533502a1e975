"""The periodic orthogonal wavelet transform of images, in place; a 1-D signal is one row.

A level turns the first n samples of a line into ``ceil(n / 2)`` averages, then ``n // 2`` details.
If n is odd, its last sample joins the averages as it is, which keeps the transform orthonormal.
`bank` holds the low-pass and the high-pass filter, aligned as PyWavelets' "periodization" is.

The even and the odd samples of a line are copied to separate rows of `scratch`. Filtering then
adds up whole shifted rows, and such loops vectorise. `taps` is half the length of a filter.
"""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: Rows of working space are lengthened by this, so that those of an image whose width is a power
#: of two do not compete for the same places in the cache.
_ROW_PADDING = 8


@inlined
def _copy(source: Array, target: Array, n: int) -> None:
    for j in range(n):
        target[j] = source[j]


@inlined
def _mix(first: Array, second: Array, a: float, b: float, total: Array, n: int, add: bool) -> None:
    """Write ``a * first + b * second`` to the first n entries of `total`, or `add` it to them."""
    if add:
        for j in range(n):
            total[j] += a * first[j] + b * second[j]
    else:
        for j in range(n):
            total[j] = a * first[j] + b * second[j]


@inlined
def _wrap(line: Array, half: int, taps: int) -> None:
    """Extend the `half` values that start at index `taps` periodically, by `taps` on each side."""
    for j in range(taps):
        line[taps + half + j] = line[taps + j]
        line[taps - 1 - j] = line[taps + half - 1 - j]


@inlined
def _split_line(x: Array, out: Array, n: int, bank: Array, scratch: Array) -> None:
    """Write the averages and then the details of the first n samples of x to `out`."""
    half = n // 2
    taps = bank.shape[1] // 2
    even = scratch[0, taps:]
    odd = scratch[1, taps:]
    for j in range(half):
        even[j] = x[2 * j]
        odd[j] = x[2 * j + 1]
    _wrap(scratch[0], half, taps)
    _wrap(scratch[1], half, taps)
    out[half] = x[n - 1]  # If n is even, the first detail overwrites this.
    for band in range(2):
        total = out[band * (n - half) :]
        for t in range(taps):
            m = 2 * t + taps + 1  # This tap's sample, counted from the start of the extension.
            first = scratch[m % 2, m // 2 :]
            second = scratch[(m + 1) % 2, (m + 1) // 2 :]
            _mix(first, second, bank[band, 2 * t], bank[band, 2 * t + 1], total, half, t > 0)


@inlined
def _merge_line(x: Array, out: Array, n: int, bank: Array, scratch: Array) -> None:
    """Undo `_split_line`: write the n samples whose averages and details are in x to `out`."""
    half = n // 2
    taps = bank.shape[1] // 2
    for band in range(2):
        _copy(x[band * (n - half) :], scratch[band, taps:], half)
        _wrap(scratch[band], half, taps)
    for m in range(2 * taps):
        # Each tap adds to either the even or the odd samples, which gather in rows 2 and 3.
        shift, parity = divmod(m + 1 - taps, 2)
        averages = scratch[0, taps - shift :]
        details = scratch[1, taps - shift :]
        _mix(averages, details, bank[0, m], bank[1, m], scratch[2 + parity], half, m > 1)
    out[n - 1] = x[half]  # If n is even, the last odd sample overwrites this.
    even = scratch[2]
    odd = scratch[3]
    for j in range(half):
        out[2 * j] = even[j]
        out[2 * j + 1] = odd[j]


@kernel
def analyze(images: Array, levels: int, bank: Array) -> None:
    """Replace each (h, w) image by its wavelet coefficients."""
    _, height, width = images.shape
    taps = bank.shape[1] // 2
    work = np.empty((height, width + _ROW_PADDING))
    scratch = np.empty((4, width // 2 + 2 * taps + 1))
    for i in range(len(images)):
        image = images[i]
        h, w = height, width
        for _ in range(levels):
            # Filter along the rows into `work`, then along the columns back into the image.
            for r in range(h):
                _split_line(image[r], work[r], w, bank, scratch)
            half = h // 2
            _copy(work[h - 1], image[half], w)
            for k in range(half):
                for t in range(taps):
                    r = 2 * (k + t) + 1 - taps
                    first = work[r % (2 * half)]
                    second = work[(r + 1) % (2 * half)]
                    for band in range(2):
                        a, b = bank[band, 2 * t], bank[band, 2 * t + 1]
                        _mix(first, second, a, b, image[k + band * (h - half)], w, t > 0)
            h -= half
            w -= w // 2


@kernel
def synthesize(images: Array, levels: int, bank: Array) -> None:
    """Replace each (h, w) array of wavelet coefficients by its image, undoing `analyze`."""
    _, height, width = images.shape
    taps = bank.shape[1] // 2
    work = np.empty((height, width + _ROW_PADDING))
    scratch = np.empty((4, width // 2 + 2 * taps + 1))
    for i in range(len(images)):
        image = images[i]
        for level in range(levels - 1, -1, -1):
            # The sides after `level` halvings, each rounded up.
            h = ((height - 1) >> level) + 1
            w = ((width - 1) >> level) + 1
            # Merge along the columns into `work`, then along the rows back into the image.
            half = h // 2
            _copy(image[half], work[h - 1], w)
            for k in range(half):
                for m in range(2 * taps):
                    shift, parity = divmod(m + 1 - taps, 2)
                    r = (k - shift) % half
                    averages = image[r]
                    details = image[r + h - half]
                    _mix(averages, details, bank[0, m], bank[1, m], work[2 * k + parity], w, m > 1)
            for r in range(h):
                _merge_line(work[r], image[r], w, bank, scratch)
