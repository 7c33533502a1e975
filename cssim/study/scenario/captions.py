"""Swept keys and their values in words, for titles and legends."""

import re
from typing import Any

#: The parts of a dotted key that tell a reader nothing.
_SILENT_PARTS = {"sensing", "*", "noise", "task", "sweep", "kind"}
_WORDS = {"snr": "SNR", "solver": "decoder", "train": "training signals"}
_DECIBELS = "_db"


def as_typed(value: Any) -> str:
    """Return a swept value as it would be typed in a scenario."""
    if value is None:
        return "null"
    return f"{value:g}" if isinstance(value, float) else str(value)


def key_in_words(key: str) -> str:
    """Return a swept key as the label of an axis or a column.

    >>> key_in_words("noise.snr_db"), key_in_words("sensing.*.delta")
    ('SNR (dB)', 'delta')
    """
    return _name(key) + (" (dB)" if key.endswith(_DECIBELS) else "")


def value_in_words(value: Any) -> str:
    """Return a swept value, which may be a component with its options.

    >>> value_in_words("lasso max_iter=50")
    'lasso (max iter = 50)'
    """
    if not isinstance(value, str):
        return "none" if value is None else as_typed(value)
    kind, *pairs = re.split(r"(?:^| )(\w+)=", value)
    kind = kind.replace("_", " ") if kind.isidentifier() else kind
    options = ", ".join(map(_equation, pairs[::2], pairs[1::2]))
    return f"{kind} ({options})" if kind and options else kind or options


def caption(swept: dict[str, Any]) -> str:
    """Return swept values as a phrase.

    >>> caption({"noise.snr_db": 17, "task.solver": "basis_pursuit"})
    'SNR = 17 dB, decoder: basis pursuit'
    """
    return ", ".join(map(_phrase, swept, swept.values()))


def with_choices(design: str, choices: dict[str, Any]) -> str:
    """Return a design's name with its decoder and its options, as far as they are swept.

    >>> with_choices("numax", {"sensing.*.delta": 0.1, "task.solver": "omp"})
    'numax + omp (delta = 0.1)'
    """
    decoders = [key for key in choices if re.fullmatch(r"task\.\w+", key)]
    name = " + ".join([design, *(value_in_words(choices[key]) for key in decoders)])
    options = caption({key: value for key, value in choices.items() if key not in decoders})
    return f"{name} ({options})" if options else name


def _phrase(key: str, value: Any) -> str:
    if key == "sensing":
        return value
    if key == "noise.snr_db" and value is None:
        return "no added noise"
    if isinstance(value, str | None):
        return f"{_name(key)}: {value_in_words(value)}"
    return _equation(key, as_typed(value))


def _equation(key: str, value: str) -> str:
    return f"{_name(key)} = {value}" + (" dB" if key.endswith(_DECIBELS) else "")


def _name(key: str) -> str:
    parts = key.removesuffix(_DECIBELS).split(".")
    telling = [part for part in parts if part not in _SILENT_PARTS] or parts[:1]
    return " ".join(_WORDS.get(word, word) for part in telling for word in part.split("_"))
