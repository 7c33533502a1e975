"""Which of a table's first rows names its columns, and where its data begins."""

from itertools import pairwise

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.columns import INDEX_NAME, LABEL_NAME, MANY, is_ordered, is_ramp
from cssim.files.spelling import MISSING, NUMBER, PLAIN, is_value

#: The index of a row's first line, and its cells.
Row = tuple[int, list[str]]


def has_index(body: list[Row]) -> bool:
    """Say whether the first column could name the rows: distinct words, or rising counts."""
    cells = [row[0] for _, row in body]
    if all(cell.isdecimal() for cell in cells):
        return all(int(a) < int(b) for a, b in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(is_value, cells))


def find_header(head: list[Row], numeric: list[bool]) -> tuple[list[str] | None, int]:
    """Return the header's cells, if there is one, and the position of the first row of data."""
    width, first = len(numeric), 0
    candidates: list[Row] = []
    for k, (line, cells) in enumerate(head):
        placed = [cell for cell, flag in zip(cells, numeric, strict=False) if flag and cell]
        gaps_only = bool(placed) and all(map(MISSING.fullmatch, placed))
        if not gaps_only and not any(map(NUMBER.fullmatch, placed)):
            first = k + 1  # a title, a header or a row of units
            if 2 * sum(map(bool, cells)) > width or (len(cells) == width and cells[0] == ""):
                names = [cells[0].lstrip("# "), *cells[1:]]
                candidates.append((line, names[cells[0] == "#" and len(cells) > width :]))
        elif len(cells) >= width:
            named = any(len(names) == width and at == line - 1 for at, names in candidates)
            if k + 1 < len(head) and not named and _numbered(line, cells, head[k + 1 :]):
                return cells, k + 1
            break

    def merit(k: int) -> tuple[bool, bool, int]:
        line, cells = candidates[k]
        known = any(LABEL_NAME.fullmatch(cell) for cell in cells) or INDEX_NAME.fullmatch(cells[0])
        block = line - k  # the same for adjacent rows, of which the upper has the names
        return len(cells) == width, bool(known), block

    return candidates[max(range(len(candidates)), key=merit)][1] if candidates else None, first


def _values(cells: list[str]) -> Array:
    return np.array([float(cell.replace(",", ".")) for cell in cells if PLAIN.fullmatch(cell)])


@np.errstate(over="ignore")
def _is_scale(numbers: list[str], below: list[Row], decimals: bool) -> bool:
    """Say whether a row's numbers run in order, as wavelengths do, unlike the rows below it."""
    values, others = _values(numbers), [_values(row[-len(numbers) :]) for _, row in below]
    if len(values) < 3 or not is_ordered(values):
        return False
    if is_ramp(values) and len(values) >= MANY:
        return not is_ramp(_values(below[0][1][1:]))
    if abs(values).max() <= 1 or 2 * sum(map(is_ordered, others)) >= len(others):
        return False
    rest = np.concatenate([row[1:-1] for row in others])
    apart = len(rest) > 0 and abs(values).min() > 10 * np.median(abs(rest)) > 0
    whole = decimals and not (values % 1).any()
    return len(values) >= MANY or (len(below) >= MANY and (apart or whole))


def _numbered(line: int, cells: list[str], below: list[Row]) -> bool:
    """Say whether a row with numbers in it is a header, such as pandas' 0, 1, 2, ..."""
    numbers = [cell for cell in cells if is_value(cell)]
    words = [cell for cell in cells if not is_value(cell)]
    if not words and len(numbers) > 2 and not is_ordered(_values(numbers)):
        return False
    later = {cell for _, row in below for cell in row}
    counting = len(numbers) > 1 and numbers == [str(k) for k in range(len(numbers))]
    decimals = [not cell.lstrip("-").isdecimal() for cell in later if is_value(cell)]
    scale = _is_scale(numbers, below, 2 * sum(decimals) > len(decimals))
    if cells[0] == "" and all(words[1:]):  # over an index, unless a number is missing
        return counting or scale or has_index(below)
    if not all(words) or not later.isdisjoint(words):
        return False
    if words and all(LABEL_NAME.fullmatch(word) or INDEX_NAME.fullmatch(word) for word in words):
        return True
    if counting and (all(decimals) or (len(numbers) > 2 and any(decimals))):
        return True
    if scale and (counting or (words == cells[:1] and is_value(below[0][1][0]))):
        return True  # a word above a column of numbers names it
    following = below[0][1] if len(numbers) > 2 else numbers + below[0][1]
    even = is_ramp(_values(numbers)) and not is_ramp(_values(following))
    if scale or (even and (counting or (bool(words) and len(numbers) >= 4))):
        raise InputError(
            f"line {line + 1} ({', '.join(cells[:4])}{', ...' * (len(cells) > 4)}) could be a "
            "header or a signal. Delete it, or if it is a signal, put a header of names above it"
        )
    return False
