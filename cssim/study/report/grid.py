"""A figure with a panel for each setting of some swept keys."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cssim.study.report import style
from cssim.study.scenario.captions import caption
from cssim.study.storage.run_record import Row

#: More panels than these would be too small to read on a page.
_MOST_PANELS = 12
_MOST_ACROSS = 4
_MOST_DOWN = 5


def setting_panels(
    figure: Figure,
    rows: list[Row],
    keys: list[str],
    size: tuple[float, float] | None = None,
    columns: int | None = None,
) -> dict[Axes, list[Row]]:
    """Make a titled panel for each setting of the keys, and return the rows of each.

    One key fills the figure line by line. Of several, the last makes the columns of a grid and the
    others its rows. Of too many settings an evenly spread choice is kept, and the figure says so.
    `size` and `columns` are those of `style.panels`.
    """
    values = {key: list(dict.fromkeys(row[key] for row in rows)) for key in keys}
    varied = [key for key in keys if len(values[key]) > 1]
    if len(varied) > 1:
        fitting = [key for key in varied if len(values[key]) <= _MOST_ACROSS]
        last = (fitting or varied)[-1]
        keys = [*(key for key in keys if key != last), last]
        down = _spread(list(itertools.product(*(values[key] for key in keys[:-1]))), _MOST_DOWN)
        across = _spread(values[last], _MOST_ACROSS)
        shown = [(*first, value) for first in down for value in across]
        columns = len(across)
    else:
        shown = _spread(list(itertools.product(*values.values())), _MOST_PANELS)

    settings = defaultdict(list)
    for row in rows:
        settings[tuple(row[key] for key in keys)].append(row)
    if left_out := len(settings.keys() - shown):
        figure.suptitle(f"{left_out:,} more settings are in the tables", size=8)
    panels = dict(zip(style.panels(figure, len(shown), size, columns), shown, strict=True))
    for axes, setting in panels.items():
        axes.set_title(style.wrap(caption(dict(zip(keys, setting, strict=True))), 40))
    return {axes: settings[setting] for axes, setting in panels.items()}


def _spread(items: list[Any], most: int) -> list[Any]:
    return [items[round(k)] for k in np.linspace(0, len(items) - 1, min(most, len(items)))]
