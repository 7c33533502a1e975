"""How every figure looks: colours, fonts, panels and axes."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from cssim.core.progress import logger

#: Okabe and Ito's colours and then three of Tol's, which stay distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
COLOURS += ["#882255", "#999933", "#332288"]
GRID_COLOUR = "#e5e5e5"
_MARKERS = "osD^vP*Xp"
_SETTINGS: Any = {
    "text.parse_math": False,  # A $ in a label stays a $.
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
    "grid.color": GRID_COLOUR,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "savefig.dpi": 150,
    "svg.hashsalt": "cssim",
}
#: The size of a panel, by the number of panels across.
_PANEL_INCHES = {1: (5.8, 3.9), 2: (4.4, 3.4), 3: (3.5, 3.1)}
_LEGEND_LETTERS = 40
#: The width of an entry of a legend: that of its sample line, and of each letter.
_HANDLE_INCHES = 0.55
_LETTER_INCHES = 0.07


@contextmanager
def styled() -> Iterator[None]:
    """Apply cssim's settings to the figures that are made and saved inside."""
    with mpl.rc_context(_SETTINGS), warnings.catch_warnings():
        # `add_missing_fonts` says this once, where Matplotlib would for each letter and format.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def add_missing_fonts(figure: Figure) -> None:
    """Let text that the usual font cannot show, such as Japanese, use a font that can."""
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            usual_font = font_manager.findfont(text.get_fontproperties())
            missing = _missing_letters(text.get_text().replace("\n", ""), usual_font)
            text.set_fontfamily([*text.get_fontfamily(), *_fonts_with(missing)])


def _missing_letters(letters: str, font_file: str) -> str:
    font = font_manager.get_font(font_file)
    return "".join(letter for letter in letters if not font.get_char_index(ord(letter)))


@cache
def _fonts_with(letters: str) -> list[str]:
    """Return the names of some installed fonts that between them have the letters."""
    if not letters:
        return []
    lacks = {}
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        is_regular = font.style == "normal" and font.weight in (400, 500, "normal")
        has_only_boxes = font.name.replace(" ", "").startswith("LastResort")
        if is_regular and not has_only_boxes:
            with suppress(OSError, RuntimeError):  # The font's file is gone or damaged.
                lacks[font.name] = set(_missing_letters(letters, font.fname))
    names = []
    missing = set(letters)
    for name in sorted(lacks, key=lambda name: len(lacks[name])):
        if missing - lacks[name]:
            names.append(name)
            missing &= lacks[name]
    if missing:
        logger.warning(
            "No installed font has the letters %s, so figures show boxes for them. Install one, "
            "such as Noto Sans CJK for Japanese, delete %s, and run `cssim report`.",
            "".join(letter for letter in letters if letter in missing),
            f"{mpl.get_cachedir()}/fontlist*.json",
            extra={"keep": True},
        )
    return names


def look(index: int) -> dict[str, Any]:
    """Return the colour and marker of a study's design number `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def wrap(text: str, width: int, most_lines: int = 3) -> str:
    """Return text on a few lines of `width` letters, with no break at an equals sign."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    joined = printable.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    return textwrap.fill(
        joined, width, max_lines=most_lines, placeholder="...", break_on_hyphens=False
    )


def panels(
    figure: Figure, count: int, size: tuple[float, float] | None = None, columns: int | None = None
) -> list[Axes]:
    """Size a figure for `count` panels, each of `size` inches with its labels, and return them."""
    columns = min(count, columns or (2 if count == 4 else 3))
    rows = math.ceil(count / columns)
    width, height = size or _PANEL_INCHES[min(columns, 3)]
    figure.set_size_inches(columns * width, rows * height)
    figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.08)
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[index]) for index in range(count)]


def fix_layout(figure: Figure) -> None:
    """Place the panels now, and not again for every format that is saved."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def add_legend(where: Figure | Axes, handles: dict[str, Any]) -> None:
    """Put a legend below a figure's panels, enlarging it, or add to the legend of some axes."""
    labels = [wrap(label, _LEGEND_LETTERS) for label in handles]
    if isinstance(where, Axes):
        entries = {}
        if earlier := where.get_legend():
            texts = [text.get_text() for text in earlier.get_texts()]
            entries = dict(zip(texts, earlier.legend_handles, strict=True))
        _legend(where, entries | dict(zip(labels, handles.values(), strict=True)), frameon=True)
        return
    longest = max(len(line) for label in labels for line in label.split("\n"))
    fitting = int(where.get_figwidth() / (_HANDLE_INCHES + _LETTER_INCHES * longest))
    legend = _legend(
        where,
        dict(zip(labels, handles.values(), strict=True)),
        loc="outside lower center",
        ncols=max(1, fitting),
    )
    add_missing_fonts(where)
    where.set_figheight(where.get_figheight() + legend.get_window_extent().height / where.dpi)


def _legend(where: Figure | Axes, entries: dict[str, Any], **options: Any) -> Legend:
    # Matplotlib hides an entry whose label starts with "_", unless the label is set afterwards.
    legend = where.legend(entries.values(), ["x"] * len(entries), fontsize=9, **options)
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
    return legend


def log_axis(axes: Axes, name: str, values: Sequence[float] | np.ndarray) -> None:
    """Make the "x" or "y" axis logarithmic, if the values span a factor of five or more.

    If some values are zero, the axis is linear between zero and the smallest of the others.
    """
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    positive = finite[finite > 0]
    if not len(positive) or finite.min() < 0 or positive.max() < 5 * positive.min():
        return
    axis = getattr(axes, f"{name}axis")
    set_scale = getattr(axes, f"set_{name}scale")
    decades = math.log10(positive.max()) - math.log10(positive.min())
    if len(positive) == len(finite):
        set_scale("log")
        multiples = (1, 2, 5) if decades < 2.5 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=multiples, numticks=9))
    else:
        linear_part = 10 ** math.floor(math.log10(positive.min()))
        set_scale("symlog", linthresh=linear_part, linscale=max(0.4, decades / 12))
        axis.get_major_locator().set_params(numticks=8)
        getattr(axes, f"set_{name}lim")(-0.3 * linear_part, 2 * positive.max())
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(ticker.NullLocator())
