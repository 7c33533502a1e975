"""Reading a scenario into the grid of settings that its sweep stands for."""

import inspect
import itertools
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cssim.core.errors import InputError
from cssim.files.formats import is_data
from cssim.sensing.base import Designer
from cssim.study.scenario import yaml_tree
from cssim.study.scenario.catalogue import load_catalogue, parameters_of
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.errors import Problems, gather, nearest, problem
from cssim.study.scenario.schema import MAX_POINTS, DesignEntry, Range, Scenario
from cssim.study.scenario.shipped import ask_for_recommend, locate
from cssim.study.scenario.validate import Reader
from cssim.study.scenario.yaml_tree import Node

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]
#: Values for dotted keys, or the same as text: "key=value".
Overrides = Mapping[str, Any] | Iterable[str]

_NEVER_SWEPT = {
    *("name", "description", "measurements", "sweep"),
    *("target", "reserve", "compare", "pictures", "plugins"),
}


@dataclass(frozen=True)
class Setting:
    """One combination of a sweep's values.

    Attributes
    ----------
    scenario : Scenario
        With a `Spec` in place of each component.
    entries : list of DesignEntry
        One for each design.
    rows : list of int
        The values of M, ascending; empty if they are searched for, or the designs choose their own.
    swept, sweep : dict
        For each swept key, its value here and all its values.
    places : dict of str to Node
        The top-level keys as they were typed, for messages.
    """

    scenario: Any
    entries: list[DesignEntry]
    rows: list[int]
    swept: dict[str, Any] = field(default_factory=dict)
    sweep: dict[str, list[Any]] = field(default_factory=dict)
    places: dict[str, Node] = field(default_factory=dict)

    @property
    def is_searched(self) -> bool:
        """Whether the values of M are searched for."""
        return isinstance(self.scenario.measurements, str)

    def problem(self, key: str, message: str) -> Problems:
        """Return an error at a top-level key."""
        return problem(self.places.get(key, self.places["signal"]), key, message)


def read_settings(scenario: ScenarioLike, overrides: Overrides = ()) -> list[Setting]:
    """Return the checked settings of a scenario, or raise all of its problems at once."""
    root, repeated = _read(scenario, overrides)

    def report_repeats() -> None:
        if repeated:
            raise Problems(*repeated)

    return gather(report_repeats, lambda: _expand(root))[1]


def _read(scenario: ScenarioLike, overrides: Overrides) -> tuple[Node, list[str]]:
    """Return the scenario with its overrides, and a message for each repeated key."""
    repeated: list[str] = []
    if isinstance(scenario, Mapping):
        root = yaml_tree.from_python(scenario)
        name = "study"
    else:
        path = locate(scenario)
        root, repeated = _read_file(path)
        name = path.stem
    if not isinstance(root.value, dict):
        raise problem(root, "", "a scenario is a mapping with signal, sensing and task")
    root = root.holding({"name": root.holding(name)} | root.value)
    return with_overrides(root, override_nodes(overrides)), repeated


def _read_file(path: Path) -> tuple[Node, list[str]]:
    """Read a scenario's file, or say what to type if it holds data."""
    if not is_data(path):
        return yaml_tree.read_file(path)
    with suppress(InputError):
        root, repeated = yaml_tree.read_file(path)
        if isinstance(root.value, dict) and "signal" in root.value:
            return root, repeated
    raise InputError(f"{path} holds data, and is not a scenario; {ask_for_recommend(path)}")


def override_nodes(overrides: Overrides) -> list[tuple[str, Node]]:
    """Return the dotted key and the value of each override."""
    if isinstance(overrides, Mapping):
        return list(yaml_tree.from_python(overrides).value.items())
    return [parse_override(text) for text in overrides]


def with_overrides(root: Node, overrides: Iterable[tuple[str, Node]]) -> Node:
    """Return a scenario in which some dotted keys are set, and are no longer swept."""
    for key, value in overrides:
        root = yaml_tree.assign(root, key, value)
        sweep = root.value.get("sweep", root.holding(None))
        if key in sweep.fields():  # The sweep would undo the override.
            kept = {name: item for name, item in sweep.fields().items() if name != key}
            root = yaml_tree.assign(root, "sweep", sweep.holding(kept))
    return root


def parse_override(text: str) -> tuple[str, Node]:
    """Return the key and the value of ``key=value``."""
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise InputError(f"--set takes key=value, such as trials=500, not {text!r}")
    return key.strip(), yaml_tree.read_text(value, "--set")[0]


def reader_for(root: Node) -> Reader:
    """Return a reader that knows the components of a scenario's plug-ins too."""
    reader = Reader(load_catalogue())
    named = root.value.get("plugins", root.holding(None))
    plugins = reader.read(named, list[Path] | None, "plugins")
    return Reader(load_catalogue(plugins)) if plugins else reader


