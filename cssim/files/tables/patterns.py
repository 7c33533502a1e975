"""Patterns in the names and values of columns that show what a column is for."""

import re

import numpy as np

from cssim.core.validation import Array

#: The name of a column of classes: label, class_id, species.
LABEL_NAME = re.compile(
    r"(labels?|class(es)?|targets?|category)(.?(id|name))?|digit|species", re.IGNORECASE
)
#: The name of a column that tells rows apart: none at all, "Unnamed: 0", id, PatientID.
INDEX_NAME = re.compile(
    r"(?i:|unnamed: [\d.]+|\.\.\.1|_*(index_)?level_\d_*|index|idx|name|sample(.?id)?"
    r"|(.*[ ._-])?id)|.*[a-z]I[Dd]"
)

_UNIT = r"(\s*[(\[/].*|[ _][a-z]{1,3})?"
#: The name of a column of times, with or without a unit: t, "Time (s)", elapsed_time.
TIME_NAME = re.compile(
    rf"(t|(elapsed.?|date.?)?time(.?stamp)?|sec(ond)?s?|ms){_UNIT}", re.IGNORECASE
)
#: The name of the axis of a spectrum: "Wavelength (nm)", freq_hz, m/z.
SPECTRAL_NAME = re.compile(
    rf"(wave.?(length|number)s?|freq(uency)?|lambda|λ|nm|cm\^?-1|raman.?shift|m/z){_UNIT}",
    re.IGNORECASE,
)
#: The name of a column that numbers or dates the rows: frame, year, "No.".
COUNTER_NAME = re.compile(rf"(date|year|day|frame|row|n[or]\.?){_UNIT}", re.IGNORECASE)

#: A pattern counts as evidence once this many values show it. Eight random numbers are in order
#: once in 20,160 times.
EVIDENCE = 8
#: Steps are equal if the smallest is this share of the largest, which allows for rounding.
_EQUAL_STEPS = 0.99


def are_classes(values: Array) -> bool:
    """Say whether values could be class labels: text or whole numbers."""
    return values.dtype.kind in "biuSU" or (values.dtype.kind == "f" and not (values % 1).any())


def is_monotonic(values: Array) -> bool:
    """Say whether real numbers only rise, or only fall."""
    if len(values) < 2:
        return False
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def is_sorted(values: Array) -> bool:
    """Say whether real numbers only rise, or only fall, apart from repeats."""
    changed = np.r_[True, values[1:] != values[:-1]]
    return is_monotonic(values[changed])


def is_ramp(values: Array) -> bool:
    """Say whether real numbers rise, or fall, in equal steps."""
    if not is_monotonic(values):
        return False
    steps = np.abs(np.diff(values / 2))  # Halving keeps the differences from overflowing.
    return bool(steps.min() >= _EQUAL_STEPS * steps.max())


def is_count(values: Array) -> bool:
    """Say whether real numbers rise in steps of one."""
    return bool((values[1:] == values[:-1] + 1).all())
