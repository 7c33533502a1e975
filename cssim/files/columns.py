"""Which of a table's columns are the signal, which the labels, and which only tell rows apart."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.spelling import MISSING, is_value, parse_number

LABEL_NAME = re.compile(
    r"(labels?|class(es)?|targets?|category)(.?(id|name))?|digit|species", re.IGNORECASE
)
INDEX_NAME = re.compile(
    r"(?i:|unnamed: [\d.]+|\.\.\.1|level_\d|index|idx|name|sample(.?id)?|(.*[ ._-])?id)"
    r"|.*[a-z]I[Dd]"
)
_AXIS_NAME = re.compile(
    r"(t|time(.?stamp)?|date|year|day|frame|row|n[or]\.?|wave.?(length|number)|freq(uency)?)"
    r"(\s*[(\[/].*|[ _][a-z]{1,3})?",
    re.IGNORECASE,
)
_DECORATED = re.compile(
    r"[-+]?[$€£<>]\s?-?[\d.,]+|[-+]?[\d.,]+\s?[-%$€£]|[-+]?\d*[.,]\d+\s?\D{1,4}"
)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
#: So many values do not rise in order, or all differ, by chance.
MANY = 8


def are_classes(values: Array) -> bool:
    """Say whether values could be class labels: text or whole numbers."""
    return values.dtype.kind in "biuSU" or (values.dtype.kind == "f" and not (values % 1).any())


def is_ordered(values: Array) -> bool:
    """Say whether real numbers only rise, or only fall."""
    return len(values) > 1 and bool(
        (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    )


def is_ramp(values: Array) -> bool:
    """Say whether real numbers rise, or fall, in equal steps."""
    steps = np.abs(np.diff(values / 2))
    return is_ordered(values) and bool(0.99 * steps.max() <= steps.min())


def index_columns(columns: Mapping[str, Array], given: Mapping[str, str]) -> set[str]:
    """Return the columns that name, count or time the rows. `given` has each one's header cell."""
    numeric = [name for name, values in columns.items() if values.dtype.kind in "fc"]
    found, place = set(), {name: k for k, name in enumerate(given)}
    for name, values in columns.items():
        first = not numeric or place[name] <= place[numeric[0]]
        real = values.dtype.kind == "f"
        if INDEX_NAME.fullmatch(given[name]) and not LABEL_NAME.fullmatch(given[name]):
            if given[name] or first or (real and _counts(values)):
                found.add(name)
        elif _AXIS_NAME.fullmatch(given[name]) and real and _is_sorted(values):
            found.add(name)
    rest = [name for name in numeric if name not in found]
    if _leads_evenly([columns[name] for name in rest[:2]]) and _counts(columns[rest[0]]):
        found.add(rest[0])
    return found


def label_column(columns: Mapping[str, Array], indices: Collection[str]) -> str | None:
    """Return the column that is named like labels, or else the one column of words."""
    named = [name for name in columns if LABEL_NAME.fullmatch(name)]
    words = [name for name in columns if columns[name].dtype.kind == "U" and name not in indices]
    if len(words) > 1:  # classes repeat, but not for ever; remarks and dates seldom do so
        words = [name for name in words if _repeats(columns[name])]
    lower = {name.lower(): name for name in columns}
    found = named or ([lower["y"]] if "y" in lower and "x" not in lower else [])
    return next(iter(found or words[: len(words) == 1]), None)


def as_classes(column: Array) -> Array | None:
    """Return a label column, as integers if none would merge; None if it holds no classes."""
    count = len(set(column.tolist()))
    if count == len(column) >= MANY:  # dates, file names, or a quantity to predict
        return None
    with suppress(ValueError):
        values = column.astype(float)
        if abs(values).max() < 2**53 and are_classes(values) and len(set(values)) == count:
            return values.astype(int)
        if 2 * count > len(column) and not are_classes(values):
            return None
    return column


def check_unnamed(numbers: Array, names: list[str], labelled: bool) -> None:
    """Refuse a table without a header whose first or last column is evidently unlike the rest."""
    n, width = numbers.shape
    if n < MANY or numbers.dtype.kind == "c":
        return
    if _leads_evenly(list(numbers.T[:2])):
        raise InputError(
            f"{names[0]} goes in equal steps, so it could be an axis or part of each signal. Put a "
            "header above the table, with the name time over that column if it is to be left out"
        )
    sample = numbers[:: -(-n // 200)]
    decimals = np.count_nonzero(sample % 1, axis=0) > 0
    square = width > 64 and math.isqrt(width - 1) ** 2 == width - 1  # an image and one more
    for k in () if labelled else (0, -1):
        odd = square or (width > 3 and decimals.sum() == width - 1)
        if odd and not decimals[k] and 1 < len(set(sample[:, k])) <= len(sample) / 4:
            raise InputError(
                f"{names[k]} could be labels or part of each signal. Say labels: {names[k]} "
                f"(--labels {names[k]}), or put a header of names above the table"
            )


def check_words(name: str, cells: Array, is_label: bool) -> None:
    """Refuse a text column that hides numbers, a row of totals, or a gap."""
    odd = [str(cell) for cell in cells[:20] if not is_value(cell)]
    if odd and not LABEL_NAME.fullmatch(name) and all(map(_DECORATED.fullmatch, odd)):
        raise InputError(f"column {name} holds numbers with units or marks, such as {odd[0]}")
    if _SUMMARY.fullmatch(cells[-1]) and cells[-1] not in cells[:-1]:
        raise InputError(f"its last row, {str(cells[-1])!r}, is a summary, not a signal: delete it")
    distinct = set(cells.tolist())
    missing = {cell for cell in distinct if not cell or MISSING.fullmatch(cell)}
    numbers = all(parse_number(cell, ".") is not None for cell in distinct - missing)
    gaps = missing if numbers else missing & {""}  # among words, "NA" may be one of them
    if gaps and (is_label or numbers):
        what, first = "label" if is_label else "value", np.isin(cells, list(gaps)).argmax()
        raise InputError(f"column {name} has no {what} for signal {first + 1}")


def _repeats(column: Array) -> bool:
    return "" not in column and 1 < len(set(column)) <= len(column) / 2


def _is_sorted(column: Array) -> bool:
    return is_ordered(column[np.r_[True, column[1:] != column[:-1]]])


def _counts(column: Array) -> bool:
    return bool((np.diff(column) == 1).all())


def _leads_evenly(columns: list[Array]) -> bool:
    """Say whether the first of two long real columns goes in equal steps, and the second not."""
    if len(columns) < 2 or len(columns[0]) < MANY or columns[0].dtype.kind != "f":
        return False
    return is_ramp(columns[0]) and not is_ramp(columns[1])
