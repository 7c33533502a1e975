"""Setting training signals aside, on which a fit can choose its own settings."""

import numpy as np

from cssim.core.rows import row_digests
from cssim.core.validation import Array

#: Windows are set aside in this many separate stretches, so that they sample the whole recording.
_STRETCHES = 8
#: Copies of one signal stay together unless they make up more than this share of all signals.
_COMMON_SHARE = 0.01
#: Rows count as windows if this many pairs of neighbours overlap alike, and if they span this many
#: windows' lengths.
_PROBED_PAIRS = 16
_LEAST_WINDOWS = 4
#: Signals that vary by less than this share of their level would all look alike in float32.
_FAINT_VARIATION = 1e-4


def signal_digests(X: Array, like: Array) -> Array:
    """Return an (n,) digest of each signal, which its copies share, also those in float32.

    `like` are signals of the same kind; digests can be compared if they were given the same ones.
    """
    sample = like[:: max(1, len(like) // 100)]
    level = sample.flat[0]
    if abs(sample - level).max() < _FAINT_VARIATION * abs(level):
        return row_digests(X - level)
    return row_digests(X)


def shuffle_with_copies(digests: Array, rng: np.random.Generator) -> Array:
    """Return a random order of n signals in which the copies of a signal follow each other.

    A cut anywhere in this order then separates few copies. A very common signal, such as silence,
    is spread out instead, or it could fill one side of the cut by itself.
    """
    n = len(digests)
    _, first, group, counts = np.unique(
        digests, return_index=True, return_inverse=True, return_counts=True
    )
    rank = np.argsort(rng.permutation(n))
    is_common = counts[group] > max(2, _COMMON_SHARE * n)
    return np.argsort(np.where(is_common, rank, rank[first[group]]), kind="stable")


def spare_split(
    X: Array, n_spare: int, rng: np.random.Generator, starts: Array | None = None
) -> tuple[Array, Array]:
    """Split training signals into those to fit on and spare ones, which the fit must not see.

    No spare signal is a copy of a fitted one, or a window that overlaps one.

    Parameters
    ----------
    X : ndarray of shape (n, N)
    n_spare : int
        About how many signals to set aside. There may be fewer, or none if all are alike.
    rng : Generator
    starts : ndarray of shape (n,), optional
        Where each signal begins in a recording, as in `Samples`. Rows that are successive shifts
        of one signal are recognised without it.

    Returns
    -------
    fit, spare : ndarray
        Sorted indices of rows.
    """
    starts = window_starts(X) if starts is None else starts
    digests = signal_digests(X, like=X)
    if starts is None:
        order = shuffle_with_copies(digests, rng)
        spare, fit = np.split(order, [n_spare])
    else:
        fit, spare = _split_windows(starts, X.shape[1], n_spare)
    spare = spare[~np.isin(digests[spare], digests[fit])]
    return np.sort(fit), np.sort(spare)


def window_starts(X: Array) -> Array | None:
    """Return the starts of (n, N) rows that are successive, overlapping windows, or else None."""
    n, N = X.shape
    if n < 3:
        return None
    probes = np.unique(np.linspace(0, n - 2, _PROBED_PAIRS).astype(int))
    earlier = X[probes]
    later = X[probes + 1]
    for step in np.flatnonzero((earlier[:, 1:] == later[:, :1]).all(axis=0)) + 1:
        # Blank margins agree by chance, and a few shifts of one shape are not a long signal.
        if n * step > _LEAST_WINDOWS * N and np.array_equal(earlier[0, step:], later[0, :-step]):
            shared = earlier[:, step:]
            if np.array_equal(shared, later[:, :-step]) and np.ptp(shared.real) > 0:
                return step * np.arange(n)
    return None


def _split_windows(starts: Array, length: int, n_spare: int) -> tuple[Array, Array]:
    """Set aside stretches of windows, and leave out of the fit all that overlap them."""
    order = np.argsort(starts, kind="stable")
    times = starts[order]
    # Each stretch costs the fit a window's length on both sides, so short recordings get fewer.
    count = int(np.clip((times[-1] - times[0]) // (20 * length), 1, _STRETCHES))
    is_spare = np.zeros(len(times), bool)
    overlaps = np.zeros(len(times), bool)
    for part in np.array_split(np.arange(len(times)), count):
        stretch = part[len(part) - n_spare // count :]
        if len(stretch):
            is_spare[stretch] = True
            overlaps |= (times > times[stretch[0]] - length) & (times < times[stretch[-1]] + length)
    if overlaps.all():
        return order, order[:0]
    return order[~overlaps], order[is_spare]
