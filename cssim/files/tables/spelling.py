"""How spreadsheets spell a number, or the lack of one."""

import math
import re

#: A cell that stands for no value, such as NaN, #N/A, #DIV/0! or a dash.
MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|#?n/?a|null|none|#[a-z/0]+[!?]|[-?]", re.IGNORECASE)

_REAL = r"(\d[\d.,' \u2019\u00a0\u202f]*+|[.,]\d++)([ed][-+\u2212]?\d+)?"
_SIGN = r"[-+\u2212]"
_NOT_A_DATE = r"(?!\d\d?\.\d\d?\.\d)"
#: A real or complex number, with any marks for decimals and thousands.
NUMBER = re.compile(
    rf"{_NOT_A_DATE}\(?{_SIGN}?{_REAL}(\s*{_SIGN}\s*{_REAL}[ij]|[ij])?\)?", re.IGNORECASE
)
#: A real number with a decimal point or comma, and no other marks.
PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
#: For each mark, a whole number in which that mark separates the thousands.
THOUSANDS = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
#: Where one of the two marks is for decimals, the other is for thousands.
OTHER_MARK = {".": ",", ",": "."}

# Python wants a hyphen for the minus sign, j for i, e for Fortran's d, and no thousands marks.
_TO_PYTHON = str.maketrans("\u2212iIJdD", "-jjjee", "'\u2019\u00a0\u202f")


def is_value(cell: str) -> bool:
    """Say whether a cell looks like a number, or stands for a missing one."""
    return bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def is_missing(cell: str) -> bool:
    """Say whether a cell is empty, or stands for a missing number."""
    return not cell or bool(MISSING.fullmatch(cell))


def parse_number(cell: str, decimal_mark: str) -> float | complex | None:
    """Return the finite number that a cell spells, or None."""
    text = cell.translate(_TO_PYTHON)
    thousands_mark = OTHER_MARK[decimal_mark]
    whole, point, fraction = text.partition(decimal_mark)
    if THOUSANDS[thousands_mark].fullmatch(whole.replace(" ", thousands_mark)):
        text = whole.replace(thousands_mark, "").replace(" ", "") + point + fraction
    elif thousands_mark in text:
        return None
    if "_" in text or text.strip("+-") == "j":  # Python would take "1_000" and "j" for numbers.
        return None
    text = text.replace(",", ".")
    try:
        value = complex(text.replace(" ", "")) if "j" in text else float(text)
    except ValueError:
        return None
    return value if abs(value) < math.inf else None


def why_not_a_number(cell: str, decimal_mark: str) -> str:
    """Return what is wrong with a cell that `parse_number` cannot read."""
    if is_missing(cell):
        return f"{cell!r} is a missing or infinite value"
    if decimal_mark == "," and "." in cell:
        return f"{cell!r} is not a number (the decimal mark here is a comma)"
    return f"{cell!r} is not a number"
