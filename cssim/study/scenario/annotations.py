"""What a parameter's annotation lets a scenario give."""

import collections.abc
import dataclasses
import inspect
import os
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from cssim.core.bounds import describe, members_of
from cssim.study.scenario.catalogue import parameters_of, role_of

_SCALARS = {bool: "true or false", int: "a whole number", float: "a number", complex: "a number"}
_LISTS = (list, tuple, collections.abc.Sequence, collections.abc.Iterable)
_MAPPINGS = (dict, collections.abc.Mapping)


def options_of(annotation: Any) -> list[Any]:
    """Return the members of a union. What a scenario cannot spell out becomes ``Any``."""
    if annotation is inspect.Parameter.empty or isinstance(annotation, str):
        return [Any]
    return [list[Any] if _is_array(option) else option for option in members_of(annotation)]


def shape_of(option: Any) -> str:
    """Return how a member of a union is written: "scalar", "list", "component" and so on."""
    origin = get_origin(option) or option
    if origin is Annotated or origin in _SCALARS:
        return "scalar"
    if role_of(option):
        return "component"
    if dataclasses.is_dataclass(option):
        return "record"
    if origin in _LISTS or origin in _MAPPINGS:
        return "list" if origin in _LISTS else "mapping"
    names = {NoneType: "null", Literal: "choice", Path: "path", os.PathLike: "path", str: "text"}
    return names.get(origin, "any" if option is Any else "object")


def wanted(annotation: Any) -> str:
    """Return in words what a scenario may give for an annotation."""
    return " or ".join(dict.fromkeys(filter(None, map(_wanted, options_of(annotation)))))


def _wanted(option: Any) -> str:
    shape = shape_of(option)
    if shape == "scalar":
        return describe(option) or _SCALARS.get((get_args(option) or [option])[0], "a value")
    if shape == "choice":
        return " or ".join(map(repr, get_args(option)))
    if shape == "record":
        return "{" + ", ".join(parameters_of(option)) + "}"
    if shape == "component":
        return f"a {role_of(option)}"
    if shape == "list" and (inner := get_args(option)[:1]) and inner[0] is not Any:
        return f"a list (each {wanted(inner[0])})"
    words = {"null": "", "text": "text", "object": "an object from Python", "any": "anything"}
    return words.get(shape, f"a {shape}")


def _is_array(option: Any) -> bool:
    return getattr(get_origin(option) or option, "__name__", "") in ("ndarray", "NDArray")
