"""The jobs of scoring trials and making pictures. Each runs the same on any worker."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from cssim.core.errors import InputError
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array
from cssim.reconstruction.base import Prior
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe, StoredDesign
from cssim.study.trials.seeds import TrialRandomness, serial_number
from cssim.tasks.base import Metric, Trials
from cssim.tasks.masks import mask_pictures
from cssim.tasks.pictures import ROWS_TITLE, Montage, Picture
from cssim.tasks.sensor import Sensor

_MONTAGE_ROWS = 64
_MONTAGE_NUMBERS = 2**20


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
    """The job of scoring trials `start` to `stop` of a point.

    Attributes
    ----------
    matrices : dict of int to list of ndarray
        The arrays of the fitted designs that these trials meet, by the number of the draw.
    priors : dict of int to Prior
        What the task has learned, by the number of the training set.
    """

    recipe: Recipe
    start: int
    stop: int
    matrices: dict[int, list[Array]]
    priors: dict[int, Prior] = field(default_factory=dict)

    def run(self, source: Source) -> tuple[dict[str, Array], list[str], float]:
        """Return each metric's values, the task's notes, and the seconds that it took."""
        task = self.recipe.task
        scores = {
            metric.name: np.empty(_score_shape(metric, self.stop - self.start))
            for metric in self.recipe.metrics
            if not metric.restates
        }
        # The test signals are drawn before the clock starts, because all designs share that cost.
        trials_of = self._draw_trials(source)
        started = work_clock()
        notes: set[str] = set()
        for group in self.recipe.schedule.groups(self.start, self.stop):
            trials = trials_of(group)
            sensor = self.sensor(source, self.start + group.start)
            found = task.score(sensor, task.prepare(sensor), trials)
            for name, values in scores.items():
                if name not in found or np.shape(found[name]) not in ((), values[group].shape):
                    raise InputError(f"{type(task).__name__}.score must give one {name} a trial")
                values[group] = found[name]
            notes |= trials.notes
        return scores, sorted(filter(None, notes)), work_clock() - started

    def sensor(self, source: Source, trial: int) -> Sensor:
        """Return the sensor that a trial meets."""
        recipe = self.recipe
        draw = recipe.schedule.draws(trial)
        repeat = trial % source.repeats
        train = recipe.lend(source.train(repeat))
        design: Any
        if draw in self.matrices:
            design = StoredDesign(*self.matrices[draw])._replace(hardware_=recipe.hardware)  # type: ignore[arg-type]
        else:
            design = recipe.designer_for(source, draw)
            if not hasattr(design, "draw"):
                design = clone(design).fit(train.X, train.labels)
        return Sensor(
            source.trained_model(repeat),
            train,
            design,
            recipe.noise,
            prior=recipe.lend(self.priors.get(repeat)),
            matrix_free=recipe.matrix_free,
            hardware=recipe.hardware,
            serial_number=serial_number(source.seed, repeat),
            offset=source.offset(repeat),
            power=source.power(repeat) if recipe.noise else None,
        )

    def _draw_trials(self, source: Source) -> Callable[[slice], Trials]:
        """Draw the batch's test signals, and return the function that gives a group of them."""
        ends = source.test(self.start, self.stop, self.recipe.task.uses_pairs)
        cases = source.test_cases(self.start, self.stop)
        shared_numbers: dict[Any, Array] = {}

        def trials_of(group: slice) -> Trials:
            rng = TrialRandomness(source.trial_seed, self.start, self.stop, group, shared_numbers)
            signals, *partners = (self.recipe.lend(end[group]) for end in ends)
            partner = partners[0] if partners else None
            return Trials(signals, rng, partner, cases=self.recipe.lend(cases[group]))

        return trials_of


def _score_shape(metric: Metric, n: int) -> tuple[int, ...]:
    return (n, 2) if metric.kind == "ratio" else (n,)


class Snapshot(Batch):
    """The job of making a point's pictures, from its first matrix."""

    def run(self, source: Source) -> list[Picture]:  # type: ignore[override]
        """Return the pictures."""
        task = self.recipe.task
        sensor = self.sensor(source, 0)
        trials = self._draw_trials(source)(slice(0, None, source.repeats))
        pictures: list[Picture] = [*task.pictures(sensor, task.prepare(sensor), trials)]
        if not sensor.matrix_free:
            count = max(1, min(_MONTAGE_ROWS, _MONTAGE_NUMBERS // source.model.n_features))
            shown = sensor.Phi if sensor.hardware else sensor.matrix
            rows = shown[:count].reshape(-1, *source.model.shape)
            pictures.append(Montage(ROWS_TITLE, {"": rows}))
        return pictures + mask_pictures(sensor.Phi, source.model.shape, sensor.is_complex)
