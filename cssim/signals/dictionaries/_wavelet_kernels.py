"""The periodic orthogonal wavelet transform of images, in place; a 1-D signal is one row.

A level turns the first n samples of a line into ``ceil(n / 2)`` averages, then ``n // 2`` details.
If n is odd, its last sample joins the averages as it is, which keeps the transform orthonormal.
`bank` holds the low-pass and the high-pass filter, aligned as PyWavelets' "periodization" is.
"""

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array


@inlined
def _copy(source: Array, target: Array, n: int) -> None:
    for j in range(n):
        target[j] = source[j]


@inlined
def _mix(first: Array, second: Array, a: float, b: float, total: Array, n: int, add: bool) -> None:
    if add:
        for j in range(n):
            total[j] += a * first[j] + b * second[j]
    else:
        for j in range(n):
            total[j] = a * first[j] + b * second[j]


@inlined
def _wrap(line: Array, lead: int, half: int, taps: int) -> None:
    """Extend the `half` values that start at `lead` periodically, by `taps` on either side."""
    for j in range(taps):
        line[lead + half + j] = line[lead + j]
        line[lead - 1 - j] = line[lead + half - 1 - j]


@helper
def _split_line(x: Array, out: Array, n: int, bank: Array, phases: Array) -> None:
    half, taps = n // 2, bank.shape[1] // 2
    even, odd = phases[0, taps:], phases[1, taps:]
    for j in range(half):
        even[j], odd[j] = x[2 * j], x[2 * j + 1]
    _wrap(phases[0], taps, half, taps)
    _wrap(phases[1], taps, half, taps)
    out[half] = x[n - 1]
    for band in range(2):
        total = out[band * (n - half) :]
        for t in range(taps):
            m = 2 * t + taps + 1  # this tap's sample, counted from the start of the extension
            first, second = phases[m % 2, m // 2 :], phases[(m + 1) % 2, (m + 1) // 2 :]
            _mix(first, second, bank[band, 2 * t], bank[band, 2 * t + 1], total, half, t > 0)


@helper
def _merge_line(x: Array, out: Array, n: int, bank: Array, phases: Array) -> None:
    half, taps = n // 2, bank.shape[1] // 2
    for band in range(2):
        _copy(x[band * (n - half) :], phases[band, taps:], half)
        _wrap(phases[band], taps, half, taps)
    for m in range(2 * taps):
        shift, parity = divmod(m + 1 - taps, 2)
        low, high = phases[0, taps - shift :], phases[1, taps - shift :]
        _mix(low, high, bank[0, m], bank[1, m], phases[2 + parity], half, m > 1)
    out[n - 1] = x[half]
    even, odd = phases[2], phases[3]
    for j in range(half):
        out[2 * j], out[2 * j + 1] = even[j], odd[j]


@kernel
def analyze(images: Array, levels: int, bank: Array) -> None:
    """Replace each (h, w) image by its wavelet coefficients."""
    _, height, width = images.shape
    taps = bank.shape[1] // 2
    work, phases = np.empty((height, width + 8)), np.empty((4, width // 2 + 2 * taps + 1))
    for i in range(len(images)):
        image, h, w = images[i], height, width
        for _ in range(levels):
            for r in range(h):
                _split_line(image[r], work[r], w, bank, phases)
            half = h // 2
            _copy(work[h - 1], image[half], w)
            for k in range(half):
                for t in range(taps):
                    r = 2 * (k + t) + 1 - taps
                    first, second = work[r % (2 * half)], work[(r + 1) % (2 * half)]
                    for band in range(2):
                        a, b = bank[band, 2 * t], bank[band, 2 * t + 1]
                        _mix(first, second, a, b, image[k + band * (h - half)], w, t > 0)
            h, w = h - half, w - w // 2


@kernel
def synthesize(images: Array, levels: int, bank: Array) -> None:
    """Replace each (h, w) array of wavelet coefficients by its image, undoing `analyze`."""
    _, height, width = images.shape
    taps = bank.shape[1] // 2
    work, phases = np.empty((height, width + 8)), np.empty((4, width // 2 + 2 * taps + 1))
    for i in range(len(images)):
        image = images[i]
        for level in range(levels - 1, -1, -1):
            h, w = ((height - 1) >> level) + 1, ((width - 1) >> level) + 1
            half = h // 2
            _copy(image[half], work[h - 1], w)
            for k in range(half):
                for m in range(2 * taps):
                    shift, parity = divmod(m + 1 - taps, 2)
                    r = (k - shift) % half
                    low, high = image[r], image[r + h - half]
                    _mix(low, high, bank[0, m], bank[1, m], work[2 * k + parity], w, m > 1)
            for r in range(h):
                _merge_line(work[r], image[r], w, bank, phases)
