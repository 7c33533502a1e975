"""The inner loops of exact nearest-neighbour search.

Float32 distances between sketches (see `cssim.search.sketch`) are lower bounds on the true ones.
They rule out most samples, and float64 distances rank the few that are left. The kernels share
these names:

found, distances
    Row q holds the best samples so far for query q and their squared distances, nearest first.
cutoff
    The largest bound that a better sample could have, allowing for float32's rounding.
bits
    Bounds viewed as 32-bit integers. Positive floats sort as their bits do, and the compiler
    vectorises a search for the least integer, but not one for the least float.
"""

import math

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: The number of samples in a leaf of the tree, and of leaves in a branch.
FAN = 64
#: The most samples in a tile. A power of two, so that a place in a tile fills a key's last bits.
TILE = 512

_PLACE_BITS = TILE - 1
_BOUND_BITS = -TILE
#: The bits of float32's infinity: the cutoff until k samples have been found.
_NO_CUTOFF = 0x7F800000
#: Above every cutoff. It marks a sample that has been ranked already.
_DONE = 2**31 - 1
#: Float32's machine epsilon, rounded up.
_EPSILON = 1.2e-7


@inlined
def _rank(
    samples: Array, index: int, queries: Array, q: int, found: Array, distances: Array, held: int
) -> int:
    """Insert a sample among the `held` best of query q, and return how many are held then.

    Of two samples at the same distance, the one with the lower index comes first.
    """
    distance = 0.0
    for j in range(samples.shape[1]):
        difference = samples[index, j] - queries[q, j]
        distance += difference * difference
    k = found.shape[1]
    place = held
    while place > 0:
        ahead = distances[q, place - 1]
        if ahead < distance or (ahead == distance and found[q, place - 1] < index):
            break
        if place < k:
            distances[q, place] = ahead
            found[q, place] = found[q, place - 1]
        place -= 1
    if place < k:
        distances[q, place] = distance
        found[q, place] = index
    return min(held + 1, k)


@inlined
def _least_key(bits: Array, row: int) -> int:
    """Return the key of a row's least bound: its bits, with its place in the row as the last few.

    Losing its last bits only lowers the bound, so it stays a lower bound.
    """
    least = np.int32(_DONE)
    for i in range(bits.shape[1]):
        least = min(least, np.int32((bits[row, i] & _BOUND_BITS) | i))
    return int(least)


@inlined
def _cutoff(distance: float, scale: float, energy: float, width: int, by_product: bool) -> int:
    """Return the bits of the largest bound that float32 could give a sample within `distance`.

    `distance` is squared, and `energy` is the squared length of the query's sketch. A bound that
    is computed `by_product`, as ``|q|^2 - 2 q.x + |x|^2``, suffers from cancellation as well.
    """
    radius = math.sqrt(distance) * scale
    both_lengths = 2 * math.sqrt(energy) + radius  # Of the query's sketch and the sample's.
    storage_error = 2.5 * _EPSILON * both_lengths
    sum_error = _EPSILON * (width + 4)
    bound = (radius + storage_error) ** 2 * (1 + sum_error) + 1e-30  # Tiny squares underflow.
    if by_product:
        bound += sum_error * both_lengths * both_lengths
    return int(np.float32(bound).view(np.int32))


@inlined
def _box_bounds(boxes: Array, group: int, points: Array, q: int, out: Array) -> None:
    """Write the squared distances from point q to a group of boxes, held as (2, width, FAN)."""
    for i in range(FAN):
        out[i] = 0.0
    for j in range(boxes.shape[2]):
        x = points[q, j]
        for i in range(FAN):
            outside = x - min(max(x, boxes[group, 0, j, i]), boxes[group, 1, j, i])
            out[i] += outside * outside


@inlined
def _leaf_bounds(leaves: Array, leaf: int, points: Array, q: int, out: Array) -> None:
    """Write the squared distances from point q to the sketches in a leaf, held as (width, FAN)."""
    for i in range(FAN):
        out[i] = 0.0
    for j in range(leaves.shape[1]):
        x = points[q, j]
        for i in range(FAN):
            difference = leaves[leaf, j, i] - x
            out[i] += difference * difference


