"""Where the numbers are in a spreadsheet's export: its delimiter, titles, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from cssim.core.errors import InputError
from cssim.files.columns import LABEL_NAME
from cssim.files.header import Row, find_header, has_index
from cssim.files.spelling import NUMBER, PLAIN, is_value

_SAMPLE_ROWS, _SAMPLE_CELLS = 60, 4000


@dataclass(frozen=True)
class Layout:
    """A table's form.

    Attributes
    ----------
    delimiter : str
        What separates cells; a space stands for any run of them.
    start : int
        The number of lines above the first row of data.
    names : list of str, or None
        The header's cells, one a column.
    numeric : list of bool
        Which columns hold numbers.
    """

    delimiter: str
    start: int
    names: list[str] | None
    numeric: list[bool]

    def columns(self, numeric: bool) -> list[int]:
        """Return the positions of the columns of numbers, or of the others."""
        return [k for k, flag in enumerate(self.numeric) if flag == numeric]


def rows(lines: Sequence[str], delimiter: str, start: int = 0) -> Iterator[Row]:
    """Yield each row that is not empty, with the index of its first line."""
    text = (line.strip() if delimiter == " " else line for line in islice(lines, start, None))
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    line = start
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line + 1}: {error}; is a quote left open?") from None


def _is_simple(cell: str) -> bool:
    """Say whether a cell is a number with no marks that could instead be delimiters."""
    return bool(PLAIN.fullmatch(cell) or (cell.endswith(")") and NUMBER.fullmatch(cell)))


def _delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that leaves the most digits in well-formed numbers."""
    sample = [line[:400] for line in islice(filter(str.strip, reversed(lines)), 12)]

    def score(delimiter: str) -> tuple[int, bool]:
        split = [cells for _, cells in rows(sample, delimiter) if len(cells) > 1]
        numbers = [cell for cells in split for cell in cells if _is_simple(cell)]
        if delimiter == " " and all(sum(map(is_value, cells)) < 2 for cells in split):
            return 0, False  # the words of a label
        digits = len(re.sub(r"\D", "", "".join(numbers)))
        if delimiter in "\t;" and 2 * len(split) > len(sample):  # neither occurs inside numbers
            digits = sum(len(cell) for cells in split for cell in cells if is_value(cell))
        return digits, 2 * len(split) > len(sample) and delimiter != " "

    single = [line for line in sample if re.fullmatch(r"-?\d+,\d+\s*", line)]
    if len(single) >= len(sample) - 1 and any(re.search(r"-0,|,0\d", line) for line in single):
        return ";"  # one column with decimal commas, as no whole number is -0 or 05
    best = max("\t;|, ", key=score)
    return best if score(best) > (0, False) else ";" if "," not in "".join(sample) else ","


def find_layout(lines: Sequence[str]) -> Layout:
    """Work out a table's form from its first rows."""
    delimiter = _delimiter(lines)
    head: list[Row] = []
    seen = 0
    for row in islice(rows(lines, delimiter), _SAMPLE_ROWS):
        head.append(row)
        seen += len(row[1]) * (len(row[1]) > 2)
        if seen > _SAMPLE_CELLS and len(head) > 10:
            break
    if not head:
        raise InputError("it has no rows")
    body = [cells for _, cells in head if any(map(is_value, cells))]
    if not body:  # words only, such as labels
        names = head[0][1] if any(map(LABEL_NAME.fullmatch, head[0][1])) else None
        first = head[min(1, len(head) - 1) if names else 0][0]
        return Layout(delimiter, first, names, [False] * len(head[0][1]))
    body = body[len(body) // 2 :]  # clear of titles and of a header made of numbers
    width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1])[0]
    columns = islice(zip_longest(*body), width)
    votes = (list(map(is_value, filter(None, column))) for column in columns)
    numeric = [2 * sum(flags) >= len(flags) > 0 for flags in votes]
    names, first = find_header(head, numeric)
    if first == len(head):
        raise InputError("it has a header but no rows of numbers")
    if names is not None:
        if len(names) == width - 1 and has_index(head[first:]):
            names = ["", *names]  # R's write.table gives the row names no header cell
        numeric += [False] * (len(names) - width)
        names = names + [""] * (len(numeric) - len(names))
        numeric = [a and not LABEL_NAME.fullmatch(b) for a, b in zip(numeric, names, strict=True)]
    return Layout(delimiter, head[first][0], names, numeric)
