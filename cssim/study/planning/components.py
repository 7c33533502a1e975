"""Building the components that a scenario names, each once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.planning.versions import code_version
from cssim.study.scenario.component_spec import Spec, transform


class Built(NamedTuple):
    """A component, and the fingerprint of all that it was made from."""

    key: str
    component: Any


class Workshop:
    """Makes each distinct thing once, however many settings of a sweep share it.

    Attributes
    ----------
    files : dict of Path to str
        The files that the components read, with their fingerprints.
    """

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        self._made: dict[Any, Any] = {}

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """Return what `make` gives, or raise what it raises, calling it once for each key."""
        if key not in self._made:
            try:
                self._made[key] = make()
            except InputError as error:
                self._made[key] = error
        if isinstance(self._made[key], InputError):
            raise self._made[key]
        return self._made[key]

    def build(self, value: Any) -> Built:
        """Return a value in which every spec has been replaced by its component."""
        if value is None:
            return Built("", None)
        key = fingerprint(code_version(), value, files=self.files)
        return Built(key, self.once(key, lambda: transform(value, Spec, Spec.build)))


def is_ours(value: Any) -> bool:
    """Return whether all the specs in a value are cssim's own, and so safe to run on threads."""
    specs: list[Spec] = []
    transform(value, Spec, specs.append)
    for spec in specs:
        is_named = not spec.is_object and spec.component.__module__.startswith("cssim.")
        if not (is_named or isinstance(spec.component, np.ndarray)) or not is_ours(spec.given):
            return False
    return True
