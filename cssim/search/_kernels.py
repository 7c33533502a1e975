"""Exact nearest neighbours: float32 lower bounds rule samples out, float64 ranks the rest.

A query's best samples so far are in its rows of `found` and `distances`, nearest first. Its
`reach` is the largest lower bound that a better sample could have, given float32's rounding.
Bounds are compared as integers: floats above zero sort as their bits do, and those vectorise.
"""

import math

import numpy as np

from cssim.core.jit import helper, inlined, kernel
from cssim.core.validation import Array

#: Samples in a leaf of the tree, and leaves in a branch.
FAN = 64
#: The most samples in a tile.
TILE = 512
_INFINITY, _NEVER = 0x7F800000, 2**31 - 1


@helper
def _offer(
    samples: Array, index: int, queries: Array, q: int, found: Array, distances: Array, held: int
) -> int:
    """Rank a sample among the `held` best of a query, ties to the lower index; count them again.

    Samples are offered nearly in order, so that few have to move.
    """
    distance = 0.0
    for j in range(samples.shape[1]):
        step = samples[index, j] - queries[q, j]
        distance += step * step
    k, place = found.shape[1], held
    while place > 0:
        before, other = distances[q, place - 1], found[q, place - 1]
        if before < distance or (before == distance and other < index):
            break
        if place < k:
            distances[q, place], found[q, place] = before, other
        place -= 1
    if place < k:
        distances[q, place], found[q, place] = distance, index
    return held + (held < k)


@inlined
def _least(bits: Array, row: int) -> int:
    """Return the least of a row of float32 gaps, rounded down, with its place in the last bits."""
    least = np.int32(_NEVER)
    for i in range(bits.shape[1]):
        least = min(least, np.int32(bits[row, i] & -TILE | i))
    return int(least)


@inlined
def _reach(worst: float, scale: float, energy: float, width: int, products: bool) -> int:
    """Bound, in scaled units, what float32 can compute for a sample within `worst`."""
    radius = math.sqrt(worst) * scale
    lengths = 2 * math.sqrt(energy) + radius  # of the query and of such a sample, together
    rounding = 1.2e-7 * (width + 4)
    bound = (radius + 3e-7 * lengths) ** 2 * (1 + rounding) + 1e-30
    bound += rounding * lengths * lengths if products else 0.0
    return int(np.float32(bound).view(np.int32))


@helper
def _box_gaps(boxes: Array, box: int, points: Array, q: int, out: Array) -> None:
    """Write the squared distances from a point to FAN boxes, held as (2, width, FAN)."""
    for i in range(FAN):
        out[i] = 0.0
    for j in range(boxes.shape[2]):
        x = points[q, j]
        for i in range(FAN):
            gap = x - min(max(x, boxes[box, 0, j, i]), boxes[box, 1, j, i])
            out[i] += gap * gap


@kernel
def walk(
    samples: Array,
    order: Array,
    leaves: Array,
    leaf_boxes: Array,
    branch_boxes: Array,
    scale: float,
    queries: Array,
    points: Array,
    homes: Array,
    chosen: Array,
    found: Array,
    distances: Array,
) -> int:
    """Search the tree for each chosen query, from its home leaf outward; count the leaves read.

    Among the children of a node, ``home ^ step`` runs from the nearest subtree to the farthest.
    """
    n_leaves, width, k = leaves.shape[0], leaves.shape[1], found.shape[1]
    bounds = np.empty((3, FAN), np.float32)
    gaps, leaf_gaps, branch_gaps, bits = bounds[0], bounds[1], bounds[2], bounds.view(np.int32)
    visits = 0
    for q in chosen:
        reach, held = _INFINITY, np.int64(0)
        for branch_step in range(len(leaf_boxes)):
            branch = (homes[q] // FAN) ^ branch_step
            if branch_step % FAN == 0:
                _box_gaps(branch_boxes, branch // FAN, points, q, branch_gaps)
            if bits[2, branch % FAN] > reach:
                continue
            _box_gaps(leaf_boxes, branch, points, q, leaf_gaps)
            for leaf_step in range(min(FAN, n_leaves)):
                slot = (homes[q] % FAN) ^ leaf_step
                if bits[1, slot] > reach:
                    continue
                leaf = branch * FAN + slot
                visits += 1
                for i in range(FAN):
                    gaps[i] = 0.0
                for j in range(width):
                    x = points[q, j]
                    for i in range(FAN):
                        step = leaves[leaf, j, i] - x
                        gaps[i] += step * step
                while True:
                    key = _least(bits, np.int64(0))
                    if key & -TILE > reach:
                        break
                    place = key & (TILE - 1)
                    bits[0, place] = _NEVER
                    if order[leaf, place] < len(samples):
                        held = _offer(
                            samples, order[leaf, place], queries, q, found, distances, held
                        )
                        reach = _reach(
                            distances[q, k - 1], scale, points[q, width + 1], width, False
                        )
    return visits


@kernel
def sweep(
    samples: Array,
    order: Array,
    tiles: Array,
    turned: bool,
    scale: float,
    queries: Array,
    block: Array,
    home: int,
    chosen: Array,
    gaps: Array,
    found: Array,
    distances: Array,
) -> None:
    """Compare a block of queries with every tile of samples, from the home tile outward.

    A sample's sketch ``(x, 1, |x|^2)`` is a row of its tile, or a column if that is `turned`. The
    sketches in `block` become ``(-2 q, |q|^2, 1)``, so one matrix product gives squared distances.
    `gaps` holds those of a span of tiles, whose nearest are offered first.
    """
    count, width, k = len(chosen), block.shape[1] - 2, found.shape[1]
    span, bits = len(gaps) // count, gaps.view(np.int32)
    n_spans = -(-len(tiles) // span)
    reaches, held = np.empty(count, np.int32), np.empty(count, np.int32)
    keys = np.empty(len(gaps), np.int32)
    for row in range(count):
        reaches[row], held[row] = _INFINITY, 0
        for j in range(width):
            block[row, j] *= -2
        block[row, width], block[row, width + 1] = block[row, width + 1], 1
    for step in range(2 * n_spans):
        first = span * ((home // span) ^ step)
        if first >= len(tiles):
            continue
        stop = count * min(span, len(tiles) - first)
        for top in range(0, stop, count):
            tile, out = tiles[first + top // count], gaps[top : top + count]
            if turned:
                np.dot(block, tile, out)
            else:
                np.dot(block, tile.T, out)
            for row in range(count):
                within = False
                for i in range(gaps.shape[1]):
                    within |= bits[top + row, i] <= reaches[row]
                keys[top + row] = _least(bits, top + row) if within else _NEVER
        for row in range(count):
            q, energy = chosen[row], block[row, width]
            while True:
                key, best = keys[row], row
                for other in range(row + count, stop, count):
                    best = other if keys[other] < key else best
                    key = min(key, keys[other])
                if key & -TILE > reaches[row]:
                    break
                place = key & (TILE - 1)
                bits[best, place] = _NEVER
                keys[best] = _least(bits, best)
                index = order[first + best // count, place]
                if index < len(samples):
                    held[row] = _offer(
                        samples, index, queries, q, found, distances, np.int64(held[row])
                    )
                    reaches[row] = _reach(distances[q, k - 1], scale, energy, width, True)
