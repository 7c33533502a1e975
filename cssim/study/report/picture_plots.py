"""Figures of the tasks' pictures: montages, histograms and curves."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cssim.core.validation import Array
from cssim.study.report import ranking, style
from cssim.study.report.finished_run import FinishedRun
from cssim.study.scenario.captions import caption
from cssim.study.storage.run_record import PointRecord
from cssim.tasks.pictures import ROWS_TITLE, Histogram, Montage

#: A montage of 1-D signals shows at most this many above each other, and side by side.
_MOST_SIGNALS_DOWN = 8
_MOST_SIGNALS_ACROSS = 4
#: A longer signal is drawn as the extremes of this many stretches, which looks the same.
_MOST_STRETCHES = 1000


class DesignPicture(NamedTuple):
    """One design's part of a figure. The design's number in the scenario sets its colour."""

    design: int
    name: str
    picture: Any


def group_pictures(run: FinishedRun) -> dict[str, list[DesignPicture]]:
    """Return the pictures that share a figure, by its title."""
    points = run.record["points"]
    any_learned = any(point["fit_seconds"] for point in points)
    by_title: dict[str, dict[str, list[DesignPicture]]] = defaultdict(lambda: defaultdict(list))
    # After a search for M, each design has one decoder here, so the decoder is not a setting.
    keys = run.problem_keys if run.searched else run.record["swept"]
    for point in _best_points(run) if run.searched else points:
        design = run.record["labels"].index(point["sensing"])
        with_M = f", M = {point['M']}"
        for picture in run.pictures.get(point["pictures"] or "", ()):
            if picture.title == ROWS_TITLE and not any_learned:
                continue  # Random rows are worth showing only beside learned ones.
            title = picture.title
            name = run.legend(point["sensing"])
            if run.searched and picture.title != ROWS_TITLE:
                name = run.entrant(name, point["swept"])
            if run.searched or point["chose_M"]:  # These share a figure, whatever their M.
                name += with_M
            else:
                title += with_M
            setting = caption({key: point["swept"][key] for key in keys})
            by_title[title][setting].append(DesignPicture(design, name, picture))
    groups = {}
    for title, settings in by_title.items():
        first, *others = settings.values()
        same_in_all = bool(others) and all(_equal(first, other) for other in others)
        if same_in_all or not keys:
            groups[title] = first
        else:
            groups |= {f"{title}, {setting}": group for setting, group in settings.items()}
    return groups


def _best_points(run: FinishedRun) -> list[PointRecord]:
    """Return the points with pictures, best design first, and each with only its best decoder."""
    pictured = defaultdict(list)
    for point in run.record["points"]:
        if point["pictures"]:
            pictured[point["sensing"], *point["swept"].values()].append(point)
    best: dict[tuple[Any, ...], list[PointRecord]] = {}
    for row in ranking.ranked(run):
        if points := pictured[row["sensing"], *run.swept(row).values()]:
            best.setdefault((row["sensing"], *map(row.get, run.problem_keys)), points)
    return [point for points in best.values() for point in points]


def _equal(first: Any, second: Any) -> bool:
    """Return whether two groups of pictures, or any two of their parts, are the same."""
    if hasattr(first, "__dataclass_fields__"):
        return type(first) is type(second) and _equal(vars(first), vars(second))
    if isinstance(first, dict):
        return _equal(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    return np.array_equal(first, second)


def draw_pictures(figure: Figure, title: str, group: list[DesignPicture]) -> Figure:
    """Draw the pictures of one title: montages side by side, others on common axes."""
    first = group[0].picture
    if isinstance(first, Montage):
        return _draw_montages(figure, group)
    [axes] = style.panels(figure, 1)
    handles: dict[str, Any] = {}
    for design, name, picture in group:
        colour = style.look(design)["color"]
        if isinstance(picture, Histogram):
            shares = picture.counts / max(1, picture.counts.sum())
            handles[name] = axes.stairs(shares, picture.edges, color=colour, linewidth=1.5)
        else:
            [handles[name]] = axes.plot(picture.x, picture.y, color=colour)
    if getattr(first, "log_x", False):
        style.log_axis(axes, "x", np.concatenate([entry.picture.x for entry in group]))
    ylabel = getattr(first, "ylabel", "Share")
    axes.set(xlabel=first.xlabel, ylabel=ylabel, title=style.wrap(title, 60))
    axes.grid()
    style.add_legend(figure, handles)
    return figure


def _draw_montages(figure: Figure, group: list[DesignPicture]) -> Figure:
    strips = list(group[0].picture.rows.values())
    are_images = strips[0].ndim > 2
    if len(strips) == 1:
        size = (2.7, 2.9)
        columns = 4 if len(group) in (4, 7, 8) else 3
    else:
        size = _size_of_strips(strips)
        columns = max(1, int(9 // size[0]))
    panels = style.panels(figure, len(group), size, columns)
    for axes, (_, name, montage) in zip(panels, group, strict=True):
        values = [abs(row) if np.iscomplexobj(row) else row for row in montage.rows.values()]
        centres = _draw_images(axes, values) if are_images else _draw_signals(axes, values)
        captions = [style.wrap(key, 15) for key in montage.rows] if len(values) > 1 else []
        axes.set(xticks=[], title=style.wrap(name, int(11 * size[0])), frame_on=False)
        axes.set_yticks(centres[: len(captions)], captions)
        axes.tick_params(length=0)
    return figure


def _size_of_strips(strips: list[Array]) -> tuple[float, float]:
    """Return the inches that strips above each other take, with their captions and title."""
    count, *shape = strips[0].shape
    if len(shape) > 1:
        aspect = min(max(shape[0] / math.prod(shape[1:]), 0.3), 2)
    else:
        aspect = 0.35
        count = min(count, _MOST_SIGNALS_ACROSS)
    tile_width = min(2.4, 7.2 / count)
    return tile_width * count + 1.2, tile_width * aspect * len(strips) + 0.5


def _draw_images(axes: Axes, strips: list[Array]) -> list[float]:
    """Draw strips of images as one mosaic, and return the height of the middle of each."""
    strips = [strip.reshape(*strip.shape[:2], -1) for strip in strips]
    low = strips[0].min()
    high = strips[0].max()
    if len(strips) == 1:  # A single strip is folded into a square.
        across = math.ceil(math.sqrt(len(strips[0])))
        strips = [strips[0][k : k + across] for k in range(0, len(strips[0]), across)]
    colours = colormaps["gray"].with_extremes(bad="white")
    is_signed = low < -0.2 * high
    if all(np.isin(strip, (low, high)).all() for strip in strips):
        colours = colours.with_extremes(bad="#8fb4cc")  # Mirrors are black or white.
    elif is_signed:  # White is zero, and a few extreme entries may not make the rest look pale.
        high = float(np.quantile(abs(np.concatenate(strips)), 0.995)) or max(high, -low)
        low = -high
        colours = colormaps["RdBu_r"].with_extremes(bad="#444444")
    height, width = strips[0].shape[1:]
    gap = max(1, width // 24)
    mosaic = np.full((len(strips), height + gap, max(map(len, strips)), width + gap), np.nan)
    for row, strip in enumerate(strips):
        mosaic[row, :height, : len(strip), :width] = strip.transpose(1, 0, 2)
    image = mosaic.reshape(len(strips) * (height + gap), -1)[:-gap, :-gap]
    interpolation = "none" if len(image) < 300 else None  # Small images keep their square pixels.
    axes.imshow(image, cmap=colours, vmin=low, vmax=high, interpolation=interpolation)
    return [row * (height + gap) + (height - 1) / 2 for row in range(len(strips))]


def _envelope(signals: Array) -> Array:
    """Return (k, N) signals; if they are long, the least and the greatest value of each stretch."""
    count, length = signals.shape
    if length <= 2 * _MOST_STRETCHES:
        return signals
    starts = np.arange(_MOST_STRETCHES) * length // _MOST_STRETCHES
    extremes = [extreme.reduceat(signals, starts, axis=1) for extreme in (np.minimum, np.maximum)]
    return np.stack(extremes, axis=2).reshape(count, -1)


def _draw_signals(axes: Axes, strips: list[Array]) -> list[float]:
    """Draw strips of 1-D signals as lines, and return the height of the middle of each."""
    if len(strips) == 1:  # A single strip is stood on end.
        strips = list(strips[0][:_MOST_SIGNALS_DOWN, None])
    strips = [_envelope(strip[:_MOST_SIGNALS_ACROSS]) for strip in strips]
    low = min(strip.min() for strip in strips)
    high = max(strip.max() for strip in strips)
    for row, strip in enumerate(strips):
        # Each signal gets a cell of width and height 1, less a margin.
        x = np.arange(len(strip))[:, None] + np.linspace(0.06, 0.94, strip.shape[1])
        y = 0.9 * ((strip - low) / ((high - low) or 1) - 0.5) - row
        axes.plot(x.T, y.T, color="#333333", linewidth=0.7)
    axes.margins(0.01)
    return [-row for row in range(len(strips))]
