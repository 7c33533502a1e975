"""A scenario as it was typed: values that remember their spelling and their place."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import YAMLError

from cssim.core.errors import InputError

MAX_BYTES = 250_000
MAX_VALUES = 200_000
MAX_DEPTH = 32
_TAG = "tag:yaml.org,2002:"
#: The tags of scalars that become numbers, booleans or None, and the only other tags allowed.
_TYPED = {_TAG + name for name in ("int", "float", "bool", "null")}
_UNTYPED = {_TAG + name for name in ("str", "timestamp", "value", "merge", "seq", "map")}


@dataclass(frozen=True)
class Node:
    """One value of a scenario.

    Attributes
    ----------
    value : object
        A list of nodes, a dict of nodes, or anything else.
    text : str or None
        A scalar as it was typed. Only the schema can tell if ``007`` is a number or a name.
    place : str
        The file and line, for messages.
    folder : Path
        What a path in this value is relative to.
    """

    value: Any
    text: str | None = None
    place: str = ""
    folder: Path = Path()

    def plain(self) -> Any:
        """Return the value without places."""
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def holding(self, value: Any) -> "Node":
        """Return another value at the same place."""
        return Node(value, value if isinstance(value, str) else None, self.place, self.folder)

    def fields(self) -> dict[str, "Node"]:
        """Return a mapping's keys and values; a bare kind is short for ``{kind: ...}``."""
        if isinstance(self.value, dict):
            return dict(self.value)
        return {} if isinstance(self.value, int | float | None) else {"kind": self}


