"""Turning the cells of a table of text into numbers, however a spreadsheet spells them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.tables.layout import TableLayout, split_rows
from cssim.files.tables.spelling import OTHER_MARK, THOUSANDS, parse_number, why_not_a_number
from cssim.files.tables.table import Table, distinct_names

#: The columns of numbers as one array, and the cells of each other column by its position.
_Body = tuple[Array, dict[int, list[str]]]


def parse_table(lines: Sequence[str], layout: TableLayout) -> Table:
    """Read the rows of a table whose form is known."""
    names = distinct_names(layout.header, len(layout.numeric))
    mark = _decimal_mark(lines, layout)
    faults: dict[str, tuple[int, str]] = {}
    body = _read_regular(lines, layout, mark)
    if body is None:
        body, faults = _read_cell_by_cell(lines, layout, mark, names)
    numbers, cells = body
    numeric = [names[k] for k in layout.number_columns]
    words = {
        names[k]: np.array([normalize("NFC", cell).replace("\xa0", " ") for cell in column])
        for k, column in cells.items()
        if any(column)
    }
    empty_line = _first_empty_line(lines, layout.start, len(numbers))
    return Table(names, layout.header, numeric, numbers, words, faults, mark, empty_line)


def _read_regular(lines: Sequence[str], layout: TableLayout, mark: str) -> _Body | None:
    """Read the usual table at NumPy's speed, or return None if any cell needs a closer look."""
    stripped = (line.rstrip(layout.delimiter + " ") for line in lines[layout.start :])
    body = [line for line in stripped if line]
    replace_commas = mark == "," and layout.delimiter != ","
    if replace_commas:
        if any("." in line for line in body):
            return None
        body = [line.replace(",", ".") for line in body]
    words: dict[int, list[str]] = {k: [] for k in layout.text_columns}

    def set_aside(column: list[str], cell: str) -> int:
        """Keep a cell of text, and give NumPy a number in its place."""
        original = cell.replace(".", ",") if replace_commas else cell
        column.append(original.strip())
        return 0

    converters: Any = {k: partial(set_aside, column) for k, column in words.items()}
    delimiter = None if layout.delimiter == " " else layout.delimiter
    # Whole numbers are parsed faster as integers.
    dtypes = [float] if any("." in line for line in body) else [np.int64, float]
    for dtype in dtypes:
        for column in words.values():
            column.clear()
        try:
            values = np.loadtxt(body, dtype, None, delimiter, converters, quotechar='"', ndmin=2)
        except ValueError:
            continue
        # NumPy leaves the quotes on a cell that has spaces before them.
        quoted = any(cell.startswith('"') for column in words.values() for cell in column)
        if quoted or values.shape[1] != len(layout.numeric) or not np.isfinite(values).all():
            return None
        if words:
            values = values.take(layout.number_columns, axis=1)
        return values.astype(float, copy=False), words
    return None


def _read_cell_by_cell(
    lines: Sequence[str], layout: TableLayout, mark: str, names: list[str]
) -> tuple[_Body, dict[str, tuple[int, str]]]:
    """Read any table, and note the first cell in each column of numbers that is not one."""
    width = len(names)
    number_columns = layout.number_columns
    words: dict[int, list[str]] = {k: [] for k in layout.text_columns}
    faults: dict[str, tuple[int, str]] = {}
    rows = []
    for line, cells in split_rows(lines, layout.delimiter, layout.start):
        if len(cells) > width:
            raise InputError(f"line {line + 1} has {len(cells)} cells, but the table has {width}")
        cells += [""] * (width - len(cells))
        for k, column in words.items():
            column.append(cells[k])
        row = []
        for k in number_columns:
            value = parse_number(cells[k], mark)
            if value is None and names[k] not in faults:
                problem = why_not_a_number(cells[k], mark)
                if line == layout.start and layout.header is None:
                    problem += ". If this line names the columns, say header: true (--header)"
                faults[names[k]] = line, f"line {line + 1}, column {names[k]}: {problem}"
            row.append(math.nan if value is None else value)
        rows.append(np.array(row))
    return (np.array(rows), words), faults


def _first_empty_line(lines: Sequence[str], start: int, n_rows: int) -> int | None:
    """Return the index of the first empty line between rows, unless all are spaced alike."""
    if len(lines) - start <= n_rows + 1 and not lines[-1]:
        return None
    filled = start + np.flatnonzero([bool(line.strip(' \t,;|"')) for line in lines[start:]])
    steps = np.diff(filled)
    if len(steps) == 0 or steps.min() == steps.max():
        return None
    return int(filled[(steps > steps.min()).argmax()]) + 1


def _decimal_mark(lines: Sequence[str], layout: TableLayout) -> str:
    """Return the decimal mark shown by the first number that cannot be read in two ways."""
    body = lines[layout.start :]
    if layout.delimiter == ",":  # A comma inside a cell needs quotes around it.
        has_commas = any('"' in line for line in body)
    else:
        has_commas = any("," in line for line in body)
    # Only a table with semicolons may have points for thousands and no comma anywhere.
    if not has_commas and (layout.delimiter != ";" or not any("." in line for line in body)):
        return "."

    first_doubtful = None
    has_whole_numbers = False
    number_columns = layout.number_columns
    for line, cells in split_rows(lines, layout.delimiter, layout.start):
        for cell in (cells[k] for k in number_columns if k < len(cells)):
            last_mark = max(".,", key=cell.rfind)
            if last_mark not in cell:
                has_whole_numbers = True
            elif not THOUSANDS[last_mark].fullmatch(cell):
                return last_mark
            elif cell.count(last_mark) > 1:
                return OTHER_MARK[last_mark]
            elif first_doubtful is None:
                first_doubtful = line, cell, last_mark
    if first_doubtful is None:
        return "."
    line, cell, mark = first_doubtful
    usual_mark = "," if layout.delimiter == ";" else "."
    if mark != usual_mark and (has_whole_numbers or layout.delimiter == ","):
        raise InputError(
            f"line {line + 1}: in {cell!r}, {mark!r} could mark decimals or thousands. "
            "Save the table with commas between cells, decimal points and no thousands marks"
        )
    return mark
