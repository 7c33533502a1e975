"""Phase diagrams: a rate over M and a swept number."""

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cssim.study.report import style
from cssim.study.report.finished_run import FinishedRun
from cssim.study.report.grid import setting_panels
from cssim.study.scenario.captions import key_in_words
from cssim.study.storage.run_record import Boundary
from cssim.tasks.base import Metric

#: A phase diagram needs at least this many values along each axis.
_PHASE_VALUES = 4


def phase_key(run: FinishedRun, metric: Metric) -> str | None:
    """Return the swept key that, with M, makes a phase diagram of a metric; None if none does."""
    record = run.record
    if metric.kind != "rate" or run.searched or len(run.asked_rows) < _PHASE_VALUES:
        return None
    keys = [key for key in record["swept"] if len(run.swept_numbers(key)) >= _PHASE_VALUES]
    with_boundary = [key for key in keys if key in record["boundaries"]]
    return next(iter(with_boundary or keys), None)


def phase_diagram(figure: Figure, run: FinishedRun, metric: Metric, key: str) -> Figure:
    """Draw a rate over M and a swept number, with the task's theoretical boundary."""
    names = {label: run.legend(label) for label in run.record["labels"]}
    rows = [
        row | {"sensing": names[row["sensing"]]}
        for row in run.record["table"]
        if row["metric"] == metric.name
    ]
    other_keys = [other for other in run.record["swept"] if other != key]
    panels = setting_panels(figure, rows, ["sensing", *other_keys])
    xs = sorted({row["M"] for row in rows})
    ys = run.swept_numbers(key)
    for axes, panel_rows in panels.items():
        rates = np.full((len(ys), len(xs)), np.nan)
        for row in panel_rows:
            rates[ys.index(row[key]), xs.index(row["M"])] = row["mean"]
        mesh = axes.pcolormesh(
            xs, ys, rates, vmin=0, vmax=1, cmap="cividis", shading="nearest", rasterized=True
        )
        axes.set(xlabel="Measurements M", ylabel=style.wrap(key_in_words(key), 34))
        if all(isinstance(y, int) for y in ys):
            axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if key in run.record["boundaries"]:
            _draw_boundary(axes, run.record["boundaries"][key])
    figure.colorbar(mesh, ax=list(panels), label=style.wrap(metric.label or metric.name, 34))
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
