"""Reading one channel of a long recording, from any format."""

from collections.abc import Sequence

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.contents import shape_text, shortlist
from cssim.files.formats import is_table, opened, read_table, reading
from cssim.files.tables.checks import refuse_hidden_numbers
from cssim.files.tables.columns import index_columns
from cssim.files.tables.patterns import COUNTER_NAME, TIME_NAME, is_sorted
from cssim.files.tables.table import Table, TableOptions
from cssim.files.write import AnyPath, as_path

# A step in time is a gap if it is half as long again as nearly all steps. Rounded times make
# steps of two lengths, which may differ twofold, so a frequent step must be longer still.
_RARE_GAP = 1.5
_NEARLY_ALL = 0.99
_FREQUENT_GAP = 2.5


def read_channel(
    path: AnyPath, channel: str | int | None, key: str | None, options: TableOptions
) -> tuple[Array, str]:
    """Return the (T,) samples of one channel, and a remark that names it if there are others.

    `channel` is a name, or a position from 0. By default it is the first.
    """
    if is_table(as_path(path)):
        with reading(path) as file:
            table = read_table(file, options)
            return _table_channel(table, key if channel is None else channel)
    with opened(path, options) as contents:
        entry = contents.select(key)
        return array_channel(entry.read_numbers(), channel, entry.column_names)


def array_channel(
    array: Array, channel: str | int | None, names: Sequence[str] | None = None
) -> tuple[Array, str]:
    """Return one channel of an array in which time runs along the longer axis, and a remark."""
    if array.ndim > 2:
        array = array.squeeze()
    if array.ndim > 2 or not array.size:
        raise InputError(
            f"a recording has samples, or samples by channels, not {shape_text(array.shape)}"
        )
    channels = np.atleast_2d(array)
    if names is not None or len(channels) > channels.shape[1]:
        channels = channels.T
    names = names or [str(k) for k in range(len(channels))]
    position = _position(channel, names)
    samples = channels[position]
    finite = np.isfinite(samples)
    if not finite.all():
        raise InputError(
            f"the recording has a gap: {np.count_nonzero(~finite):,} of its samples are missing or "
            f"infinite, the first at index {finite.argmin():,}. Give a stretch without gaps"
        )
    return samples, _remark(names[position], names)


def _table_channel(table: Table, channel: str | int | None) -> tuple[Array, str]:
    """Return one column of a table, after checking that its times, if any, have no gap."""
    clock = _clock(table)
    not_channels = {clock, *index_columns(table)}
    names = [name for name in table.numeric if name not in not_channels]
    if isinstance(channel, str) and channel in table.columns:
        name = channel
    elif names:
        name = names[_position(channel, names)]
    else:
        for name, cells in table.words.items():
            refuse_hidden_numbers(name, cells)
        raise InputError("it has no column of numbers besides times and an index")
    samples = table.take([name]).ravel()
    if clock is not None and clock != name:
        _refuse_gaps(table, clock)
    elif table.empty_line is not None:
        raise InputError(
            f"line {table.empty_line + 1} is empty, which may be a gap in the recording. "
            "If no sample is missing there, delete the line"
        )
    return samples, _remark(name, names)


def _clock(table: Table) -> str | None:
    """Return the column of times: one that is named so, or else a first column in order."""
    for name in table.columns:
        if TIME_NAME.fullmatch(name.strip("'")):  # PhysioNet's exports put names in quotes.
            return name
    first = next(iter(table.columns), None)
    if first is None or len(table.columns) == 1:
        return None
    if first in table.words:
        return first if _dates_as_seconds(table.words[first]) is not None else None
    values = table.columns[first]
    in_order = values.dtype.kind == "f" and is_sorted(values)
    return first if in_order or COUNTER_NAME.fullmatch(first) else None


def _dates_as_seconds(cells: Array) -> Array | None:
    """Return ISO dates and times, or times of day, in seconds; None for any other text."""
    import pandas as pd

    try:
        times = pd.to_datetime(cells, format="ISO8601", utc=True)
    except ValueError:
        try:
            times = pd.to_timedelta(cells)
        except ValueError:
            return None
    return np.asarray((times - times[0]).total_seconds())


def _refuse_gaps(table: Table, clock: str) -> None:
    """Refuse a table whose times jump, since a window across the jump would be no real signal."""
    cells = table.columns[clock]
    times = _dates_as_seconds(cells) if clock in table.words else cells.real
    if times is None:
        return
    steps = np.diff(times)
    forward = steps[steps > 0]
    if not len(forward):
        jumps = steps < 0
    else:
        longest = min(
            _RARE_GAP * np.quantile(forward, _NEARLY_ALL, method="lower"),
            _FREQUENT_GAP * np.median(forward),
        )
        jumps = (steps < 0) | (steps > longest)
    if jumps.any():
        row = int(jumps.argmax())
        raise InputError(
            f"the recording has a gap or is out of order: {clock} jumps from {cells[row]} to "
            f"{cells[row + 1]} after sample {row + 1:,}. Give a stretch without gaps, in order"
        )


def _position(channel: str | int | None, names: Sequence[str]) -> int:
    """Return the position of the channel that is given by its name or position."""
    if channel is None:
        return 0
    if isinstance(channel, str) and channel in names:
        return names.index(channel)
    if str(channel).isdecimal() and int(channel) < len(names):
        return int(channel)
    raise InputError(f"there is no channel {channel!r}; the channels are {shortlist(names)}")


def _remark(name: str, names: Sequence[str]) -> str:
    others = [other for other in names if other != name]
    return f"channel {name}; left out: {shortlist(others)}" if others else ""
