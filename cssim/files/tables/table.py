"""A table's columns, whatever file they came from, and the user's choices about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.validation import Array
from cssim.files.contents import shortlist
from cssim.files.tables.spelling import parse_number, why_not_a_number

#: Names of columns, or ranges "first:last", as a list or in one text with commas between them.
ColumnNames = str | float | Sequence[str | float]


@dataclass(frozen=True)
class TableOptions:
    """What the user says about a table; `cssim.read_array` describes the first four.

    `rows_are_signals` is false for a matrix, and for signals in columns. No column is then
    suspected of holding labels or some other property of each row.
    """

    columns: ColumnNames | None = None
    drop: ColumnNames | None = None
    header: bool | None = None
    sheet: str | int | None = None
    rows_are_signals: bool = True

    def __post_init__(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(f"header must be True, False or None, not {self.header!r}")

    @property
    def given(self) -> list[str]:
        """The names of the options that the user has set."""
        names = ("columns", "drop", "header", "sheet")
        return [name for name in names if getattr(self, name) is not None]


@dataclass(frozen=True)
class Table:
    """The columns of a table.

    Attributes
    ----------
    names : list of str
        A distinct name for each column, in the file's order.
    header : list of str, or None
        The header's cell above each column, which may be empty or repeated.
    numeric : list of str
        The names of the columns of numbers.
    numbers : ndarray of shape (n, len(numeric))
        Their values, with NaN for a cell that is not a number.
    words : dict
        The (n,) text of each other column that is not empty.
    faults : dict
        For each column of numbers with a bad cell, the first such line and a message about it.
        A fault matters only if its column is used.
    decimal_mark : str
        The mark between the whole and fractional parts of the table's numbers.
    empty_line : int or None
        The index of the first empty line that was skipped between the rows.
    vectors : dict
        The (n, N) values of each column that holds a whole list of numbers in every row.
    """

    names: list[str]
    header: list[str] | None
    numeric: list[str]
    numbers: Array
    words: dict[str, Array]
    faults: dict[str, tuple[int, str]] = field(default_factory=dict)
    decimal_mark: str = "."
    empty_line: int | None = None
    vectors: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def titles(self) -> dict[str, str]:
        """The header's cell above each column, by name; without a header, the name itself."""
        return dict(zip(self.names, self.header or self.names, strict=True))

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The (n,) values of each column that is not empty, by name, in the file's order."""
        found = dict(zip(self.numeric, self.numbers.T, strict=True)) | self.words
        return {name: found[name] for name in self.names if name in found}

    def take(self, names: Sequence[str]) -> Array:
        """Return columns as an (n, len(names)) array, or refuse their first bad cell."""
        faults = [self.faults[name] for name in names if name in self.faults]
        if faults:
            _, message = min(faults, key=lambda fault: fault[0])
            raise InputError(message)
        if list(names) == self.numeric:
            return self.numbers
        position = {name: k for k, name in enumerate(self.numeric)}
        if all(name in position for name in names):
            return self.numbers.take([position[name] for name in names], axis=1)
        return np.column_stack(
            [self.columns[name] if name in position else self._parse(name) for name in names]
        )

    def _parse(self, name: str) -> Array:
        """Return the numbers in a column that was read as text, or in a column of lists."""
        if name in self.vectors:
            return self.vectors[name]
        if name not in self.words:
            raise InputError(f"column {name} is empty")
        cells = self.words[name].tolist()
        values = [parse_number(cell, self.decimal_mark) for cell in cells]
        if None in values:
            row = values.index(None)
            problem = why_not_a_number(cells[row], self.decimal_mark)
            raise InputError(f"column {name}, row {row + 1:,} of the data: {problem}")
        return np.array(values)

    def resolve(self, wanted: ColumnNames | None) -> list[str]:
        """Return the names of the columns that a user's names and ranges stand for."""
        if wanted is None:
            return []
        if isinstance(wanted, str) and wanted not in self.titles:
            wanted = wanted.split(",")
        found = []
        for item in [wanted] if isinstance(wanted, str | int | float) else wanted:
            text = str(item).strip()
            if ":" in text and text not in self.titles:
                first, _, last = text.partition(":")
                start = self._position(first) if first else 0
                stop = self._position(last) if last else len(self.names) - 1
                found += self.names[min(start, stop) : max(start, stop) + 1]
            else:
                found.append(self.names[self._position(text)])
        return list(dict.fromkeys(found))

    def _position(self, name: str) -> int:
        """Return the position of the named column; 400 also finds a column named 400.0."""
        name = name.strip()
        if name in self.titles:
            return self.names.index(name)
        number = parse_number(name, ".")
        for k, candidate in enumerate(self.names):
            if number is not None and number == parse_number(candidate, self.decimal_mark):
                return k
        raise InputError(f"it has no column {name!r}; its columns are {shortlist(self.names)}")


def distinct_names(header: list[str] | None, width: int) -> list[str]:
    """Return the columns' names; the third is "column3" if its own is empty or repeated."""
    names: dict[str, None] = {}
    for k, title in enumerate(header or [""] * width):
        name = title if title and title not in names else f"column{k + 1}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)
