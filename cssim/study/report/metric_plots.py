"""Curves of a metric, with their intervals."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cssim.core.validation import Array
from cssim.study.report import style, y_axis
from cssim.study.report.finished_run import FinishedRun
from cssim.study.report.grid import setting_panels
from cssim.study.scenario.captions import caption, key_in_words
from cssim.study.storage.run_record import Row
from cssim.tasks.base import Metric

#: The line styles of the bounds that are drawn beside a metric, or of settings on the same axes.
_DASHES: list[Any] = ["--", "-.", (0, (5, 1, 1, 1, 1, 1))]
#: A curve of a single point would be overlooked with the usual marker.
_LONE_MARKER = 7
COST_LABELS = {
    "M": "Measurements M",
    "M/N": "Measurements over signal length, M/N",
    "frames": "Frames",
    "bits": "Bits",
}


class _Across(NamedTuple):
    """What the x axis shows: a cost or a swept number, or the designs if `key` is None."""

    key: str | None
    label: str


class _Curve(NamedTuple):
    """One line of a panel. A bound or an oracle has no name of its own, and no band."""

    axes: Axes
    name: str | None
    look: dict[str, Any]
    x: Array
    mean: Array
    low: Array
    high: Array


def curves(where: Figure | Axes, run: FinishedRun, metric: Metric, x: str = "M") -> None:
    """Draw a metric against a cost, or against a swept number if M does not vary.

    A figure gets a panel for each setting. On a single `Axes` the settings are drawn together.
    """
    bounds = [other for other in run.metrics.values() if other.beside == metric.name]
    dashes = dict(zip(bounds, _DASHES, strict=False))
    across = _across(run, x)
    rows = _placed_rows(run, {metric.name, *(bound.name for bound in dashes)}, across, x)
    designs = list(dict.fromkeys(row["sensing"] for row in rows))
    keys = [key for key in (*run.problem_keys, *run.choice_keys) if key != across.key]
    if isinstance(where, Axes):
        panels = {where: rows}
        together = keys
    else:  # A single design leaves the colours free to tell its decoders apart.
        together = [key for key in keys if key in run.choice_keys]
        n_choices = len({tuple(row[key] for key in together) for row in rows})
        if len(designs) > 1 or n_choices > len(style.COLOURS):
            together = []
        panels = setting_panels(where, rows, [key for key in keys if key not in together])
    settings = list(dict.fromkeys(tuple(row[key] for key in together) for row in rows))
    if len(settings) > 1 and len(designs) > 1:
        dashes = {}  # The settings need the line styles.

    looks = _looks(run, designs, together, settings)
    lines = [
        line
        for axes, panel_rows in panels.items()
        for line in _lines(axes, _by_curve(panel_rows, together), looks, metric, dashes)
    ]

    first, *others = panels
    for axes in others:
        axes.sharex(first)
        axes.sharey(first)
    target = run.targets.get(metric.name)
    y_axis.fit(first, [(line.mean, line.low, line.high) for line in lines], metric, target)
    _scale_x(first, across, designs, [row["x"] for row in rows])
    outside = [_draw(line) for line in lines]
    for axes in panels:
        if target is not None:
            axes.axhline(target, color="grey", linestyle=":")
        _label(axes, across.label, metric.label or metric.name, alone=not others)

    drawn = {line.name for line in lines}
    handles = {name: Line2D([], [], **look) for name, look in looks.values() if name in drawn}
    for bound, dash in dashes.items():
        handles[bound.label or bound.name] = Line2D([], [], color="grey", ls=dash)
    if target is not None:
        handles[f"target {target:g}"] = Line2D([], [], color="grey", linestyle=":")
    if any(outside):
        handles["beyond the axis"] = Line2D([], [], color="grey", ls="", **y_axis.OUTSIDE)
    style.add_legend(where, handles)


def is_flat(run: FinishedRun, metric: Metric) -> bool:
    """Return whether a rate is 0 at every point, or 1, apart from 1% and at most five trials."""
    rows = [row for row in run.record["table"] if row["metric"] == metric.name]
    return metric.kind == "rate" and any(
        all(abs(row["mean"] - end) <= min(0.01, 5 / row["trials"]) for row in rows)
        for end in (0, 1)
    )


def _across(run: FinishedRun, x: str) -> _Across:
    if x != "M" or run.searched or len(run.asked_rows) > 1:
        return _Across("M", COST_LABELS[x])
    key = next((key for key in run.record["swept"] if len(run.swept_numbers(key)) > 1), None)
    return _Across(key, key_in_words(key) if key else "")


def _placed_rows(run: FinishedRun, metrics: set[str], across: _Across, x: str) -> list[Row]:
    """Return the table's rows of some metrics, each with its place "x" on the axis."""
    rows = [row for row in run.record["table"] if row["metric"] in metrics]
    if across.key == "M":
        places = run.costs(rows, x)
    elif across.key:
        places = [row[across.key] for row in rows]
    else:
        designs = list(dict.fromkeys(row["sensing"] for row in rows))
        places = [designs.index(row["sensing"]) for row in rows]
    return [row | {"x": at} for row, at in zip(rows, places, strict=True) if not np.isnan(at)]


