"""Figures of the tasks' pictures: montages, histograms and curves."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cssim.core.validation import Array
from cssim.study.report import style
from cssim.study.report.text_tables import caption
from cssim.study.results import Results
from cssim.tasks.pictures import ROWS_TITLE, Histogram, Montage, Picture, flatten

_MOST_LINES, _MOST_ACROSS = 8, 4
#: The pictures of one figure: each with its design's number and name.
Group = list[tuple[int, str, Any]]


def group_pictures(results: Results) -> dict[str, Group]:
    """Return the pictures that share a figure, by its title."""
    points, labels = results.record["points"], results.record["labels"]
    fitted = any(point["fit_seconds"] for point in points)
    found: dict[str, dict[str, Group]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        label, rows = point["sensing"], f", M = {point['M']}"
        name = results.legend(label) + rows * point["chose_M"]
        for picture in results.pictures.get(point["pictures"], ()):
            if fitted or picture.title != ROWS_TITLE:  # random rows only matter beside others
                settings = found[picture.title + rows * (not point["chose_M"])]
                settings[caption(point["swept"])].append((labels.index(label), name, picture))
    groups = {}
    for title, settings in found.items():
        first = next(iter(settings.values()))
        alike = len(set(map(_content, settings.values()))) == 1
        if alike and (len(settings) > 1 or not results.record["swept"]):
            groups[title] = first
        else:
            groups |= {f"{title}, {setting}": group for setting, group in settings.items()}
    return groups


def _content(group: Group) -> tuple[Any, ...]:
    data, arrays = flatten(picture for *_, picture in group)
    return str(data), *(entry[:2] for entry in group), *((a.shape, a.tobytes()) for a in arrays)


def draw_pictures(figure: Figure, title: str, group: Group) -> Figure:
    """Draw the pictures of one title: montages side by side, others on common axes."""
    first: Picture = group[0][2]
    if isinstance(first, Montage):
        return _montages(figure, group)
    [axes] = style.panels(figure, 1, legend=[name for _, name, _ in group])
    handles: dict[str, Any] = {}
    for index, name, picture in group:
        colour = style.look(index)["color"]
        if isinstance(picture, Histogram):
            shares = picture.counts / max(1, picture.counts.sum())
            handles[name] = axes.stairs(shares, picture.edges, color=colour, linewidth=1.5)
        else:
            [handles[name]] = axes.plot(picture.x, picture.y, color=colour)
    if getattr(first, "log_x", False):
        style.log_axis(axes, "x", np.concatenate([picture.x for *_, picture in group]))
    axes.set(
        xlabel=first.xlabel, ylabel=getattr(first, "ylabel", "Share"), title=style.wrap(title, 60)
    )
    axes.grid()
    style.add_legend(figure, handles)
    return figure


def _montages(figure: Figure, group: Group) -> Figure:
    strips = group[0][2].rows
    tiles = next(iter(strips.values()))
    margins: dict[str, Any] = {"left": 0.25 if len(strips) == 1 else 1.2, "bottom": 0.15}
    size, columns = (2.4, 2.4), 4 if len(group) in (4, 7, 8) else 3
    if len(strips) > 1:
        aspect = tiles.shape[1] / math.prod(tiles.shape[2:]) if tiles.ndim > 2 else 0.35
        across = len(tiles) if tiles.ndim > 2 else min(len(tiles), _MOST_ACROSS)
        side = min(2.4, 7.2 / across)
        size = (side * across, side * len(strips) * min(max(aspect, 0.3), 2))
        columns = max(1, int(8 // size[0]))
    panels = style.panels(figure, len(group), size, columns=columns, **margins)
    for axes, (_, name, montage) in zip(panels, group, strict=True):
        rows = {key: abs(v) if np.iscomplexobj(v) else v for key, v in montage.rows.items()}
        centres = (_images if tiles.ndim > 2 else _signals)(axes, list(rows.values()))
        axes.set(xticks=[], title=style.wrap(name, int(12 * size[0])), frame_on=False)
        names = [style.wrap(key, 15) for key in rows] if len(rows) > 1 else []
        axes.set_yticks(centres[: len(names)], names)
        axes.tick_params(length=0)
    return figure


def _images(axes: Axes, strips: list[Array]) -> list[float]:
    """Draw strips of images as one mosaic, and return the height of the middle of each."""
    strips = [strip.reshape(*strip.shape[:2], -1) for strip in strips]
    low, high = strips[0].min(), strips[0].max()
    colours = "gray"
    if len(strips) == 1:
        across = math.ceil(math.sqrt(len(strips[0])))
        strips = [strips[0][k : k + across] for k in range(0, len(strips[0]), across)]
    if low < -0.2 * high:  # signed values: white is zero
        high = float(np.quantile(abs(np.concatenate(strips)), 0.995)) or max(high, -low)
        low, colours = -high, "RdBu_r"
    height, width = strips[0].shape[1:]
    gap = max(1, width // 24)
    mosaic = np.full((len(strips), height + gap, max(map(len, strips)), width + gap), np.nan)
    for row, strip in enumerate(strips):
        mosaic[row, :height, : len(strip), :width] = strip.transpose(1, 0, 2)
    image = mosaic.reshape(len(strips) * (height + gap), -1)[:-gap, :-gap]
    cmap = colormaps[colours].with_extremes(bad="#444444" if low == -high else "white")
    axes.imshow(
        image, cmap=cmap, vmin=low, vmax=high, interpolation="none" if len(image) < 300 else None
    )
    return [row * (height + gap) + (height - 1) / 2 for row in range(len(strips))]


def _signals(axes: Axes, strips: list[Array]) -> list[float]:
    """Draw strips of 1-D signals as lines, and return the height of the middle of each."""
    if len(strips) == 1:
        strips = list(strips[0][:_MOST_LINES, None])
    strips = [strip[:_MOST_ACROSS] for strip in strips]
    low, high = min(strip.min() for strip in strips), max(strip.max() for strip in strips)
    for row, strip in enumerate(strips):
        x = np.arange(len(strip))[:, None] + np.linspace(0.06, 0.94, strip.shape[1])
        y = 0.9 * ((strip - low) / ((high - low) or 1) - 0.5) - row
        axes.plot(x.T, y.T, color="#333333", linewidth=0.7)
    axes.margins(0.01)
    return [-row for row in range(len(strips))]
