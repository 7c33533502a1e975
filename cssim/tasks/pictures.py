"""What a task can show besides its metrics. These are data; the report draws them."""

from dataclasses import dataclass, field

from cssim.core.validation import Array

ROWS_TITLE = "Leading rows"


@dataclass(frozen=True)
class Montage:
    """Signals side by side: 1-D ones as lines, 2-D ones as images, complex ones by modulus.

    Attributes
    ----------
    title : str
    rows : dict of str to ndarray of shape (k, *shape)
        One strip for each caption, on a common scale. A single strip is folded into a square.
    """

    title: str
    rows: dict[str, Array]


@dataclass(frozen=True)
class Histogram:
    """Counts (b,) between edges (b + 1,). All designs' histograms of one title share a figure."""

    title: str
    xlabel: str
    counts: Array
    edges: Array


@dataclass(frozen=True)
class Curve:
    """A line through (x, y), such as an ROC. All designs' curves of one title share a figure."""

    title: str
    x: Array
    y: Array
    xlabel: str = field(default="", kw_only=True)
    ylabel: str = field(default="", kw_only=True)
    log_x: bool = field(default=False, kw_only=True)


Picture = Montage | Histogram | Curve
