"""The component registry: the name by which a scenario calls each component."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, get_args

from cssim.core.errors import InputError

Role = Literal[
    "signal", "dictionary", "designer", "hardware", "noise", "quantiser", "solver", "task"
]
Component = TypeVar("Component", bound=Callable[..., Any])

_components: dict[Role, dict[str, Callable[..., Any]]] = defaultdict(dict)


def register(role: Role, name: str) -> Callable[[Component], Component]:
    """Give a class or function the name by which scenarios call it.

    Parameters
    ----------
    role : {"signal", "dictionary", "designer", "hardware", "noise", "quantiser", "solver", "task"}
        The stage of the simulation that it serves.
    name : str
        Its ``kind`` in a scenario, in any letter case. Its typed parameters become the keys.

    Returns
    -------
    callable
        A decorator that records its argument and returns it unchanged.
    """
    if role not in get_args(Role):
        raise InputError(f"unknown role {role!r}; the roles are {', '.join(get_args(Role))}")

    def record(component: Component) -> Component:
        known = _components[role].get(name.lower(), component)
        if (known.__module__, known.__qualname__) != (component.__module__, component.__qualname__):
            raise InputError(f"the {role} name {name!r} is taken, by {known.__module__}")
        _components[role][name.lower()] = component
        return component

    return record


def registered(role: Role) -> Mapping[str, Callable[..., Any]]:
    """Return the components of a role whose modules have been imported, by name."""
    return dict(sorted(_components[role].items()))


def kind_of(component: Callable[..., Any], *roles: Role) -> str | None:
    """Return the name under which a class or function is registered in one of some roles."""
    kinds = {each: kind for role in roles for kind, each in registered(role).items()}
    return kinds.get(component)


@contextmanager
def temporary() -> Iterator[None]:
    """Forget on exit whatever was registered inside, such as one scenario's plug-ins."""
    before = {role: dict(named) for role, named in _components.items()}
    try:
        yield
    finally:
        _components.clear()
        _components.update(before)
