"""Signs that a table would be misread. Each check raises an error that says how to go on."""

import math
import re
from collections.abc import Sequence

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.tables.patterns import EVIDENCE, are_classes, is_ramp
from cssim.files.tables.spelling import is_missing, is_value, parse_number
from cssim.files.tables.table import Table

#: A number with a unit or a mark: $5, <0.1, 12%, 4.5-, "1.5 mm".
_DECORATED_NUMBER = re.compile(
    r"[-+]?[$€£<>]\s?-?[\d.,]+|[-+]?[\d.,]+\s?[-%$€£]|[-+]?\d*[.,]\d+\s?\D{1,4}"
)
_SUMMARY_WORD = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)

#: The character of a column is judged on about this many of its cells.
_CELLS_TO_JUDGE = 200
#: A row of totals matches the sums to this share of a column's spread, which allows for rounding.
_TOTALS_TOLERANCE = 0.05
#: Among whole numbers, classes stand out by having this many times fewer values than a sample.
_FEWER_VALUES = 3
#: From this many pixels on, a width that is one more than a square is unlikely to be chance.
_SMALLEST_IMAGE = 64


def refuse_summary_row(table: Table, names: Sequence[str]) -> None:
    """Refuse a last row of totals or means, known by its name or by the sums of columns `names`."""
    for cells in table.words.values():
        if _SUMMARY_WORD.fullmatch(cells[-1]) and cells[-1] not in cells[:-1]:
            raise InputError(
                f"its last row, {str(cells[-1])!r}, is a summary such as the totals, "
                "not a signal: delete it"
            )
    numeric = set(table.numeric).intersection(names)
    if len(numeric) > 1 and len(table.numbers) > EVIDENCE / 2:
        in_signal = np.array([name in numeric for name in table.numeric])
        if _ends_in_totals(table.numbers, in_signal):
            raise InputError("its last row holds the totals of the rows above it: delete it")


@np.errstate(all="ignore")
def _ends_in_totals(numbers: Array, in_signal: Array) -> bool:
    """Say whether the last row is the sum of the others, in the columns that are marked."""
    last = numbers[-1, in_signal]
    # Most tables are cleared by their first rows alone: a total stands out from its terms.
    if not (abs(last) > abs(numbers[:-1][:_CELLS_TO_JUDGE, in_signal]).max(axis=0)).any():
        return False
    above = numbers[:-1]
    error = abs(above.sum(axis=0)[in_signal] - last)
    spread = above[:_CELLS_TO_JUDGE, in_signal].std(axis=0)
    tolerance = _TOTALS_TOLERANCE * spread + 1e-9 * abs(last)
    return bool(np.isfinite(tolerance).all() and (error <= tolerance).all())


def refuse_hidden_numbers(name: str, cells: Array) -> None:
    """Refuse a column that was taken for text, but holds numbers with units or many gaps."""
    way_out = f"Leave it out with drop (--drop {name!r}), or correct it"
    others = [cell for cell in cells[:_CELLS_TO_JUDGE].tolist() if not is_value(cell)]
    if others and all(map(_DECORATED_NUMBER.fullmatch, others)):
        raise InputError(
            f"column {name} holds numbers with units or marks, such as {others[0]}. {way_out}"
        )
    gaps = _gaps_among_numbers(cells)
    if gaps:
        row = np.isin(cells, gaps).argmax()
        raise InputError(f"column {name} has no value for signal {row + 1}. {way_out}")


def refuse_missing_labels(name: str, cells: Array) -> None:
    """Refuse a column of labels with a gap. Among words, "NA" or "none" may be a class."""
    missing = np.isin(cells, ["", *_gaps_among_numbers(cells)])
    if missing.any():
        row = missing.argmax()
        hint = "; if that row holds totals or means, delete it" if row == len(cells) - 1 else ""
        raise InputError(f"column {name} has no label for signal {row + 1}{hint}")


def _gaps_among_numbers(cells: Array) -> list[str]:
    """Return the spellings of missing values in a column whose other cells are all numbers."""
    distinct = set(cells.tolist())
    if all(is_missing(cell) or parse_number(cell, ".") is not None for cell in distinct):
        return list(filter(is_missing, distinct))
    return []


def only_first_is_ramp(columns: Sequence[Array]) -> bool:
    """Say whether the first of two long real columns goes in equal steps, and the second not."""
    if len(columns) < 2 or len(columns[0]) < EVIDENCE or columns[0].dtype.kind != "f":
        return False
    return is_ramp(columns[0]) and not is_ramp(columns[1])


def ask_about_axis(values: Array, names: Sequence[str]) -> None:
    """Ask about a first column without a name that goes in equal steps."""
    if only_first_is_ramp(list(values.T[:2])):
        raise InputError(
            f"{names[0]} goes in equal steps, so it could be an axis or part of each signal. "
            f"Say drop: {names[0]} (--drop {names[0]}), with samples_axis: 1 if each other column "
            f"is a signal; or keep it with {_keep_all(names)}"
        )


def ask_about_classes(values: Array, names: Sequence[str]) -> None:
    """Ask about a first or last column that looks like classes, unlike the other columns."""
    n, width = values.shape
    if n < EVIDENCE or width < 3 or values.dtype.kind == "c":
        return
    sample = values[:: math.ceil(n / _CELLS_TO_JUDGE)]
    mostly_decimals = 2 * np.count_nonzero((sample % 1).any(axis=0)) > width
    n_pixels = width - 1
    image_and_one_more = n_pixels >= _SMALLEST_IMAGE and math.isqrt(n_pixels) ** 2 == n_pixels
    for edge, neighbour in ((0, 1), (-1, -2)):
        classes = np.unique(values[:, edge])
        if not are_classes(classes) or not 1 < len(classes) <= n / 2:
            continue
        consecutive = classes[-1] - classes[0] < 2 * len(classes)
        few = _FEWER_VALUES * len(classes) <= len(np.unique(values[:, neighbour]))
        if mostly_decimals or image_and_one_more or (consecutive and few):
            name = names[edge]
            raise InputError(
                f"{name} could be labels or part of each signal. Say labels: {name} "
                f"(--labels {name}), or leave it out with drop, or keep it with {_keep_all(names)}"
            )


def _keep_all(names: Sequence[str]) -> str:
    """Return the option that makes all these columns the signal."""
    span = f"{names[0]}:{names[-1]}"
    return f"columns: '{span}' (--columns '{span}')"
