"""Figures of the metrics: curves with their bands, and phase diagrams."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cssim.study.report import style
from cssim.study.report.text_tables import caption, text
from cssim.study.results import Results
from cssim.tasks.base import Metric

MAX_PANELS = 12
_PHASE_VALUES = 4
_DASHES: list[Any] = [None, "--", "-.", (0, (5, 1, 1, 1, 1, 1))]
_M_LABEL = "Measurements M"
Row = dict[str, Any]


def curves(figure: Figure, results: Results, metric: Metric) -> Figure:
    """Draw a metric against M, or else against a swept number, with a panel for each setting."""
    bounds = [other for other in results.metrics.values() if other.beside == metric.name]
    names = [metric.name, *(bound.name for bound in bounds)]
    rows = [row for row in results.record["table"] if row["metric"] in names]
    x, labels = _abscissa(results), results.record["labels"]
    settings, left_out = _split(rows, [key for key in results.record["swept"] if key != x])
    handles = {
        results.legend(label): Line2D([], [], **style.look(k)) for k, label in enumerate(labels)
    }
    dashes = dict(zip(names, _DASHES, strict=False))
    for bound in bounds:
        handles[bound.label or bound.name] = Line2D([], [], color="grey", ls=dashes.get(bound.name))
    target = results.record["scenario"].get("target", {}).get(metric.name)
    if target is not None:
        handles[f"target {target:g}"] = Line2D([], [], color="grey", linestyle=":")
    panels = style.panels(figure, len(settings), legend=list(handles))
    for axes in panels[1:]:
        axes.sharey(panels[0])
    for axes, (title, found) in zip(panels, settings.items(), strict=True):
        for index, label in enumerate(labels):
            for name, kind in dashes.items():
                if line := [
                    row for row in found if (row["sensing"], row["metric"]) == (label, name)
                ]:
                    _line(axes, [row[x] if x else index for row in line], line, index, kind)
        if target is not None:
            axes.axhline(target, color="grey", linestyle=":")
        _label_x(axes, x, [row[x] for row in found] if x else labels)
        axes.set_title(style.wrap(title, 40))
        axes.set_ylabel(style.wrap(metric.label or metric.name, 44 if len(panels) == 1 else 34))
        axes.grid()
    if metric.log:
        style.log_axis(panels[0], "y", [row["mean"] for row in rows] + [target or np.nan])
    style.add_legend(figure, handles)
    _mention(figure, left_out)
    return figure


def is_flat(results: Results, metric: Metric) -> bool:
    """Return whether a rate is 0 at every point, or 1, but for too few trials to plot."""
    rows = [row for row in results.record["table"] if row["metric"] == metric.name]
    return metric.kind == "rate" and any(
        all(abs(row["mean"] - end) <= min(0.01, 5 / row["trials"]) for row in rows)
        for end in (0, 1)
    )


def phase_key(results: Results, metric: Metric) -> str | None:
    """Return the swept key that, with M, makes a phase diagram of a metric; None if none does."""
    record = results.record
    if metric.kind != "rate" or len({row["M"] for row in record["table"]}) < _PHASE_VALUES:
        return None
    keys = [key for key in record["swept"] if len(_numbers(results, key)) >= _PHASE_VALUES]
    keys.sort(key=lambda key: key not in record["boundaries"])
    return keys[0] if keys and _abscissa(results) == "M" else None


def phase_diagram(figure: Figure, results: Results, metric: Metric, key: str) -> Figure:
    """Draw a rate over M and a swept number, with the task's theoretical boundary."""
    rows = [row for row in results.record["table"] if row["metric"] == metric.name]
    settings, left_out = _split(
        rows, ["sensing", *(k for k in results.record["swept"] if k != key)]
    )
    xs, ys = sorted({row["M"] for row in rows}), _numbers(results, key)
    panels = style.panels(figure, len(settings), right=1.1)
    for axes, found in zip(panels, settings.values(), strict=True):
        grid = np.full((len(ys), len(xs)), np.nan)
        for row in found:
            grid[ys.index(row[key]), xs.index(row["M"])] = row["mean"]
        mesh = axes.pcolormesh(
            xs, ys, grid, vmin=0, vmax=1, cmap="cividis", shading="nearest", rasterized=True
        )
        others = caption({k: found[0][k] for k in results.record["swept"] if k != key})
        title = ", ".join(filter(None, [results.legend(found[0]["sensing"]), others]))
        axes.set(xlabel=_M_LABEL, ylabel=style.wrap(key, 34), title=style.wrap(title, 40))
        if all(isinstance(y, int) for y in ys):
            axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if boundary := results.record["boundaries"].get(key):
            outline = [patheffects.withStroke(linewidth=3.5, foreground="white")]
            options = {
                "color": style.COLOURS[1],
                "path_effects": outline,
                "label": boundary["title"],
            }
            axes.plot(boundary["x"], boundary["y"], scalex=False, scaley=False, **options)
            axes.legend(loc="upper left", frameon=True, fontsize=9)
    box, width = panels[0].get_position(), figure.get_figwidth()
    bar = figure.add_axes((1 - 0.95 / width, box.y0, 0.15 / width, box.height))
    figure.colorbar(mesh, cax=bar, label=style.wrap(metric.label or metric.name, 34))
    _mention(figure, left_out)
    return figure


