"""A study's random numbers: each a function of the seed, its purpose and the trial alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array

TRAIN, TEST, PARTNER, ORDER, _NOISE, _MATRIX = range(6)
#: The most trials whose numbers come from one generator.
BLOCK = 250


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """Return the generator of one purpose, independent of all others."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


def matrix_seed(seed: int, draw: int, own: object) -> int:
    """Return the ``random_state`` of one draw of a design, whose own is `own`."""
    key = (_MATRIX, draw, own if isinstance(own, int) else 0)
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


class TrialRandomness:
    """Random numbers of which row i belongs to trial i, for a part of a batch.

    Parameters
    ----------
    seed, start, stop : int
        The study's seed, and the batch's trials.
    rows : ndarray
        This part's trials, counted from `start`.
    drawn : dict
        The batch's numbers so far, which its parts share.
    """

    def __init__(
        self, seed: int, start: int, stop: int, rows: Array, drawn: dict[Any, Array]
    ) -> None:
        self._seed, self._span, self._rows, self._drawn = seed, (start, stop), rows, drawn
        self._requests = 0

    def standard_normal(self, size: Any) -> Array:
        """Return standard normal values of shape (n, ...)."""
        return self._next("standard_normal", size)

    def random(self, size: Any) -> Array:
        """Return uniform values in [0, 1) of shape (n, ...)."""
        return self._next("random", size)

    def _next(self, method: str, size: Any) -> Array:
        n, *shape = np.atleast_1d(size).tolist()
        if n != len(self._rows):
            raise InputError(
                f"random numbers need one row a trial: {len(self._rows)} rows, not {n}"
            )
        self._requests += 1
        key, count = (method, self._requests, *shape), block_size(int(np.prod(shape)))

        def block(index: int) -> Array:
            rng = generator(self._seed, _NOISE, self._requests, index)
            return getattr(rng, method)((count, *shape))

        if key not in self._drawn:
            self._drawn[key] = join_blocks(block, count, *self._span)
        return self._drawn[key][self._rows]


def block_size(width: int) -> int:
    """Return the trials in a block, if each takes `width` numbers."""
    return max(1, min(BLOCK, 2**16 // max(1, width)))


def join_blocks(block: Callable[[int], Array], size: int, start: int, stop: int) -> Array:
    """Return rows `start` to `stop` of an endless array that is made in blocks of `size`."""
    rows = np.concatenate([block(index) for index in range(start // size, -(-stop // size))])
    return rows[start % size :][: stop - start]
