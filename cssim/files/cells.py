"""Turning a table's cells into numbers, however a spreadsheet spells them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.layout import Layout, rows
from cssim.files.spelling import GROUPS, MISSING, parse_number

Body = tuple[Array, dict[int, list[str]]]


def read_body(lines: Sequence[str], layout: Layout, names: list[str]) -> Body:
    """Return the numeric columns as one array, and the cells of each other column."""
    return _plain_body(lines, layout) or _any_body(lines, layout, names)


def _plain_body(lines: Sequence[str], layout: Layout) -> Body | None:
    """Read the usual table at NumPy's speed, or return None if any cell needs a closer look."""
    blank = layout.delimiter + " "
    body = list(filter(None, (line.rstrip(blank) for line in lines[layout.start :])))
    numeric = layout.columns(numeric=True)
    commas = layout.delimiter != "," and _decimal_mark(lines, layout) == ","
    if commas:
        if any("." in line for line in body):
            return None
        body = [line.replace(",", ".") for line in body]
    words: dict[int, list[str]] = {k: [] for k in layout.columns(numeric=False)}

    def keep(column: list[str], cell: str) -> int:
        column.append((cell.replace(".", ",") if commas else cell).strip())
        return 0

    delimiter = None if layout.delimiter == " " else layout.delimiter
    converters: Any = {k: partial(keep, column) for k, column in words.items()}
    # Whole numbers are parsed faster as such.
    for kind in (float,) if any("." in line for line in body) else (np.int64, float):
        try:
            values = np.loadtxt(body, kind, None, delimiter, converters, quotechar='"', ndmin=2)
        except ValueError:
            for column in words.values():
                column.clear()
            continue
        quoted = any(cell.startswith('"') for column in words.values() for cell in column)
        if values.shape[1] == len(layout.numeric) and np.isfinite(values).all() and not quoted:
            values = values.take(numeric, axis=1) if words else values
            return values.astype(float, copy=False), words
    return None


def _any_body(lines: Sequence[str], layout: Layout, names: list[str]) -> Body:
    """Read a table cell by cell, naming the line and column of whatever is wrong."""
    width, numeric, mark = len(names), layout.columns(numeric=True), _decimal_mark(lines, layout)
    words: dict[int, list[str]] = {k: [] for k in layout.columns(numeric=False)}
    values = []
    for line, cells in rows(lines, layout.delimiter, layout.start):
        if len(cells) > width:
            raise InputError(f"line {line + 1} has {len(cells)} cells, but the table has {width}")
        cells += [""] * (width - len(cells))
        for k, column in words.items():
            column.append(cells[k])
        row = [parse_number(cells[k], mark) for k in numeric]
        if None in row:
            k = numeric[row.index(None)]
            absent = not cells[k] or MISSING.fullmatch(cells[k])
            problem = "is a missing or infinite value" if absent else "is not a number"
            hint = " (the decimal mark here is a comma)" * (mark == "," and "." in cells[k])
            raise InputError(f"line {line + 1}, column {names[k]}: {cells[k]!r} {problem}{hint}")
        values.append(np.array(row))
    return np.array(values), words


def _decimal_mark(lines: Sequence[str], layout: Layout) -> str:
    """Return the decimal mark shown by the first number that cannot be read in two ways."""
    doubtful, whole, numeric = None, False, layout.columns(numeric=True)
    if not any("." in line or "," in line for line in lines[layout.start :]):
        return "."
    for line, cells in rows(lines, layout.delimiter, layout.start):
        for cell in (cells[k] for k in numeric if k < len(cells)):
            mark = max(".,", key=cell.rfind)
            if mark not in cell:
                whole = True
            elif not GROUPS[mark].fullmatch(cell):
                return mark
            elif cell.count(mark) > 1:
                return ".,".replace(mark, "")
            else:
                doubtful = doubtful or (line, cell, mark)
    if doubtful is None:
        return "."
    line, cell, mark = doubtful
    usual = "," if layout.delimiter == ";" else "."
    if mark != usual and (whole or layout.delimiter == ","):
        raise InputError(
            f"line {line + 1}: in {cell!r}, {mark!r} could mark decimals or thousands. "
            "Save the table with commas between cells, decimal points and no thousands marks"
        )
    return mark
