"""The JSON Schema of a scenario, from the components' signatures."""

import math
from collections.abc import Callable
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter

from cssim.core.bounds import bounds_of
from cssim.study.scenario.annotations import form_of, options_of
from cssim.study.scenario.catalogue import (
    Catalogue,
    meanings_of,
    parameters_of,
    role_of,
    summary_of,
)
from cssim.study.scenario.schema import DesignEntry, Scenario

Schema = dict[str, Any]


def json_schema(catalogue: Catalogue) -> Schema:
    """Return the JSON Schema of a scenario, for completion and checking in an editor."""
    definitions = {}
    for role, kinds in catalogue.items():
        shared_keys = _keys_of(DesignEntry)["properties"] if role == "designer" else {}
        names: list[Schema] = []
        mappings: list[Schema] = []
        for kind, component in kinds.items():
            names.append({"const": kind, "description": summary_of(component)})
            schema = _keys_of(component)
            schema["properties"] = {"kind": {"const": kind}} | shared_keys | schema["properties"]
            mappings.append(schema | {"required": ["kind"]})  # A sweep may supply any other key.
        definitions[role] = {"anyOf": names + mappings}
    root = _keys_of(Scenario) | {"required": ["signal", "sensing", "task"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _keys_of(component: Callable[..., Any]) -> Schema:
    """Return the schema of a mapping whose keys are a component's parameters."""
    meanings = meanings_of(component)
    properties = {}
    for name, parameter in parameters_of(component).items():
        properties[name] = _value(parameter.annotation) | {"description": meanings.get(name, "")}
        if isinstance(parameter.default, str | int | float):
            properties[name]["default"] = parameter.default
    return {
        "type": "object",
        "description": summary_of(component),
        "properties": properties,
        "additionalProperties": False,
    }


def _value(annotation: Any) -> Schema:
    schemas = [schema for option in options_of(annotation) for schema in _ways_to_write(option)]
    if not schemas:
        return {"not": {}}  # Nothing that YAML can hold is allowed.
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _ways_to_write(option: Any) -> list[Schema]:
    """Return a schema for each way in which a scenario can give one member of a union."""
    form = form_of(option)
    inner = [item for item in get_args(option) if item is not ...] or [Any]
    if form == "object":
        return []
    if form == "component":
        return [{"$ref": f"#/$defs/{role_of(option)}"}]
    if form == "record":
        return [_keys_of(option)]
    if form == "list":
        item = {"anyOf": [_value(kind) for kind in dict.fromkeys(inner)]}
        array = {"type": "array", "items": item}
        one_needs_no_brackets = get_origin(option) is list and inner != [Any]
        return [array, item] if one_needs_no_brackets else [array]
    if form == "mapping":
        return [{"type": "object", "additionalProperties": _value(inner[-1])}]
    if form in ("path", "text"):
        return [{"type": ["string", "number"]}]
    if form == "choice" and inner == [math.inf]:  # JSON cannot spell infinity.
        return [{"type": "number", "exclusiveMinimum": 1e308}]
    return [TypeAdapter(option).json_schema() | _limits(option)]


def _limits(option: Any) -> Schema:
    bounds = bounds_of(option)
    if bounds is None:
        return {}
    limits = {
        "exclusiveMinimum": bounds.gt,
        "minimum": bounds.ge,
        "exclusiveMaximum": bounds.lt,
        "maximum": bounds.le,
    }
    return {keyword: limit for keyword, limit in limits.items() if limit is not None}
