"""The range of a metric's axis, chosen so that a wild curve does not flatten the rest."""

import statistics
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from cssim.core.validation import Array
from cssim.study.report import style
from cssim.tasks.base import Metric

#: How a point beyond the top of the axes is marked.
OUTSIDE: dict[str, Any] = {"marker": "^", "markerfacecolor": "white", "markersize": 7}
#: A curve is wild if it strays this many times the size of a typical curve beyond one. A linear
#: axis allows more, as a baseline that is several times worse than the others is a usual result.
_WILD_ON_LOG = 2
_WILD_ON_LINEAR = 8
#: The space above and below the curves, as a share of their range.
_MARGIN = 0.06
_INSET = _MARGIN / 2


def fit(
    axes: Axes, curves: list[tuple[Array, Array, Array]], metric: Metric, target: float | None
) -> None:
    """Scale the y axis for curves that are yet to be drawn, each as its mean, low and high."""
    means = [mean[np.isfinite(mean)] for mean, _, _ in curves]
    # A rate cannot be wild, as it lies between 0 and 1.
    kept = means if metric.kind == "rate" else _without_wild(means, metric.log)
    drawn_before = axes.get_ylim() if axes.has_data() else []
    values = np.concatenate([*kept, [] if target is None else [target], drawn_before])
    if not len(values):
        return
    # A small error rate would lie on the floor of a linear axis, just where its target is.
    is_small_rate = metric.kind == "rate" and target is not None and not metric.higher_is_better
    if metric.log or is_small_rate:
        style.log_axis(axes, "y", values)
    if axes.get_yscale() == "symlog":  # `log_axis` has set the limits.
        return
    scale = axes.yaxis.get_transform()
    bottom, top = scale.transform([values.min(), values.max()])
    # The intervals of the points in view may widen the axis, but only so far.
    size = 1 if axes.get_yscale() == "log" else max(abs(bottom), abs(top))
    reach = max(top - bottom, size) / 3 or 1
    ends = [
        end[np.isfinite(end) & (values.min() <= mean) & (mean <= values.max())]
        for mean, *interval in curves
        for end in interval
    ]
    wanted = scale.transform(np.concatenate([values, *ends])).clip(bottom - reach, top + reach)
    margin = _MARGIN * (np.ptp(wanted) or reach)
    axes.set_ylim(*scale.inverted().transform([wanted.min() - margin, wanted.max() + margin]))


def mark_outside(axes: Axes, x: Array, y: Array, colour: str) -> bool:
    """Mark the points that lie beyond the top or the bottom, and return whether there are any."""
    bottom, top = axes.get_ylim()
    for outside, height, marker in [(y > top, 1 - _INSET, "^"), (y < bottom, _INSET, "v")]:
        if outside.any():
            look: Any = OUTSIDE | {"marker": marker, "color": colour, "ls": "", "zorder": 5}
            heights = np.full(outside.sum(), height)
            axes.plot(x[outside], heights, transform=axes.get_xaxis_transform(), **look)
    return bool(np.any((y > top) | (y < bottom)))


def _without_wild(curves: list[Array], log: bool) -> list[Array]:
    """Return the values of each curve; of a wild one, only those near the typical curve.

    The typical curve runs from the median of the curves' minima to that of their maxima. Its size
    is at least a decade on a logarithmic axis, and at least its distance from zero on a linear one.
    """
    heights = [np.log10(np.where(curve > 0, curve, np.nan)) if log else curve for curve in curves]
    present = [height for height in heights if np.isfinite(height).any()]
    if not present:
        return curves
    bottom = statistics.median_high(map(np.nanmin, present))
    top = statistics.median_low(map(np.nanmax, present))
    bottom, top = sorted((bottom, top))
    size = max(top - bottom, 1 if log else max(abs(bottom), abs(top)))
    if not size:
        return curves
    kept = []
    for curve, height in zip(curves, heights, strict=True):
        stray = np.maximum(height - top, bottom - height) / size
        is_wild = np.any(stray > (_WILD_ON_LOG if log else _WILD_ON_LINEAR))
        kept.append(curve[stray <= 0.5] if is_wild else curve)
    return kept
