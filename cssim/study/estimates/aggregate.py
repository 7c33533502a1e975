"""From stored trials to a study's tables: estimates, paired comparisons, and the M needed."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from cssim.study.estimates import intervals as statistics
from cssim.study.estimates.intervals import Chunk, Estimate
from cssim.study.planning.plan import Point
from cssim.study.storage.store import Store
from cssim.study.trials.schedule import EPOCH, Schedule
from cssim.tasks.base import Metric

ROWS = Metric("rows", "exact", "Rows M")
Row = dict[str, Any]
_COLUMNS = {"trials", "draws"}


class Summary:
    """The tables of some points, each of which has finished the number of trials given."""

    def __init__(self, store: Store, trials: dict[Point, int]) -> None:
        self.store, self.trials = store, trials
        self._known: dict[tuple[str, str, int], Estimate] = {}

    def estimate(self, point: Point, metric: Metric) -> Estimate:
        """Return a metric's estimate at a point."""
        n = self.trials[point]
        if (key := (point.key, metric.name, n)) not in self._known:
            self._known[key] = (
                self._rows(point)._replace(n=n)
                if metric is ROWS
                else statistics.estimate(
                    metric.kind, lambda: self._chunks(metric, n, point), metric.level
                )
            )
        return self._known[key]

    def M(self, point: Point) -> int:
        """Return the M of a point: as asked for, or as the design chose."""
        return point.recipe.M or round(self.estimate(point, ROWS).mean)

    def table(self) -> list[Row]:
        """Return one row for each point and metric."""
        rows = []
        for point, n in self.trials.items():
            for metric in (*point.recipe.metrics, ROWS):
                mean, low, high, used = self.estimate(point, metric)
                if not used:  # the metric does not apply here
                    continue
                rows.append(
                    {"sensing": point.label, "M": self.M(point), **columns(point)}
                    | {"metric": metric.name, "mean": mean, "low": low, "high": high}
                    | {"trials": used, "draws": point.recipe.schedule.count(n)}
                )
        return rows

    def comparisons(self) -> list[Row]:
        """Return the differences between designs on the same trials, with their intervals."""
        rows = []
        for a, b in self._pairs():
            for metric in a.recipe.metrics:
                if metric.kind not in ("mean", "rate", "rms") or metric.beside:
                    continue
                mean, low, high, n = self._difference(a, b, metric)
                better = (a if metric.higher_is_better == (mean > 0) else b).label
                if n:
                    rows.append(
                        {"sensing": a.label, "versus": b.label, "M": self.M(a), **columns(a)}
                        | {"metric": metric.name, "difference": mean, "low": low, "high": high}
                        | {"trials": n, "better": better if low > 0 or high < 0 else ""}
                    )
        return rows

    def _pairs(self) -> Iterator[tuple[Point, Point]]:
        """Yield the points to compare: two designs in one setting, at one M."""
        cells: dict[Any, dict[str, Point]] = defaultdict(dict)
        for point in self.trials:
            cells[id(point.setting), self.M(point)][point.label] = point
        for points in cells.values():
            setting = next(iter(points.values())).setting
            first, *others = (str(entry.label) for entry in setting.entries)
            for a, b in setting.scenario.compare or [(first, other) for other in others]:
                if a in points and b in points:
                    yield points[a], points[b]

    def needed(self) -> list[Row]:
        """Return the M that each design needs for each target."""
        curves: dict[Any, list[Point]] = defaultdict(list)
        for point in self.trials:
            curves[id(point.setting), point.label].append(point)
        rows = []
        for points in curves.values():
            targets = points[0].setting.scenario.target or {}
            for metric in (m for m in points[0].recipe.metrics if m.name in targets):
                if not any(self.estimate(point, metric).n for point in points):
                    continue
                M, low, high = statistics.rows_needed(
                    np.array([self.M(point) for point in points]),
                    np.array([self.estimate(point, metric)[:3] for point in points]),
                    targets[metric.name],
                    metric.higher_is_better,
                )
                rows.append(
                    {"sensing": points[0].label, **columns(points[0]), "metric": metric.name}
                    | {"target": targets[metric.name], "M": M, "low": low, "high": high}
                )
        return rows

    def _rows(self, point: Point) -> Estimate:
        counts = [self.store.info(key)["rows"] for key in point.design_keys] or [point.recipe.M]
        if len(set(counts)) == 1:
            return Estimate(counts[0], counts[0], counts[0], 1)
        return statistics.mean([Chunk(np.array(counts, float))])

    def _chunks(self, metric: Metric, n: int, *points: Point) -> Iterator[Chunk]:
        """Yield the values of one point, or the differences between two."""
        layout, source, task = _clusters(points), points[0].source, points[0].recipe.task
        for start in range(0, n, EPOCH):
            stop = min(n, start + EPOCH)
            first, *second = (self.store.scores(p.key, metric.name, start, stop) for p in points)
            yield Chunk(
                first - second[0] if second else first,
                layout.draws(np.arange(start, stop)) if layout.period > 1 else None,
                source.identities(start, stop, task.uses_pairs),
            )

    @np.errstate(all="ignore")
    def _difference(self, a: Point, b: Point, metric: Metric) -> Estimate:
        n = min(self.trials[a], self.trials[b])
        mean, low, high, used = statistics.mean(self._chunks(metric, n, a, b), signed=True)
        if metric.kind == "rate" and used:  # few disagreements leave the variance unknown
            floor = 1.96**2 / (min(used, len(a.source.pool or range(used))) + 1.96**2)
            low, high = max(-1, min(low, mean - floor)), min(1, max(high, mean + floor))
        if metric.kind == "rms":  # a - b = (a^2 - b^2) / (a + b)
            roots = (
                statistics.estimate("rms", partial(self._chunks, metric, n, p)) for p in (a, b)
            )
            total = sum(root.mean for root in roots) or 1.0
            mean, low, high = mean / total, low / total, high / total
        return Estimate(mean, low, high, used)


def columns(point: Point) -> Row:
    """Return a point's swept values, under names that no other column has."""
    swept = point.setting.swept
    return {f"sweep.{key}" if key in _COLUMNS else key: value for key, value in swept.items()}


def _clusters(points: tuple[Point, ...]) -> Schedule:
    """Return the finest grouping under which trials of different groups share no design."""
    layouts = []
    for point in points:
        recipe, repeats = point.recipe, point.source.repeats
        trained = recipe.designer.is_learned or recipe.task.uses_train or recipe.delta
        if (layout := Schedule(repeats) if repeats > 1 and trained else recipe.schedule).period > 1:
            layouts.append(layout)
    period = math.gcd(*(layout.period for layout in layouts))
    if len(layouts) == 2 and period == 1:  # no common grouping: the coarser one is the cautious
        return min(layouts, key=lambda layout: layout.period)
    return Schedule(period or 1, all(layout.rolling for layout in layouts))
