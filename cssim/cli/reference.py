"""What the components' signatures give: the JSON Schema, the list, and the reference page."""

import inspect
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any, get_args

from pydantic import TypeAdapter

from cssim.acquisition.settings import Noise
from cssim.core.bounds import bounds_of
from cssim.study.report.text_tables import Table
from cssim.study.scenario.annotations import options_of, shape_of, wanted
from cssim.study.scenario.catalogue import (
    Catalogue,
    load_catalogue,
    parameters_of,
    role_of,
    summary_of,
)
from cssim.study.scenario.schema import Adaptive, DesignEntry, Range, Scenario
from cssim.study.scenario.shipped import shipped
from cssim.study.scenario.yaml_tree import read_file

Schema = dict[str, Any]
_TITLES = {
    "signal": "Signals",
    "dictionary": "Dictionaries",
    "designer": "Designers",
    "hardware": "Hardware",
    "noise": "Noise models",
    "quantiser": "Quantisers",
    "solver": "Solvers",
    "task": "Tasks",
}


def json_schema(catalogue: Catalogue) -> Schema:
    """Return the JSON Schema of a scenario, for completion and checking in an editor."""
    definitions = {}
    for role, kinds in catalogue.items():
        bare: list[Schema] = [
            {"const": kind, "description": summary_of(kinds[kind])} for kind in kinds
        ]
        full = []
        for kind, component in kinds.items():
            schema = _object(component)
            shared = _object(DesignEntry)["properties"] if role == "designer" else {}
            schema["properties"] = {"kind": {"const": kind}} | shared | schema["properties"]
            full.append(schema | {"required": ["kind"]})  # a sweep may supply any other key
        definitions[role] = {"anyOf": bare + full}
    root = _object(Scenario) | {"required": ["signal", "sensing", "task"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def scenario_table() -> Table:
    """Return the shipped scenarios with their descriptions."""
    contents = {name: read_file(path)[0].plain() for name, path in shipped().items()}
    rows = [
        [name, " ".join(keys.get("description", "").split())] for name, keys in contents.items()
    ]
    return Table("Scenarios", ["name", "what it shows"], rows)


def component_tables(catalogue: Catalogue) -> list[Table]:
    """Return, for each role, its kinds with their keys."""
    return [
        Table(
            _TITLES[role],
            ["kind", "what it is", "keys"],
            [
                [kind, summary_of(c).replace("`", ""), ", ".join(parameters_of(c))]
                for kind, c in kinds.items()
            ],
        )
        for role, kinds in catalogue.items()
    ]


def reference_page() -> str:
    """Return docs/reference.md."""
    lines = [
        "# Scenario and component reference",
        "",
        "Generated from the code by `cssim schema --markdown > docs/reference.md`.",
        "[Scenarios](scenarios.md) explains how the keys work together.",
    ]
    records = {
        "Scenario": Scenario,
        "`noise`": Noise,
        "Adaptive `trials`": Adaptive,
        "Ranges": Range,
        "Any entry of `sensing`": DesignEntry,
    }
    for title, record in records.items():
        lines += _section(f"## {title}", record)
    for role, kinds in load_catalogue().items():
        lines += ["", f"## {_TITLES[role]}"]
        for kind, component in kinds.items():
            if component.__module__.startswith("cssim."):
                lines += _section(f"### {role} `{kind}`", component)
    return "\n".join(lines) + "\n"


def _section(heading: str, component: Callable[..., Any]) -> list[str]:
    lines, meanings = (
        ["", heading, "", summary_of(component).replace("``", "`")],
        _meanings(component),
    )
    if parameters := parameters_of(component):
        lines += ["", "| key | value | default | meaning |", "|---|---|---|---|"]
    for name, item in parameters.items():
        default = "required" if item.default is item.empty else _spell(item.default)
        cells = [
            f"`{name}`",
            wanted(item.annotation),
            default,
            meanings.get(name, "").replace("``", "`"),
        ]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return lines


def _spell(default: Any) -> str:
    return (
        ""
        if default in (None, "")
        else f"`{json.dumps(default, default=lambda v: type(v).__name__)}`"
    )


def _meanings(component: Callable[..., Any]) -> dict[str, str]:
    """Return what the NumPy-style docstrings of a component and its bases say of each parameter."""
    meanings: dict[str, str] = {}
    for owner in reversed(getattr(component, "__mro__", [component])):
        text = inspect.cleandoc(owner.__doc__ or "").partition("Parameters\n----------\n")[2]
        for names, body in re.findall(
            r"^(\w[\w, ]*?) :.*\n((?: +.*\n|\n)*)", text.split("\n---")[0] + "\n", re.M
        ):
            if meaning := " ".join(textwrap.dedent(body).split()):
                meanings |= dict.fromkeys(names.split(", "), meaning)
    return meanings


def _object(component: Callable[..., Any]) -> Schema:
    meanings, properties = _meanings(component), {}
    for name, item in parameters_of(component).items():
        properties[name] = _value(item.annotation) | {"description": meanings.get(name, "")}
        if isinstance(item.default, str | int | float):
            properties[name]["default"] = item.default
    return {
        "type": "object",
        "description": summary_of(component),
        "properties": properties,
        "additionalProperties": False,
    }


def _value(annotation: Any) -> Schema:
    options = [schema for option in options_of(annotation) for schema in _option(option)]
    return options[0] if len(options) == 1 else {"anyOf": options} if options else {"not": {}}


def _option(option: Any) -> list[Schema]:
    shape, inner = shape_of(option), [item for item in get_args(option) if item is not ...]
    if shape == "component":
        return [{"$ref": f"#/$defs/{role_of(option)}"}]
    if shape == "record":
        return [_object(option)]
    if shape == "list":
        item = {"anyOf": [_value(kind) for kind in dict.fromkeys(inner or [Any])]}
        alone = [item] if getattr(option, "__origin__", None) is list and inner != [Any] else []
        return [{"type": "array", "items": item}, *alone]
    if shape == "mapping":
        return [{"type": "object", "additionalProperties": _value(inner[-1] if inner else Any)}]
    if shape in ("path", "text"):
        return [{"type": ["string", "number"]}]
    if bounds := bounds_of(option):
        limits = {
            "exclusiveMinimum": bounds.gt,
            "minimum": bounds.ge,
            "exclusiveMaximum": bounds.lt,
            "maximum": bounds.le,
        }
        given = {keyword: limit for keyword, limit in limits.items() if limit is not None}
        return [TypeAdapter(option).json_schema() | given]
    return [] if shape == "object" else [TypeAdapter(option).json_schema()]