@kernel
def search_tree(
    samples: Array,
    members: Array,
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
    """Search the tree for each chosen query, and return the number of leaves that were read.

    `points` are the queries' sketches, and `homes` the leaves in whose cells they lie. As `step`
    counts up, ``home ^ step`` visits the home, its sibling, their cousins and so on. So near
    samples come first, and the cutoff falls early.
    """
    n_leaves, width, _ = leaves.shape
    k = found.shape[1]
    bounds = np.empty((3, FAN), np.float32)
    bits = bounds.view(np.int32)
    to_samples, to_leaves, to_branches = bounds[0], bounds[1], bounds[2]
    leaves_read = 0
    for q in chosen:
        cutoff = _NO_CUTOFF
        held = np.int64(0)
        energy = points[q, width + 1]
        for branch_step in range(len(leaf_boxes)):
            branch = (homes[q] // FAN) ^ branch_step
            if branch_step % FAN == 0:
                _box_bounds(branch_boxes, branch // FAN, points, q, to_branches)
            if bits[2, branch % FAN] > cutoff:
                continue
            _box_bounds(leaf_boxes, branch, points, q, to_leaves)
            for leaf_step in range(min(FAN, n_leaves)):
                slot = (homes[q] % FAN) ^ leaf_step
                if bits[1, slot] > cutoff:
                    continue
                leaf = branch * FAN + slot
                leaves_read += 1
                _leaf_bounds(leaves, leaf, points, q, to_samples)
                # Rank the leaf's samples in the order of their bounds, up to the cutoff.
                while True:
                    key = _least_key(bits, np.int64(0))
                    if key & _BOUND_BITS > cutoff:
                        break
                    bits[0, key & _PLACE_BITS] = _DONE
                    index = members[leaf, key & _PLACE_BITS]
                    if index < len(samples):  # Otherwise it is padding.
                        held = _rank(samples, index, queries, q, found, distances, held)
                        cutoff = _cutoff(distances[q, k - 1], scale, energy, width, False)
    return leaves_read


@kernel
def search_tiles(
    samples: Array,
    members: Array,
    tiles: Array,
    scale: float,
    queries: Array,
    block: Array,
    home: int,
    chosen: Array,
    bounds: Array,
    found: Array,
    distances: Array,
) -> None:
    """Compare the chosen queries with every tile of samples, from the `home` tile outward.

    A row of a tile is a sample's sketch ``(x, 1, |x|^2)``, and a row of `block` is a query's
    ``(-2 q, |q|^2, 1)``, so one matrix product gives all their squared distances. `bounds` has
    room for those of a group of tiles. The best of a whole group are ranked first, so that few
    samples enter a query's k best only to leave again.
    """
    count = len(chosen)
    width = block.shape[1] - 2
    k = found.shape[1]
    group_size = len(bounds) // count
    n_groups = (len(tiles) + group_size - 1) // group_size
    bits = bounds.view(np.int32)
    cutoffs = np.full(count, _NO_CUTOFF, np.int32)
    held = np.zeros(count, np.int64)
    keys = np.empty(len(bounds), np.int32)
    for step in range(2 * n_groups):
        first_tile = group_size * ((home // group_size) ^ step)
        if first_tile >= len(tiles):
            continue
        # Row `top + row` of `bounds` belongs to query `row` and to tile `top // count`.
        n_rows = count * min(group_size, len(tiles) - first_tile)
        for top in range(0, n_rows, count):
            np.dot(block, tiles[first_tile + top // count].T, bounds[top : top + count])
            for row in range(count):
                any_within = False
                for i in range(bounds.shape[1]):
                    any_within |= bits[top + row, i] <= cutoffs[row]
                keys[top + row] = _least_key(bits, top + row) if any_within else _DONE
        # Rank each query's samples in the order of their bounds, up to its cutoff.
        for row in range(count):
            q = chosen[row]
            while True:
                key = keys[row]
                best = row
                for other in range(row + count, n_rows, count):
                    best = other if keys[other] < key else best
                    key = min(key, keys[other])
                if key & _BOUND_BITS > cutoffs[row]:
                    break
                bits[best, key & _PLACE_BITS] = _DONE
                keys[best] = _least_key(bits, best)
                index = members[first_tile + best // count, key & _PLACE_BITS]
                if index < len(samples):  # Otherwise it is padding.
                    held[row] = _rank(samples, index, queries, q, found, distances, held[row])
                    energy = block[row, width]
                    cutoffs[row] = _cutoff(distances[q, k - 1], scale, energy, width, True)
