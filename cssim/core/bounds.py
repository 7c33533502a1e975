"""The values that a parameter may take, written on its signature and checked in one place.

A parameter is annotated with one of the types below, with a range of its own such as
``Annotated[float, Bounds(ge=1)]``, or with ``Literal`` choices. These may be joined with ``|``
and may be the items of a list or tuple. Other annotations are not checked.

- A function or class is decorated with `checked`, and refuses bad arguments when it is called.
- A scikit-learn estimator must accept anything when it is made, so its ``fit`` calls
  `check_parameters`.
- Any other value is checked by `check`.

The scenario reader, the JSON Schema and the reference page read the same annotations.
"""

import inspect
import numbers
import reprlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, wraps
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from numpy.typing import ArrayLike

from cssim.core.errors import InputError

Component = TypeVar("Component", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """The range of a finite number.

    Parameters
    ----------
    gt, ge : float, optional
        The number is greater than `gt`, or at least `ge`.
    lt, le : float, optional
        The number is less than `lt`, or at most `le`.
    """

    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None

    def __contains__(self, number: float) -> bool:
        return (
            abs(number) <= sys.float_info.max
            and (self.gt is None or number > self.gt)
            and (self.ge is None or number >= self.ge)
            and (self.lt is None or number < self.lt)
            and (self.le is None or number <= self.le)
        )

    def describe(self, noun: str) -> str:
        """Return the range in words, such as "a number in (0, 1]" for the noun "number"."""
        low = self.ge if self.gt is None else self.gt
        high = self.le if self.lt is None else self.lt
        if low is None and high is None:
            return f"a finite {noun}"
        if high is None:
            return f"a {noun} {'of at least' if self.gt is None else 'above'} {low}"
        if low is None:
            return f"a {noun} {'of at most' if self.lt is None else 'below'} {high}"
        opening = "[" if self.gt is None else "("
        closing = "]" if self.lt is None else ")"
        return f"a {noun} in {opening}{low}, {high}{closing}"


#: 1, 2, 3 and so on.
Count = Annotated[int, Bounds(ge=1)]
#: 0, 1, 2 and so on.
Whole = Annotated[int, Bounds(ge=0)]
Positive = Annotated[float, Bounds(gt=0)]
NonNegative = Annotated[float, Bounds(ge=0)]
#: Between 0 and 1, and neither of them.
Share = Annotated[float, Bounds(gt=0, lt=1)]
Finite = Annotated[float, Bounds()]


def check(value: Any, name: str, annotation: Any) -> Any:
    """Return `value` if `annotation` allows it, with a bounded number as a plain int or float.

    Raises
    ------
    InputError
        If it does not. The message calls the value `name`.

    Examples
    --------
    >>> check(1, "noise_variance", NonNegative)
    1.0
    >>> check(1.5, "delta", Share | None)
    Traceback (most recent call last):
    cssim.core.errors.InputError: delta must be a number in (0, 1), not 1.5
    """
    rule = _rule_for(annotation)
    return value if rule is None else rule.apply(value, name)


def check_parameters(component: object) -> None:
    """Check each attribute of an object against the parameter of its class with the same name."""
    for name, rule in _rules_of(type(component)).items():  # type: ignore[arg-type]
        if hasattr(component, name):
            rule.apply(getattr(component, name), name)


def checked(component: Component) -> Component:
    """Make a function, a method or a class `check` its arguments whenever it is called.

    On a dataclass it goes above ``@dataclass``. Default values are not checked.

    Examples
    --------
    >>> @checked
    ... def keep(count: Count): ...
    >>> keep(0)
    Traceback (most recent call last):
    cssim.core.errors.InputError: count must be a whole number of at least 1, not 0
    """
    if inspect.isclass(component):
        component.__init__ = checked(component.__init__)  # type: ignore[method-assign]
        return cast(Component, component)

    @wraps(component)
    def call(*args: Any, **kwargs: Any) -> Any:
        rules = _rules_of(component)
        positional = list(args)
        for index, name in enumerate(_positional_names(component)[: len(args)]):
            if name in rules:
                positional[index] = rules[name].apply(args[index], name)
        for name in kwargs:
            if name in rules:
                kwargs[name] = rules[name].apply(kwargs[name], name)
        return component(*positional, **kwargs)

    return cast(Component, call)


def bounds_of(annotation: Any) -> Bounds | None:
    """Return the range of an ``Annotated`` number, or None if it has none."""
    extras = getattr(annotation, "__metadata__", ())
    return next((extra for extra in reversed(extras) if isinstance(extra, Bounds)), None)


def describe(annotation: Any) -> str:
    """Return in words what a bounded number or a ``Literal`` allows; "" for other annotations."""
    if get_origin(annotation) is Literal:
        if get_args(annotation) == (float("inf"),):
            return "infinity"
        return "one of " + ", ".join(map(repr, get_args(annotation)))
    bounds = bounds_of(annotation)
    if bounds is None:
        return ""
    return bounds.describe("whole number" if get_args(annotation)[0] is int else "number")


def members_of(annotation: Any) -> list[Any]:
    """Return the members of a union, or a list of the annotation alone.

    NumPy's ``ArrayLike`` is itself a union, of numbers and text among others. It is returned as
    the single member ``list[Any]``.
    """
    is_union = get_origin(annotation) in (Union, UnionType)
    members = list(get_args(annotation)) if is_union else [annotation]
    array_members = set(get_args(ArrayLike)) or {ArrayLike}
    if array_members <= set(members):
        return [member for member in members if member not in array_members] + [list[Any]]
    return members


@lru_cache(maxsize=1024)
def signature_of(component: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of a function or class, with annotations in quotes evaluated."""
    try:
        return inspect.signature(component, eval_str=True)
    except NameError:  # An annotation names something that only a type checker imports.
        return inspect.signature(component)


class _Rule:
    """What one annotation allows, sorted by the type of the value."""

    def __init__(self, annotation: Any) -> None:
        members = members_of(annotation)
        self.wanted = " or ".join(filter(None, map(describe, members)))
        self.numbers = [member for member in members if bounds_of(member)]
        self.choices = [c for m in members if get_origin(m) is Literal for c in get_args(m)]
        self.unchecked = [member for member in members if not describe(member)]
        self.items = next(filter(None, map(_item_rule, self.unchecked)), None)

    def apply(self, value: Any, name: str) -> Any:
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            for member in self.numbers:
                kind = member.__origin__
                is_kind = kind is not int or isinstance(value, numbers.Integral)
                if is_kind and value in bounds_of(member):  # type: ignore[operator]
                    return kind(value)
        if isinstance(value, str | numbers.Real | None) and value in self.choices:
            return value
        if self.items and isinstance(value, list | tuple):
            for item in value:
                self.items.apply(item, f"each of {name}")
        if not self.wanted or any(_may_be(value, member) for member in self.unchecked):
            return value
        shown = str(value) if isinstance(value, numbers.Number) else reprlib.repr(value)
        raise InputError(f"{name} must be {self.wanted}, not {shown}")


def _may_be(value: Any, member: Any) -> bool:
    """Return whether a value could belong to a member of a union that has no range or choices."""
    if member is Any:
        return True
    if value is None:
        return member is NoneType
    if isinstance(value, bool | str):
        return isinstance(member, type) and member is not int and isinstance(value, member)
    if isinstance(value, numbers.Number):
        return member in (int, float, complex)
    return member not in (NoneType, bool, int, float, complex, str)


def _item_rule(member: Any) -> _Rule | None:
    """Return the rule for the items of a list or tuple whose items all have one annotation."""
    items = {item for item in get_args(member) if item is not ...}
    if get_origin(member) in (list, tuple, Sequence) and len(items) == 1:
        return _rule_for(items.pop())
    return None


@lru_cache(maxsize=1024)
def _rule_for(annotation: Any) -> _Rule | None:
    rule = _Rule(annotation)
    return rule if rule.wanted or rule.items else None


@lru_cache(maxsize=1024)
def _rules_of(component: Callable[..., Any]) -> dict[str, _Rule]:
    parameters = signature_of(component).parameters
    rules = {name: _rule_for(parameter.annotation) for name, parameter in parameters.items()}
    return {name: rule for name, rule in rules.items() if rule}


@lru_cache(maxsize=1024)
def _positional_names(component: Callable[..., Any]) -> list[str]:
    parameters = signature_of(component).parameters.values()
    return [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]
