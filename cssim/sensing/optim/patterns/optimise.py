"""The best matrix for a loss, on any hardware or on none."""

from collections.abc import Sequence

import numpy as np

from cssim.acquisition.hardware.base import Hardware, Relaxable, Shape, real_rows
from cssim.acquisition.hardware.row_list import RowList
from cssim.core.validation import Array
from cssim.sensing.optim.patterns.choice import Chooser, exchange_rows
from cssim.sensing.optim.patterns.descent import descend_freely, descend_on_patterns, to_budget
from cssim.sensing.optim.patterns.linear_estimate import LinearEstimate
from cssim.sensing.optim.patterns.loss import Extras, Loss, Result, best_of, finish

#: The rounds in which `spread` turns the rows.
_TURNS = 10


def optimise(
    loss: Loss,
    starts: Sequence[Array],
    hardware: Hardware | None,
    shape: Shape,
    rng: np.random.Generator,
    *,
    extras: Extras | None = None,
    guide: LinearEstimate | None = None,
) -> Result:
    """Minimise a loss. On its spare signals the result is never worse than the best start.

    Parameters
    ----------
    loss : Loss
    starts : list of ndarray of shape (M, N)
        Rows of any scale, or patterns; complex if the signals are. Each is moved onto the hardware
        and scored, and the search goes on from the best.
    hardware : Hardware or None
    shape : tuple of int
        The shape of one signal.
    rng : Generator
    extras : dict of str to ndarray, optional
        The first values of the loss's further parameters, which it may `refit` to each start.
    guide : LinearEstimate, optional
        For rows from a list, a linear estimate whose best choice is one more start, and which
        proposes the exchanges. A loss that is such an estimate guides itself.
    """
    extras = extras or {}
    if hardware is None:
        results = [finish(loss, to_budget(start), 1.0, extras) for start in starts]
        return descend_freely(loss, best_of(*results), rng)

    M = len(starts[0])
    complex_signals = starts[0].dtype.kind == "c"
    hardware.check(M, shape, complex_signals)
    scale = hardware.scale(M, shape, complex_signals)
    results = [finish(loss, hardware.project(start, shape), scale, extras) for start in starts]
    best = best_of(*results)
    if isinstance(hardware, Relaxable) and loss.steps:
        rows = real_rows(starts[int(np.argmin([result.score for result in results]))])
        relaxed = rows if hardware.allows(rows, shape) else hardware.relax(rows)
        return best_of(best, descend_on_patterns(loss, relaxed, best.extras, hardware, scale, rng))

    if isinstance(loss, LinearEstimate):
        guide = loss
    if not isinstance(hardware, RowList) or guide is None:
        return best
    menu = hardware.menu(shape, complex_signals)
    chooser = Chooser(guide, menu)
    patterns = hardware.patterns(chooser.choose(M), shape, complex_signals)
    best = best_of(best, finish(loss, patterns, scale, extras))
    if menu.lines is not None or not loss.exchanges:
        return best
    chosen = hardware.nearest(best.patterns.astype(starts[0].dtype), shape)
    chosen, extras = exchange_rows(loss, chosen, best.extras, chooser, menu, rng)
    patterns = hardware.patterns(chosen, shape, complex_signals)
    return best_of(best, finish(loss, patterns, scale, extras))


def spread(rows: Array, rng: np.random.Generator) -> Array:
    """Turn (M, N) rows among themselves until their entries are as near to signs as they get.

    This keeps their row space, and makes a better start for two levels than the rows themselves.
    It is the iterative quantisation of Gong and Lazebnik (CVPR 2011), from a random rotation.
    """
    real = real_rows(rows)
    real = real / (np.abs(real).max() or 1)
    turn = np.linalg.qr(rng.standard_normal((len(rows), len(rows))))[0]
    for _ in range(_TURNS):
        left, _, right = np.linalg.svd(np.sign(turn @ real) @ real.T)
        turn = left @ right
    return turn @ rows
