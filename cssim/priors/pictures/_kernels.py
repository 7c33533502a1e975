"""The inner loops of the pictures' denoisers. Pictures and patches are in single precision.

A patch is named by the row and the column of its top left pixel. Denoised patches are added up in
an array `sums` of shape (2, h, w), which holds the weighted pixels and then the weights.
"""

import numpy as np

from cssim.core.jit import inlined, kernel
from cssim.core.validation import Array

#: The side of the patches that the mixture describes. Patches of 12 were better by 0.15 dB from 4%
#: as many measurements as pixels, and worse by 1 dB from 25%.
SIDE = 8
#: The side of the patches in a group of similar ones, and their number.
GROUP_SIDE = 6
GROUP_SIZE = 28
#: Similar patches are sought up to this many pixels away.
REACH = 16
#: A principal axis that would keep less than this share of its coefficient is left out.
_LEAST_GAIN = 0.02

_ZERO = np.float32(0)
_ONE = np.float32(1)


@kernel
def cut_patches(picture: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Return n patches less their means, (n, SIDE^2), and the (n,) means."""
    patches = np.empty((len(rows), SIDE * SIDE), np.float32)
    means = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        patch = patches[i]
        _copy_patch(picture, rows[i], columns[i], SIDE, patch)
        total = _ZERO
        for j in range(len(patch)):
            total += patch[j]
        mean = total / np.float32(len(patch))
        for j in range(len(patch)):
            patch[j] -= mean
        means[i] = mean
    return patches, means


@inlined
def _copy_patch(picture: Array, row: int, column: int, side: int, patch: Array) -> None:
    # Unsigned indices spare Numba its test for negative ones.
    for a in range(side):
        for b in range(side):
            patch[a * side + b] = picture[np.uintp(row + a), np.uintp(column + b)]


@kernel
def likeliest(patches: Array, axes: Array, weights: Array, offsets: Array) -> Array:
    """Return for each of (n, d) patches the index ``k * S + s`` of its highest score.

    The score of shape k at contrast s is ``offsets[k, s] + weights[k, s] @ features``. The r + 1
    features are the patch's squared coefficients on the (r, d) ``axes[k]``, and its energy.
    """
    K, r, d = axes.shape
    S = offsets.shape[1]
    chosen = np.zeros(len(patches), np.int32)
    for start in range(0, len(patches), 128):  # The coefficients of so many stay in the cache.
        batch = patches[start : start + 128]
        n = len(batch)
        coefficients = np.dot(axes.reshape(K * r, d), batch.T)
        features = np.empty((r + 1, n), np.float32)
        for i in range(n):
            energy = _ZERO
            for j in range(d):
                energy += batch[i, j] * batch[i, j]
            features[r, i] = energy
        scores = np.empty((S, n), np.float32)
        highest = np.full(n, -np.inf, np.float32)
        best = chosen[start : start + n]
        for k in range(K):
            own = coefficients[k * r : (k + 1) * r].reshape(r * n)
            squares = features[:r].reshape(r * n)
            for j in range(r * n):
                squares[j] = own[j] * own[j]
            np.dot(weights[k], features, scores)
            for s in range(S):
                offset = offsets[k, s]
                index = np.int32(k * S + s)
                for i in range(n):
                    score = scores[s, i] + offset
                    best[i] = index if score > highest[i] else best[i]
                    highest[i] = max(score, highest[i])
    return chosen


@kernel
def add_wiener_estimates(
    patches: Array,
    means: Array,
    rows: Array,
    columns: Array,
    chosen: Array,
    axes: Array,
    gains: Array,
    trust: Array,
    window: Array,
    sums: Array,
) -> None:
    """Filter each patch in the Gaussian that `likeliest` chose, and add it to `sums`.

    Shape k has the principal `axes[k]`. At contrast s their coefficients are multiplied by
    `gains[k, s]`, and the pixels of the estimate are weighted by ``trust[k, s] * window``.
    """
    S = gains.shape[1]
    d = patches.shape[1]
    estimate = np.empty(d, np.float32)
    for i in range(len(patches)):
        k, s = divmod(chosen[i], S)
        estimate[:] = means[i]
        for j in range(axes.shape[1]):
            if gains[k, s, j] < _LEAST_GAIN:
                break
            coefficient = _ZERO
            for f in range(d):
                coefficient += axes[k, j, f] * patches[i, f]
            coefficient *= gains[k, s, j]
            for f in range(d):
                estimate[f] += coefficient * axes[k, j, f]
        for a in range(SIDE):
            for b in range(SIDE):
                weight = trust[k, s] * window[a, b]
                row = np.uintp(rows[i] + a)
                column = np.uintp(columns[i] + b)
                sums[0, row, column] += weight * estimate[a * SIDE + b]
                sums[1, row, column] += weight


@kernel
def find_similar(padded: Array, rows: Array, columns: Array) -> Array:
    """Return the (n, GROUP_SIZE, 2) steps from n patches to themselves and to those most like them.

    `padded` is the picture within a border of `REACH` pixels that no patch resembles.
    """
    span = 2 * REACH + 1
    width = 2 * REACH + GROUP_SIDE
    steps = np.empty((len(rows), GROUP_SIZE, 2), np.int8)
    # The surroundings of a patch are flattened, so that one long loop meets all its candidates.
    around = np.zeros(width * width + GROUP_SIDE, np.float32)
    distances = np.empty(span * width, np.float32)
    least = np.empty(GROUP_SIZE, np.float32)
    places = np.zeros(GROUP_SIZE, np.int64)
    centre = REACH * width + REACH
    for i in range(len(rows)):
        _copy_patch(padded, rows[i], columns[i], width, around)
        distances[:] = 0
        for a in range(GROUP_SIDE):
            shifted = around[a * width :]
            own = around[centre + a * width :][:GROUP_SIDE].copy()
            for place in range(len(distances)):
                total = distances[place]
                for b in range(GROUP_SIDE):
                    difference = shifted[place + b] - own[b]
                    total += difference * difference
                distances[place] = total
        distances[centre] = -1
        least[:] = np.inf
        for turn in range(span):
            # Near rows come first: they hold most matches, so later ones are rarely inserted.
            row = REACH + (turn // 2 if turn % 2 == 0 else -(turn + 1) // 2)
            for place in range(row * width, row * width + span):
                if distances[place] < least[-1]:
                    _insert(distances[place], place, least, places)
        for j in range(GROUP_SIZE):
            steps[i, j, 0] = places[j] // width - REACH
            steps[i, j, 1] = places[j] % width - REACH
    return steps


@inlined
def _insert(value: float, place: int, values: Array, places: Array) -> None:
    """Put a value and its place into a rising list, whose last entry drops out."""
    j = len(values) - 1
    while j > 0 and values[j - 1] > value:
        values[j] = values[j - 1]
        places[j] = places[j - 1]
        j -= 1
    values[j] = value
    places[j] = place


@kernel
def add_low_rank_estimates(
    picture: Array, rows: Array, columns: Array, steps: Array, threshold: float, sums: Array
) -> None:
    """Remove the weak singular values of each group of similar patches, and add it to `sums`.

    A singular value v of the group less its mean patch keeps the share ``g^2 / (1 + g^2)`` of
    itself, with ``g = v^2 / threshold``. That takes one linear system in place of an SVD.
    """
    m = steps.shape[1]
    d = GROUP_SIDE * GROUP_SIDE
    group = np.empty((m, d), np.float32)
    centred = np.empty((m, d), np.float32)
    mean = np.empty(d, np.float32)
    gram = np.empty((m, m), np.float32)
    squared = np.empty((m, m), np.float32)
    system = np.empty((m, m + d), np.float32)
    pivot_row = np.empty(m + d, np.float32)
    scale = np.float32(1 / threshold**2)
    for i in range(len(rows)):
        mean[:] = 0
        for j in range(m):
            row = rows[i] + steps[i, j, 0]
            column = columns[i] + steps[i, j, 1]
            _copy_patch(picture, row, column, GROUP_SIDE, group[j])
            for f in range(d):
                mean[f] += group[j, f] * np.float32(1 / m)
        for j in range(m):
            for f in range(d):
                centred[j, f] = group[j, f] - mean[f]
        np.dot(centred, centred.T, gram)
        np.dot(gram, gram, squared)
        for j in range(m):
            for k in range(m):
                system[j, k] = scale * squared[j, k]
            # The tiny share of the diagonal keeps the system definite in spite of rounding.
            system[j, j] += _ONE + np.float32(1e-5) * system[j, j]
            for f in range(d):
                system[j, m + f] = centred[j, f]
        _eliminate(system, pivot_row)
        for j in range(m):
            for a in range(GROUP_SIDE):
                for b in range(GROUP_SIDE):
                    row = np.uintp(rows[i] + steps[i, j, 0] + a)
                    column = np.uintp(columns[i] + steps[i, j, 1] + b)
                    f = a * GROUP_SIDE + b
                    sums[0, row, column] += group[j, f] - system[j, m + f]
                    sums[1, row, column] += _ONE


@inlined
def _eliminate(system: Array, pivot_row: Array) -> None:
    """Turn ``[A, B]`` into ``[I, A^-1 B]`` by Gauss-Jordan steps, for a positive definite A."""
    m, width = system.shape
    for k in range(m):
        inverse = _ONE / system[k, k]
        for f in range(width):
            pivot_row[f] = inverse * system[k, f]
        for j in range(m):
            factor = system[j, k]
            for f in range(width):
                system[j, f] -= factor * pivot_row[f]
        for f in range(width):
            system[k, f] = pivot_row[f]


@kernel
def total_variation_steps(noisy: Array, weight: float, dual: Array, n_steps: int) -> Array:
    """Return z near the minimiser of ``||z - noisy||^2 / 2 + weight TV(z)``, and update its dual.

    These are projected gradient steps on the dual field p, with ``z = noisy + weight div(p)`` and
    ``|p| <= 1``. `dual` is (2, h + 1, w + 1): both parts of p, after a row and a column of zeros.
    """
    h, w = noisy.shape
    size = np.float32(weight)
    rate = np.float32(0.249 / weight)  # Steps are stable below 1/4.
    down = dual[0]
    across = dual[1]
    picture = np.empty_like(noisy)
    for step in range(n_steps + 1):
        for i in range(h):
            for j in range(w):
                divergence = down[i + 1, j + 1] - down[i, j + 1]
                divergence += across[i + 1, j + 1] - across[i + 1, j]
                picture[i, j] = noisy[i, j] + size * divergence
        if step == n_steps:
            break
        for i in range(h):
            here = picture[i]
            below = picture[min(i + 1, h - 1)]
            p = down[i + 1, 1:]
            q = across[i + 1, 1:]
            for j in range(w - 1):
                vertical = p[j] + rate * (below[j] - here[j])
                horizontal = q[j] + rate * (here[j + 1] - here[j])
                shrink = _ONE / np.sqrt(max(_ONE, vertical * vertical + horizontal * horizontal))
                p[j] = shrink * vertical
                q[j] = shrink * horizontal
            p[w - 1] = min(max(p[w - 1] + rate * (below[w - 1] - here[w - 1]), -_ONE), _ONE)
    return picture
