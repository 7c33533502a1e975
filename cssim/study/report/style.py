"""How every figure looks: colours, axes, and a layout that needs no trial drawing."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_MARKERS = "osD^vP*X"
_SETTINGS: Any = {
    "text.parse_math": False,  # a label's $ stays a $
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "savefig.dpi": 150,
    "svg.hashsalt": "cssim",
}
_LEGEND_WIDTH = 30


@contextmanager
def styled() -> Iterator[None]:
    """Apply cssim's settings to the figures that are made and saved inside."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        yield


def look(index: int) -> dict[str, Any]:
    """Return the colour and marker of a study's design number `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def wrap(text: str, width: int) -> str:
    """Return text on at most three lines."""
    plain = "".join(c if c.isprintable() else " " for c in text).replace(" = ", "\xa0=\xa0")
    return textwrap.fill(plain, width, max_lines=3, placeholder="...", break_on_hyphens=False)


def panels(
    figure: Figure,
    count: int,
    size: tuple[float, float] | None = None,
    *,
    columns: int = 3,
    legend: Sequence[str] = (),
    left: float = 0.85,
    bottom: float = 0.6,
    right: float = 0.25,
) -> list[Axes]:
    """Size a figure and return its panels; `size` and the margins are in inches."""
    columns = min(count, 2 if count == 4 and columns == 3 else columns)
    rows, top = math.ceil(count / columns), 0.5
    width, height = size or ((4.8, 3.3) if count == 1 else (3.0, 2.4))
    if legend:
        right += 0.6 + 0.075 * min(_LEGEND_WIDTH, max(map(len, legend)))
    lines = sum(wrap(text, _LEGEND_WIDTH).count("\n") + 1.4 for text in legend)
    total = (
        columns * (left + width) + right,
        max(rows * (bottom + height + top), 0.17 * lines + top),
    )
    figure.set_size_inches(total)
    corners = (
        (
            left + k % columns * (left + width),
            total[1] - top - height - k // columns * (bottom + height + top),
        )
        for k in range(count)
    )
    return [
        figure.add_axes((x / total[0], y / total[1], width / total[0], height / total[1]))
        for x, y in corners
    ]


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Put a legend to the right of the panels."""
    corner = max(axes.get_position().x1 for axes in figure.axes), figure.axes[0].get_position().y1
    legend = figure.legend(
        list(handles.values()),
        ["x"] * len(handles),
        loc="upper left",
        bbox_to_anchor=corner,
        fontsize=9,
    )
    for entry, label in zip(legend.get_texts(), handles, strict=True):
        entry.set_text(wrap(label, _LEGEND_WIDTH))  # set late: a leading _ would hide the entry


def log_axis(axes: Axes, name: str, values: Any) -> None:
    """Make the "x" or "y" axis logarithmic if the values span enough; zero keeps a place."""
    values = np.asarray(values, float)
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if not len(positive) or values.min() < 0 or positive.max() < 5 * positive.min():
        return
    axis, decades = getattr(axes, f"{name}axis"), math.log10(positive.max() / positive.min())
    if len(positive) == len(values):
        getattr(axes, f"set_{name}scale")("log")
        axis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,), numticks=9)
        )
    else:
        floor = 10 ** math.floor(math.log10(positive.min()))
        getattr(axes, f"set_{name}scale")(
            "symlog", linthresh=floor, linscale=max(0.4, decades / 12)
        )
        axis.get_major_locator().set_params(numticks=8)
        getattr(axes, f"set_{name}lim")(-0.3 * floor, 2 * positive.max())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(ticker.NullLocator())
