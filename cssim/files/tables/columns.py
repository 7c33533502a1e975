"""Which of a table's columns are the signal, which the labels, and which are left out."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.contents import Contents, Convention, StoredArray, shortlist
from cssim.files.tables import checks
from cssim.files.tables.patterns import (
    COUNTER_NAME,
    EVIDENCE,
    INDEX_NAME,
    LABEL_NAME,
    SPECTRAL_NAME,
    TIME_NAME,
    are_classes,
    is_count,
    is_monotonic,
    is_sorted,
)
from cssim.files.tables.spelling import NUMBER
from cssim.files.tables.table import Table, TableOptions

#: Names that differ only in a number, as in band1, band2, ..., form a series from this many on.
_SERIES_LENGTH = 4
#: Where series make up this share of the columns of numbers, the rest are not part of the signal.
_SERIES_SHARE = 0.75
#: The letters in the name of a column that is named by its wavelength or frequency.
_WAVELENGTH_STEMS = {"", "nm", "um", "\N{GREEK SMALL LETTER MU}m", "cm", "hz"}


def table_contents(table: Table, options: TableOptions) -> Contents:
    """Sort a table's columns into signal, labels and the rest."""
    dropped = set(table.resolve(options.drop))
    chosen = [name for name in table.resolve(options.columns) if name not in dropped]
    indices = index_columns(table)
    taken = {*dropped, *chosen}
    label = _label_column(table, [name for name in table.columns if name not in taken], indices)
    set_apart = {*dropped, *indices, label}
    candidates = [name for name in table.columns if name not in set_apart]
    axis = _axis_column(table, indices)
    convention = _convention(table, axis, label, candidates)
    rows_are_signals = options.rows_are_signals and convention == "rows"

    vectors = [name for name in table.vectors if name not in dropped]
    if options.columns is not None:
        candidates = []
    elif vectors:
        candidates = []
        chosen = vectors
    else:
        if rows_are_signals:
            candidates = _without_other_quantities(table, candidates)
        chosen = [name for name in candidates if name not in table.words]

    def signals(without: Collection[str]) -> StoredArray:
        names = [name for name in chosen if name not in without]
        if options.columns is None and len(set(names) & set(vectors)) > 1:
            raise InputError(
                f"several columns hold lists: {shortlist(names)}. Choose with columns (--columns)"
            )
        checks.refuse_summary_row(table, names)
        for name in [*candidates, label] if candidates else ():
            if name in table.words and name not in without and not LABEL_NAME.fullmatch(name):
                checks.refuse_hidden_numbers(name, table.words[name])
        if not names:
            raise InputError("it has no column of numbers besides labels and an index")
        values = table.take(names)
        if options.columns is None and not vectors:
            if table.header is None:
                checks.ask_about_axis(values, names)
            if rows_are_signals and label is None and not without:
                checks.ask_about_classes(values, names)
        named = all(table.titles[name] == name for name in names) and table.header and not vectors
        return replace(
            StoredArray.of(values),
            column_names=tuple(names) if named else None,
            row_names=None if convention == "rows" else tuple(map(str, table.columns[str(axis)])),
        )

    entries = {
        name: StoredArray(values.shape, partial(_read_column, table, name, name == label))
        for name, values in table.columns.items()
    }
    entries |= {name: StoredArray.of(values) for name, values in table.vectors.items()}
    in_signal = set(chosen)
    left_out = tuple(
        name
        for name in table.names
        if name not in in_signal and (name in entries or (table.header and table.titles[name]))
    )
    if label is not None and not _holds_classes(table.columns[label]):
        return Contents(entries, convention, signals, None, left_out)
    return Contents(entries, convention, signals, label, left_out)


def index_columns(table: Table) -> set[str]:
    """Return the names of the columns that name, count or time the rows."""
    found = set()
    past_first_number = False
    for name, values in table.columns.items():
        title = table.titles[name]
        is_real = values.dtype.kind == "f"
        named_like_axis = any(p.fullmatch(title) for p in (TIME_NAME, SPECTRAL_NAME, COUNTER_NAME))
        if INDEX_NAME.fullmatch(title) and not LABEL_NAME.fullmatch(title):
            # A column without a name is an index if it comes first, or counts the rows.
            if title or not past_first_number or (is_real and is_count(values)):
                found.add(name)
        elif is_real and named_like_axis and is_sorted(values):
            found.add(name)
        past_first_number = past_first_number or name not in table.words
    rest = [name for name in table.numeric if name not in found]
    leading = [table.columns[name] for name in rest[:2]]
    if checks.only_first_is_ramp(leading) and is_count(leading[0]):
        found.add(rest[0])
    return found


