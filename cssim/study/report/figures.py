"""Which figures a study gets, and their files."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from cssim.files.write import file_stem
from cssim.study.report import metric_plots, phase_plot, picture_plots, ranking, style
from cssim.study.report.finished_run import FinishedRun
from cssim.study.report.ranking_plot import ranking_chart
from cssim.study.report.text_tables import leading_metrics, shown_metrics

_FORMATS = ("png", "svg", "pdf")
#: At this scale the figures' text is as large as that of the page.
_CSS_PIXELS_PER_INCH = 110


class DrawnFigure(NamedTuple):
    """A finished figure.

    Attributes
    ----------
    section : {"ranking", "curves", "more curves", "pictures", "more pictures"}
        Where the report shows it. "More" is folded away.
    name : str
        The name of its files, without their suffix.
    title : str
    width : int
        In CSS pixels.
    files : dict of str to bytes
        Its contents in each format.
    """

    section: str
    name: str
    title: str
    width: int
    files: dict[str, bytes]


def draw_figures(run: FinishedRun) -> list[DrawnFigure]:
    """Draw the M needed, the metrics' curves and phase diagrams, and the task's pictures."""
    figures = [*_rankings(run), *_curves(run)]
    kinds = set()
    for title, group in picture_plots.group_pictures(run).items():
        words = "".join(letter if letter.isalnum() else " " for letter in title.lower()).split()
        name = "-".join(words)
        if any(figure.name == file_stem(name) for figure in figures):
            name = title  # `file_stem` gives different titles different names.
        kind = group[0].picture.title
        section = "more pictures" if kind in kinds else "pictures"
        kinds.add(kind)
        draw = partial(picture_plots.draw_pictures, title=title, group=group)
        figures.append(_render(section, name, title, draw))
    return figures


def _rankings(run: FinishedRun) -> Iterator[DrawnFigure]:
    for name in dict.fromkeys(row["metric"] for row in run.record["needed"]):
        title = f"Measurements needed for {ranking.goal(run, name)}"
        draw = partial(ranking_chart, run=run, metric=name)
        yield _render("ranking", f"{name}-needed", title, draw)


def _curves(run: FinishedRun) -> list[DrawnFigure]:
    figures: list[DrawnFigure] = []
    leading = leading_metrics(run)
    if run.targets:
        leading = [metric for metric in leading if metric.name in (*run.targets, "rows")]
    # A search chooses its values of M for the targets, and they say little of the other metrics.
    others = [] if run.searched else shown_metrics(run)
    for metric in dict.fromkeys(leading + others):
        title = metric.label or metric.name
        drawn_with_another = metric.beside in run.metrics
        # PRDN and SNR in decibels are the nmse again in other units.
        is_restated = metric.shown_as != "value" and metric.name not in run.targets
        adds_nothing = is_restated or metric_plots.is_flat(run, metric)
        is_main = metric.name in run.targets or metric.name == next(iter(run.metrics))
        if drawn_with_another or (figures and adds_nothing and not is_main):
            continue
        if key := phase_plot.phase_key(run, metric):
            diagram = partial(phase_plot.phase_diagram, run=run, metric=metric, key=key)
            name = f"{metric.name}-phase"
            figures.append(_render("curves", name, f"{title}: phase diagram", diagram))
        section = "curves" if metric in leading else "more curves"
        draw = partial(metric_plots.curves, run=run, metric=metric)
        figures.append(_render(section, metric.name, title, draw))
    return figures


def _render(section: str, name: str, title: str, draw: Callable[[Figure], object]) -> DrawnFigure:
    files = {}
    with style.styled():
        figure = Figure()
        draw(figure)
        style.add_missing_fonts(figure)
        style.fix_layout(figure)
        for suffix in _FORMATS:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix)
            files[suffix] = buffer.getvalue()
    width = round(_CSS_PIXELS_PER_INCH * figure.get_figwidth())
    return DrawnFigure(section, file_stem(name), title, width, files)
