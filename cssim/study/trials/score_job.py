"""The jobs of scoring trials and making pictures. Each runs the same on any worker."""

import copy
import itertools
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array
from cssim.signals.base import Samples
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.seeds import TrialRandomness, matrix_seed
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import ROWS_TITLE, Montage, Picture, flatten
from cssim.tasks.sensor import Noise, Sensor

#: A random design gets new matrices after this many trials. No batch crosses a multiple of it.
EPOCH = 10_000
_MONTAGE_ROWS = 64
Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Layout:
    """Which matrix each trial meets: trials take turns among `period` of them."""

    period: int
    rolling: bool = False

    def draws(self, trials: Any) -> Any:
        """Return the number of the matrix of each trial."""
        return trials % self.period + (trials // EPOCH * self.period if self.rolling else 0)

    def count(self, n: int) -> int:
        """Return how many matrices the first n trials meet."""
        if not self.rolling:
            return min(n, self.period)
        return n // EPOCH * min(EPOCH, self.period) + min(n % EPOCH, self.period)


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to know of a point, apart from its signals."""

    task: Task
    metrics: tuple[Metric, ...]
    noise: Noise
    designer: Any
    M: int | None
    delta: float | None
    layout: Layout
    thread_safe: bool

    def designer_for(self, seed: int, draw: int) -> Any:
        """Return an unfitted designer for one matrix."""
        designer = copy.copy(self.designer)
        if self.M is not None:
            designer.n_components = self.M
        own = getattr(designer, "random_state", 0)
        if designer.is_random or own is None:
            designer.random_state = matrix_seed(seed, draw if designer.is_random else 0, own)
        return designer

    def lend(self, value: Shared) -> Shared:
        """Return data that other points share: a copy, if a plug-in might change it in place."""
        return value if self.thread_safe else copy.deepcopy(value)


@dataclass(frozen=True)
class Failure:
    """What a job gives in place of its result when it raises an error."""

    message: str
    is_bad_input: bool = False
    trace: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Describe an error."""
        if isinstance(error, InputError):
            return cls(str(error), is_bad_input=True)
        return cls(
            f"{type(error).__name__}: {error}", False, "".join(traceback.format_exception(error))
        )


def attempt(job: Any, source: Source) -> Any:
    """Return a job's result, or its `Failure`."""
    try:
        with serial_blas():
            return job.run(source)
    except Exception as error:
        return Failure.of(error)


@dataclass(frozen=True)
class Batch:
    """Score trials `start` to `stop` of a point; `matrices` are the fitted ones that they meet."""

    recipe: Recipe
    start: int
    stop: int
    matrices: dict[int, Array]

    def run(self, source: Source) -> tuple[dict[str, Array], list[str], float]:
        """Return each metric's values, the task's notes, and the seconds that it took."""
        task, period = self.recipe.task, self.recipe.layout.period
        scores = {metric.name: np.empty(self.stop - self.start) for metric in self.recipe.metrics}
        hands = self._trials(source, period)  # all designs share this cost
        start, notes = work_clock(), set()
        for first, trials in enumerate(hands):
            sensor = self._sensor(source, self.start + first)
            found = task.score(sensor, task.prepare(sensor), trials)
            for name, values in scores.items():
                if name not in found or np.shape(found[name]) not in ((), (len(trials),)):
                    raise InputError(f"{type(task).__name__}.score must give one {name} a trial")
                values[first::period] = found[name]
            notes |= trials.notes
        return scores, sorted(filter(None, notes)), work_clock() - start

    def _sensor(self, source: Source, trial: int) -> Sensor:
        """Return the sensor that a trial meets."""
        draw = self.recipe.layout.draws(trial)
        train = self.recipe.lend(source.train(trial % source.repeats))
        design = self.matrices.get(draw)
        if design is None:
            design = self.recipe.designer_for(source.seed, draw)
            if not hasattr(design, "draw"):
                design = clone(design).fit(train.X, train.labels)
        return Sensor(source.model, train, design, self.recipe.noise)

    def _trials(self, source: Source, period: int) -> Iterator[Trials]:
        """Return the batch's trials in parts: part k has every `period`-th trial from the k-th."""
        drawn: dict[Any, Array] = {}

        def part(first: int, ends: list[Samples]) -> Trials:
            rows = np.arange(first, self.stop - self.start, period)
            rng = TrialRandomness(source.seed, self.start, self.stop, rows, drawn)
            signals, *partners = map(self.recipe.lend, ends)
            return Trials(signals, rng, partners[0] if partners else None)

        hands = source.test(self.start, self.stop, self.recipe.task.uses_pairs, period)
        return itertools.starmap(part, enumerate(hands))


class Snapshot(Batch):
    """Make the pictures of a point, from its first matrix."""

    def run(self, source: Source) -> tuple[list[dict[str, Any]], list[Array]]:  # type: ignore[override]
        """Return the pictures as the store keeps them."""
        task, shape = self.recipe.task, source.model.shape
        sensor, trials = self._sensor(source, 0), next(self._trials(source, source.repeats))
        pictures: list[Picture] = [*task.pictures(sensor, task.prepare(sensor), trials)]
        if self.matrices or task.needs_matrix(self.recipe.designer):
            shown = sensor.matrix[: max(1, min(_MONTAGE_ROWS, 2**20 // sensor.matrix.shape[1]))]
            pictures.append(Montage(ROWS_TITLE, {"": shown.reshape(-1, *shape)}))
        return flatten(pictures)
