"""The rows that each design needs for a target, and which design wins."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from cssim.study.estimates.aggregate import Summary, columns, frames_per_row
from cssim.study.estimates.curve import Curve
from cssim.study.estimates.rows_needed import rows_needed
from cssim.study.planning.plan import Point
from cssim.study.storage.run_record import Row
from cssim.tasks.base import Metric

#: The ranks of designs, from the simplest up. The first two are untrained.
RANDOM, FIXED, LEARNED, ITERATIVE = range(4)
#: A simpler design that ties is preferred if it takes one more row, or this share more.
_TIE_SHARE = 0.05


def complexity_of(designer: Any) -> int:
    """Return the rank of a design: how much it takes to know and to compute its matrix."""
    if designer.is_learned:
        return ITERATIVE if designer.is_iterative else LEARNED
    if designer.is_from_outside:  # It may well have been trained.
        return LEARNED
    return RANDOM if designer.is_random else FIXED


def tie_limit(M: int) -> int:
    """Return the most rows with which a simpler design is preferred to one that needs M."""
    return M + max(1, math.floor(_TIE_SHARE * M))


@dataclass(eq=False)
class Standing:
    """What one design, with one decoder, needs for one target.

    Attributes
    ----------
    points : dict of int to Point
        By M, ascending.
    curve : Curve
    M, low, high : float
        The rows needed, and their interval. M is NaN if the target was not met.
    """

    points: dict[int, Point]
    curve: Curve
    M: float
    low: float
    high: float

    @property
    def first(self) -> Point:
        """Any one of its points, for what they have in common."""
        return next(iter(self.points.values()))

    @property
    def is_met(self) -> bool:
        """Whether it meets the target."""
        return not math.isnan(self.M)

    @property
    def tried_M(self) -> int:
        """The first M that was tried from the one needed on. On a grid the two may differ."""
        return next(M for M in self.points if M >= self.M)


def standings(summary: Summary) -> list[Standing]:
    """Return a standing for each design, setting and target."""
    designs: dict[Any, dict[int, Point]] = defaultdict(dict)
    for point in summary.trials:
        designs[id(point.setting), point.label][summary.M(point)] = point
    found = []
    for points in designs.values():
        first = next(iter(points.values()))
        for metric, target in first.targets.items():
            scores = {M: summary.estimate(point, metric) for M, point in points.items()}
            scored = {M: score for M, score in scores.items() if score.n}
            if not scored:
                continue
            complexity = complexity_of(first.recipe.designer)
            curve = Curve(metric, target, complexity=complexity, scores=scored)
            if first.setting.is_searched:
                needed = curve.rows_needed()
            else:
                values = np.array([score[:3] for score in scores.values()])
                rows = np.array(list(scores))
                needed = rows_needed(rows, values, target, metric.higher_is_better)
            found.append(Standing(points, curve, *needed))
    return found


def needed_rows(all_standings: list[Standing]) -> list[Row]:
    """Return the rows of needed.csv."""
    any_hardware = any(each.first.recipe.hardware is not None for each in all_standings)
    rows = []
    for each in all_standings:
        row = {"sensing": each.first.label, **columns(each.first), "metric": each.curve.metric.name}
        row |= {"target": each.curve.target, "M": each.M, "low": each.low, "high": each.high}
        if any_hardware:
            row["frames"] = each.M * frames_per_row(each.first)
        rows.append(row)
    return rows


@dataclass(eq=False)
class Contest:
    """The designs and decoders that compete for one target on one problem.

    Attributes
    ----------
    entrants : list of Standing
    winner : Standing
        The simplest of those that need the fewest rows, or else the one that came nearest.
    M : int
        The winner's point.
    ties : list of Standing
        The other designs that need as few rows, or that the trials cannot tell from one that does.
    """

    entrants: list[Standing]
    winner: Standing
    M: int
    ties: list[Standing]

    @property
    def point(self) -> Point:
        """The winner at the M that it needs."""
        return self.winner.points[self.M]

    @property
    def metric(self) -> Metric:
        """The metric that has the target."""
        return self.winner.curve.metric

    def best_up_to(self, complexity: int) -> Standing | None:
        """Return the entrant that needs the fewest rows among those no more complex than this."""
        simple = [each for each in self.entrants if each.curve.complexity <= complexity]
        return min((each for each in simple if each.is_met), key=_merit, default=None)


def contests(summary: Summary) -> list[Contest]:
    """Return the contest of each target and problem."""
    groups = defaultdict(list)
    for each in standings(summary):
        groups[each.curve.metric.name, each.first.problem_key].append(each)
    return [_decide(summary, entrants) for entrants in groups.values()]


def _merit(standing: Standing) -> tuple[float, float]:
    return standing.M, standing.curve.shortfall(standing.tried_M)


def _decide(summary: Summary, entrants: list[Standing]) -> Contest:
    leader = min((each for each in entrants if each.is_met), key=_merit, default=None)
    if leader is None:
        return _nearest_miss(entrants)
    level = [each for each in entrants if _is_level(summary, each, leader)]
    near_enough = [each for each in level if tie_limit(int(leader.M)) >= each.M]
    winner = min(near_enough, key=lambda each: (each.curve.complexity, _merit(each)))
    ties = [each for each in level if each.first.label != winner.first.label]
    return Contest(entrants, winner, winner.tried_M, ties)


def _is_level(summary: Summary, standing: Standing, leader: Standing) -> bool:
    """Return whether a design needs the leader's rows, or may well, by the same trials."""
    M = leader.tried_M
    if standing.M == leader.M:
        return True
    if M not in standing.points or not standing.curve.meets(M, "best") or standing.low > leader.M:
        return False
    if leader.curve.metric.kind in ("quantile", "exact"):  # These have no paired difference.
        return True
    difference = summary.difference(standing.points[M], leader.points[M], leader.curve.metric)
    return difference.low <= 0 <= difference.high


def best_score(entrants: list[Standing]) -> tuple[Standing, int]:
    """Return the design and the M with the best estimate of all."""
    tried = [(each, M) for each in entrants for M in each.curve.scores]
    return min(tried, key=lambda pair: pair[0].curve.shortfall(pair[1]))


def _nearest_miss(entrants: list[Standing]) -> Contest:
    """Return the design that came nearest, with no more rows than surely did it any good."""
    tried = [(each, M) for each in entrants for M in each.curve.scores]
    best, best_M = best_score(entrants)
    limit = best.curve.shortfall(best_M, "worst")
    as_good = [(each, M) for each, M in tried if each.curve.shortfall(M) <= limit]
    winner, M = min(
        [(best, best_M), *as_good], key=lambda pair: (pair[1], pair[0].curve.shortfall(pair[1]))
    )
    return Contest(entrants, winner, M, [])
