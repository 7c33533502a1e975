"""The kinds of file that hold a table: text, workbooks and Parquet."""

import csv
import io
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.files.contents import shortlist
from cssim.files.extras import import_extra
from cssim.files.tables.cells import parse_table
from cssim.files.tables.layout import find_delimiter, find_layout
from cssim.files.tables.spelling import NUMBER
from cssim.files.tables.table import Table, TableOptions, distinct_names


def read_text(path: Path, options: TableOptions) -> Table:
    """Read a CSV file, or a table of text with any other delimiter."""
    from bs4 import UnicodeDammit

    require_memory(4 * path.stat().st_size, "reading this table")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("it is not a text file; save it as CSV in UTF-8")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return parse_table(lines, find_layout(lines, find_delimiter(lines), options.header))


def read_workbook(path: Path, options: TableOptions) -> Table:
    """Read one sheet of a workbook, by the rules for the CSV file that it would be saved as."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        names = workbook.sheet_names
        if options.sheet is not None:
            names = [_sheet_name(names, options.sheet)]
        sheets = {}
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            sheets[name] = sheet.to_python(skip_empty_area=False)
    # Sheets of notes beside the one sheet of data raise no question.
    names = [name for name in names if _has_rows_of_numbers(sheets[name])] or names[:1]
    if len(names) > 1:
        raise InputError(
            f"it has several sheets: {shortlist(names)}. Choose one with sheet (--sheet)"
        )
    rows = sheets[names[0]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_cell_text, row) for row in rows)
    lines = text.getvalue().split("\n")
    return parse_table(lines, find_layout(lines, "\t", options.header))


def _has_rows_of_numbers(rows: list[list[Any]]) -> bool:
    """Say whether more than one of a sheet's rows holds a number, even one stored as text."""
    with_numbers = (row for row in rows if any(NUMBER.fullmatch(str(cell)) for cell in row))
    return len(list(islice(with_numbers, 2))) == 2


def _sheet_name(names: list[str], sheet: str | int) -> str:
    """Return the name of the sheet that is given by its name or position."""
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    if str(sheet) in names:
        return str(sheet)
    if str(sheet).isdecimal() and int(sheet) < len(names):  # The command line gives only text.
        return names[int(sheet)]
    raise InputError(f"it has no sheet {sheet!r}; its sheets are {shortlist(names)}")


def _cell_text(value: object) -> str:
    """Return a workbook's cell as one line of text that loses no digit."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return " ".join(str(value).split())


def read_parquet(path: Path, options: TableOptions) -> Table:
    """Read a Parquet file. A column may hold a list of numbers, such as an embedding, in a row."""
    parquet = import_extra("pyarrow.parquet", "parquet")
    with parquet.ParquetFile(path) as file:
        n_rows = file.metadata.num_rows
        require_memory(16 * n_rows * file.metadata.num_columns, "reading this table")
        frame = file.read()
    if not n_rows:
        raise InputError("it has no rows")
    header = list(frame.column_names)
    names = distinct_names(header, len(header))
    numbers: dict[str, Array] = {}
    words: dict[str, Array] = {}
    vectors: dict[str, Array] = {}
    faults: dict[str, tuple[int, str]] = {}
    for name, column in zip(names, frame.columns, strict=True):
        kind = _parquet_kind(column)
        if kind == "numbers":
            numbers[name] = column.cast("float64", safe=False).to_numpy()
        elif kind == "vectors":
            flat = column.combine_chunks().flatten()
            vectors[name] = flat.to_numpy(zero_copy_only=False).reshape(n_rows, -1)
        elif kind == "uneven lists":
            faults[name] = 0, f"column {name} does not hold a list of N numbers in every row"
        elif kind == "words":
            words[name] = np.array(column.cast("string").fill_null("").to_pylist())
    uneven = list(faults)
    if uneven and not vectors and options.columns is None and options.drop is None:
        raise InputError(f"{faults[uneven[0]][1]}. If it is not the signal, leave it out with drop")
    for name, values in numbers.items():
        if not np.isfinite(values).all():
            row = int(np.isfinite(values).argmin())
            faults[name] = row, f"row {row + 1:,}, column {name}: a missing or infinite value"
    matrix = np.column_stack(list(numbers.values())) if numbers else np.empty((n_rows, 0))
    return Table(names, header, list(numbers), matrix, words, faults, vectors=vectors)


def _parquet_kind(column: Any) -> str | None:
    """Return what a Parquet column holds, or None if cssim has no use for it."""
    compute = import_extra("pyarrow.compute", "parquet")
    types = import_extra("pyarrow.types", "parquet")

    def is_number(dtype: Any) -> bool:
        return bool(types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype))

    dtype = column.type
    if is_number(dtype):
        return "numbers"
    if types.is_list(dtype) or types.is_large_list(dtype) or types.is_fixed_size_list(dtype):
        lengths = compute.list_value_length(column).fill_null(0).to_numpy()
        one_length = lengths.min() == lengths.max() > 0
        return "vectors" if is_number(dtype.value_type) and one_length else "uneven lists"
    if types.is_nested(dtype) or types.is_binary(dtype) or types.is_large_binary(dtype):
        return None
    return "words"
