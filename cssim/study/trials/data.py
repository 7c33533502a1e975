"""Training signals and test signals, each a function of the seed and the trial alone.

Nothing here depends on a design, on M, or on how trials are cut into batches. So all designs
meet the same trials, and more trials extend a study without changing it.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.acquisition.acquisition import signal_power
from cssim.core.errors import InputError
from cssim.core.validation import Array, as_rows
from cssim.signals.base import Samples, SignalModel
from cssim.signals.spare import shuffle_with_copies, signal_digests
from cssim.study.trials.remembering import remember_last
from cssim.study.trials.seeds import (
    BLOCK,
    Stream,
    block_size,
    generator,
    join_blocks,
    reserved_seed,
)

#: Fewer stretches show slower drift, but leave its size less certain.
_STRETCHES = 5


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
    cases : list of ndarray, or None
        The task's own test cases, such as whole pictures, which take the place of test signals.
    reserve : float
        The share of the test signals that the study leaves alone.
    is_reserved : bool
        Whether the trials use those signals, and not the others.
    """

    key: str
    model: SignalModel
    test_model: SignalModel | None
    n_train: int
    repeats: int
    seed: int
    cases: list[Array] | None = None
    reserve: float = 0.0
    is_reserved: bool = False

    @property
    def trial_seed(self) -> int:
        """The seed of the test signals and their noise."""
        return reserved_seed(self.seed) if self.is_reserved else self.seed

    @property
    def pool(self) -> Samples | None:
        """The finite set from which test signals come, or None if they are drawn afresh."""
        if self.cases is not None:
            return Samples(np.empty((len(self.cases), 0)))
        if self.test_model is not None:
            return self.test_model.test_population or self.test_model.population
        return self.model.test_population or self.model.population

    @property
    def shares_population(self) -> bool:
        """Whether training and test signals are two parts of one finite set."""
        separate = self.test_model or self.cases or self.model.test_population
        return self.model.population is not None and not separate

    @remember_last(4)
    def train(self, repeat: int) -> Samples:
        """Return one training set."""
        population = self.model.population
        if population is None:
            return _draw(self.model, self.n_train, generator(self.seed, Stream.TRAIN, repeat))
        return population[self.train_rows(repeat)]

    def train_rows(self, repeat: int) -> Array:
        """Return the places of a training set in the population; an endless model has no others."""
        rng = generator(self.seed, Stream.TRAIN, repeat)
        population = self.model.population
        if population is None:
            return np.arange(self.n_train)
        if not self.shares_population:
            order = rng.permutation(len(population))
        elif population.starts is None:
            order = shuffle_with_copies(self._pool_digests(), rng)
        else:  # Windows overlap, so the earlier ones train and the later ones test.
            earlier = np.argsort(population.starts)[: max(self.n_train, len(population) // 2)]
            order = rng.permutation(earlier)
        return np.sort(order[: self.n_train])

    @remember_last(64)
    def offset(self, repeat: int) -> complex:
        """Return the level about which a training set's power is taken."""
        return self.model.offset_of(self.train(repeat).X)

    @remember_last(64)
    def power(self, repeat: int) -> float:
        """Return the power of a training set, which sets the noise of all its sensors."""
        return signal_power(self.train(repeat).X, self.offset(repeat))

    @remember_last(4)
    def trained_model(self, repeat: int) -> SignalModel:
        """Return the model, with any dictionary that had seen test signals learned again."""
        dictionary = getattr(self.model, "dictionary", None)
        if dictionary is None or not self.leaks_into(dictionary, repeat):
            return self.model
        model: Any = copy.copy(self.model)
        model.dictionary = dictionary.trained_on(self.train(repeat).X)
        return model

    def leaks_into(self, learner: Any, repeat: int) -> bool:
        """Return whether a dictionary or a fitted design has seen any of the test signals."""
        if self.pool is None or self.cases is not None or not hasattr(learner, "has_seen"):
            return False
        new = self.new_signals(repeat)
        seen = self.pool.X[new[learner.has_seen(self.pool.X)[new]]]
        # A blank signal occurs in any data set, and gives nothing away.
        return bool(np.any(seen != seen[:, :1]))

    def held_out(self, repeat: int) -> Array:
        """Return the indices in `pool` of the signals that the trials use."""
        return (
            self.test_parts(repeat)[self.is_reserved] if self.reserve else self.new_signals(repeat)
        )

    @remember_last(4)
    def test_parts(self, repeat: int) -> tuple[Array, Array]:
        """Split `new_signals` into those of the study and the reserved ones.

        The two parts share no copies of a signal. Of a recording the last stretch is reserved,
        and no window of the study reaches into it.
        """
        assert self.pool is not None
        new = self.new_signals(repeat)
        n_reserved = max(1, round(self.reserve * len(new)))
        digests = new if self.cases is not None else self._pool_digests()[new]
        if self.pool.starts is None:
            order = shuffle_with_copies(digests, generator(self.seed, Stream.RESERVE))
            is_open = np.ones(len(new), bool)
        else:
            starts = self.pool.starts[new]
            order = np.argsort(-starts)
            is_open = starts + self.model.n_features <= starts[order[n_reserved - 1]]
        is_open[order[:n_reserved]] = False
        is_reserved = np.zeros(len(new), bool)
        is_reserved[order[:n_reserved]] = True
        return new[is_open], new[is_reserved & ~np.isin(digests, digests[is_open])]

    @remember_last(64)
    def new_signals(self, repeat: int) -> Array:
        """Return the indices in `pool` of the signals that repeat no part of a training signal."""
        if self.cases is not None:
            return np.arange(len(self.cases))
        assert self.pool is not None
        train = self.train(repeat)
        is_new = ~np.isin(self._pool_digests(), signal_digests(train.X, like=self.pool.X))
        if self.shares_population and train.starts is not None:
            is_new &= self.pool.starts >= train.starts.max() + self.model.n_features
        return np.flatnonzero(is_new)

    @remember_last(16)
    def items(self, start: int, stop: int, pairs: bool) -> Array | None:
        """Return the (n, 1) or (n, 2) indices in `pool` that some trials use; None if endless."""
        if self.pool is None:
            return None
        trials = np.arange(start, stop)
        items = np.empty((len(trials), 2 if pairs else 1), np.intp)
        for repeat in range(self.repeats):
            own = slice((repeat - start) % self.repeats, None, self.repeats)
            turns = trials[own] // self.repeats
            if len(turns):
                items[own] = self._visit(repeat, turns[0], turns[-1] + 1, pairs)
        return items

    def identities(self, start: int, stop: int, pairs: bool) -> Array | None:
        """Return `items`, with one number for all copies of a signal: they are no new evidence."""
        items = self.items(start, stop, pairs)
        if self.cases is not None:  # With one case, the results are about that case alone.
            return items if len(self.cases) > 1 else None
        if items is None or self.pool is None:
            return None
        if self.pool.starts is not None and self.is_reserved:
            # The winner's score stands for the future of a recording, which drifts. So its
            # interval comes from the differences between a few long stretches.
            starts = self.pool.starts[self.held_out(0)]
            length = max(self.model.n_features, np.ptp(starts) // _STRETCHES + 1)
            return (self.pool.starts[items] - starts.min()) // length
        if self.pool.starts is not None:  # So are windows that begin within one window's length.
            return self.pool.starts[items] // self.model.n_features
        return self._first_copies()[items]

    @remember_last(1)
    def test(self, start: int, stop: int, pairs: bool) -> list[Samples]:
        """Return the signals of some trials and, if `pairs`, the other ends of their secants."""
        items = self.items(start, stop, pairs)
        pool = self.pool
        if items is not None and pool is not None:
            return [pool[column] for column in items.T]
        streams = [Stream.TEST, Stream.PARTNER] if pairs else [Stream.TEST]
        return [self._fresh(start, stop, stream) for stream in streams]

    def test_cases(self, start: int, stop: int) -> list[Array]:
        """Return the task's own test case for each of some trials, or an empty list."""
        if self.cases is None:
            return []
        return [self.cases[item] for item in self.items(start, stop, False)[:, 0]]  # type: ignore[index]

    @remember_last(4)
    def _pool_digests(self) -> Array:
        assert self.pool is not None
        return signal_digests(self.pool.X, like=self.pool.X)

    @remember_last(4)
    def _first_copies(self) -> Array:
        _, first, group = np.unique(self._pool_digests(), return_index=True, return_inverse=True)
        return first[group]

    def _visit(self, repeat: int, start: int, stop: int, pairs: bool) -> Array:
        """Go through the held-out signals again and again, each time in a new order."""
        held_out = self.held_out(repeat)
        n = len(held_out)
        passes = -(-BLOCK // n)

        def block(index: int) -> Array:
            rng = generator(self.trial_seed, Stream.ORDER, repeat, index)
            first = rng.permuted(np.tile(np.arange(n), (passes, 1)), axis=1).ravel()
            if not pairs:
                return first[:, None]
            second = (first + rng.integers(1, n, len(first))) % n
            return np.stack([first, second], axis=1)

        return held_out[join_blocks(block, n * passes, start, stop)]

    def _fresh(self, start: int, stop: int, stream: Stream) -> Samples:
        """Draw the signals of some trials from an endless model, a block at a time."""
        model = self.test_model or self.model
        size = block_size(model.n_features)
        parts = []
        for index in range(start // size, -(-stop // size)):
            block = _draw(model, size, generator(self.trial_seed, stream, index))
            parts.append(vars(block[max(0, start - index * size) : stop - index * size]))
        known = [name for name, values in parts[0].items() if values is not None]
        return Samples(**{name: np.concatenate([part[name] for part in parts]) for name in known})


def _draw(model: SignalModel, n: int, rng: np.random.Generator) -> Samples:
    """Draw from a model that may be a plug-in, and check what it gives."""
    samples = model.draw(n, rng)
    name = f"what {type(model).__name__} draws"
    if not isinstance(samples, Samples) or len(samples) != n:
        raise InputError(f"{name} must be Samples of {n} signals")
    return Samples(**vars(samples) | {"X": as_rows(samples.X, name, model.n_features)})
