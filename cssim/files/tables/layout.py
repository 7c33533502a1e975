"""Where the numbers are in a table of text: its delimiter, titles, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from cssim.core.errors import InputError
from cssim.files.tables.header import Row, find_header, has_index
from cssim.files.tables.patterns import LABEL_NAME
from cssim.files.tables.spelling import NUMBER, PLAIN_NUMBER, is_value

# The layout is worked out from the first rows. In a wide table, fewer rows give enough cells.
_MOST_ROWS = 60
_FEWEST_ROWS = 11
_ENOUGH_CELLS = 4000
# The delimiter is worked out from the beginnings of the last lines, which are clear of any titles.
_DELIMITER_LINES = 12
_DELIMITER_CHARACTERS = 400


@dataclass(frozen=True)
class TableLayout:
    """The form of a table of text.

    Attributes
    ----------
    delimiter : str
        What separates cells; a space stands for any run of them.
    start : int
        The number of lines above the first row of data.
    header : list of str, or None
        The header's cells, one a column.
    numeric : list of bool
        Which columns hold numbers.
    """

    delimiter: str
    start: int
    header: list[str] | None
    numeric: list[bool]

    @property
    def number_columns(self) -> list[int]:
        """The positions of the columns of numbers."""
        return [k for k, is_numeric in enumerate(self.numeric) if is_numeric]

    @property
    def text_columns(self) -> list[int]:
        """The positions of the other columns."""
        return [k for k, is_numeric in enumerate(self.numeric) if not is_numeric]


def split_rows(lines: Sequence[str], delimiter: str, start: int = 0) -> Iterator[Row]:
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


def find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that leaves the most digits in well-formed numbers."""
    last_lines = islice(filter(str.strip, reversed(lines)), _DELIMITER_LINES)
    sample = [line[:_DELIMITER_CHARACTERS] for line in last_lines]

    # No whole number is written -0 or 05, so such pairs are one column with decimal commas.
    pairs = [line for line in sample if re.fullmatch(r"-?\d+,\d+\s*", line)]
    if len(pairs) >= len(sample) - 1 and any(re.search(r"-0,|,0\d", line) for line in pairs):
        return ";"
    scores = {delimiter: _delimiter_score(sample, delimiter) for delimiter in "\t;|, "}
    best = max(scores, key=scores.__getitem__)
    if scores[best] > (0, False):
        return best
    return "," if "," in "".join(sample) else ";"


def _delimiter_score(sample: list[str], delimiter: str) -> tuple[int, bool]:
    """Return how many characters end up in numbers, and whether most lines are split."""
    rows = [cells for _, cells in split_rows(sample, delimiter) if len(cells) > 1]
    cells = [cell for row in rows for cell in row]
    splits_most = 2 * len(rows) > len(sample)
    if delimiter == " " and all(sum(map(is_value, row)) < 2 for row in rows):
        return 0, False  # These spaces are only between the words of a label.
    if delimiter in "\t;" and splits_most:  # Neither of these occurs inside a number.
        return sum(map(len, filter(is_value, cells))), True
    digits = re.sub(r"\D", "", "".join(filter(_is_unmistakable, cells)))
    return len(digits), splits_most and delimiter != " "


def _is_unmistakable(cell: str) -> bool:
    """Say whether a cell is a number with no marks that could instead be delimiters."""
    return bool(PLAIN_NUMBER.fullmatch(cell) or (cell.endswith(")") and NUMBER.fullmatch(cell)))


def find_layout(lines: Sequence[str], delimiter: str, header: bool | None) -> TableLayout:
    """Work out a table's form from its first rows. `header` is the user's word, if any."""
    top = _top_rows(lines, delimiter)
    with_numbers = [cells for _, cells in top if any(map(is_value, cells))]
    if not with_numbers:
        return _layout_of_words(top, delimiter, header)

    # The lower half of these rows is clear of titles, and of a header made of numbers.
    body = with_numbers[len(with_numbers) // 2 :]
    widths = Counter(map(len, body))
    width = max(widths, key=lambda size: (widths[size], size))
    numeric = [_mostly_numbers(column) for column in islice(zip_longest(*body), width)]
    titles, first_data = find_header(top, numeric, header)
    if first_data == len(top):
        raise InputError("it has a header but no rows of numbers")
    if titles is not None:
        if len(titles) == width - 1 and has_index(top[first_data:]):
            titles = ["", *titles]  # R's write.table puts no cell above the row names.
        numeric += [False] * (len(titles) - width)
        titles = titles + [""] * (len(numeric) - len(titles))
        # Labels are read as text, so that 007 and 7 stay apart.
        for k, title in enumerate(titles):
            if LABEL_NAME.fullmatch(title):
                numeric[k] = False
    start, _ = top[first_data]
    return TableLayout(delimiter, start, titles, numeric)


def _top_rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    """Return enough of a table's first rows to show its form."""
    top = []
    n_cells = 0
    for line, cells in islice(split_rows(lines, delimiter), _MOST_ROWS):
        top.append((line, cells))
        n_cells += len(cells)
        if n_cells > _ENOUGH_CELLS and len(top) >= _FEWEST_ROWS:
            break
    if not top:
        raise InputError("it has no rows")
    return top


def _layout_of_words(top: list[Row], delimiter: str, header: bool | None) -> TableLayout:
    """Return the form of a table without numbers, such as a file of labels."""
    start, cells = top[0]
    if header is None:
        header = any(map(LABEL_NAME.fullmatch, cells))
    if header and len(top) > 1:
        start, _ = top[1]
    return TableLayout(delimiter, start, cells if header else None, [False] * len(cells))


def _mostly_numbers(column: Sequence[str | None]) -> bool:
    """Say whether at least half of a column's filled cells are numbers."""
    filled = [cell for cell in column if cell]
    return bool(filled) and 2 * sum(map(is_value, filled)) >= len(filled)
