"""From nodes to checked values and specs, as the components' signatures say."""

import dataclasses
import inspect
import math
import os
import reprlib
import unicodedata
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from cssim.core.bounds import bounds_of, check
from cssim.core.errors import InputError
from cssim.files.write import as_path
from cssim.study.scenario.annotations import options_of, shape_of, wanted
from cssim.study.scenario.catalogue import BASES, Catalogue, parameters_of, role_of
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.errors import Problems, gather, nearest, problem
from cssim.study.scenario.yaml_tree import Node

_adapter = cache(TypeAdapter)
_ORDER = "null choice list mapping record component scalar path text object any"


class Reader:
    """Checks nodes against annotations."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def read(self, node: Node, annotation: Any, key: str) -> Any:
        """Return a node as the first member of `annotation` that it fits."""
        options = sorted(options_of(annotation), key=lambda o: _ORDER.index(shape_of(o)))
        errors = []
        for option in options:
            try:
                value = getattr(self, "_" + shape_of(option))(node, option, key)
            except Problems as error:
                errors.append(error)
                continue
            if value is not NotImplemented:
                return value
        if errors:
            raise errors[0]
        lists = [o for o in options if get_origin(o) is list and get_args(o) != (Any,)]
        if lists and not isinstance(node.value, list | None):  # one value needs no brackets
            return self._list(node.holding([node]), lists[0], key)
        choices = [
            str(c) for option in options if shape_of(option) == "choice" for c in get_args(option)
        ]
        if choices and isinstance(node.value, str):
            raise problem(
                node, key, f"{node.value!r} is not a choice; {nearest(node.value, choices)}"
            )
        found = "nothing" if node.value is None else reprlib.repr(node.plain())
        raise problem(node, key, f"expected {wanted(annotation)}, not {found}")

    def arguments(
        self, node: Node, fields: dict[str, Node], known: dict[str, inspect.Parameter], key: str
    ) -> dict[str, Any]:
        """Return the checked arguments for some parameters."""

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

        needed = [name for name, item in known.items() if item.default is item.empty]
        names = list(dict.fromkeys([*fields, *needed]))
        return dict(zip(names, gather(*(partial(argument, n) for n in names)), strict=True))

    def component(
        self, node: Node, option: type, key: str, extra: dict[str, inspect.Parameter] | None = None
    ) -> Spec:
        """Return a component's spec; `extra` are further keys that it may have."""
        role, fields = role_of(option), node.fields()
        assert role
        kinds = self.catalogue[role]
        if "kind" not in fields:
            raise problem(node, key, f"a {role} needs a 'kind': one of {', '.join(kinds)}")
        named = fields.pop("kind")
        if isinstance(named.value, str | int | float | list | dict | None):
            kind = (named.text or "").strip().lower().replace("-", "_").replace(" ", "_")
            kind = next((name for name in kinds if name.replace("-", "_") == kind), kind)
            if kind not in kinds:
                raise problem(named, key, f"unknown {role} {named.text!r}; {nearest(kind, kinds)}")
            component = kinds[kind]
        else:
            component = named.value
            kind = getattr(component, "__name__", type(component).__name__)
        place = ": ".join(filter(None, [node.place, key]))
        spec = Spec(role, kind, component, {}, option if role != "designer" else BASES[role], place)
        known = parameters_of(component) if not spec.is_object else _optional(component, fields)
        return dataclasses.replace(
            spec, given=self.arguments(node, fields, (extra or {}) | known, key)
        )

    def _component(self, node: Node, option: Any, key: str) -> Any:
        if isinstance(node.value, int | float | list | None):
            return NotImplemented
        return self.component(node, option, key)

    def _null(self, node: Node, option: Any, key: str) -> Any:
        return None if node.value is None else NotImplemented

    def _choice(self, node: Node, option: Any, key: str) -> Any:
        spellings = {str(choice).lower(): choice for choice in get_args(option)}
        return spellings.get((node.text or "").lower(), NotImplemented)

    def _list(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, list):
            return node.value if hasattr(node.value, "shape") else NotImplemented
        items, kinds = node.value, get_args(option) or (Any,)
        is_tuple = (get_origin(option) or option) is tuple
        if not is_tuple or not get_args(option) or kinds[-1] is ...:
            kinds = kinds[:1] * len(items)
        if len(kinds) != len(items):
            raise problem(node, key, f"expected {len(kinds)} values, not {len(items)}")
        pairs = zip(items, kinds, strict=True)
        values = gather(*(partial(self.read, item, kind, key) for item, kind in pairs))
        return tuple(values) if is_tuple else values

    def _mapping(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, dict):
            return NotImplemented
        kind = (get_args(option) or (str, Any))[1]
        free = inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY, annotation=kind)
        return self.arguments(node, node.value, dict.fromkeys(node.value, free), key)

    def _record(self, node: Node, option: Any, key: str) -> Any:
        if not isinstance(node.value, dict):
            return self._object(node, option, key)
        arguments = self.arguments(node, node.value, parameters_of(option), key)
        try:
            return option(**arguments)
        except InputError as error:
            raise problem(node, key, str(error)) from None

    def _scalar(self, node: Node, option: Any, key: str) -> Any:
        value, kind = node.value, (get_args(option) or [option])[0]
        if node.text is None or (isinstance(value, bool) and kind is not bool):
            return value if isinstance(value, complex) and kind is complex else NotImplemented
        if kind is bool and not isinstance(value, bool | str):
            return NotImplemented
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
            if "ctx" not in first:  # a wrong type, not a broken bound
                return NotImplemented
            raise problem(
                node, key, f"{first['msg'].removeprefix('Input ')}, not {node.text}"
            ) from None
        if bounds_of(option):  # The number was typed in quotes.
            return self._scalar(dataclasses.replace(node, value=value), option, key)
        return NotImplemented if isinstance(value, float) and math.isnan(value) else value

    def _path(self, node: Node, option: Any, key: str) -> Any:
        if not node.text or node.value is None:
            return NotImplemented
        path = node.folder / as_path(node.text)
        plain = node.text.replace("\\", "/")  # as typed on Windows, or with accents as on a Mac
        others = (node.folder / unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
        for candidate in (path, Path(str(path).replace("\\", "/")), *others):
            if os.path.exists(candidate):  # noqa: PTH110  (it never raises)
                return candidate.absolute()
        raise problem(node, key, f"there is no file {path}")

    def _text(self, node: Node, option: Any, key: str) -> Any:
        return NotImplemented if node.text in (None, "") and node.value != "" else node.text

    def _object(self, node: Node, option: Any, key: str) -> Any:
        kind = get_origin(option) or option
        fits = not isinstance(kind, type) or isinstance(node.value, kind)
        return node.plain() if fits else NotImplemented

    def _any(self, node: Node, option: Any, key: str) -> Any:
        return node.plain()


def _optional(component: Any, fields: dict[str, Node]) -> dict[str, inspect.Parameter]:
    """Return the parameters of an object that a sweep may change."""
    if hasattr(component, "shape") and hasattr(component, "dtype"):
        return {}
    known = parameters_of(type(component)) if fields else {}
    return {name: item.replace(default=None) for name, item in known.items()}
