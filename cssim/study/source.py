"""Training signals, test signals and noise, each a function of the seed and the trial alone.

Nothing here depends on a design, on M, or on how trials are cut into batches. So all designs
meet the same trials, and more trials extend a study without changing it.
"""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_rows
from cssim.signals.base import Samples, SignalModel

_TRAIN, _TEST, _PARTNER, _ORDER, _NOISE, _MATRIX = range(6)
_BLOCK = 250


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """Return the generator of one purpose, independent of all others."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=purpose))


def matrix_seed(seed: int, draw: int, own: object) -> int:
    """Return the ``random_state`` of one draw of a design, whose own is `own`."""
    key = (_MATRIX, draw, own if isinstance(own, int) else 0)
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


class _Recent:
    """The last few values made, shared between threads."""

    def __init__(self, size: int) -> None:
        self.size, self.lock = size, threading.RLock()
        self.values: OrderedDict[Any, Any] = OrderedDict()

    def get(self, key: Any, make: Callable[[], Any]) -> Any:
        with self.lock:
            if key not in self.values:
                while len(self.values) >= self.size:
                    self.values.popitem(last=False)
                self.values[key] = make()
            self.values.move_to_end(key)
            return self.values[key]


_CACHES = _training, _testing, _dealt, _held_out, _items = tuple(map(_Recent, (4, 1, 2, 64, 16)))


def forget() -> None:
    """Free the signals that were kept for the next batch."""
    for recent in _CACHES:
        with recent.lock:
            recent.values.clear()


@dataclass(frozen=True, eq=False)
class Source:
    """The signals of a study.

    Attributes
    ----------
    key : str
        The fingerprint of everything below.
    model : SignalModel
    test_model : SignalModel or None
        A separate source of test signals.
    n_train, repeats, seed : int
        Trial t belongs to training set ``t % repeats``.
    """

    key: str
    model: SignalModel
    test_model: SignalModel | None
    n_train: int
    repeats: int
    seed: int

    @property
    def pool(self) -> Samples | None:
        """The finite set from which test signals come, if it is finite."""
        return (self.test_model or self.model).population

    def train(self, repeat: int = 0) -> Samples:
        """Return one training set."""

        def make() -> Samples:
            if (population := self.model.population) is not None:
                return population[np.sort(self._shuffled(repeat)[: self.n_train])]
            return _draw(self.model, self.n_train, generator(self.seed, _TRAIN, repeat))

        return _training.get((self.key, repeat), make)

    def held_out(self, repeat: int = 0) -> Array:
        """Return the indices in `pool` of the signals that may be tested."""

        def make() -> Array:
            if self.test_model is None:
                return self._shuffled(repeat)[self.n_train :]
            assert self.pool is not None
            return np.flatnonzero(~_among(self.pool.X, self.train(repeat).X))

        return _held_out.get((self.key, repeat), make)

    def items(self, start: int, stop: int, pairs: bool) -> Array | None:
        """Return the (n, 1) or (n, 2) indices in `pool` that some trials use; None if endless."""

        def make() -> Array:
            trial = np.arange(start, stop)
            items = np.empty((len(trial), 1 + pairs), np.intp)
            for repeat in range(self.repeats):
                mine = slice((repeat - start) % self.repeats, None, self.repeats)
                if len(position := trial[mine] // self.repeats):
                    items[mine] = self._visit(repeat, position[0], position[-1] + 1, pairs)
            return items

        return None if self.pool is None else _items.get((self.key, start, stop, pairs), make)

    def test(self, start: int, stop: int, pairs: bool) -> list[Samples]:
        """Return the signals of some trials, and if `pairs` the other ends of their secants."""

        def make() -> list[Samples]:
            items, pool = self.items(start, stop, pairs), self.pool
            if items is not None and pool is not None:
                return [pool[column] for column in items.T]
            return [self._fresh(start, stop, purpose) for purpose in (_TEST, _PARTNER)[: 1 + pairs]]

        return _testing.get((self.key, start, stop, pairs), make)

    def dealt(self, start: int, stop: int, pairs: bool, hands: int) -> list[list[Samples]]:
        """Return what `test` gives, dealt in turn into some hands: once for all values of M."""

        def make() -> list[list[Samples]]:
            rows = [np.arange(k, stop - start, hands) for k in range(min(stop - start, hands))]
            ends = [end[np.concatenate(rows)] for end in self.test(start, stop, pairs)]
            edges = itertools.accumulate(map(len, rows), initial=0)
            return [[end[a:b] for end in ends] for a, b in itertools.pairwise(edges)]

        if hands == 1:
            return [self.test(start, stop, pairs)]
        return _dealt.get((self.key, start, stop, pairs, hands), make)

    def _shuffled(self, repeat: int) -> Array:
        return generator(self.seed, _TRAIN, repeat).permutation(len(self.model.population or ()))

    def _visit(self, repeat: int, start: int, stop: int, pairs: bool) -> Array:
        """Go through the held-out signals again and again, each time in a new order."""
        held = self.held_out(repeat)
        n, rounds = len(held), -(-_BLOCK // len(held))

        def block(index: int) -> Array:
            rng = generator(self.seed, _ORDER, repeat, index)
            first = rng.permuted(np.tile(np.arange(n), (rounds, 1)), axis=1).ravel()
            if not pairs:
                return first[:, None]
            return np.stack([first, (first + rng.integers(1, n, len(first))) % n], axis=1)

        return held[_join(block, n * rounds, start, stop)]

    def _fresh(self, start: int, stop: int, purpose: int) -> Samples:
        model = self.test_model or self.model
        size = _block_size(model.n_features)
        first, whole = start // size, dict[str, Array]()
        for index in range(first, -(-stop // size)):
            part = _draw(model, size, generator(self.seed, purpose, index))
            low, high = max(start, index * size), min(stop, (index + 1) * size)
            for name, values in vars(part[low - index * size : high - index * size]).items():
                if values is not None:
                    if name not in whole:
                        whole[name] = np.empty((stop - start, *values.shape[1:]), values.dtype)
                    kind = np.result_type(whole[name], values)  # labels may grow longer
                    whole[name] = whole[name].astype(kind, copy=False)
                    whole[name][low - start : high - start] = values
        return Samples(**whole)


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
        key, count = (method, self._requests, *shape), _block_size(int(np.prod(shape)))

        def block(index: int) -> Array:
            rng = generator(self._seed, _NOISE, self._requests, index)
            return getattr(rng, method)((count, *shape))

        if key not in self._drawn:
            self._drawn[key] = _join(block, count, *self._span)
        return self._drawn[key][self._rows]


def _among(X: Array, others: Array) -> Array:
    """Say which rows of X are, bit for bit, rows of `others`."""
    ours, theirs = (np.ascontiguousarray(A).view(np.uint32).sum(axis=1) for A in (X, others))
    found = np.isin(ours, theirs)  # equal rows have equal checksums, and few other rows do
    seen = {hash(others[k].tobytes()) for k in np.flatnonzero(np.isin(theirs, ours))}
    found[found] = [hash(X[k].tobytes()) in seen for k in np.flatnonzero(found)]
    return found


def _block_size(width: int) -> int:
    return max(1, min(_BLOCK, 2**16 // max(1, width)))


def _join(block: Callable[[int], Array], size: int, start: int, stop: int) -> Array:
    """Return rows `start` to `stop` of an endless array that is made in blocks of `size`."""
    rows = np.concatenate([block(index) for index in range(start // size, -(-stop // size))])
    return rows[start % size :][: stop - start]


def _draw(model: SignalModel, n: int, rng: np.random.Generator) -> Samples:
    samples = model.draw(n, rng)
    name = f"what {type(model).__name__} draws"
    if not isinstance(samples, Samples) or len(samples) != n:
        raise InputError(f"{name} must be Samples of {n} signals")
    return Samples(**vars(samples) | {"X": as_rows(samples.X, name, model.n_features)})
