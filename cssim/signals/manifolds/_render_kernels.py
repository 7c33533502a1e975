"""Renderers of the manifold models. Each fills `out`, one signal for each row of parameters."""

import math

import numpy as np

from cssim.core.jit import kernel
from cssim.core.validation import Array


@kernel
def disks(centres: Array, radius: float, out: Array) -> None:
    """Give each pixel the area that the disk covers of it.

    The disk's area within [0, u] x [0, v] is ``u v`` if that corner lies inside, and otherwise
    ``S(u) + S(v) - pi r^2 / 4``, where S(t) is the area of a quadrant up to t. A pixel's share
    is the second difference of this over its corners.
    """
    size = out.shape[1]
    edge = np.empty((2, size + 1))
    strip = np.empty((2, size + 1))
    corner = np.empty((size + 1, size + 1))
    square = radius * radius
    quadrant = math.pi * square / 4
    for k in range(len(centres)):
        for axis in range(2):
            for i in range(size + 1):
                t = min(max(i - centres[k, axis], -radius), radius)
                edge[axis, i] = t
                strip[axis, i] = quadrant
                if abs(t) < radius:
                    height = math.sqrt((radius - t) * (radius + t))
                    strip[axis, i] = (abs(t) * height + square * math.atan2(abs(t), height)) / 2
        for i in range(size + 1):
            u, beyond = edge[0, i], strip[0, i] - quadrant
            for j in range(size + 1):
                v = edge[1, j]
                cut = math.copysign(beyond + strip[1, j], u * v)
                corner[i, j] = u * v if u * u + v * v <= square else cut
        rounding = 1e-14 * square  # empty and full pixels are exactly 0 and 1
        for i in range(size):
            for j in range(size):
                area = corner[i + 1, j + 1] - corner[i + 1, j] - corner[i, j + 1] + corner[i, j]
                out[k, i, j] = 0.0 if area < rounding else 1.0 if area > 1 - rounding else area


@kernel
def squares(centres: Array, half: float, out: Array) -> None:
    """Give each pixel the area that the square covers of it: a product of two overlaps."""
    size = out.shape[1]
    overlap = np.empty((2, size))
    for k in range(len(centres)):
        for axis in range(2):
            low, high = centres[k, axis] - half, centres[k, axis] + half
            for i in range(size):
                overlap[axis, i] = max(min(high, i + 1.0) - max(low, float(i)), 0.0)
        for i in range(size):
            for j in range(size):
                out[k, i, j] = overlap[0, i] * overlap[1, j]


@kernel
def gaussian_exponents(delays: Array, width: float, out: Array) -> None:
    """Write ``-t^2 / (2 width^2)``, held where its exponential is not a slow, denormal number."""
    factor = -0.5 / width**2
    for k in range(len(delays)):
        delay = delays[k, 0]
        for n in range(out.shape[1]):
            out[k, n] = max(factor * (n - delay) ** 2, -200.0)


@kernel
def chirps(
    delays: Array, frequency: float, rate: float, sweep: Array, envelope: Array, out: Array
) -> None:
    """Modulate (n, N) envelopes; `out` is (n, N, 1) for the real part, or (n, N, 2) for both.

    With t = n - delay the phase is a tone in n, whose frequency depends on the delay, plus a fixed
    `sweep`. Running products make the tone without a sine for every sample.
    """
    for k in range(len(delays)):
        start = -delays[k, 0]
        phase = 2 * math.pi * start * (frequency + rate * start / 2)
        turn = 2 * math.pi * (frequency + rate * start)
        tone = complex(math.cos(phase), math.sin(phase))
        step = complex(math.cos(turn), math.sin(turn))
        following, step = tone * step, step * step  # two chains, which run side by side
        for n in range(len(sweep)):
            value, height = tone * sweep[n], envelope[k, n]
            out[k, n, 0] = height * value.real
            if out.shape[2] == 2:
                out[k, n, 1] = height * value.imag
            tone, following = following, tone * step


@kernel
def warps(padded: Array, poses: Array, out: Array) -> None:
    """Resample an image bilinearly at poses (row shift, column shift, radians, scale).

    `padded` has a border of one black pixel, which is what lies outside the image.
    """
    height, width = out.shape[1], out.shape[2]
    mid_row, mid_column = (height - 1) / 2, (width - 1) / 2
    for k in range(len(poses)):
        cos, sin = math.cos(poses[k, 2]) / poses[k, 3], math.sin(poses[k, 2]) / poses[k, 3]
        for i in range(height):
            down = i - mid_row - poses[k, 0]
            for j in range(width):
                right = j - mid_column - poses[k, 1]
                row = min(max(cos * down + sin * right + mid_row + 1, 0.0), height + 1.0)
                column = min(max(cos * right - sin * down + mid_column + 1, 0.0), width + 1.0)
                r, c = min(int(row), height), min(int(column), width)
                r0, r1, c0, c1 = np.uint64(r), np.uint64(r + 1), np.uint64(c), np.uint64(c + 1)
                top = padded[r0, c0] + (column - c) * (padded[r0, c1] - padded[r0, c0])
                bottom = padded[r1, c0] + (column - c) * (padded[r1, c1] - padded[r1, c0])
                out[k, i, j] = top + (row - r) * (bottom - top)


@kernel
def echoes(azimuths: Array, scatterers: Array, first: float, step: float, out: Array) -> None:
    """Sum the scatterers' echoes at the two-way wavenumbers ``first + n * step``.

    A scatterer is (x, y, strength, the azimuth that it faces, directivity), angles in radians.
    Its phasor is turned from one wavenumber to the next, which saves all but two exponentials.
    """
    count = len(scatterers)
    real, imag = np.empty(count), np.empty(count)
    cos, sin = np.empty(count), np.empty(count)
    for k in range(len(azimuths)):
        east, north = math.cos(azimuths[k]), math.sin(azimuths[k])
        for s in range(count):
            nearer = scatterers[s, 0] * east + scatterers[s, 1] * north
            facing = math.cos(azimuths[k] - scatterers[s, 3])
            strength = scatterers[s, 2] * math.exp(scatterers[s, 4] * (facing - 1))
            real[s] = strength * math.cos(first * nearer)
            imag[s] = strength * math.sin(first * nearer)
            cos[s], sin[s] = math.cos(step * nearer), math.sin(step * nearer)
        for n in range(out.shape[1]):
            total_real = total_imag = 0.0
            for s in range(count):
                a, b = real[s], imag[s]
                total_real += a
                total_imag += b
                real[s], imag[s] = a * cos[s] - b * sin[s], a * sin[s] + b * cos[s]
            out[k, n] = complex(total_real, total_imag)
