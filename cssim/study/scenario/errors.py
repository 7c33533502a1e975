"""Faults of a scenario: each at its place, and all reported together."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from cssim.core.errors import InputError
from cssim.study.scenario.yaml_tree import Node

_MOST_LINES = 30


class Problems(InputError):
    """Every fault of a scenario, one a line."""

    def __init__(self, *lines: str) -> None:
        self.lines = list(dict.fromkeys(lines))
        shown = self.lines[:_MOST_LINES]
        if len(self.lines) > _MOST_LINES:
            shown.append(f"... and {len(self.lines) - _MOST_LINES} more")
        super().__init__("\n".join(shown))


def problem(node: Node, key: str, message: str) -> Problems:
    """Return an error that starts with the file and line of a node, and with its key."""
    return Problems(": ".join(filter(None, [node.place, key, message])))


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return a hint: the nearest valid name, or all of them."""
    valid = list(valid)
    close = difflib.get_close_matches(name.lower(), valid, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"the choices are {', '.join(valid) or 'none'}"


def gather(*checks: Callable[[], Any]) -> list[Any]:
    """Return the results of all checks, or raise the problems of all of them together."""
    results = []
    lines: list[str] = []
    for check in checks:
        try:
            results.append(check())
        except InputError as error:
            lines += getattr(error, "lines", [str(error)])
    if lines:
        raise Problems(*lines)
    return results
