"""A study's random numbers: each a function of the seed, its purpose and the trial alone."""

from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from cssim.acquisition.poisson import poisson_quantile
from cssim.core.errors import InputError
from cssim.core.validation import Array

#: The most trials whose numbers come from one generator.
BLOCK = 250
#: The most numbers in such a block, so that a batch draws few that it does not use.
_BLOCK_NUMBERS = 2**16
#: Sets a study's streams apart from any that a user's own ``default_rng(seed)`` can spawn.
_STUDY_TAG = int.from_bytes(b"stdy")


class Stream(IntEnum):
    """The purposes for which a study draws, each from generators of its own."""

    TRAIN = 0
    TEST = 1
    PARTNER = 2
    ORDER = 3
    NOISE = 4
    MATRIX = 5
    SENSOR = 6
    RESERVE = 7


def _seed_sequence(seed: int, stream: Stream, *place: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(_STUDY_TAG, stream, *place))


def generator(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    """Return the generator of one place in a stream, independent of all others."""
    return np.random.default_rng(_seed_sequence(seed, stream, *place))


def matrix_seed(seed: int, draw: int, own_seed: object) -> int:
    """Return the ``random_state`` of one draw of a design that was given `own_seed`."""
    return _whole_seed(seed, Stream.MATRIX, draw, own_seed if isinstance(own_seed, int) else 0)


def serial_number(seed: int, repeat: int) -> int:
    """Return the seed of a sensor's fixed flaws, which all designs of one training set share."""
    return _whole_seed(seed, Stream.SENSOR, repeat)


def reserved_seed(seed: int) -> int:
    """Return the seed of the trials on reserved signals, which share no noise with the others."""
    return _whole_seed(seed, Stream.RESERVE, 0)


@lru_cache(maxsize=1024)  # Every point of a study asks for the same few.
def _whole_seed(seed: int, stream: Stream, *place: int) -> int:
    return int(_seed_sequence(seed, stream, *place).generate_state(1)[0])


class TrialRandomness:
    """Random numbers of which row i belongs to trial i, for a group of a batch's trials.

    Parameters
    ----------
    seed, start, stop : int
        The study's seed, and the batch's trials.
    group : slice
        This group's trials, counted from `start`.
    shared : dict
        The numbers that have been drawn for the batch so far, which its groups share.
    """

    def __init__(
        self, seed: int, start: int, stop: int, group: slice, shared: dict[Any, Array]
    ) -> None:
        self._seed = seed
        self._span = (start, stop)
        self._rows = np.arange(stop - start)[group]
        self._shared = shared
        self._requests = 0

    def standard_normal(self, size: Any) -> Array:
        """Return standard normal values of shape (n, ...)."""
        return self._next("standard_normal", size)

    def random(self, size: Any) -> Array:
        """Return uniform values in [0, 1) of shape (n, ...)."""
        return self._next("random", size)

    def poisson(self, mean: Array) -> Array:
        """Return Poisson counts for means of shape (n, ...), from one uniform number each."""
        if not np.isrealobj(mean) or not np.all(np.isfinite(mean) & (mean >= 0)):
            raise InputError("the mean of a Poisson count must be real, finite and not negative")
        return poisson_quantile(self.random(np.shape(mean)), mean)

    def _next(self, method: str, size: Any) -> Array:
        n, *shape = np.atleast_1d(size).tolist()
        if n != len(self._rows):
            raise InputError(
                f"random numbers need one row a trial: {len(self._rows)} rows, not {n}"
            )
        self._requests += 1
        rows_in_block = block_size(int(np.prod(shape)))

        def block(index: int) -> Array:
            rng = generator(self._seed, Stream.NOISE, self._requests, index)
            return getattr(rng, method)((rows_in_block, *shape))

        key = (method, self._requests, *shape)
        if key not in self._shared:
            self._shared[key] = join_blocks(block, rows_in_block, *self._span)
        return self._shared[key][self._rows]


def block_size(width: int) -> int:
    """Return the number of trials in a block, if each takes `width` numbers."""
    return max(1, min(BLOCK, _BLOCK_NUMBERS // max(1, width)))


def join_blocks(block: Callable[[int], Array], size: int, start: int, stop: int) -> Array:
    """Return rows `start` to `stop` of an endless array that is made in blocks of `size`."""
    rows = np.concatenate([block(index) for index in range(start // size, -(-stop // size))])
    return rows[start % size :][: stop - start]
