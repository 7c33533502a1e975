"""The course of a study: its grid or its search, the winner's reserved trials, and pictures."""

from collections import defaultdict
from typing import Any

import numpy as np

from cssim.study.estimates.curve import Curve
from cssim.study.estimates.intervals import Interval
from cssim.study.estimates.standings import Contest, Standing, complexity_of, contests, standings
from cssim.study.execution.loop import Execution
from cssim.study.execution.search import Search, find, race, together
from cssim.study.planning.plan import Plan, Point, Searched

#: The first, the middle and the last setting of a sweep get pictures.
_PICTURED_SETTINGS = 3


class Course:
    """Leads an execution through a plan.

    Attributes
    ----------
    contests : list of Contest
        One for each target and problem.
    reserved_scores : dict of Contest to Interval
        The winners' scores on the reserved signals.
    """

    def __init__(self, plan: Plan, execution: Execution) -> None:
        self.plan = plan
        self.execution = execution
        self.contests: list[Contest] = []
        self.reserved_scores: dict[Contest, Interval] = {}
        self._tried = {p: {} if p in plan.searches else {p.recipe.M: p} for p in plan.points}
        self._curves: dict[Curve, Searched] = {}
        for searched in plan.searches.values():
            first = searched.first
            limits = first.recipe.M or 1, searched.most_rows
            for metric, target in first.targets.items():
                curve = Curve(metric, target, *limits, complexity_of(first.recipe.designer))
                self._curves[curve] = searched

    @property
    def points(self) -> list[Point]:
        """The points that have been tried, in the scenario's order and then by M."""
        return [by_M[M] for by_M in self._tried.values() for M in sorted(by_M)]  # type: ignore[type-var]

    def run(self) -> None:
        """Do all the work."""
        scenario = self.plan.settings[0].scenario
        summary = self.execution.summary
        self.execution.evaluate(self.points)
        if scenario.measurements == "race":
            self._race()
        else:
            self._follow(together(map(find, self._curves)))
        self.contests = contests(summary)
        self.execution.make_pictures(self._pictured())
        if scenario.reserve:
            self._score_reserved()

    def _race(self) -> None:
        groups = defaultdict(list)
        for curve, searched in self._curves.items():
            groups[curve.metric, searched.first.problem_key].append(curve)
        self._follow(together(map(race, groups.values())))
        # Only the winners get an interval of M as narrow as their trials allow.
        winners = {(each.point, each.metric) for each in contests(self.execution.summary)}
        self._follow(
            together(
                find(curve)
                for curve, searched in self._curves.items()
                if (M := curve.needed()) and (searched.point_at(M), curve.metric) in winners
            )
        )

    def _follow(self, search: Search) -> None:
        """Try the points that a search asks for, and tell it their scores."""
        summary = self.execution.summary
        for probes in search:
            points = [self._curves[curve].point_at(M) for curve, M in probes]
            new = [p for p in dict.fromkeys(points) if p and p not in summary.trials]
            self.execution.evaluate(new, _heading(new))
            for (curve, M), point in zip(probes, points, strict=True):
                if point:
                    self._tried[self._curves[curve].first][M] = point
                if point in summary.trials and summary.estimate(point, curve.metric).n:
                    curve.scores[M] = summary.estimate(point, curve.metric)
                else:
                    curve.refused.add(M)
        summary.trials = {p: summary.trials[p] for p in self.points if p in summary.trials}

    def _score_reserved(self) -> None:
        """Score each winner on the reserved signals, apart from the study's own tables."""
        summary = self.execution.summary
        points = {contest: contest.point.on_reserve() for contest in self.contests}
        self.execution.evaluate(list(points.values()), "Scoring the winner on reserved signals")
        for contest, point in points.items():
            if point in summary.trials:
                self.reserved_scores[contest] = summary.estimate(point, contest.metric)
                del summary.trials[point]
            else:
                self.execution.failures[contest.point.key] = self.execution.failures[point.key]

    def _pictured(self) -> list[Point]:
        """Return the points that get pictures."""
        settings = self.plan.settings
        scenario = settings[0].scenario
        summary = self.execution.summary
        if not settings[0].is_searched:
            points = [point for point in summary.trials if point.pictured]
        elif scenario.measurements == "race" and scenario.pictures is None:
            chosen = _spread(self.contests)
            return list(dict.fromkeys(contest.point for contest in chosen))
        else:
            points = [p for each in standings(summary) for p in _nearest(each, scenario.pictures)]
        shown = {id(setting) for setting in _spread(settings)}
        return [point for point in dict.fromkeys(points) if id(point.setting) in shown]


def _heading(points: list[Point]) -> str:
    names = dict.fromkeys(f"{point.label} at M = {point.recipe.M}" for point in points)
    return f"Trying {', '.join(names)}"


def _spread(items: list[Any]) -> list[Any]:
    """Return the first, the middle and the last of some items."""
    chosen = np.linspace(0, len(items) - 1, min(len(items), _PICTURED_SETTINGS)).round()
    return [items[int(index)] for index in chosen]


def _nearest(standing: Standing, asked: list[int] | None) -> list[Point]:
    """Return a searched design's points nearest to some values of M, by default the one needed."""
    if asked is None:
        asked = [standing.tried_M if standing.is_met else max(standing.points)]
    return [standing.points[min(standing.points, key=lambda M: abs(M - rows))] for rows in asked]
