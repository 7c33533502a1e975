"""Reading the plain numbers of a table, each rounded exactly as ``float`` rounds it.

A number is ``w 10^q``. With both factors cut to 64 bits, the upper half of their product falls
short of the true value by less than 2, or 18 if w has lost digits. So where both ends of that range
round to the same double, it is the answer. Whatever else a cell holds is left to the caller.
"""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from cssim.core.jit import helper, kernel
from cssim.core.validation import Array

_REACH = 280  # the largest |q|, clear of overflow and of subnormal numbers
_NEWLINE, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\n "+-0e'
_TEN, _FULL, _HALF, _LOW = map(np.uint64, (10, 10**18, 32, 2**32 - 1))
_HALVINGS = 0.5 ** np.arange(64)


@cache
def powers_of_ten() -> tuple[Array, Array]:
    """Return the leading 64 bits of each ``10^q``, and the value of the place above them."""
    reach = range(-_REACH, _REACH + 1)
    places = [math.floor(q * math.log2(10)) + 1 for q in reach]
    bits = [
        int(Fraction(10) ** q * Fraction(2) ** (64 - e)) for q, e in zip(reach, places, strict=True)
    ]
    return np.array(bits, np.uint64), np.ldexp(1.0, places)


@helper
def _scaled(w: Any, power: Any, place: float, slack: int) -> tuple[float, bool]:
    """Return w times a power of ten, and whether its rounding is certain."""
    shift = 0
    for k in range(6):  # shift w's leading one to the top
        step = 32 >> k
        room = step * (w >> np.uint64(64 - step) == 0)
        w, shift = w << np.uint64(room), shift + room
    a, b, c, d = w >> _HALF, w & _LOW, power >> _HALF, power & _LOW
    middle = a * d + (b * d >> _HALF)
    high = a * c + (middle >> _HALF) + ((middle & _LOW) + b * c >> _HALF)
    certain = float(high) == float(high + np.uint64(slack))
    return float(high) * (place * _HALVINGS[shift]), certain


@kernel
def scan(
    text: Array, delimiter: int, mark: int, slots: Array, powers: Array, places: Array, out: Array
) -> tuple[Array, bool]:
    """Read lines that each end in a newline, and put the number in column k at ``slots[k]``.

    Return the row, column, start and stop of each cell that is not a plain number, or whose slot
    is -1; and whether every line has one cell a slot, and closes its quotes.
    """
    plain: Any
    q: Any
    left, count = np.empty((len(out) * len(slots), 4), np.int64), 0
    at, one, nought = np.uint64(0), np.uint64(1), np.uint64(0)
    last, regular = np.uint64(len(text) - 1), True
    for row in range(len(out)):
        for column in range(len(slots)):
            while text[at] == _SPACE:
                at += one
            start, quoted = at, text[at] == _QUOTE
            if quoted:
                at += one
            negative = text[at] == _MINUS
            if negative or text[at] == _PLUS:
                at += one
            first, w, point, lost = at, nought, nought, 0
            while True:
                digit = np.uint64(text[at] - _ZERO)
                if digit < _TEN and w < _FULL:
                    w = w * _TEN + digit
                elif digit < _TEN:
                    lost += 1
                elif text[at] == mark and not point:
                    point = at + one
                else:
                    break
                at += one
            q = lost - np.int64(at - point) if point else lost
            plain = at > first + np.uint64(point > 0)
            if text[at] | _SPACE == _E:  # in either case
                sign = -1 if text[at + one] == _MINUS else 1
                first = at = at + one + np.uint64(sign < 0 or text[at + one] == _PLUS)
                exponent = 0
                while _ZERO <= text[at] <= _ZERO + 9 and exponent <= _REACH:
                    exponent, at = 10 * exponent + text[at] - _ZERO, at + one
                q, plain = q + sign * exponent, plain and at > first
            value, plain = float(w), plain and abs(q) <= _REACH and slots[column] >= 0
            if plain and w and (q or lost):
                value, plain = _scaled(w, powers[q + _REACH], places[q + _REACH], 18 if lost else 2)
            if quoted:
                plain &= text[at] == _QUOTE
                at += np.uint64(plain)
            while text[at] == _SPACE != delimiter:
                at += one
            if plain and (text[at] == delimiter or text[at] == _NEWLINE):
                out[row, slots[column]] = -value if negative else value
            else:
                at, quoted = start, False
                while text[at] != _NEWLINE and (quoted or text[at] != delimiter):
                    quoted ^= text[at] == _QUOTE == text[start]
                    at += one
                regular &= not quoted
                left[count, 0], left[count, 1] = row, column
                left[count, 2], left[count, 3] = start, at
                count += 1
            regular &= (text[at] == _NEWLINE) == (column == len(slots) - 1)
            at = min(at + one, last)
    return left[:count], regular
