"""CSV and TSV files: one signal a row, beside any label, index and text columns."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.files.cells import read_body
from cssim.files.columns import as_classes, check_unnamed, check_words, index_columns, label_column
from cssim.files.contents import Contents, Entry
from cssim.files.layout import find_layout


def _read_lines(path: Path) -> list[str]:
    from bs4 import UnicodeDammit

    require_memory(4 * path.stat().st_size, "reading this table")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("it is not a text file; save it as CSV in UTF-8")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n")


def open_table(path: Path, stack: ExitStack) -> Contents:
    """List a table's columns; its signals are the numbers outside label and index columns."""
    lines = _read_lines(path)
    layout = find_layout(lines)
    given = layout.names or [f"column{k + 1}" for k in range(len(layout.numeric))]
    first = {name: k for k, name in reversed(list(enumerate(given))) if name}
    names = [name if first.get(name) == k else f"column{k + 1}" for k, name in enumerate(given)]
    numbers, words = read_body(lines, layout, names)
    numeric = [name for name, flag in zip(names, layout.numeric, strict=True) if flag]
    columns = dict(zip(numeric, numbers.T, strict=True))
    columns |= {
        names[k]: np.array([normalize("NFC", cell).replace("\xa0", " ") for cell in cells])
        for k, cells in words.items()
        if any(cells)
    }
    indices = index_columns(columns, dict(zip(names, given, strict=True)))
    label = label_column(columns, indices)
    for name in columns.keys() - {*numeric, *indices}:
        check_words(name, columns[name], name == label)
    classes = as_classes(columns[label]) if label else None
    if label and classes is not None:
        columns[label] = classes

    def signals(without: Collection[str]) -> Entry:
        apart = {*without, *indices, label}
        keep = [k for k, name in enumerate(numeric) if name not in apart]
        if not keep:
            raise InputError("it has no column of numbers besides labels and an index")
        values = numbers if len(keep) == len(numeric) else numbers.take(keep, axis=1)
        if layout.names is None:
            check_unnamed(values, [numeric[k] for k in keep], bool(label or without))
        return Entry.of(values)

    features = set(numeric) - {*indices, label}
    left_out = tuple(n for n in names if n not in features and (n in columns or n in first))
    entries = {name: Entry.of(values) for name, values in columns.items()}
    return Contents(entries, "rows", signals, None if classes is None else label, left_out)
