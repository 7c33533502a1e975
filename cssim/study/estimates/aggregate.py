"""From stored trials to a study's tables: estimates and paired comparisons."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from cssim.study.estimates import intervals
from cssim.study.estimates.intervals import Interval
from cssim.study.estimates.variance import Chunk
from cssim.study.planning.plan import Point
from cssim.study.storage.run_record import Row
from cssim.study.storage.store import Store
from cssim.study.trials.schedule import EPOCH, Schedule
from cssim.tasks.base import Metric

#: The metric that every study has: the number of rows of the design's matrices.
ROWS = Metric("rows", "exact", "Rows M")
#: With hardware, also the number of frames that it must show for those rows.
FRAMES = Metric("frames", "exact", "Frames")
#: The keys of a scenario that are also columns of results.csv.
_TAKEN_NAMES = {"trials", "draws"}
#: An estimate goes through its trials several times, so the last chunks are kept, up to 10 MB.
_KEPT_CHUNKS = 64


class Summary:
    """The tables of some points, each of which has finished the number of trials given."""

    def __init__(self, store: Store, trials: dict[Point, int]) -> None:
        self.store = store
        self.trials = trials
        self._estimates: dict[tuple[str, Metric, int], Interval] = {}
        self._scores = lru_cache(_KEPT_CHUNKS)(store.scores)

    def estimate(self, point: Point, metric: Metric) -> Interval:
        """Return a metric's estimate at a point."""
        n = self.trials[point]
        key = (point.key, metric, n)
        if key not in self._estimates:
            if metric is ROWS:
                self._estimates[key] = self._rows(point)._replace(n=n)
            elif metric is FRAMES:
                rows = self.estimate(point, ROWS)
                value, low, high = (frames_per_row(point) * count for count in rows[:3])
                self._estimates[key] = Interval(value, low, high, n)
            else:
                chunks = partial(self._chunks, point, metric, n, _groups(point))
                self._estimates[key] = intervals.estimate(metric, chunks)
        return self._estimates[key]

    def is_precise(self, point: Point, metric: Metric, precision: float) -> bool:
        """Return whether half the interval's width is at most `precision` times the estimate.

        A metric in decibels is judged by the ratio behind it, since 0 dB is no natural zero.
        """
        if metric.shown_as == "decibels":
            metric = replace(metric, shown_as="value")
        value, low, high, _ = self.estimate(point, metric)
        return (high - low) / 2 <= precision * abs(value)

    def M(self, point: Point) -> int:
        """Return the M of a point: as asked for, or as the design chose."""
        return point.recipe.M or round(self.estimate(point, ROWS).value)

    def table(self) -> list[Row]:
        """Return one row for each point and metric."""
        rows = []
        for point, n in self.trials.items():
            place = {"sensing": point.label, "M": self.M(point), **columns(point)}
            draws = point.recipe.schedule.count(n)
            costs = [ROWS] if point.recipe.hardware is None else [ROWS, FRAMES]
            for metric in (*point.recipe.metrics, *costs):
                value, low, high, scored = self.estimate(point, metric)
                if scored:  # If no trial has a value, the metric does not apply here.
                    result = {"metric": metric.name, "mean": value, "low": low, "high": high}
                    rows.append(place | result | {"trials": scored, "draws": draws})
        return rows

    def comparisons(self) -> list[Row]:
        """Return the differences between designs on the same trials, with their intervals."""
        rows = []
        for a, b in self._compared_points():
            place = {"sensing": a.label, "versus": b.label, "M": self.M(a), **columns(a)}
            for metric in _compared_metrics(a):
                value, low, high, scored = self.difference(a, b, metric)
                better = ""
                if low > 0 or high < 0:
                    better = a.label if metric.higher_is_better == (value > 0) else b.label
                if scored:
                    result = {"metric": metric.name, "difference": value, "low": low, "high": high}
                    rows.append(place | result | {"trials": scored, "better": better})
        return rows

    def difference(self, a: Point, b: Point, metric: Metric) -> Interval:
        """Return a metric at one point less that at another, from the trials that they share."""
        n = min(self.trials[a], self.trials[b])
        groups = _common_groups(_groups(a), _groups(b))

        def pairs() -> Iterator[tuple[Chunk, Chunk]]:
            first = self._chunks(a, metric, n, groups)
            second = self._chunks(b, metric, n, groups)
            return zip(first, second, strict=True)

        return intervals.difference(metric, pairs)

    def _compared_points(self) -> Iterator[tuple[Point, Point]]:
        """Yield the points to compare: two designs in one setting, at one M."""
        cells: dict[tuple[int, int], dict[str, Point]] = defaultdict(dict)
        for point in self.trials:
            cells[id(point.setting), self.M(point)][point.label] = point
        for by_label in cells.values():
            setting = next(iter(by_label.values())).setting
            first, *others = (str(entry.label) for entry in setting.entries)
            for a, b in setting.scenario.compare or [(first, other) for other in others]:
                if a in by_label and b in by_label:
                    yield by_label[a], by_label[b]

    def _rows(self, point: Point) -> Interval:
        """Return the mean number of rows of a point's matrices."""
        counts = [self.store.info(key)["rows"] for key in point.design_keys] or [point.recipe.M]
        each = Chunk(np.array(counts, float), groups=np.arange(len(counts)))
        return intervals.exact(lambda: [each])

    def _chunks(self, point: Point, metric: Metric, n: int, groups: Schedule) -> Iterator[Chunk]:
        """Read the first n trials of a point from the store."""
        for start in range(0, n, EPOCH):
            stop = min(n, start + EPOCH)
            yield Chunk(
                self._scores(point.key, metric.restates or metric.name, start, stop),
                groups.draws(np.arange(start, stop)) if groups.period > 1 else None,
                point.source.identities(start, stop, point.recipe.task.uses_pairs),
            )


def columns(point: Point) -> Row:
    """Return a point's swept values, under names that no other column has."""
    swept = point.setting.swept
    return {f"sweep.{key}" if key in _TAKEN_NAMES else key: value for key, value in swept.items()}


def frames_per_row(point: Point) -> float:
    """Return the frames that one row takes, or NaN without hardware."""
    hardware = point.recipe.hardware
    return math.nan if hardware is None else float(hardware.frames_per_row)


def _compared_metrics(point: Point) -> Iterator[Metric]:
    """Yield the metrics that can be compared trial by trial, apart from bounds and repetitions."""
    main = point.recipe.metrics[0]
    targets = point.setting.scenario.target or {}
    for metric in point.recipe.metrics:
        # PRDN and SNR in decibels are the nmse again in other units.
        is_restated = metric.shown_as != "value" and metric != main and metric.name not in targets
        if metric.kind not in ("quantile", "exact") and not metric.beside and not is_restated:
            yield metric


def _groups(point: Point) -> Schedule:
    """Return groups of a point's trials such that no two groups share a matrix or training set."""
    recipe = point.recipe
    uses_training = recipe.designer.is_learned or recipe.task.uses_train or recipe.delta
    if uses_training and point.source.repeats > 1:
        return Schedule(point.source.repeats)
    return recipe.schedule


def _common_groups(first: Schedule, second: Schedule) -> Schedule:
    """Return the finest groups of trials that split no group of either point."""
    coarser, finer = sorted((first, second), key=lambda schedule: schedule.period)
    if coarser.period == 1:  # A single matrix is taken as given, and adds no spread.
        return finer
    period = math.gcd(first.period, second.period)
    if period == 1:  # No such groups exist, and the coarser ones are the cautious choice.
        return coarser
    return Schedule(period, first.rolling and second.rolling)
