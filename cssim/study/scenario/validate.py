"""Turning a scenario's nodes into checked values, as the components' signatures direct."""

import dataclasses
import inspect
import math
import os
import reprlib
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from cssim.core.bounds import bounds_of, check
from cssim.core.errors import InputError
from cssim.files.write import as_path
from cssim.study.scenario.annotations import form_of, in_words, options_of, scalar_type
from cssim.study.scenario.catalogue import BASES, Catalogue, parameters_of, role_of
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.errors import Problems, gather, nearest, problem
from cssim.study.scenario.yaml_tree import Node

_adapter = cache(TypeAdapter)
#: The order in which the members of a union are tried: those that accept the least come first.
_ORDER = [
    *("null", "choice", "list", "mapping", "record", "component"),
    *("scalar", "path", "text", "object", "any"),
]
#: What a method of `Reader` returns for a node of another form, so that the next member is tried.
_NO_FIT: Any = object()


class Reader:
    """Checks nodes against annotations.

    Each form that `form_of` knows has a method ``_read_FORM``. It returns the value, or `_NO_FIT`
    if the node is of another form. If the form is right and the content wrong, it raises.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def read(self, node: Node, annotation: Any, key: str) -> Any:
        """Return a node as the first member of `annotation` that it fits.

        `key` is the node's dotted name, for messages.
        """
        options = sorted(options_of(annotation), key=lambda option: _ORDER.index(form_of(option)))
        errors = []
        for option in options:
            try:
                value = getattr(self, f"_read_{form_of(option)}")(node, option, key)
            except Problems as error:
                errors.append(error)
                continue
            if value is not _NO_FIT:
                return value
        if errors:
            raise errors[0]
        literals = [option for option in options if form_of(option) == "choice"]
        is_word = bool(literals) and isinstance(node.value, str)
        for option in options:  # A list of one value needs no brackets.
            is_typed_list = get_origin(option) is list and get_args(option) != (Any,)
            if is_typed_list and not isinstance(node.value, list | None):
                with suppress(*[Problems] if is_word else []):  # It may be a misspelt choice.
                    return self._read_list(node.holding([node]), option, key)
        if is_word:
            hint = nearest(node.value, (str(c) for option in literals for c in get_args(option)))
            raise problem(node, key, f"{node.value!r} is not a choice; {hint}")
        found = "nothing" if node.value is None else reprlib.repr(node.plain())
        raise problem(node, key, f"expected {in_words(annotation)}, not {found}")

    def arguments(
        self, node: Node, fields: dict[str, Node], known: dict[str, inspect.Parameter], key: str
    ) -> dict[str, Any]:
        """Return the `fields` of a node as checked arguments for the `known` parameters."""

        def argument(name: str) -> Any:
            if name not in fields:
                raise problem(node, key, f"the key {name!r} is missing")
            if name not in known and name[:1].isdigit() and fields[name].value is None:
                hint = "a comma separates values here; write numbers as 0.5 or 10000"
                raise problem(fields[name], key, f"unknown key {name!r}: {hint}")
            if name not in known:
                raise problem(fields[name], key, f"unknown key {name!r}; {nearest(name, known)}")
            if fields[name].value is None and known[name].default is None:
                return None
            return self.read(fields[name], known[name].annotation, f"{key}.{name}".lstrip("."))

        required = [name for name, item in known.items() if item.default is item.empty]
        names = list(dict.fromkeys([*fields, *required]))
        return dict(zip(names, gather(*(partial(argument, n) for n in names)), strict=True))

    def component(
        self, node: Node, option: type, key: str, extra: dict[str, inspect.Parameter] | None = None
    ) -> Spec:
        """Return a component's spec; `extra` are further keys that it may have."""
        fields = node.fields()
        role = role_of(option)
        assert role
        kinds = self.catalogue[role]
        if "kind" not in fields:
            raise problem(node, key, f"a {role} needs a 'kind': one of {', '.join(kinds)}")
        named = fields.pop("kind")
        if isinstance(named.value, str | int | float | list | dict | None):
            kind = _registered_kind(named, role, kinds, key)
            component = kinds[kind]
        else:  # Python has given a class, a function or a finished object.
            component = named.value
            kind = getattr(component, "__name__", type(component).__name__)
        place = ": ".join(filter(None, [node.place, key]))
        expected = BASES[role] if role == "designer" else option
        spec = Spec(role, kind, component, {}, expected, place)
        known = _changeable(component, fields) if spec.is_object else parameters_of(component)
        given = self.arguments(node, fields, (extra or {}) | known, key)
        return dataclasses.replace(spec, given=given)

    def _read_component(self, node: Node, option: Any, key: str) -> Any:
        if isinstance(node.value, int | float | list | None):
            return _NO_FIT
        return self.component(node, option, key)

    def _read_null(self, node: Node, option: Any, key: str) -> Any:
        return None if node.value is None else _NO_FIT

    def _read_choice(self, node: Node, option: Any, key: str) -> Any:
        if isinstance(node.value, float) and node.value in get_args(option):  # such as .inf
            return node.value
        spellings = {str(choice).lower(): choice for choice in get_args(option)}
        return spellings.get((node.text or "").lower(), _NO_FIT)

    def _read_list(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, list):
            return node.value if hasattr(node.value, "shape") else _NO_FIT
        items = node.value
        kinds = get_args(option) or (Any,)
        is_tuple = (get_origin(option) or option) is tuple
        if not is_tuple or not get_args(option) or kinds[-1] is ...:
            kinds = kinds[:1] * len(items)
        if len(kinds) != len(items):
            raise problem(node, key, f"expected {len(kinds)} values, not {len(items)}")
        pairs = zip(items, kinds, strict=True)
        values = gather(*(partial(self.read, item, kind, key) for item, kind in pairs))
        return tuple(values) if is_tuple else values

    def _read_mapping(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, dict):
            return _NO_FIT
        _, value_type = get_args(option) or (str, Any)
        # Any key is allowed, as though there were a parameter of that name.
        parameter = inspect.Parameter("key", inspect.Parameter.KEYWORD_ONLY, annotation=value_type)
        return self.arguments(node, node.value, dict.fromkeys(node.value, parameter), key)

    def _read_record(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, dict):
            return self._read_object(node, option, key)
        arguments = self.arguments(node, node.value, parameters_of(option), key)
        try:
            return option(**arguments)
        except InputError as error:
            raise problem(node, key, str(error)) from None

    def _read_scalar(self, node: Node, option: Any, key: str) -> Any:
        value = node.value
        kind = scalar_type(option)
        if node.text is None or (isinstance(value, bool) and kind is not bool):
            return value if isinstance(value, complex) and kind is complex else _NO_FIT
        if kind is bool and not isinstance(value, bool | str):
            return _NO_FIT
        if bounds_of(option) and isinstance(value, int | float):
            place, _, name = key.rpartition(".")
            is_whole = kind is int and isinstance(value, float) and value.is_integer()  # as in 1e4
            try:
                return check(int(value) if is_whole else value, name, option)
            except InputError as error:
                raise problem(node, place, str(error)) from None
        try:
            value = _adapter(option).validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            if "ctx" not in first:  # The type is wrong, rather than a bound of pydantic's broken.
                return _NO_FIT
            message = f"{first['msg'].removeprefix('Input ')}, not {node.text}"
            raise problem(node, key, message) from None
        if bounds_of(option):  # The number was typed in quotes.
            return self._read_scalar(dataclasses.replace(node, value=value), option, key)
        return _NO_FIT if isinstance(value, float) and math.isnan(value) else value

    def _read_path(self, node: Node, option: Any, key: str) -> Any:
        if not node.text or node.value is None:
            return _NO_FIT
        path = node.folder / as_path(node.text)
        # The scenario may have been typed on Windows, or with accents composed as on a Mac.
        slashed = node.text.replace("\\", "/")
        accented = (node.folder / unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))
        for candidate in (path, Path(str(path).replace("\\", "/")), *accented):
            if os.path.exists(candidate):  # noqa: PTH110  (Path.exists raises on some names)
                return candidate.absolute()
        raise problem(node, key, f"there is no file {path}")

    def _read_text(self, node: Node, option: Any, key: str) -> Any:
        return node.text if node.text or node.value == "" else _NO_FIT

    def _read_object(self, node: Node, option: Any, key: str) -> Any:
        kind = get_origin(option) or option
        fits = not isinstance(kind, type) or isinstance(node.value, kind)
        return node.plain() if fits else _NO_FIT

    def _read_any(self, node: Node, option: Any, key: str) -> Any:
        return node.plain()


def _registered_kind(named: Node, role: str, kinds: Collection[str], key: str) -> str:
    """Return the kind that a node names, in any letter case and with spaces or hyphens for _."""
    typed = (named.text or "").strip().lower().replace("-", "_").replace(" ", "_")
    for kind in kinds:
        if kind.replace("-", "_") == typed:
            return kind
    raise problem(named, key, f"unknown {role} {named.text!r}; {nearest(typed, kinds)}")


def _changeable(component: Any, fields: dict[str, Node]) -> dict[str, inspect.Parameter]:
    """Return the parameters of a finished object that a sweep may change; an array has none."""
    if hasattr(component, "shape") and hasattr(component, "dtype"):
        return {}
    known = parameters_of(type(component)) if fields else {}
    return {name: item.replace(default=None) for name, item in known.items()}
