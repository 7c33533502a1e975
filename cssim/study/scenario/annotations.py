"""What a parameter's annotation lets a scenario give."""

import collections.abc
import dataclasses
import inspect
import math
import os
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from cssim.core.bounds import describe, members_of
from cssim.study.scenario.catalogue import parameters_of, role_of

_SCALARS = {bool: "true or false", int: "a whole number", float: "a number", complex: "a number"}
_FORMS = {
    NoneType: "null",
    Literal: "choice",
    list: "list",
    tuple: "list",
    collections.abc.Sequence: "list",
    collections.abc.Iterable: "list",
    dict: "mapping",
    collections.abc.Mapping: "mapping",
    Path: "path",
    os.PathLike: "path",
    str: "text",
    Any: "any",
}
_FORMS_IN_WORDS = {"null": "", "text": "text", "object": "an object from Python", "any": "anything"}


def options_of(annotation: Any) -> list[Any]:
    """Return the members of a union, with arrays as lists. No annotation at all means ``Any``."""
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        return [Any]
    return [list[Any] if _is_array(option) else option for option in members_of(annotation)]


def form_of(option: Any) -> str:
    """Return how a member of a union is written in a scenario.

    That is "null", "choice", "list", "mapping", "record" (the fields of a dataclass),
    "component", "scalar", "path", "text" or "any"; or "object" if only Python can give it.
    """
    origin = get_origin(option) or option
    if origin is Annotated or origin in _SCALARS:
        return "scalar"
    if role_of(option):
        return "component"
    if dataclasses.is_dataclass(option):
        return "record"
    return _FORMS.get(origin, "object")


def scalar_type(option: Any) -> type:
    """Return the type of a scalar without its range: int for ``Count``."""
    return get_args(option)[0] if get_origin(option) is Annotated else option


def in_words(annotation: Any) -> str:
    """Return what a scenario may give for an annotation, such as "text or a list"."""
    phrases = dict.fromkeys(map(_option_in_words, options_of(annotation)))
    return " or ".join(phrase for phrase in phrases if phrase)


def _option_in_words(option: Any) -> str:
    form = form_of(option)
    arguments = get_args(option)
    if form == "scalar":
        return describe(option) or _SCALARS.get(scalar_type(option), "a value")
    if form == "choice":
        return " or ".join(".inf" if choice == math.inf else repr(choice) for choice in arguments)
    if form == "record":
        return "{" + ", ".join(parameters_of(option)) + "}"
    if form == "component":
        return f"a {role_of(option)}"
    if form == "list" and arguments and arguments[0] is not Any:
        return f"a list (each {in_words(arguments[0])})"
    return _FORMS_IN_WORDS.get(form, f"a {form}")


def _is_array(option: Any) -> bool:
    return getattr(get_origin(option) or option, "__name__", "") in ("ndarray", "NDArray")
