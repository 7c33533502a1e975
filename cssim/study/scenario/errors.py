"""Faults of a scenario: each at its place, and all reported together."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any

from cssim.core.errors import InputError
from cssim.study.scenario.yaml_tree import Node


class Problems(InputError):
    """Every fault of a scenario, one a line."""

    def __init__(self, *lines: str) -> None:
        self.lines = list(dict.fromkeys(lines))
        more = [f"... and {len(self.lines) - 30} more"] * (len(self.lines) > 30)
        super().__init__("\n".join(self.lines[:30] + more))


def problem(node: Node, key: str, message: str) -> Problems:
    """Return an error at a node."""
    return Problems(": ".join(filter(None, [node.place, key, message])))


def nearest(name: str, valid: Iterable[str]) -> str:
    """Return a hint: the nearest valid name, or all of them."""
    valid = list(valid)
    close = difflib.get_close_matches(name.lower(), valid, n=1)
    return (
        f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(valid) or 'none'}"
    )


def gather(*checks: Callable[[], Any]) -> list[Any]:
    """Return the results of all checks, or raise the problems of all of them together."""
    results, lines = [], list[str]()
    for check in checks:
        try:
            results.append(check())
        except InputError as error:
            lines += getattr(error, "lines", [str(error)])
    if lines:
        raise Problems(*lines)
    return results