def read_file(path: Path) -> tuple[Node, list[str]]:
    """Return a YAML file's contents, and a message for each repeated key."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return read_text(content, str(path), path.absolute().parent, lines=True)


def read_text(
    content: str | bytes, source: str, folder: Path = Path(), lines: bool = False
) -> tuple[Node, list[str]]:
    """Return YAML 1.2 text as nodes, and a message for each repeated key.

    Messages call the text `source`, and give line numbers if `lines`.
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"{source} is larger than a scenario's limit of {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    limits = _Limits(source)
    repeated = []

    def where(node: Any) -> str:
        return f"{source}:{node.start_mark.line + 1}" if lines else source

    def convert(node: Any, depth: int, place: str) -> Node:
        limits.count_value(depth)
        if node.tag not in _TYPED | _UNTYPED:
            raise InputError(f"{place}: the YAML tag {node.tag} is not allowed in a scenario")
        if isinstance(node, SequenceNode):
            return Node([convert(n, depth + 1, where(n)) for n in node.value], None, place, folder)
        if isinstance(node, MappingNode):
            return Node(mapping(node, depth), None, place, folder)
        try:
            value = yaml.constructor.construct_object(node) if node.tag in _TYPED else node.value
        except (ValueError, KeyError):  # Text such as 0x_ only looks like a number.
            value = node.value
        return Node(value, node.value, place, folder)

    def mapping(node: Any, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, child in node.value:
            if not isinstance(key.value, str):
                raise InputError(f"{where(key)}: a key must be a name, not a list or a mapping")
            item = convert(child, depth + 1, where(key))
            if key.tag == _TAG + "merge":  # The key << copies the keys of other mappings.
                for base in item.value if isinstance(item.value, list) else [item]:
                    merged = base.fields() | merged
            elif key.value in own:
                first = own[key.value].place
                repeated.append(f"{item.place}: the key {key.value!r} is repeated, from {first}")
            else:
                own[key.value] = item
        return merged | own

    try:
        root = yaml.compose(content)
    except RecursionError:
        raise limits.too_deep from None
    except (YAMLError, AssertionError) as error:  # ruamel asserts on an unknown %YAML version.
        mark = getattr(error, "problem_mark", None)
        place = f"{source}:{mark.line + 1}" if mark and lines else source
        problem = " ".join(str(getattr(error, "problem", None) or error).split())
        if isinstance(content, bytes) and "\xa0".encode() in content:
            problem += "; the file has no-break spaces, as from a web page: type plain ones"
        raise InputError(f"{place}: not valid YAML in UTF-8: {problem}") from None
    if root is None:
        return Node(None, place=source), repeated
    return convert(root, 0, where(root)), repeated


def as_text(value: Any, width: int = 80) -> str:
    """Return plain values as YAML, with their keys in the order given."""
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = width
    buffer = io.StringIO()
    yaml.dump(value, buffer)
    return buffer.getvalue()


def from_python(scenario: Any) -> Node:
    """Return nodes for a dict, which may hold components as objects."""
    limits = _Limits("the scenario")

    def convert(value: Any, depth: int) -> Node:
        limits.count_value(depth)
        if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
            value = value.tolist()
        if isinstance(value, Mapping):
            return Node({str(key): convert(item, depth + 1) for key, item in value.items()})
        if isinstance(value, list | tuple | range):
            return Node([convert(item, depth + 1) for item in value])
        return Node(value, str(value) if isinstance(value, str | int | float | Path) else None)

    return convert(scenario, 0)


def label_of(entry: Node) -> str:
    """Return the name of an entry of ``sensing``: its label, or else its kind."""
    fields = entry.fields()
    label = fields["label"].text if "label" in fields else None
    if label:
        return label
    kind = fields.get("kind", entry).value
    if isinstance(kind, np.ndarray):
        return "matrix"
    name = kind if isinstance(kind, str) else getattr(kind, "__name__", type(kind).__name__)
    return name.lower()


def assign(root: Node, key: str, new: Node) -> Node:
    """Return a scenario with one dotted key set.

    An item of a list is named by its label, its kind or its index from 0; ``*`` is all of them.
    """
    if key.count(".") > MAX_DEPTH:
        raise _Limits(new.place).too_deep

    def descend(node: Node, rest: str, done: str) -> Node:
        """Set the `rest` of the key in a node, which the part that is `done` has led to."""
        if not rest:
            return new
        if isinstance(node.value, list) or done == "sensing.":  # One design needs no list.
            items = list(node.value) if isinstance(node.value, list) else [node]
            head, chosen = _choose(items, rest)
            if not chosen:
                labels = ", ".join(map(label_of, items))
                raise InputError(f"{new.place}: {key}: {done[:-1]} has no {head!r}, only {labels}")
            for index in chosen:
                items[index] = descend(items[index], rest[len(head) + 1 :], f"{done}{head}.")
            return replace(node, value=items)
        fields = node.fields()
        # The keys of a sweep are themselves dotted.
        head = rest if done == "sweep." else rest.partition(".")[0]
        child = fields.get(head, new.holding(None))
        fields[head] = descend(child, rest[len(head) + 1 :], f"{done}{head}.")
        return node.holding(fields)

    return descend(root, key, "")


def _choose(items: list[Node], key: str) -> tuple[str, list[int]]:
    """Return the start of a dotted key that names items, and their indices."""
    labels = [label_of(item) for item in items]
    for fold in (str, str.lower):  # An exact match comes before one in another letter case.
        for label in sorted(labels, key=len, reverse=True):  # A label may hold dots.
            if fold(key + ".").startswith(fold(label + ".")):
                return label, [k for k, other in enumerate(labels) if other == label]
    head = key.partition(".")[0]
    return head, [k for k in range(len(items)) if head in ("*", str(k))]


class _Limits:
    """Counts values as aliases expand, so that a small file cannot become a huge scenario."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.left = MAX_VALUES
        self.too_deep = InputError(
            f"{source} is nested deeper than the limit of {MAX_DEPTH} levels"
        )

    def count_value(self, depth: int) -> None:
        self.left -= 1
        if depth > MAX_DEPTH:
            raise self.too_deep
        if self.left < 0:
            raise InputError(
                f"{self.source} expands to more than the limit of {MAX_VALUES:,} values"
            )
