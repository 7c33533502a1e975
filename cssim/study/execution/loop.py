"""Doing what a plan asks for and the store lacks: fits, then batches of trials, then pictures."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.study.estimates.aggregate import Summary
from cssim.study.execution.local import Local
from cssim.study.execution.remote import Work, Workers
from cssim.study.planning.plan import Plan, Point, design_key
from cssim.study.storage.store import Store
from cssim.study.trials.fit_job import Fit, Stored
from cssim.study.trials.score_job import Batch, Failure, Snapshot

_WORKS_AT_ONCE = 5000
_PICTURE_TRIALS = 2000
_PICTURED_SETTINGS = 3


def _turn(point: Point) -> tuple[int, int]:
    """Order points so that signals are dealt once for each layout, and long jobs come first."""
    return -point.recipe.schedule.period, -(point.recipe.M or 0)


class Execution:
    """One run of a plan.

    Attributes
    ----------
    summary : Summary
        The points that finished, with their numbers of trials.
    failures : dict of str to Failure
        Why the others did not, by point key.
    notes : dict of str to list of str
        What the run has to say about a point, by point key.
    pictures : dict of Point to str
        The names of the points' pictures in the store.
    computed : int
        The trials that were not in the store.
    """

    def __init__(self, plan: Plan, store: Store, executor: Local | Workers) -> None:
        self.plan, self.store, self.executor = plan, store, executor
        self.summary = Summary(store, {})
        self.failures: dict[str, Failure] = {}
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.pictures: dict[Point, str] = {}
        self.computed = self._done = self._total = 0
        self._what = ""

    def run(self) -> None:
        """Do all the work."""
        self._fit()
        trials = self.summary.trials
        active = [point for point in self.plan.points if self._has_designs(point)]
        for stage in itertools.count():
            if not active:
                break
            trials.update({point: point.checkpoints[stage] for point in active})
            self._score(active)
            for point in active:
                if point.key in self.failures:
                    del trials[point]
            active = [p for p in active if p in trials and self._needs_more(p, stage)]
        self._picture()

    def _start(self, total: int, what: str) -> None:
        self._done, self._total, self._what = 0, total, what
        if total:
            self._advance(0)

    def _advance(self, count: int) -> None:
        self._done += count
        extra = {"done": self._done, "total": self._total}
        logger.info("%s: %s of %s", self._what, f"{self._done:,}", f"{self._total:,}", extra=extra)

    def _fit(self) -> None:
        """Fit each missing design once, for all the points that share it."""
        groups: dict[str, dict[int | None, list[Point]]] = defaultdict(lambda: defaultdict(list))
        jobs = {}
        for point in self.plan.points:
            for draw, (fit, key) in enumerate(zip(point.fits, point.design_keys, strict=True)):
                if self.store.info(key) is None:
                    groups[fit][point.recipe.M].append(point)
                    jobs[fit] = point, draw

        def finish(fit: str, results: Any) -> None:
            results = [results] * len(groups[fit]) if isinstance(results, Failure) else results
            for (M, points), result in zip(groups[fit].items(), results, strict=True):
                if isinstance(result, Failure):
                    self.failures.update({point.key: result for point in points})
                else:
                    self.store.add_object(design_key(fit, M), *result)
            self._advance(len(results))

        def keep(fit: str, M: int | None, design: Stored) -> None:
            with suppress(OSError):  # `finish` meets it again, and ends the run
                self.store.add_object(design_key(fit, M), *design)

        def make(fit: str) -> Fit | None:
            (point, draw), points = jobs[fit], itertools.chain(*groups[fit].values())
            wanted = any(point.key not in self.failures for point in points)
            return (
                Fit(point.recipe, draw, list(groups[fit]), partial(keep, fit)) if wanted else None
            )

        self._start(sum(map(len, groups.values())), "Designs")
        self.executor.run(
            Work(point.source, partial(make, fit), partial(finish, fit), at_home=point.reads_files)
            for fit, (point, _) in jobs.items()
        )

    def _has_designs(self, point: Point) -> bool:
        return point.key not in self.failures and all(
            self.store.info(key)["rows"] for key in point.design_keys
        )

    def _score(self, points: list[Point]) -> None:
        """Bring points up to their numbers of trials, in an order that reuses test signals."""
        goals: dict[str, Point] = {}
        for point in sorted(points, key=self.summary.trials.__getitem__):
            goals[point.key] = point  # a sweep over another design's key repeats a point
        shared: dict[Any, list[Point]] = defaultdict(list)
        for point in sorted(goals.values(), key=_turn):
            shared[point.source, point.batch_size, point.recipe.task.uses_pairs].append(point)
        gaps = {point: self._gaps(point) for point in goals.values()}

        def works() -> Iterator[Work]:
            for (source, size, pairs), group in shared.items():
                for low in range(0, max(self.summary.trials[point] for point in group), size):
                    for point in group:
                        for a, b in gaps[point]:
                            if (start := max(a, low)) < (stop := min(b, low + size)):
                                make = partial(self._job, Batch, point, start, stop)
                                finish = partial(self._keep, point, start, stop)
                                signals = source, start, stop, pairs
                                threaded = point.recipe.thread_safe
                                yield Work(source, make, finish, threaded, signals=signals)

        self._start(sum(b - a for spans in gaps.values() for a, b in spans), "Trials")
        waiting = works()
        while some := list(itertools.islice(waiting, _WORKS_AT_ONCE)):
            self.executor.run(some)

    def _gaps(self, point: Point) -> list[tuple[int, int]]:
        goal = self.summary.trials[point]
        stored = self.store.batches(point.key, goal)
        spans = zip([0] + [b[1] for b in stored], [b[0] for b in stored] + [goal], strict=True)
        return [(start, stop) for start, stop in spans if start < stop]

    def _job(self, kind: type[Batch], point: Point, start: int, stop: int) -> Batch | None:
        if point.key in self.failures:
            return None
        matrices: dict[int, Array] = {}
        if keys := point.design_keys:
            draws = np.arange(start, min(stop, start + len(keys))) % len(keys)
            matrices = {draw: self.store.arrays(keys[draw])[0] for draw in draws.tolist()}
        return kind(point.recipe, start, stop, matrices)

    def _keep(self, point: Point, start: int, stop: int, result: Any) -> None:
        if isinstance(result, Failure):
            self.failures.setdefault(point.key, result)
        else:
            self.store.add_batch(point.key, start, *result)
            self.computed += stop - start
        self._advance(stop - start)

    def _needs_more(self, point: Point, stage: int) -> bool:
        """Return whether adaptive trials go on: for the targets' metrics, or else the main one."""
        scenario, metrics = point.setting.scenario, point.recipe.metrics
        if len(point.checkpoints) == 1:
            return False
        for metric in [m for m in metrics if m.name in (scenario.target or ())] or metrics[:1]:
            mean, low, high, _ = self.summary.estimate(point, metric)
            if not (high - low) / 2 <= scenario.trials.precision * abs(mean):
                if stage + 1 < len(point.checkpoints):
                    return True
                self.notes[point.key].append(
                    f"the most trials gave less precision in {metric.name} than asked"
                )
        return False

    def _picture(self) -> None:
        """Make pictures for the first, the middle and the last setting."""
        settings, works = self.plan.settings, {}
        chosen = np.linspace(0, len(settings) - 1, _PICTURED_SETTINGS).round()
        shown = {id(settings[int(index)]) for index in chosen}

        def finish(point: Point, key: str, result: Any) -> None:
            if isinstance(result, Failure):
                self.notes[point.key].append(f"no pictures: {result.message}")
            else:
                self.store.add_object(key, *result)

        for point, n in self.summary.trials.items():
            if point.pictured and id(point.setting) in shown:
                stop = min(n, point.batch_size, _PICTURE_TRIALS)
                self.pictures[point] = key = f"{point.key}/pictures/{stop}"
                if self.store.info(key) is None:
                    make = partial(self._job, Snapshot, point, 0, stop)
                    works[key] = Work(
                        point.source, make, partial(finish, point, key), point.recipe.thread_safe
                    )
        self.executor.run(works.values())