def _numbers(results: Results, key: str) -> list[float]:
    """Return a swept key's values in order, if all are finite numbers."""
    values = {row[key] for row in results.record["table"]}
    numeric = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    return sorted(values) if numeric else []


def _abscissa(results: Results) -> str | None:
    if len({point["M"] for point in results.record["points"] if not point["chose_M"]}) > 1:
        return "M"
    return next((key for key in results.record["swept"] if len(_numbers(results, key)) > 1), None)


def _split(rows: list[Row], keys: list[str]) -> tuple[dict[str, list[Row]], int]:
    """Return the rows of each panel by title, and how many panels there was no room for."""
    groups = defaultdict(list)
    for row in rows:
        groups[caption({key: row[key] for key in keys})].append(row)
    titles = list(groups)
    kept = np.unique(np.linspace(0, len(titles) - 1, MAX_PANELS).round().astype(int))
    return {titles[index]: groups[titles[index]] for index in kept}, len(titles) - len(kept)


def _mention(figure: Figure, left_out: int) -> None:
    if left_out:
        figure.text(
            0.99,
            0.995,
            f"{left_out} more settings are in results.csv",
            ha="right",
            va="top",
            size=8,
        )


def _line(axes: Axes, xs: list[float], rows: list[Row], index: int, dashes: Any) -> None:
    order, look = np.argsort(xs), style.look(index)
    x = np.array(xs)[order]
    mean, low, high = (
        np.array([row[name] for row in rows], float)[order] for name in ("mean", "low", "high")
    )
    if dashes:
        axes.plot(
            x, mean, color=look["color"], linestyle=dashes, marker="_" if len(x) == 1 else "", lw=1
        )
        return
    axes.plot(x, mean, zorder=3 + 1 / (1 + index), **look)
    if len(x) == 1:
        axes.vlines(x, low, high, color=look["color"])
    else:
        axes.fill_between(x, low, high, color=look["color"], alpha=0.18, linewidth=0)


def _label_x(axes: Axes, key: str | None, values: list[Any]) -> None:
    if key is None:
        names = [style.wrap(text(label), max(6, 44 // len(values))) for label in values]
        axes.set_xticks(range(len(values)), names, fontsize=8)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    axes.set_xlabel(_M_LABEL if key == "M" else key)
    steps = np.diff(ordered := sorted(set(values)))
    if (
        len(steps) > 2
        and ordered[0] > 0
        and ordered[-1] >= 20 * ordered[0]
        and steps[-1] >= 6 * steps[0]
    ):
        style.log_axis(axes, "x", ordered)
    elif all(isinstance(value, int) for value in ordered):
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
