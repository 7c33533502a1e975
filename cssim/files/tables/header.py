"""Which of a table's first rows names its columns, and where its data begins."""

from itertools import pairwise

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.tables.patterns import EVIDENCE, INDEX_NAME, LABEL_NAME, is_monotonic, is_ramp
from cssim.files.tables.spelling import MISSING, NUMBER, PLAIN_NUMBER, is_value

#: The index of a row's first line, and its cells.
Row = tuple[int, list[str]]

#: Numbers that are all this many times the data's median size are not of the data's kind.
_OTHER_MAGNITUDE = 10
#: A row of numbers is judged to be a header only against at least this many rows below it.
_ROWS_TO_COMPARE = 3


def find_header(
    top: list[Row], numeric: list[bool], header: bool | None
) -> tuple[list[str] | None, int]:
    """Return the header's cells, if there is one, and the position of the first row of data.

    Parameters
    ----------
    top : list of Row
        The table's first rows.
    numeric : list of bool
        Which columns hold numbers.
    header : bool or None
        The user's word on whether the table has a header.
    """
    width = len(numeric)
    first_data = 0
    candidates: list[Row] = []
    for k, (line, cells) in enumerate(top):
        if _is_text_row(cells, numeric, below_header=bool(candidates)):
            first_data = k + 1
            # A title fills few cells, and a header most.
            if 2 * sum(map(bool, cells)) > width or (len(cells) == width and cells[0] == ""):
                candidates.append((line, _without_comment_mark(cells, width)))
        elif len(cells) >= width:
            has_names = any(len(names) == width and at == line - 1 for at, names in candidates)
            if has_names or header is False or k + 1 == len(top):
                break
            if header or _numbers_are_header(line, cells, top[k + 1 :]):
                return cells, k + 1
            break
    if not candidates or header is False:
        return None, first_data

    def merit(k: int) -> tuple[bool, bool, int]:
        line, cells = candidates[k]
        familiar = any(map(LABEL_NAME.fullmatch, cells)) or bool(INDEX_NAME.fullmatch(cells[0]))
        # Adjacent rows tie on `line - k`, and the upper one wins, since units come below names.
        return len(cells) == width, familiar, line - k

    best = max(range(len(candidates)), key=merit)
    return candidates[best][1], first_data


def has_index(body: list[Row]) -> bool:
    """Say whether the first column could name the rows: distinct words, or rising counts."""
    cells = [row[0] for _, row in body]
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(is_value, cells))


def _is_text_row(cells: list[str], numeric: list[bool], below_header: bool) -> bool:
    """Say whether a row is a title, a header of words or a row of units, and not data."""
    if below_header and set(cells) <= {"", "-"}:  # A dash stands for no unit.
        return True
    filled = [cell for cell, is_numeric in zip(cells, numeric, strict=False) if is_numeric and cell]
    if filled and all(map(MISSING.fullmatch, filled)):
        return False
    return not any(map(NUMBER.fullmatch, filled))


def _without_comment_mark(cells: list[str], width: int) -> list[str]:
    """Return a header without the "#" that NumPy writes before it."""
    if cells[0] == "#" and len(cells) > width:
        return cells[1:]
    return [cells[0].lstrip("# "), *cells[1:]]


