"""The chart of the measurements that each design needs."""

import math

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cssim.study.report import ranking, style
from cssim.study.report.finished_run import FinishedRun
from cssim.study.report.grid import setting_panels
from cssim.study.scenario.captions import caption
from cssim.study.storage.run_record import Row

#: If a panel would have more lines than this, each design keeps only its best line.
_MOST_LINES = 12
_INCHES_A_LINE = 0.36
_INCHES_ACROSS = 5.6
#: Over a wider ratio of M, the best designs would crowd at the left of a linear axis.
_WIDEST_LINEAR = 10
_WINNER_BACKGROUND = "#fff3c4"


def ranking_chart(figure: Figure, run: FinishedRun, metric: str) -> Figure:
    """Draw the M that each design needs for one target, best first, a panel for each setting."""
    keys = run.problem_keys
    contests: dict[tuple[object, ...], list[Row]] = {}
    for row in ranking.ranked(run):
        if row["metric"] == metric:
            contests.setdefault(tuple(row[key] for key in keys), []).append(row)
    lines = [_shortened(rows) for rows in contests.values()]
    shown: list[Row] = [
        row | {"name": run.entrant(row["sensing"], row)} for rows in lines for row in rows
    ]
    most_lines = max(map(len, lines))
    if keys and len({row["name"] for row in shown}) == 1 and len(shown) <= 2 * _MOST_LINES:
        # A single design has no rivals, so its settings make the lines of one panel.
        for row in shown:
            row.update(name=caption({key: row[key] for key in keys}), wins=False)
        most_lines = len(shown)
        keys = []
    size = (_INCHES_ACROSS, _INCHES_A_LINE * most_lines + (1.1 if keys else 0.8))
    places = [row["low"] if math.isnan(row["M"]) else row["M"] for row in shown]
    furthest = max(places + [row["high"] for row in shown if math.isfinite(row["high"])])
    for axes, rows in setting_panels(figure, shown, keys, size, columns=2).items():
        if max(places) > _WIDEST_LINEAR * min(places):
            style.log_axis(axes, "x", places)
            axes.set_xlim(min(places) / 1.6, furthest * 1.8)
        else:
            axes.set_xlim(0, furthest * 1.2)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel="Measurements M", ylim=(most_lines - 0.5, -0.5), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        for place, row in enumerate(rows):
            _draw_line(axes, run, row, place)
    return figure


def _shortened(rows: list[Row]) -> list[Row]:
    if len(rows) <= _MOST_LINES:
        return rows
    best: dict[str, Row] = {}
    for row in rows:
        best.setdefault(row["sensing"], row)
    return list(best.values())


def _draw_line(axes: Axes, run: FinishedRun, row: Row, place: int) -> None:
    """Draw a design's name, its interval, and its M in words. An open end becomes an arrow."""
    colour = style.look(run.record["labels"].index(row["sensing"]))["color"]
    is_known = not math.isnan(row["M"])
    end = min(row["high"], axes.get_xlim()[1])
    is_open = math.isinf(row["high"])
    axes.plot(
        [row["low"], end],
        [place, place],
        color=colour,
        linestyle="-" if is_known else ":",
        linewidth=2 if is_known else 1.3,
    )
    if is_open:
        axes.plot(end, place, ">", color=colour, clip_on=False)
    if is_known:
        axes.plot(row["M"], place, "o", color=colour, markersize=8)
    else:
        axes.plot(row["low"], place, "|", color=colour, markersize=10, markeredgewidth=2)
    if row["wins"]:
        axes.axhspan(place - 0.5, place + 0.5, color=_WINNER_BACKGROUND, linewidth=0, zorder=0)

    name = ("\N{BLACK STAR} " if row["wins"] else "") + row["name"]
    M, interval = ranking.rows_in_words(row)
    words = f"{M} ({interval})" if is_known and row["low"] < row["high"] else M
    common = {
        "transform": axes.get_yaxis_transform(),
        "va": "center",
        "size": 9,
        "weight": "bold" if row["wins"] else "normal",
    }
    axes.text(-0.03, place, style.wrap(name, 28, most_lines=2), common, ha="right")
    axes.text(1.05, place, words, common)
