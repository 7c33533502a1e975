"""Turning a table's cells into numbers, however a spreadsheet spells them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.layout import Layout, rows
from cssim.files.spelling import GROUPS, MISSING, parse_number

Body = tuple[Array, dict[int, list[str]]]
#: So few cells are read one by one before Numba has even been loaded.
_FEW_CELLS = 2000
_PIECE = 2**17


def read_body(lines: Sequence[str], layout: Layout, names: list[str]) -> Body:
    """Return the numeric columns as one array, and the cells of each other column."""
    if len(lines) * len(names) > _FEW_CELLS:
        with suppress(ValueError):
            return _plain_body(lines, layout)
    return _any_body(lines, layout, names)


def _plain_body(lines: Sequence[str], layout: Layout) -> Body:
    """Read a regular table of real numbers on all cores, or else raise ValueError."""
    from cssim.core.parallel import blocks, thread_map
    from cssim.files._kernels import powers_of_ten, scan

    blank, commas = layout.delimiter + " ", layout.delimiter == ","
    mark = "." if commas else _decimal_mark(lines, layout)
    body = list(filter(None, map(str.rstrip, lines[layout.start :], repeat(blank))))
    slots = np.where(layout.numeric, np.cumsum(layout.numeric) - 1, -1)
    values = np.empty((len(body), sum(layout.numeric)))
    form = ord(layout.delimiter), ord(mark), slots, *powers_of_ten()

    def read(part: slice) -> dict[int, list[str]]:
        text, out = "\n".join([*body[part], ""]).encode(), values[part]
        words: dict[int, list[str]] = {k: [] for k in layout.columns(numeric=False)}
        left, regular = scan(np.frombuffer(text, np.uint8), *form, out)
        if not regular:
            raise ValueError("a row is not one line with a cell for each column")
        for row, k, start, stop in zip(*left.T.tolist(), strict=True):
            cell = text[start:stop].decode().strip()
            if '"' in cell:
                cell = "".join(c for _, cells in rows([cell], layout.delimiter) for c in cells)
            if k in words:
                words[k].append(cell)
            elif commas and "," in cell:
                raise ValueError("the decimal mark is in doubt")
            elif isinstance(number := parse_number(cell, mark), float):
                out[row, slots[k]] = number
            else:
                raise ValueError("a cell is not a real number")
        return words

    pieces = thread_map(read, blocks(len(body), _PIECE // len(slots)))
    return values, {k: [cell for words in pieces for cell in words[k]] for k in pieces[0]}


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
