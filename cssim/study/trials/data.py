"""Training signals and test signals, each a function of the seed and the trial alone.

Nothing here depends on a design, on M, or on how trials are cut into batches. So all designs
meet the same trials, and more trials extend a study without changing it.
"""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_rows
from cssim.signals.base import Samples, SignalModel
from cssim.study.trials import seeds as randomness
from cssim.study.trials.seeds import block_size, generator, join_blocks

Method = TypeVar("Method", bound=Callable[..., Any])
_caches: list[tuple[Any, OrderedDict[Any, Any]]] = []


def _recent(size: int) -> Callable[[Method], Method]:
    """Keep a method's last few results. Unlike ``lru_cache``, make room first, and each once."""
    lock, kept = threading.RLock(), OrderedDict[Any, Any]()
    _caches.append((lock, kept))

    def decorate(method: Method) -> Method:
        @wraps(method)
        def cached(source: "Source", *arguments: Any) -> Any:
            with lock:
                if (key := (source.key, *arguments)) not in kept:
                    while len(kept) >= size:
                        kept.popitem(last=False)
                    kept[key] = method(source, *arguments)
                kept.move_to_end(key)
                return kept[key]

        return cast(Method, cached)

    return decorate


def forget() -> None:
    """Free the signals that were kept for the next batch."""
    for lock, kept in _caches:
        with lock:
            kept.clear()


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

    @_recent(4)
    def train(self, repeat: int) -> Samples:
        """Return one training set."""
        if (population := self.model.population) is not None:
            return population[np.sort(self._shuffled(repeat)[: self.n_train])]
        return _draw(self.model, self.n_train, generator(self.seed, randomness.TRAIN, repeat))

    @_recent(64)
    def held_out(self, repeat: int) -> Array:
        """Return the indices in `pool` of the signals that may be tested."""
        if self.test_model is None:
            return self._shuffled(repeat)[self.n_train :]
        assert self.pool is not None
        return np.flatnonzero(~_among(self.pool.X, self.train(repeat).X))

    @_recent(16)
    def items(self, start: int, stop: int, pairs: bool) -> Array | None:
        """Return the (n, 1) or (n, 2) indices in `pool` that some trials use; None if endless."""
        if self.pool is None:
            return None
        trial = np.arange(start, stop)
        items = np.empty((len(trial), 1 + pairs), np.intp)
        for repeat in range(self.repeats):
            mine = slice((repeat - start) % self.repeats, None, self.repeats)
            if len(position := trial[mine] // self.repeats):
                items[mine] = self._visit(repeat, position[0], position[-1] + 1, pairs)
        return items

    def test(self, start: int, stop: int, pairs: bool, hands: int) -> list[list[Samples]]:
        """Return the signals of some trials, dealt in turn into `hands` lists.

        Each list holds the signals, and if `pairs` the other ends of their secants.
        """
        if hands == 1:
            return [self._ends(start, stop, pairs)]
        return self._dealt(start, stop, pairs, hands)

    @_recent(1)
    def _ends(self, start: int, stop: int, pairs: bool) -> list[Samples]:
        items, pool = self.items(start, stop, pairs), self.pool
        if items is not None and pool is not None:
            return [pool[column] for column in items.T]
        purposes = randomness.TEST, randomness.PARTNER
        return [self._fresh(start, stop, purpose) for purpose in purposes[: 1 + pairs]]

    @_recent(1)
    def _dealt(self, start: int, stop: int, pairs: bool, hands: int) -> list[list[Samples]]:
        rows = [np.arange(k, stop - start, hands) for k in range(min(stop - start, hands))]
        ends = [end[np.concatenate(rows)] for end in self._ends(start, stop, pairs)]
        edges = itertools.accumulate(map(len, rows), initial=0)
        return [[end[a:b] for end in ends] for a, b in itertools.pairwise(edges)]

    def _shuffled(self, repeat: int) -> Array:
        return generator(self.seed, randomness.TRAIN, repeat).permutation(
            len(self.model.population or ())
        )

    def _visit(self, repeat: int, start: int, stop: int, pairs: bool) -> Array:
        """Go through the held-out signals again and again, each time in a new order."""
        held = self.held_out(repeat)
        n, rounds = len(held), -(-randomness.BLOCK // len(held))

        def block(index: int) -> Array:
            rng = generator(self.seed, randomness.ORDER, repeat, index)
            first = rng.permuted(np.tile(np.arange(n), (rounds, 1)), axis=1).ravel()
            if not pairs:
                return first[:, None]
            return np.stack([first, (first + rng.integers(1, n, len(first))) % n], axis=1)

        return held[join_blocks(block, n * rounds, start, stop)]

    def _fresh(self, start: int, stop: int, purpose: int) -> Samples:
        model = self.test_model or self.model
        size = block_size(model.n_features)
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


def _among(X: Array, others: Array) -> Array:
    """Say which rows of X are, bit for bit, rows of `others`."""
    ours, theirs = (np.ascontiguousarray(A).view(np.uint32).sum(axis=1) for A in (X, others))
    found = np.isin(ours, theirs)  # equal rows have equal checksums, and few other rows do
    seen = {hash(others[k].tobytes()) for k in np.flatnonzero(np.isin(theirs, ours))}
    found[found] = [hash(X[k].tobytes()) in seen for k in np.flatnonzero(found)]
    return found


def _draw(model: SignalModel, n: int, rng: np.random.Generator) -> Samples:
    samples = model.draw(n, rng)
    name = f"what {type(model).__name__} draws"
    if not isinstance(samples, Samples) or len(samples) != n:
        raise InputError(f"{name} must be Samples of {n} signals")
    return Samples(**vars(samples) | {"X": as_rows(samples.X, name, model.n_features)})