def _numbers_are_header(line: int, cells: list[str], below: list[Row]) -> bool:
    """Say whether a row with numbers in it is a header, or ask if it could also be a signal."""
    numbers = [cell for cell in cells if is_value(cell)]
    words = [cell for cell in cells if not is_value(cell)]
    values = _plain_values(numbers)
    if not words and len(numbers) > 2 and not is_monotonic(values):
        return False
    later_cells = {cell for _, row in below for cell in row}
    has_decimals = [not cell.lstrip("-").isdecimal() for cell in later_cells if is_value(cell)]
    mostly_decimals = 2 * sum(has_decimals) > len(has_decimals)
    later_rows = [_plain_values(row[-len(numbers) :]) for _, row in below]
    counts_from_zero = len(numbers) > 1 and numbers == [str(k) for k in range(len(numbers))]
    like_axis = _could_be_axis(values, later_rows, mostly_decimals)

    # An empty first cell stands above an index, unless it is a signal's missing value.
    if cells[0] == "" and all(words[1:]):
        return counts_from_zero or like_axis or has_index(below)
    # A word that comes again further down is a label, so this row is data.
    if not all(words) or not later_cells.isdisjoint(words):
        return False
    if words and all(LABEL_NAME.fullmatch(word) or INDEX_NAME.fullmatch(word) for word in words):
        return True
    # pandas names its columns 0, 1, 2, ...
    if counts_from_zero and (
        like_axis or all(has_decimals) or (len(numbers) > 2 and any(has_decimals))
    ):
        return True
    # A word above a column of numbers is its name, unless it is a slip in a row of numbers.
    _, next_row = below[0]
    column_names = {
        cell
        for cell, under in zip(cells, next_row, strict=False)
        if not is_value(cell) and is_value(under)
    }
    in_order = len(values) > 2 and is_monotonic(values)
    if len(column_names) > len(numbers) or (len(column_names) > 1 and in_order):
        return True
    if like_axis and (column_names or _is_surely_axis(values, later_rows)):
        return True

    # Any two numbers are in equal steps, so two are judged together with the next row.
    following = _plain_values(next_row if len(numbers) > 2 else numbers + next_row)
    alone_in_steps = is_ramp(values) and not is_ramp(following)
    if like_axis or (alone_in_steps and (counts_from_zero or (words and len(numbers) >= 4))):
        shown = ", ".join(cells if len(cells) <= 4 else [*cells[:4], "..."])
        raise InputError(
            f"line {line + 1} ({shown}) could be a header or a signal. "
            "Say header: true (--header) or header: false (--no-header)"
        )
    return False


def _plain_values(cells: list[str]) -> Array:
    """Return the plain real numbers among the cells."""
    plain = filter(PLAIN_NUMBER.fullmatch, cells)
    return np.array([float(cell.replace(",", ".")) for cell in plain])


def _could_be_axis(values: Array, rows: list[Array], mostly_decimals: bool) -> bool:
    """Say whether numbers run in order, as wavelengths do, and are unlike the rows below them."""
    if len(values) < 3 or not is_monotonic(values):
        return False
    is_long = len(values) >= EVIDENCE
    if is_long and is_ramp(values):
        return not is_ramp(rows[0][1:])
    if abs(values).max() <= 1:  # A row of a transform, such as a cosine, may well be in order.
        return False
    if 2 * sum(map(is_monotonic, rows)) >= len(rows):  # The signals themselves are in order.
        return is_long and _has_other_magnitude(values, rows)
    if is_long:
        return True
    only_whole_row = mostly_decimals and not (values % 1).any()
    return len(rows) >= EVIDENCE and (only_whole_row or _has_other_magnitude(values, rows))


def _is_surely_axis(values: Array, rows: list[Array]) -> bool:
    """Say whether numbers that could be an axis are so unlike the data as to leave no doubt."""
    if len(values) < EVIDENCE or len(rows) < _ROWS_TO_COMPARE or abs(values).max() <= 1:
        return False
    if is_ramp(values):
        return not any(map(is_ramp, rows))
    return _has_other_magnitude(values, rows) and not any(map(is_monotonic, rows))


@np.errstate(over="ignore")
def _has_other_magnitude(values: Array, rows: list[Array]) -> bool:
    """Say whether all the values are far larger than the numbers in the rows."""
    # A row's first and last numbers may be an index or a label.
    data = np.concatenate([row[1:-1] for row in rows])
    return len(data) > 0 and abs(values).min() > _OTHER_MAGNITUDE * np.median(abs(data)) > 0
