"""Doing what some points need and the store lacks: priors, designs, trials, and then pictures."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from cssim.core.progress import logger
from cssim.study.estimates.aggregate import Summary
from cssim.study.execution.local import Local
from cssim.study.execution.remote import Workers
from cssim.study.execution.work import Work
from cssim.study.planning.plan import Point, design_key
from cssim.study.storage.store import Store
from cssim.study.trials.fit_job import Fit, Stored
from cssim.study.trials.learn_job import Learn
from cssim.study.trials.score_job import Batch, Failure, Snapshot

#: Batches are listed this many at a time, so that memory does not grow with the trials.
_WORKS_AT_ONCE = 5000
#: The most trials that go into a point's pictures, such as a histogram.
_PICTURE_TRIALS = 2000


class Execution:
    """The work of one run.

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
        The number of trials that were not in the store.
    """

    def __init__(self, store: Store, executor: Local | Workers) -> None:
        self.store = store
        self.executor = executor
        self.summary = Summary(store, {})
        self.failures: dict[str, Failure] = {}
        self.notes: dict[str, list[str]] = defaultdict(list)
        self.pictures: dict[Point, str] = {}
        self.computed = 0
        self._heading = ""
        # All batches hold the same object for one prior, so it is sent to a worker only once.
        self._prior = cache(store.arrays)

    def evaluate(self, points: list[Point], heading: str = "") -> None:
        """Learn, fit and score all that some points need. Those that finish join `summary`.

        A `heading` is shown in place of the counts of work, which say little of a long search.
        """
        self._heading = heading
        self._learn_priors(points)
        self._fit_designs(points)
        trials = self.summary.trials
        active = [point for point in points if self._has_designs(point)]
        stage = 0
        while active:
            trials.update({point: point.checkpoints[stage] for point in active})
            self._score(active)
            for point in active:
                if point.key in self.failures:
                    del trials[point]
            active = [p for p in active if p in trials and self._needs_more_trials(p, stage)]
            stage += 1

    def _progress(self, what: str, total: int) -> "_Progress":
        return _Progress(what, total, self._heading)

    def _fail(self, points: list[Point], failure: Failure) -> None:
        for point in points:
            self.failures.setdefault(point.key, failure)

    def _learn_priors(self, points: list[Point]) -> None:
        """Learn each missing prior once, for all the points that share it."""
        users: dict[str, list[Point]] = defaultdict(list)
        for point in points:
            for key in point.priors:
                if key not in self.store:
                    users[key].append(point)
        progress = self._progress("Priors", len(users))

        def finish(key: str, result: Any) -> None:
            if isinstance(result, Failure):
                self._fail(users[key], result)
            else:
                self.store.add_object(key, {}, result)
            progress.advance(1)

        works = []
        for key, (point, *_) in users.items():
            make = partial(Learn, point.recipe, point.priors.index(key))
            works.append(Work(point.source, make, partial(finish, key)))
        self.executor.run(works)

    def _fit_designs(self, points: list[Point]) -> None:
        """Fit each missing design once, for all the points that share it.

        One job makes a fit's matrices for all values of M, because they have work in common.
        """
        users: dict[str, dict[int | None, list[Point]]] = defaultdict(lambda: defaultdict(list))
        examples: dict[str, tuple[Point, int]] = {}  # A point and a draw that need each fit.
        for point in points:
            for draw, fit in enumerate(point.fits):
                is_missing = design_key(fit, point.recipe.M) not in self.store
                if is_missing and point.key not in self.failures:
                    users[fit][point.recipe.M].append(point)
                    examples[fit] = point, draw
        progress = self._progress("Designs", sum(map(len, users.values())))

        def keep_at_once(fit: str, M: int | None, design: Stored) -> None:
            with suppress(OSError):  # `finish` meets the same error, and ends the run with it.
                self.store.add_object(design_key(fit, M), *design)

        def prior_of(fit: str) -> dict[str, Any]:
            """Return the task's prior under its key, if there is one and the designer wants it."""
            point, draw = examples[fit]
            if not (point.priors and point.recipe.designer.needs_context):
                return {}
            key = point.priors[draw % len(point.priors)]
            return {key: self._prior(key)}

        def make(fit: str) -> Fit | None:
            if all(point.key in self.failures for point in itertools.chain(*users[fit].values())):
                return None
            point, draw = examples[fit]
            prior = next(iter(prior_of(fit).values()), None)
            key = fit if point.setting.is_searched and len(point.fits) == 1 else None
            return Fit(point.recipe, draw, list(users[fit]), prior, partial(keep_at_once, fit), key)

        def finish(fit: str, results: Any) -> None:
            if isinstance(results, Failure):
                results = [results] * len(users[fit])
            for (M, points), result in zip(users[fit].items(), results, strict=True):
                if isinstance(result, Failure):
                    self._fail(points, result)
                else:
                    self.store.add_object(design_key(fit, M), *result)
            progress.advance(len(results))

        self.executor.run(
            Work(
                point.source,
                partial(make, fit),
                partial(finish, fit),
                reads_files=point.reads_files,
                shared=prior_of(fit),
            )
            for fit, (point, _) in examples.items()
        )

    def _has_designs(self, point: Point) -> bool:
        """Say whether a point has all its matrices. A design that missed its delta has none."""
        return point.key not in self.failures and all(
            self.store.info(key)["rows"] for key in point.design_keys
        )

    def _score(self, points: list[Point]) -> None:
        """Bring points up to their numbers of trials."""
        # A sweep over one design's key repeats the points of the others. Of equal points, the
        # one with the most trials is scored.
        distinct = {
            point.key: point for point in sorted(points, key=self.summary.trials.__getitem__)
        }
        # Large M comes first, so that no long job is left running alone at the end.
        ordered = sorted(distinct.values(), key=lambda point: -(point.recipe.M or 0))
        gaps = {point: self._missing_trials(point) for point in ordered}
        total = sum(stop - start for spans in gaps.values() for start, stop in spans)
        progress = self._progress("Trials", total)

        def finish(point: Point, start: int, stop: int, result: Any) -> None:
            if isinstance(result, Failure):
                self._fail([point], result)
            else:
                self.store.add_batch(point.key, start, *result)
                self.computed += stop - start
            progress.advance(stop - start)

        works = (
            self._trial_work(Batch, point, start, stop, partial(finish, point, start, stop))
            for point, start, stop in _batches(gaps)
        )
        while some := list(itertools.islice(works, _WORKS_AT_ONCE)):
            self.executor.run(some)

    def _missing_trials(self, point: Point) -> list[tuple[int, int]]:
        """Return the start and stop of each stretch of a point's trials that the store lacks."""
        goal = self.summary.trials[point]
        stored = self.store.batches(point.key, goal)
        starts = [0] + [batch.stop for batch in stored]
        stops = [batch.start for batch in stored] + [goal]
        return [(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def _trial_work(
        self, kind: type[Batch], point: Point, start: int, stop: int, finish: Any
    ) -> Work:
        """Return the work of a batch or a snapshot, with the matrices and priors that it meets."""
        prior_keys = _taking_turns(point.priors, start, stop)
        shared = {key: self._prior(key) for key in prior_keys.values()}

        def make() -> Batch | None:
            if point.key in self.failures:
                return None
            design_keys = _taking_turns(point.design_keys, start, stop)
            matrices = {draw: self.store.arrays(key) for draw, key in design_keys.items()}
            priors = {repeat: shared[key] for repeat, key in prior_keys.items()}
            return kind(point.recipe, start, stop, matrices, priors)

        signals = point.source, start, stop, point.recipe.task.uses_pairs
        return Work(
            point.source, make, finish, point.recipe.thread_safe, signals=signals, shared=shared
        )

    def _needs_more_trials(self, point: Point, stage: int) -> bool:
        """Say whether adaptive trials go on, by the targets' metrics or else by the main one."""
        if len(point.checkpoints) == 1:
            return False
        scenario = point.setting.scenario
        for metric in point.targets or point.recipe.metrics[:1]:
            if self.summary.is_precise(point, metric, scenario.trials.precision):
                continue
            if stage + 1 < len(point.checkpoints):
                return True
            note = f"the most trials gave less precision in {metric.name} than asked"
            self.notes[point.key].append(note)
        return False

    def make_pictures(self, points: list[Point]) -> None:
        """Make the pictures of some finished points."""

        def finish(point: Point, key: str, result: Any) -> None:
            if isinstance(result, Failure):
                self.notes[point.key].append(f"no pictures: {result.message}")
            else:
                self.store.add_object(key, {}, result)

        works = {}
        for point in points:
            stop = min(self.summary.trials[point], point.batch_size, _PICTURE_TRIALS)
            key = f"{point.key}/pictures/{stop}"
            self.pictures[point] = key
            if key not in self.store:
                keep = partial(finish, point, key)
                works[key] = self._trial_work(Snapshot, point, 0, stop, keep)
        self.executor.run(works.values())


def _taking_turns(keys: list[str], start: int, stop: int) -> dict[int, str]:
    """Return the keys that some trials meet, by position, if trial t meets key t modulo n."""
    trials = range(start, min(stop, start + len(keys)))
    return {trial % len(keys): keys[trial % len(keys)] for trial in trials}


def _batches(gaps: dict[Point, list[tuple[int, int]]]) -> Iterator[tuple[Point, int, int]]:
    """Cut the missing trials into batches, and yield the point, start and stop of each.

    Batches that use the same test signals follow each other, so the signals are drawn only once.
    """
    groups: dict[Any, list[Point]] = defaultdict(list)
    for point, spans in gaps.items():
        if spans:
            groups[point.source, point.recipe.task.uses_pairs, point.batch_size].append(point)
    for points in groups.values():
        size = points[0].batch_size
        end = max(gaps[point][-1][1] for point in points)
        for first in range(0, end, size):
            for point in points:
                for gap_start, gap_stop in gaps[point]:
                    start = max(gap_start, first)
                    stop = min(gap_stop, first + size)
                    if start < stop:
                        yield point, start, stop


class _Progress:
    """Counts one stage of a run, for the log and the progress bar."""

    def __init__(self, what: str, total: int, heading: str) -> None:
        self.what = what
        self.heading = heading
        self.total = total
        self.done = 0
        if total:
            self.advance(0)

    def advance(self, count: int) -> None:
        """Add to the count of finished work."""
        self.done += count
        if self.heading:
            logger.info("%s", self.heading)
            return
        extra = {"done": self.done, "total": self.total}
        logger.info("%s: %s of %s", self.what, f"{self.done:,}", f"{self.total:,}", extra=extra)
