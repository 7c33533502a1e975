"""Figures of the metrics: curves with their bands, and phase diagrams."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cssim.core.validation import Array
from cssim.study.report import style
from cssim.study.report.finished_run import FinishedRun
from cssim.study.report.text_tables import as_typed, caption
from cssim.study.storage.run_record import Boundary, Row
from cssim.tasks.base import Metric

MAX_PANELS = 12
#: A phase diagram needs at least this many values along each axis.
_PHASE_VALUES = 4
#: The line styles of the bounds and oracles that are drawn beside a metric.
_DASHES: list[Any] = ["--", "-.", (0, (5, 1, 1, 1, 1, 1))]
_M_LABEL = "Measurements M"


def curves(figure: Figure, run: FinishedRun, metric: Metric) -> Figure:
    """Draw a metric against M, or else against a swept number, with a panel for each setting."""
    labels = run.record["labels"]
    beside = [other for other in run.metrics.values() if other.beside == metric.name]
    dashes = dict(zip((other.name for other in beside), _DASHES, strict=False))
    rows = [row for row in run.record["table"] if row["metric"] in (metric.name, *dashes)]
    x_key = _x_key(run)
    settings = _panel_rows(figure, rows, [key for key in run.record["swept"] if key != x_key])
    target = run.targets.get(metric.name)

    panels = style.panels(figure, len(settings))
    for axes in panels[1:]:
        axes.sharey(panels[0])
    bands = []
    for axes, (title, panel_rows) in zip(panels, settings.items(), strict=True):
        for index, label in enumerate(labels):
            look = style.look(index)
            for name in (metric.name, *dashes):
                x, mean, low, high = _line(panel_rows, label, name, x_key, index)
                if not len(x):
                    continue
                if name in dashes:
                    marker = "_" if len(x) == 1 else ""
                    axes.plot(x, mean, color=look["color"], ls=dashes[name], marker=marker, lw=1)
                else:
                    axes.plot(x, mean, zorder=3 + 1 / (1 + index), **look)  # The first is on top.
                    bands.append((axes, x, low, high, look["color"]))
        if target is not None:
            axes.axhline(target, color="grey", linestyle=":")
        _label_x(axes, x_key, [row[x_key] for row in panel_rows] if x_key else labels)
        axes.set_title(style.wrap(title, 40))
        axes.set_ylabel(style.wrap(metric.label or metric.name, 44 if len(panels) == 1 else 34))
        axes.grid()
    if metric.log:
        style.log_axis(panels[0], "y", [row["mean"] for row in rows] + [target or np.nan])
    _draw_bands(bands)

    handles = {run.legend(label): Line2D([], [], **style.look(k)) for k, label in enumerate(labels)}
    for other in beside[: len(dashes)]:
        handles[other.label or other.name] = Line2D([], [], color="grey", ls=dashes[other.name])
    if target is not None:
        handles[f"target {target:g}"] = Line2D([], [], color="grey", linestyle=":")
    style.add_legend(figure, handles)
    return figure


def is_flat(run: FinishedRun, metric: Metric) -> bool:
    """Return whether a rate is 0 at every point, or 1, apart from 1% and at most five trials."""
    rows = [row for row in run.record["table"] if row["metric"] == metric.name]
    return metric.kind == "rate" and any(
        all(abs(row["mean"] - end) <= min(0.01, 5 / row["trials"]) for row in rows)
        for end in (0, 1)
    )


def phase_key(run: FinishedRun, metric: Metric) -> str | None:
    """Return the swept key that, with M, makes a phase diagram of a metric; None if none does."""
    record = run.record
    values_of_M = {row["M"] for row in record["table"]}
    if metric.kind != "rate" or len(values_of_M) < _PHASE_VALUES or _x_key(run) != "M":
        return None
    keys = [key for key in record["swept"] if len(_swept_numbers(run, key)) >= _PHASE_VALUES]
    with_boundary = [key for key in keys if key in record["boundaries"]]
    return next(iter(with_boundary or keys), None)


def phase_diagram(figure: Figure, run: FinishedRun, metric: Metric, key: str) -> Figure:
    """Draw a rate over M and a swept number, with the task's theoretical boundary."""
    rows = [row for row in run.record["table"] if row["metric"] == metric.name]
    other_keys = [other for other in run.record["swept"] if other != key]
    settings = _panel_rows(figure, rows, ["sensing", *other_keys])
    xs = sorted({row["M"] for row in rows})
    ys = _swept_numbers(run, key)
    panels = style.panels(figure, len(settings))
    for axes, panel_rows in zip(panels, settings.values(), strict=True):
        rates = np.full((len(ys), len(xs)), np.nan)
        for row in panel_rows:
            rates[ys.index(row[key]), xs.index(row["M"])] = row["mean"]
        mesh = axes.pcolormesh(
            xs, ys, rates, vmin=0, vmax=1, cmap="cividis", shading="nearest", rasterized=True
        )
        title = run.legend(panel_rows[0]["sensing"])
        if other_keys:
            title += ", " + caption({other: panel_rows[0][other] for other in other_keys})
        axes.set(xlabel=_M_LABEL, ylabel=style.wrap(key, 34), title=style.wrap(title, 40))
        if all(isinstance(y, int) for y in ys):
            axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if key in run.record["boundaries"]:
            _draw_boundary(axes, run.record["boundaries"][key])
    figure.colorbar(mesh, ax=panels, label=style.wrap(metric.label or metric.name, 34))
    return figure


