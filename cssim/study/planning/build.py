"""Checking a study's points, and naming each by its content, before any work starts."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from cssim.acquisition.hardware.base import Hardware, as_hardware
from cssim.acquisition.settings import Noise
from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.files.read import source_files
from cssim.study.planning.components import Built, Workshop, is_ours
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.planning.plan import Plan, Point, Searched
from cssim.study.planning.rows import has_own_size, rows_of
from cssim.study.planning.sources import NUMBERS_AT_ONCE, blame, make_source
from cssim.study.scenario.component_spec import Spec, transform
from cssim.study.scenario.errors import Problems, gather, nearest
from cssim.study.scenario.schema import Adaptive, DesignEntry, Scenario
from cssim.study.scenario.sweep import Setting
from cssim.study.trials.data import Source
from cssim.study.trials.fit_job import training_data
from cssim.study.trials.recipe import DesignContext, Recipe
from cssim.study.trials.schedule import EPOCH, Schedule
from cssim.tasks.base import Task

#: The default number of trials. A task's own test, such as a whole picture, is a far larger trial.
_TRIALS = 1000
_TRIALS_ON_OWN_TESTS = 10
#: The matrices that a random design's trials are spread over. With this many, the interval is only
#: a few percent wider for having to estimate the spread between matrices.
_DRAWS = 50
#: The same for a random design that must be fitted for each draw, which costs more.
_FITTED_DRAWS = 25
#: A fast transform whose matrix would have more entries than this is applied as an operator.
_LARGEST_MATRIX = 2**22
#: Some devices and designs need several rows. A search tries up to this many for the fewest.
_MOST_FIRST_ROWS = 64


def make_plan(settings: list[Setting], workshop: Workshop) -> Plan:
    """Build the components of all settings, and refuse those that do not fit together."""
    groups = gather(*(partial(_setting_points, workshop, setting) for setting in settings))
    planned = [item for group in groups for item in group]
    points = [item.first if isinstance(item, Searched) else item for item in planned]
    searches = {item.first: item for item in planned if isinstance(item, Searched)}
    known = {metric.name for point in points for metric in point.recipe.metrics}
    for name in settings[0].scenario.target or ():
        if name not in known:
            message = f"the task has no metric {name!r}; {nearest(name, sorted(known))}"
            raise settings[0].problem("target", message)
    inputs = [file for path in workshop.files for file in source_files(path)]
    return Plan(settings, points, inputs + (settings[0].scenario.plugins or []), searches)


def _setting_points(workshop: Workshop, setting: Setting) -> list[Point | Searched]:
    scenario = setting.scenario
    noise_keys = vars(scenario.noise or Noise())
    parts = [scenario.signal, scenario.test, scenario.task, scenario.hardware, noise_keys]
    builds = (partial(workshop.build, part) for part in parts + scenario.sensing)
    signal, test, task, hardware, noise, *designers = gather(*builds)
    shared = _SharedBySetting(
        workshop=workshop,
        setting=setting,
        source=make_source(workshop, setting, signal, test, task),
        task=task.component,
        task_key=task.key,
        goal_key=_goal_key(scenario.task, task),
        noise=Noise(**noise.component),
        hardware=hardware.component,
        hardware_key=hardware.key,
        sensor_key=hardware.key + noise.key,
        thread_safe=is_ours(parts),
    )
    if shared.noise and not shared.task.uses_noise:
        raise setting.problem("noise", f"noise has no effect on the {scenario.task.kind} task")
    if shared.hardware:
        with blame(setting, "hardware"):
            shape = shared.source.model.shape
            shared.hardware.check(max(shared.hardware.most_rows(shape), 1), shape)
    with blame(setting, "noise"):
        for model in shared.noise.models():
            for signals in (shared.source.train(0), shared.source.pool):
                if signals is not None and signals.X.size:
                    model.check(signals.X)
    designs = zip(setting.entries, scenario.sensing, designers, strict=True)
    groups = gather(*(partial(shared.plan, *design) for design in designs))
    return [point for group in groups for point in group]


def _goal_key(spec: Spec, task: Built) -> str:
    """Return the fingerprint of a task apart from its decoder."""
    decoder_key = task.component.decoder_key
    if spec.is_object or decoder_key is None:
        return task.key
    given = {name: value for name, value in spec.given.items() if name != decoder_key}
    return fingerprint(replace(spec, given=given))


@dataclass(frozen=True)
class _SharedBySetting:
    """What all the designs of one setting have in common."""

    workshop: Workshop
    setting: Setting
    source: Source
    task: Task
    task_key: str
    goal_key: str
    noise: Noise
    hardware: Hardware | None
    hardware_key: str
    sensor_key: str
    thread_safe: bool

    def plan(self, entry: DesignEntry, spec: Spec, design: Built) -> list[Point] | list[Searched]:
        """Return one design's points, or the means to make them as a search goes."""
        points = partial(self._points, entry, spec, design)
        if not self.setting.is_searched or has_own_size(design.component, spec, entry.delta):
            return points(self.setting.rows)
        refusals = []

        @cache
        def point_at(M: int) -> Point | None:
            try:
                return points([M])[0]
            except InputError as error:
                refusals.append(error)
                return None

        model = self.source.model
        most = self.hardware.most_rows(model.shape) if self.hardware else model.n_features
        first = next(filter(None, map(point_at, range(1, _MOST_FIRST_ROWS + 1))), None)
        if first is None:
            raise refusals[0]
        return [Searched(first, min(most, model.n_features), point_at)]

    def _points(
        self, entry: DesignEntry, spec: Spec, design: Built, measurements: list[int]
    ) -> list[Point]:
        """Return one design's points, one for each M."""
        scenario = self.setting.scenario
        source = self.source
        designer = design.component
        # A drawn matrix costs so little that each batch draws it again, and it is never stored.
        can_draw = designer.is_random or hasattr(designer, "draw")
        is_drawn = can_draw and not designer.is_learned and entry.delta is None
        try:
            rows = rows_of(designer, spec, entry.delta, measurements, source.model.n_features)
            matrix_free = [is_drawn and self._is_matrix_free(designer, M) for M in rows]
            self._check_hardware(designer, rows)
            self._check_designer(designer, rows, matrix_free[-1])
        except InputError as error:
            raise Problems(f"{spec.place}: {error}") from None
        with blame(self.setting, "task"):
            self.task.check(source.model, designer, self.noise)
            if source.cases is not None:
                self.task.check_tests(source.model, designer, source.cases)

        checkpoints = _checkpoints(scenario.trials or _default_trials(source))
        fits_patterns = self.hardware is not None and not is_drawn
        uses_train = self.task.uses_train or bool(entry.delta) or fits_patterns
        schedule = _schedule(scenario, designer, uses_train, is_drawn)
        n_fits = 0 if is_drawn else min(schedule.period, checkpoints[-1])
        fits = [self._fit_key(design, entry.delta, draw) for draw in range(n_fits)]
        priors = self._prior_keys()
        key = fingerprint(
            source.key, self.task_key, self.sensor_key, design.key, entry.delta, schedule
        )
        paths: list[Path] = []
        transform(designer.get_params(), Path, paths.append)
        recipe_at = partial(
            Recipe,
            task=self.task,
            metrics=tuple(self.task.metrics(source.model)),
            noise=self.noise,
            hardware=self.hardware,
            designer=designer,
            delta=entry.delta,
            schedule=schedule,
            thread_safe=self.thread_safe and is_ours(spec),
        )
        pictured = _pictured(rows, scenario.pictures)
        return [
            Point(
                label=str(entry.label),
                setting=self.setting,
                source=source,
                recipe=recipe_at(M=M, matrix_free=as_operator),
                key=f"{key}/{M}",
                fits=fits,
                priors=priors,
                checkpoints=checkpoints,
                batch_size=_batch_size(self.task, source.model.n_features),
                pictured=M in pictured,
                reads_files=bool(paths),
            )
            for M, as_operator in zip(rows, matrix_free, strict=True)
        ]

    def _is_matrix_free(self, designer: Any, M: int | None) -> bool:
        model = self.source.model
        if not hasattr(designer, "operator") or (M or 0) * model.n_features <= _LARGEST_MATRIX:
            return False
        noise_needs_matrix = any(each.needs_matrix for each in self.noise.models())
        return not (self.hardware or noise_needs_matrix or self.task.needs_matrix(model))

    def _check_hardware(self, designer: Any, rows: list[int | None]) -> None:
        """Refuse a number of rows that the hardware cannot show, or a design for other hardware."""
        if self.hardware is None:
            return
        own = getattr(designer, "hardware", None) if designer.makes_patterns else None
        if own is not None and as_hardware(own) != self.hardware:
            raise InputError("its hardware differs from the scenario's: leave out one of the two")
        for M in filter(None, rows):
            self.hardware.check(M, self.source.model.shape, np.iscomplexobj(self.source.train(0).X))

    def _check_designer(self, designer: Any, rows: list[int | None], matrix_free: bool) -> None:
        source = self.source
        N = source.model.n_features
        if rows[-1] and not matrix_free:
            require_memory(8 * rows[-1] * N, f"a design of {rows[-1]:,} x {N:,}")
        if designer.learns_from == "atoms" and getattr(source.model, "dictionary", None) is None:
            raise InputError("it is designed from a dictionary, and this signal model has none")
        if hasattr(designer, "n_components"):
            fewest = rows[0]
            sized = designer if fewest is None else clone(designer).set_params(n_components=fewest)
            if designer.needs_context:
                sized = sized.in_context(
                    DesignContext(source.model, self.task, self.noise, self.hardware)
                )
            sized.check(N, source.train(0).labels)
        # A design can also bring what it has seen in a parameter, such as a warm start.
        for learner in (designer, *designer.get_params(deep=False).values()):
            if any(source.leaks_into(learner, repeat) for repeat in range(source.repeats)):
                raise InputError(
                    "this design was fitted on some of the test signals, so its scores would be "
                    "too good: pass it unfitted, or give signals that it has not seen under test"
                )

    def _training_key(self, learns_from: str, repeat: int) -> str:
        """Return the fingerprint of a training set, or of the atoms that stand for it."""
        return self.workshop.once(
            (self.source.key, learns_from, repeat),
            lambda: fingerprint(training_data(self.source, learns_from, repeat)),
        )

    def _fit_key(self, design: Built, delta: float | None, draw: int) -> str:
        """Return the fingerprint of all that one matrix depends on, apart from M."""
        designer = design.component
        repeat = draw % self.source.repeats
        inputs: list[Any] = [design.key, delta, self._training_key(designer.learns_from, repeat)]
        if designer.is_random:
            inputs += [self.source.seed, draw]
        elif getattr(designer, "random_state", 0) is None:
            inputs += [self.source.seed]
        if designer.needs_context:
            task_key = self.task_key if designer.needs_decoder else self.goal_key
            inputs += [self.source.key, task_key, self.sensor_key]
        elif self.hardware:
            inputs += [self.hardware_key, self.source.model.shape]
        return fingerprint(*inputs)

    def _prior_keys(self) -> list[str]:
        if not self.task.learns(self.source.model):
            return []
        key = fingerprint(self.source.key, self.task_key)
        return [f"{key}/prior/{repeat}" for repeat in range(self.source.repeats)]