def _label_column(table: Table, names: list[str], indices: Collection[str]) -> str | None:
    """Return the one among `names` that is named like labels, or else the one column of words."""
    for name in names:
        if LABEL_NAME.fullmatch(name):
            return name
    by_lower_case = {name.lower(): name for name in names}
    has_x = any(name.lower() == "x" for name in table.names)
    if "y" in by_lower_case and not (has_x and not table.vectors):
        return by_lower_case["y"]
    words = [name for name in names if name in table.words and name not in indices]
    if len(words) > 1:  # Classes repeat, which remarks and dates seldom do.
        words = [name for name in words if _repeats(table.words[name])]
    return words[0] if len(words) == 1 else None


def _repeats(cells: Array) -> bool:
    """Say whether a column has no gaps and several values, each used twice on average."""
    return "" not in cells and 1 < len(set(cells)) <= len(cells) / 2


def _axis_column(table: Table, indices: Collection[str]) -> str | None:
    """Return the column of wavelengths or times along which signals could run down the table."""
    for name in table.numeric:
        if name not in indices:
            break
        values = table.columns[name]
        named = SPECTRAL_NAME.fullmatch(name) or TIME_NAME.fullmatch(name)
        if named and len(values) >= EVIDENCE and is_monotonic(values):
            return name
    return None


def _convention(table: Table, axis: str | None, label: str | None, names: list[str]) -> Convention:
    """Return whether the signals are a table's rows or its columns, if that is evident."""
    if axis is None or (label is not None and _holds_classes(table.columns[label])):
        return "rows"
    if SPECTRAL_NAME.fullmatch(axis):
        return "columns"
    # Beside a column of times, each row may be a snapshot, or each column a trace. A wide table,
    # or one whose columns are named by numbers such as wavelengths, holds snapshots.
    is_wide = len(names) >= len(table.numbers)
    return "rows" if is_wide or any(map(NUMBER.fullmatch, names)) else "ambiguous"


def _without_other_quantities(table: Table, names: list[str]) -> list[str]:
    """Leave out columns such as "brix" that stand beside a series such as 400, 410, 420, ..."""
    stems = {name: _stem(table.titles[name]) for name in names}
    numeric = [name for name in names if name not in table.words]
    counts = Counter(stems[name] for name in numeric)
    series = {stem for stem, count in counts.items() if count >= _SERIES_LENGTH}
    # Wavelengths are plainly a spectrum, however many other columns there are.
    spectra = series & _WAVELENGTH_STEMS
    share = sum(counts[stem] for stem in series) / max(len(numeric), 1)
    all_named = all(table.titles[name] for name in numeric)
    if all_named and (spectra or share >= _SERIES_SHARE):
        return [name for name in names if stems[name] in (spectra or series)]
    return names


def _stem(title: str) -> str:
    """Return the letters of a column's name, which the columns of a series share."""
    return "" if NUMBER.fullmatch(title) else re.sub(r"[\W\d_]", "", title).casefold()


def _read_column(table: Table, name: str, is_label: bool) -> Array:
    """Return one column that serves as labels or parameters."""
    if name in table.words:
        values = table.words[name]
        checks.refuse_missing_labels(name, values)
    else:
        values = table.take([name]).ravel()
    numbers = _as_floats(values) if is_label else None
    if numbers is None or not are_classes(numbers) or abs(numbers).max() >= 2**53:
        return values
    # Labels become integers unless two of them, such as 007 and 7, would become one.
    return numbers.astype(int) if len(set(numbers)) == len(set(values)) else values


def _holds_classes(values: Array) -> bool:
    """Say whether a label column holds classes, and not dates, file names or a measurement."""
    n_distinct = len(set(values.tolist()))
    if n_distinct == len(values) >= EVIDENCE:
        return False
    numbers = _as_floats(values)
    if numbers is None or are_classes(numbers[np.isfinite(numbers)]):
        return True
    return 2 * n_distinct <= len(values)


def _as_floats(values: Array) -> Array | None:
    """Return a column as real numbers, or None if it holds anything else."""
    try:
        return None if values.dtype.kind == "c" else values.astype(float)
    except ValueError:
        return None