def _draw_boundary(axes: Axes, boundary: Boundary) -> None:
    axes.plot(
        boundary["x"],
        boundary["y"],
        scalex=False,
        scaley=False,
        color=style.COLOURS[1],
        path_effects=[patheffects.withStroke(linewidth=3.5, foreground="white")],
        label=boundary["title"],
    )
    axes.legend(loc="upper left", frameon=True, fontsize=9)


def _swept_numbers(run: FinishedRun, key: str) -> list[float]:
    """Return a swept key's values in order if all are finite numbers, and else none."""
    values = {row[key] for row in run.record["table"]}
    are_numbers = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    return sorted(values) if are_numbers else []


def _x_key(run: FinishedRun) -> str | None:
    """Return the column on the x axis: M if it varies, or a swept number; None for the designs."""
    if len({point["M"] for point in run.record["points"] if not point["chose_M"]}) > 1:
        return "M"
    return next((key for key in run.record["swept"] if len(_swept_numbers(run, key)) > 1), None)


def _panel_rows(figure: Figure, rows: list[Row], keys: list[str]) -> dict[str, list[Row]]:
    """Return the rows of each panel by its title: one panel for each setting of the keys.

    Of too many settings an evenly spread choice is kept, and the figure says so.
    """
    settings = defaultdict(list)
    for row in rows:
        settings[caption({key: row[key] for key in keys})].append(row)
    titles = list(settings)
    if len(titles) > MAX_PANELS:
        figure.suptitle(f"{len(titles) - MAX_PANELS} more settings are in results.csv", size=8)
        titles = [titles[round(k)] for k in np.linspace(0, len(titles) - 1, MAX_PANELS)]
    return {title: settings[title] for title in titles}


def _line(rows: list[Row], label: str, metric: str, x_key: str | None, place: int) -> Array:
    """Return the x, mean, low and high of one design's metric, as a (4, k) array in order of x.

    Without an `x_key`, the design stands at x = `place`.
    """
    points = [
        (row[x_key] if x_key else place, row["mean"], row["low"], row["high"])
        for row in rows
        if row["sensing"] == label and row["metric"] == metric
    ]
    return np.array(sorted(points), float).reshape(-1, 4).T


def _draw_bands(bands: list[tuple[Axes, Array, Array, Array, str]]) -> None:
    """Draw the intervals, in panels that share their y axis. An open end runs to the edge."""
    if not bands:
        return
    shared = bands[0][0]
    bottom_of_curves = shared.get_ylim()[0]
    for _, x, low, high, _ in bands:
        shared.update_datalim(np.column_stack([np.tile(x, 2), np.r_[low, high]]), updatex=False)
    shared.autoscale_view(scalex=False)
    bottom, top = shared.get_ylim()
    if shared.get_yscale() == "log":  # A lower end near zero would squeeze the curves together.
        bottom = max(bottom, bottom_of_curves / 10)
    shared.set_ylim(bottom, top)
    for axes, x, low, high, colour in bands:
        ends = np.clip([low, high], bottom, top)
        if len(x) == 1:
            axes.vlines(x, *ends, color=colour)
        else:
            axes.fill_between(x, *ends, color=colour, alpha=0.18, linewidth=0)


def _label_x(axes: Axes, key: str | None, values: list[Any]) -> None:
    if key is None:
        names = [style.wrap(as_typed(label), max(6, 44 // len(values))) for label in values]
        axes.set_xticks(range(len(values)), names, fontsize=8)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    axes.set_xlabel(_M_LABEL if key == "M" else key)
    ordered = sorted(set(values))
    if _grows_geometrically(ordered):
        style.log_axis(axes, "x", ordered)
    elif all(isinstance(value, int) for value in ordered):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))


def _grows_geometrically(ordered: list[float]) -> bool:
    """Return whether ascending values would crowd at the left of a linear axis."""
    if len(ordered) < 4 or ordered[0] <= 0:
        return False
    steps = np.diff(ordered)
    return ordered[-1] >= 20 * ordered[0] and steps[-1] >= 6 * steps[0]