def _schedule(scenario: Scenario, designer: Any, uses_train: bool, is_drawn: bool) -> Schedule:
    """Return how trials take turns among a design's matrices."""
    if not designer.is_random:
        return Schedule(scenario.repeats if designer.is_learned or uses_train else 1)
    draws = scenario.draws or (_DRAWS if is_drawn else _FITTED_DRAWS)
    period = math.ceil(draws / scenario.repeats) * scenario.repeats
    return Schedule(period, rolling=is_drawn and scenario.draws is None)


def _pictured(rows: list[int | None], asked: list[int] | None) -> set[int | None]:
    """Return the values of M that get pictures: the nearest to those asked for, or the middle."""
    if asked is None:
        return {rows[(len(rows) - 1) // 2]}
    return {min(rows, key=lambda M: abs((M or 0) - wanted)) for wanted in asked}


def _batch_size(task: Task, N: int) -> int:
    """Return the largest divisor of an epoch that suits the task and the memory."""
    most = max(1, min(task.batch_size, EPOCH, NUMBERS_AT_ONCE // N))
    return next(size for size in range(most, 0, -1) if EPOCH % size == 0)


def _default_trials(source: Source) -> int:
    """Return the usual number of trials, or whole rounds of the task's own test cases."""
    if source.cases is None:
        return _TRIALS
    one_round = len(source.held_out(0)) * source.repeats
    return one_round * math.ceil(_TRIALS_ON_OWN_TESTS / one_round)


def _checkpoints(trials: int | Adaptive) -> list[int]:
    """Return the numbers of trials at which a point may stop."""
    if not isinstance(trials, Adaptive):
        return [trials]
    doublings = math.ceil(math.log2(trials.max / trials.min))
    return [trials.min * 2**k for k in range(doublings)] + [trials.max]
