"""Building a study's components, and checking and naming its points before any work starts."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from cssim.acquisition.acquisition import Acquisition
from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.files.read import source_files
from cssim.study.planning.fingerprint import code_version, fingerprint
from cssim.study.planning.plan import Plan, Point
from cssim.study.scenario.component_spec import Spec, transform
from cssim.study.scenario.errors import Problems, gather, nearest
from cssim.study.scenario.schema import Adaptive, Entry, Scenario
from cssim.study.scenario.sweep import Setting
from cssim.study.trials.data import Source
from cssim.study.trials.fit_job import training_data
from cssim.study.trials.recipe import Recipe
from cssim.study.trials.schedule import EPOCH, Schedule
from cssim.tasks.sensor import Noise

_DEFAULT_TRAIN = 1000
_DRAWN, _FITTED_DRAWS = 50, 25
_NUMBERS_AT_ONCE = 2**22


def make_plan(settings: list[Setting]) -> Plan:
    """Build the components of all settings, and refuse those that do not fit together."""
    planner = _Planner()
    groups = gather(*(partial(planner.points, setting) for setting in settings))
    points = [point for group in groups for point in group]
    known = {metric.name for point in points for metric in point.recipe.metrics}
    for name in settings[0].scenario.target or ():
        if name not in known:
            message = f"the task has no metric {name!r}; {nearest(name, sorted(known))}"
            raise settings[0].problem("target", message)
    inputs = [file for path in planner.files for file in source_files(path)]
    return Plan(settings, points, inputs + (settings[0].scenario.plugins or []))


class _Planner:
    """Builds each distinct component once, however many settings share it."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        self._made: dict[Any, Any] = {}

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            try:
                self._made[key] = make()
            except InputError as error:
                self._made[key] = error
        if isinstance(self._made[key], InputError):
            raise self._made[key]
        return self._made[key]

    def _build(self, spec: Spec | None) -> tuple[str, Any]:
        if spec is None:
            return "", None
        key = fingerprint(code_version(), spec, files=self.files)
        return key, self._once(key, spec.build)

    def points(self, setting: Setting) -> list[Point]:
        scenario = setting.scenario
        specs = [scenario.task, *scenario.sensing]
        source, (task_key, task), *designers = gather(
            partial(self._source, setting), *(partial(self._build, spec) for spec in specs)
        )
        noise = scenario.noise or Noise()
        if noise and not task.uses_noise:
            raise setting.problem("noise", f"noise has no effect on the {scenario.task.kind} task")
        _at(setting, "noise", lambda: Acquisition([[1]], [[0], [1]], **vars(noise)))
        if source.pool is not None and len(source.held_out(0)) <= task.uses_pairs:
            raise setting.problem(
                "train",
                f"{source.n_train:,} training signals leave {len(source.held_out(0))} of "
                f"{len(source.pool):,} to test: lower train, or give other signals under test",
            )
        entries = zip(setting.entries, scenario.sensing, designers, strict=True)
        make = partial(self._design_points, setting, source, task, fingerprint(task_key, noise))
        groups = gather(*(partial(make, entry, spec, *built) for entry, spec, built in entries))
        return [point for group in groups for point in group]

    def _source(self, setting: Setting) -> Source:
        scenario = setting.scenario
        (key, model), (test_key, test) = gather(
            partial(self._build, scenario.signal), partial(self._build, scenario.test)
        )
        N, population = model.n_features, model.population
        if test is not None and test.n_features != N:
            raise setting.problem("test", f"its signals have {test.n_features} values, not {N}")
        if population is None:
            n = scenario.train or max(2, min(_DEFAULT_TRAIN, _NUMBERS_AT_ONCE // N))
        else:
            available = len(population) if test else max(1, len(population) // 2)
            n = scenario.train or min(_DEFAULT_TRAIN, available)
            if n > len(population):
                raise setting.problem(
                    "train", f"{n:,} is more than the {len(population):,} signals"
                )
        what = f"a training set of {n:,} x {N:,}"
        _at(setting, "train", lambda: require_memory(8 * n * N, what))
        data = [
            self._once(("data", name), partial(fingerprint, m and m.population))
            for name, m in ((key, model), (test_key, test))
        ]
        whole = fingerprint(key, test_key, data, n, scenario.repeats, scenario.seed)
        source = Source(whole, model, test, n, scenario.repeats, scenario.seed)
        return self._once(whole, lambda: source)

    def _design_points(
        self,
        setting: Setting,
        source: Source,
        task: Any,
        task_key: str,
        entry: Entry,
        spec: Spec,
        design_key: str,
        designer: Any,
    ) -> list[Point]:
        scenario, noise = setting.scenario, setting.scenario.noise or Noise()
        try:
            rows = _rows(setting, entry, spec, designer, source.model.n_features, task)
            _check_designer(designer, source, rows[0])
        except InputError as error:
            raise Problems(f"{spec.place}: {error}") from None
        _at(setting, "task", lambda: task.check(source.model, designer, noise))
        checkpoints = _checkpoints(scenario.trials)
        drawn = designer.is_random and not designer.is_learned and entry.delta is None
        schedule = _schedule(scenario, designer, task.uses_train or bool(entry.delta), drawn)
        fits = [
            fingerprint(design_key, entry.delta, self._fit_inputs(source, designer, draw))
            for draw in range(0 if drawn else min(schedule.period, checkpoints[-1]))
        ]
        pictured = {min(rows, key=lambda M: abs((M or 0) - m)) for m in scenario.pictures or ()}
        if scenario.pictures is None:
            pictured = {rows[(len(rows) - 1) // 2]}
        key = fingerprint(source.key, task_key, design_key, entry.delta, schedule)
        metrics = tuple(task.metrics(source.model))
        shareable = all(map(_is_ours, (scenario.signal, scenario.test, scenario.task, spec)))
        paths: list[Path] = []
        transform(designer.get_params(), Path, paths.append)
        batch_size = _batch_size(task, source.model.n_features)
        return [
            Point(
                label=str(entry.label),
                setting=setting,
                source=source,
                recipe=Recipe(task, metrics, noise, designer, M, entry.delta, schedule, shareable),
                key=f"{key}/{M}",
                fits=fits,
                priors=[],
                checkpoints=checkpoints,
                batch_size=batch_size,
                pictured=M in pictured,
                reads_files=bool(paths),
            )
            for M in rows
        ]

    def _fit_inputs(self, source: Source, designer: Any, draw: int) -> tuple[Any, ...]:
        """Return what a matrix depends on besides its designer: the data, and any seed."""
        use = designer.learns_from, draw % source.repeats
        data = self._once((source.key, *use), lambda: fingerprint(training_data(source, *use)))
        if designer.is_random or getattr(designer, "random_state", 0) is None:
            return data, source.seed, draw * designer.is_random
        return (data,)


def _schedule(scenario: Scenario, designer: Any, uses_train: bool, drawn: bool) -> Schedule:
    """Return how trials take turns among a design's matrices; `drawn` ones need no fit."""
    if not designer.is_random:
        return Schedule(scenario.repeats if designer.is_learned or uses_train else 1)
    draws = scenario.draws or (_DRAWN if drawn else _FITTED_DRAWS)
    period = math.ceil(draws / scenario.repeats) * scenario.repeats
    return Schedule(period, rolling=drawn and scenario.draws is None)


def _at(setting: Setting, key: str, check: Callable[[], Any]) -> None:
    try:
        check()
    except InputError as error:
        raise setting.problem(key, str(error)) from None


def _rows(
    setting: Setting, entry: Entry, spec: Spec, designer: Any, N: int, task: Any
) -> list[int | None]:
    """Return a design's values of M; None stands for the number that it chooses itself."""
    options = designer.get_params(deep=False)
    if "n_components" not in options:
        if entry.delta:
            raise InputError("this design has a fixed size, so it cannot be given a delta")
        return [None]
    if entry.delta:
        if setting.rows or spec.given.get("n_components"):
            raise InputError(
                "delta chooses M here, so it cannot go with measurements or n_components"
            )
        return [None]
    if setting.rows and spec.given.get("n_components") is not None:
        raise InputError("M comes from measurements: leave out n_components, or measurements")
    own = options["n_components"] or getattr(options.get("estimator"), "n_components", None)
    rows = setting.rows or ([own] if isinstance(own, int) else [])
    if not rows:
        fixed = not (designer.is_random or designer.is_learned)
        if fixed or any(options.get(name) is not None for name in ("delta", "mu", "estimator")):
            return [None]
        raise InputError("how many rows? Give the scenario measurements, or this design a delta")
    if rows[-1] > N:
        raise InputError(f"M = {rows[-1]:,} is above the signal length N = {N:,}")
    if designer.is_learned or task.needs_matrix(designer):
        require_memory(8 * rows[-1] * N, f"a design of {rows[-1]:,} x {N:,}")
    return list(rows)


def _check_designer(designer: Any, source: Source, M: int | None) -> None:
    if designer.learns_from == "atoms" and getattr(source.model, "dictionary", None) is None:
        raise InputError("it is designed from a dictionary, and this signal model has none")
    if hasattr(designer, "n_components"):
        sized = designer if M is None else clone(designer).set_params(n_components=M)
        sized.check(source.model.n_features, source.train(0).labels)


def _is_ours(spec: Spec | None) -> bool:
    """Return whether a component is cssim's own throughout, and so safe to run on threads."""
    if spec is None:
        return True
    inner: list[bool] = []
    transform(spec.given, Spec, lambda part: inner.append(_is_ours(part)))
    named = not spec.is_object and spec.component.__module__.startswith("cssim.")
    return all(inner) and (named or isinstance(spec.component, np.ndarray))


def _batch_size(task: Any, N: int) -> int:
    """Return the largest divisor of an epoch that suits the task and the memory."""
    most = max(1, min(task.batch_size, EPOCH, _NUMBERS_AT_ONCE // N))
    return next(size for size in range(most, 0, -1) if EPOCH % size == 0)


def _checkpoints(trials: int | Adaptive) -> list[int]:
    if not isinstance(trials, Adaptive):
        return [trials]
    doublings = math.ceil(math.log2(trials.max / trials.min))
    return [trials.min * 2**k for k in range(doublings)] + [trials.max]