def _expand(root: Node) -> list[Setting]:
    """Return a checked setting for each combination of the sweep's values."""
    nothing = root.holding(None)
    reader = reader_for(root)
    axes = _axes(reader, root.value.get("sweep", nothing))
    sweep = {key: [value.plain() for value in values] for key, values in axes.items()}
    n_settings = math.prod(map(len, axes.values()))

    def setting_at(values: tuple[Node, ...]) -> Setting:
        node = root.holding({key: item for key, item in root.value.items() if key != "sweep"})
        for key, value in zip(axes, values, strict=True):
            node = yaml_tree.assign(node, key, value)
        swept = dict(zip(axes, map(_caption, values), strict=True))
        return replace(_check(reader, node), swept=swept, sweep=sweep)

    def check_size(points: int) -> None:
        if points > MAX_POINTS:
            message = f"the grid has {points:,} points, more than the limit of {MAX_POINTS:,}"
            raise problem(root.value.get("sweep", root), "", message)

    check_size(n_settings)
    # The first setting comes alone, so that a fault common to all is found without reading them.
    first = setting_at(tuple(values[0] for values in axes.values()))
    check_size(n_settings * len(first.entries) * max(1, len(first.rows)))
    others = itertools.islice(itertools.product(*axes.values()), 1, None)
    return [first, *gather(*(partial(setting_at, values) for values in others))]


def _axes(reader: Reader, sweep: Node) -> dict[str, list[Node]]:
    """Return the values of each swept key, with ranges spelled out."""
    if not isinstance(sweep.value, dict | None):
        raise problem(sweep, "sweep", "expected keys with values, such as {noise.snr_db: [10, 20]}")

    def axis(key: str, node: Node) -> list[Node]:
        if key.partition(".")[0] in _NEVER_SWEPT or key == "sensing":
            raise problem(node, "sweep", f"{key} cannot be swept")
        values = node.value if isinstance(node.value, list) else [node]
        if isinstance(node.value, dict):
            numbers = reader.read(node, Range, f"sweep.{key}").values()
            values = [replace(node, value=number, text=str(number)) for number in numbers]
        captions = [str(_caption(value)) for value in values]
        if len(set(captions)) < max(1, len(captions)):
            raise problem(node, f"sweep.{key}", "expected one or more values, all different")
        return values

    keys = sweep.fields()
    return dict(zip(keys, gather(*(partial(axis, k, keys[k]) for k in keys)), strict=True))


def _caption(node: Node) -> Any:
    """Return a swept value as one cell of a table."""
    if isinstance(node.value, dict):
        parts = (f"{k}={_caption(v)}".removeprefix("kind=") for k, v in node.value.items())
        return " ".join(parts)
    if isinstance(node.value, list):
        return " ".join(str(_caption(item)) for item in node.value)
    if isinstance(node.value, str | int | float | None):
        return node.value
    return node.text or getattr(node.value, "__name__", None) or repr(node.value)


def _check(reader: Reader, root: Node) -> Setting:
    """Return a scenario that has no sweep as a checked setting."""
    fields = root.fields()
    known = parameters_of(Scenario)
    # The designs are read apart from the rest, since they have keys that their designers lack.
    known["sensing"] = known["sensing"].replace(annotation=inspect.Parameter.empty)
    sensing = fields.get("sensing", root.holding([]))
    items = sensing.value if isinstance(sensing.value, list) else [sensing]
    values, *designs = gather(
        partial(reader.arguments, root, fields, known, ""),
        *(
            partial(read_entry, reader, item, f"sensing.{yaml_tree.label_of(item)}")
            for item in items
        ),
    )
    entries = [entry for entry, _ in designs]
    scenario = Scenario(**values | {"sensing": [spec for _, spec in designs]})
    labels = [entry.label for entry in entries]
    if not labels:
        raise problem(sensing, "sensing", "name at least one design")
    for index, label in enumerate(labels):
        if label in labels[:index]:
            raise problem(items[index], "sensing", f"two designs are called {label!r}: add a label")
    for label in itertools.chain(*scenario.compare or ()):
        if label not in labels:
            raise problem(
                fields["compare"], "compare", f"no design {label!r}; {nearest(label, labels)}"
            )
    rows = scenario.measurements
    for key in ("measurements", "reserve"):
        if isinstance(getattr(scenario, key), str | float) and not scenario.target:
            message = f"{fields[key].text} needs a target: add one, such as target: {{nmse: 0.01}}"
            raise problem(fields[key], key, message)
    if scenario.reserve and scenario.repeats > 1:
        message = "repeats would train on the reserved signals: leave out one of the two"
        raise problem(fields["reserve"], "reserve", message)
    if isinstance(rows, str):
        return Setting(scenario, entries, [], places=fields)
    rows = rows.values() if isinstance(rows, Range) else rows
    if rows is not None and not (rows and all(isinstance(M, int) and M > 0 for M in rows)):
        raise problem(fields["measurements"], "measurements", "expected whole numbers from 1 up")
    return Setting(scenario, entries, sorted(set(rows or ())), places=fields)


def read_entry(reader: Reader, node: Node, key: str) -> tuple[DesignEntry, Spec]:
    """Split an entry of ``sensing`` into the keys of every entry and its designer."""
    label = yaml_tree.label_of(node)
    spec = reader.component(node, Designer, key, parameters_of(DesignEntry))
    given = {name: value for name, value in spec.given.items() if name != "label"}
    if spec.is_object:
        designer_takes_delta = hasattr(spec.component, "delta")
    else:
        designer_takes_delta = "delta" in parameters_of(spec.component)
    delta = None if designer_takes_delta else given.pop("delta", None)
    return DesignEntry(label, delta), replace(spec, given=given)