def _by_curve(rows: list[Row], keys: list[str]) -> dict[Any, list[tuple[float, ...]]]:
    """Return each point's x, mean, low and high, by its design, its setting and its metric."""
    points: dict[Any, list[tuple[float, ...]]] = defaultdict(list)
    for row in rows:
        curve = row["sensing"], tuple(row[key] for key in keys), row["metric"]
        points[curve].append((row["x"], row["mean"], row["low"], row["high"]))
    return points


def _looks(
    run: FinishedRun, designs: list[str], keys: list[str], settings: list[tuple[Any, ...]]
) -> dict[Any, tuple[str, dict[str, Any]]]:
    """Return the name and the look of each design in each setting that shares its axes."""
    looks = {}
    winners = {verdict["sensing"] for verdict in run.verdicts}
    for label in sorted(designs, key=run.record["labels"].index):
        design = run.record["labels"].index(label)
        line_styles = itertools.cycle(["-", *_DASHES])
        for index, setting in enumerate(settings):
            swept = dict(zip(keys, setting, strict=True))
            others = caption({key: swept[key] for key in keys if key in run.problem_keys})
            name = run.entrant(run.legend(label), swept) + (f", {others}" if others else "")
            # Winners lie on top, and otherwise the first design does.
            height = 3 + (label in winners) + 1 / (2 + design)
            look = style.look(design + index) | {"zorder": height}
            if len(designs) > 1:
                look |= {"color": style.look(design)["color"], "ls": next(line_styles)}
            looks[label, setting] = name, look
    return looks


def _lines(
    axes: Axes,
    points: dict[Any, list[tuple[float, ...]]],
    looks: dict[Any, tuple[str, dict[str, Any]]],
    metric: Metric,
    dashes: dict[Metric, Any],
) -> Iterator[_Curve]:
    """Yield the curves of one panel, each followed by the bounds that are drawn beside it."""
    for (label, setting), (name, look) in looks.items():
        if own := points.get((label, setting, metric.name)):
            size = {"markersize": _LONE_MARKER} if len(own) == 1 else {}
            yield _Curve(axes, name, look | size, *np.transpose(sorted(own)))
        for bound, dash in dashes.items():
            if own := points.get((label, setting, bound.name)):
                marker = "_" if len(own) == 1 else ""
                thin = {"color": look["color"], "ls": dash, "marker": marker, "lw": 1}
                yield _Curve(axes, None, thin, *np.transpose(sorted(own)))


def _draw(curve: _Curve) -> bool:
    """Draw a curve, and return whether it leaves the axes."""
    axes = curve.axes
    colour = curve.look["color"]
    axes.plot(curve.x, curve.mean, **curve.look)
    if curve.name is not None:
        bottom, top = axes.get_ylim()  # An open end runs to the edge.
        ends = np.nan_to_num([curve.low, curve.high], nan=np.nan, neginf=bottom, posinf=top)
        if len(curve.x) == 1:
            axes.vlines(curve.x, *ends, color=colour)
        else:
            axes.fill_between(curve.x, *ends, color=colour, alpha=0.18, linewidth=0)
    return y_axis.mark_outside(axes, curve.x, curve.mean, colour)


def _scale_x(axes: Axes, across: _Across, designs: list[str], places: list[float]) -> None:
    ordered = sorted(set(places))
    if across.key is None:
        names = [style.wrap(label, max(6, 44 // len(designs))) for label in designs]
        axes.set_xticks(range(len(designs)), names, fontsize=8, parse_math=False)
        axes.set_xlim(-0.5, len(designs) - 0.5)
    elif _crowds_left(ordered):
        style.log_axis(axes, "x", ordered)
    elif all(float(place).is_integer() for place in ordered):
        whole = ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axes.xaxis.set_major_locator(whole)


def _crowds_left(ordered: list[float]) -> bool:
    """Return whether half of some ascending values lie in the left quarter of a linear axis."""
    if len(ordered) < 3 or ordered[0] <= 0 or ordered[-1] < 10 * ordered[0]:
        return False
    return bool(np.median(ordered) - ordered[0] < (ordered[-1] - ordered[0]) / 4)


def _label(axes: Axes, xlabel: str, ylabel: str, alone: bool) -> None:
    """Label a panel's axes. In a grid, only the panels on the left label the shared y axis."""
    place = axes.get_subplotspec()
    axes.set_xlabel(xlabel, parse_math=False)
    if alone or place is None or place.is_first_col():
        axes.set_ylabel(style.wrap(ylabel, 44 if alone else 30), parse_math=False)
    else:
        axes.tick_params(labelleft=False)
    axes.grid(True, color=style.GRID_COLOUR)
