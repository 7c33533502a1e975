"""A component that a scenario names, before it is built."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from cssim.core.registry import Role
from cssim.study.scenario.adapters import adapt
from cssim.study.scenario.catalogue import parameters_of
from cssim.study.scenario.errors import Problems


@dataclasses.dataclass(frozen=True)
class Spec:
    """A component whose keys have been checked, but which has not been built.

    Attributes
    ----------
    role, kind : str
    component : object
        The class or function to call, or an object from Python.
    given : dict
        The arguments; nested components are specs too.
    expected : type
        What the result must be an instance of.
    place : str
        The file, line and key, for messages.
    """

    role: Role
    kind: str
    component: Any
    given: dict[str, Any]
    expected: type
    place: str

    @property
    def is_object(self) -> bool:
        """Whether the component was passed ready-made."""
        return not (inspect.isclass(self.component) or inspect.isroutine(self.component))

    @property
    def arguments(self) -> dict[str, Any]:
        """The given arguments, and the defaults of the others."""
        known = {} if self.is_object else parameters_of(self.component)
        return {name: item.default for name, item in known.items()} | self.given

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the component and its arguments, so that a fingerprint ignores the place."""
        return tuple, ([self.component, sorted(self.arguments.items())],)

    def build(self) -> Any:
        """Return the component, with those inside it."""
        given = transform(self.given, Spec, Spec.build)
        try:
            if not self.is_object:
                built = self.component(**given)
            elif given:
                built = type(self.component)(**_arguments_of(self.component) | given)
            else:
                built = self.component
            built = adapt(self.role, built)
        except (ValueError, TypeError, OSError) as error:
            raise Problems(f"{self.place}: {error}".removeprefix(": ")) from error
        if not isinstance(built, self.expected):
            found = type(built).__name__
            raise Problems(f"{self.place}: expected a {self.expected.__name__}, not a {found}")
        return built


def transform(value: Any, kind: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to each instance of `kind` in nested lists, tuples and dicts."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: transform(item, kind, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(transform(item, kind, function) for item in value)
    return value


def _arguments_of(component: Any) -> dict[str, Any]:
    """Return the arguments that an object was made with, which it keeps under their names."""
    names = parameters_of(type(component))
    return {name: getattr(component, name) for name in names if hasattr(component, name)}
