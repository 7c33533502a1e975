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
    edge = np.empty((2, size + 1))  # The pixels' edges on each axis, from the disk's centre.
    strip = np.empty((2, size + 1))  # S at those edges.
    corner = np.empty((size + 1, size + 1))  # The signed area up to each corner.
    radius_squared = radius * radius
    quadrant = math.pi * radius_squared / 4
    rounding = 1e-14 * radius_squared  # Within this, a pixel is made exactly empty or full.
    for k in range(len(centres)):
        for axis in range(2):
            for i in range(size + 1):
                t = min(max(i - centres[k, axis], -radius), radius)
                edge[axis, i] = t
                strip[axis, i] = quadrant
                if abs(t) < radius:
                    height = math.sqrt((radius - t) * (radius + t))
                    sector = radius_squared * math.atan2(abs(t), height)
                    strip[axis, i] = (abs(t) * height + sector) / 2
        for i in range(size + 1):
            u = edge[0, i]
            from_row = strip[0, i] - quadrant
            for j in range(size + 1):
                v = edge[1, j]
                if_outside = math.copysign(from_row + strip[1, j], u * v)
                corner[i, j] = u * v if u * u + v * v <= radius_squared else if_outside
        for i in range(size):
            for j in range(size):
                area = corner[i + 1, j + 1] - corner[i + 1, j] - corner[i, j + 1] + corner[i, j]
                if area < rounding:
                    area = 0.0
                elif area > 1 - rounding:
                    area = 1.0
                out[k, i, j] = area


@kernel
def squares(centres: Array, half_side: float, out: Array) -> None:
    """Give each pixel the area that the square covers of it: a product of two overlaps."""
    size = out.shape[1]
    overlap = np.empty((2, size))
    for k in range(len(centres)):
        for axis in range(2):
            low = centres[k, axis] - half_side
            high = centres[k, axis] + half_side
            for i in range(size):
                overlap[axis, i] = max(min(high, i + 1.0) - max(low, float(i)), 0.0)
        for i in range(size):
            for j in range(size):
                out[k, i, j] = overlap[0, i] * overlap[1, j]


@kernel
def gaussian_exponents(delays: Array, width: float, out: Array) -> None:
    """Write ``-t^2 / (2 width^2)`` with ``t = n - delay``, but never less than -200.

    The exponential of that is already negligible. Lower ones lead to denormal numbers, which slow
    every later product.
    """
    factor = -0.5 / width**2
    for k in range(len(delays)):
        delay = delays[k, 0]
        for n in range(out.shape[1]):
            out[k, n] = max(factor * (n - delay) ** 2, -200.0)


@kernel
def chirps(
    delays: Array, frequency: float, rate: float, sweep: Array, envelope: Array, out: Array
) -> None:
    """Modulate (n, N) envelopes. `out` is (n, N, 1) for the real part, or (n, N, 2) for both parts.

    With ``t = n - delay``, the chirp is a fixed `sweep` times a tone in n whose frequency depends
    on the delay. The tone is a running product, so that no sample needs a sine.
    """
    for k in range(len(delays)):
        start = -delays[k, 0]
        phase = 2 * math.pi * start * (frequency + rate * start / 2)
        angle_per_sample = 2 * math.pi * (frequency + rate * start)
        one_step = complex(math.cos(angle_per_sample), math.sin(angle_per_sample))
        two_steps = one_step * one_step
        # Even and odd samples have a product each, which the processor runs side by side.
        tone = complex(math.cos(phase), math.sin(phase))
        next_tone = tone * one_step
        for n in range(len(sweep)):
            carrier = tone * sweep[n]
            height = envelope[k, n]
            out[k, n, 0] = height * carrier.real
            if out.shape[2] == 2:
                out[k, n, 1] = height * carrier.imag
            tone, next_tone = next_tone, tone * two_steps


@kernel
def warps(padded: Array, poses: Array, out: Array) -> None:
    """Resample an image bilinearly at poses (row shift, column shift, radians, scale).

    `padded` has a border of one black pixel, which stands for all that lies outside the image.
    """
    _, height, width = out.shape
    middle_row = (height - 1) / 2
    middle_column = (width - 1) / 2
    for k in range(len(poses)):
        cos = math.cos(poses[k, 2]) / poses[k, 3]
        sin = math.sin(poses[k, 2]) / poses[k, 3]
        for i in range(height):
            down = i - middle_row - poses[k, 0]
            for j in range(width):
                right = j - middle_column - poses[k, 1]
                # The place in `padded` that the motion carries to pixel (i, j).
                row = min(max(cos * down + sin * right + middle_row + 1, 0.0), height + 1.0)
                column = min(max(cos * right - sin * down + middle_column + 1, 0.0), width + 1.0)
                r = min(int(row), height)
                c = min(int(column), width)
                # With unsigned indices, Numba does not test for negative ones.
                r0, r1 = np.uint64(r), np.uint64(r + 1)
                c0, c1 = np.uint64(c), np.uint64(c + 1)
                top = padded[r0, c0] + (column - c) * (padded[r0, c1] - padded[r0, c0])
                bottom = padded[r1, c0] + (column - c) * (padded[r1, c1] - padded[r1, c0])
                out[k, i, j] = top + (row - r) * (bottom - top)


@kernel
def echoes(azimuths: Array, scatterers: Array, first: float, step: float, out: Array) -> None:
    """Sum the scatterers' echoes at the two-way wavenumbers ``first + n * step``.

    A scatterer is (x, y, strength, the azimuth that it faces, directivity), with angles in radians.
    Its echo is rotated from one wavenumber to the next, which saves all but two exponentials.
    """
    count = len(scatterers)
    real = np.empty(count)
    imag = np.empty(count)
    cos = np.empty(count)
    sin = np.empty(count)
    for k in range(len(azimuths)):
        look_x = math.cos(azimuths[k])
        look_y = math.sin(azimuths[k])
        for s in range(count):
            nearer_by = scatterers[s, 0] * look_x + scatterers[s, 1] * look_y
            facing = math.cos(azimuths[k] - scatterers[s, 3])
            strength = scatterers[s, 2] * math.exp(scatterers[s, 4] * (facing - 1))
            real[s] = strength * math.cos(first * nearer_by)
            imag[s] = strength * math.sin(first * nearer_by)
            cos[s] = math.cos(step * nearer_by)
            sin[s] = math.sin(step * nearer_by)
        for n in range(out.shape[1]):
            total_real = 0.0
            total_imag = 0.0
            for s in range(count):
                a, b = real[s], imag[s]
                total_real += a
                total_imag += b
                real[s] = a * cos[s] - b * sin[s]
                imag[s] = a * sin[s] + b * cos[s]
            out[k, n] = complex(total_real, total_imag)
