"""A designer as JSON and arrays, and back, with no pickle."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

import cssim.sensing
from cssim.core.registry import registered
from cssim.core.validation import Array, as_rows
from cssim.files.contents import Entry
from cssim.sensing.base import Designer
from cssim.sensing.fixed import FixedMatrix


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name != "components_"


def describe(design: Designer, arrays: dict[str, Any], matrix: str | None) -> dict[str, Any]:
    """Describe a design in JSON's terms, moving its arrays to `arrays`."""
    kinds = {component: name for name, component in registered("designer").items()}
    fitted = {name: value for name, value in vars(design).items() if _is_fitted(name)}
    return {
        "kind": kinds.get(type(design)),
        "matrix": matrix,
        "parameters": {k: _encode(v, arrays) for k, v in design.get_params(deep=False).items()},
        "fitted": {name: _encode(value, arrays) for name, value in fitted.items()},
    }


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return a JSON value; anything but a plain one becomes ``{tag: content}``."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": [_encode(list(item), arrays) for item in value.items()]}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if isinstance(value, Designer):
        matrix = _encode(value.components_, arrays) if hasattr(value, "components_") else {}
        return {"design": describe(value, arrays, matrix.get("array"))}
    if dataclasses.is_dataclass(value) or isinstance(value, SimpleNamespace):
        known = getattr(value, "__dataclass_fields__", None) or vars(value)
        fields = {name: getattr(value, name) for name in known}
        return {"record": [type(value).__name__, _encode(fields, arrays)]}
    if isinstance(value, complex) or hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": _encode(array.tolist(), arrays)}
        name = f"array_{len(arrays) - 1}"
        arrays[name] = array
        return {"array": name}
    return {"unsaved": type(value).__name__}  # a function or a generator: only a pickle holds it


def _decode(value: Any, entries: Mapping[str, Entry], file: Path) -> Any:
    if isinstance(value, list):
        return [_decode(item, entries, file) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "design":
        return restore(content, entries, file)
    builders: dict[str, Callable[[Any], Any]] = {
        "tuple": tuple,
        "dict": dict,
        "path": Path,
        "record": lambda pair: _record_class(pair[0])(**pair[1]),
        "objects": lambda items: np.array(items, object),
        "array": lambda name: entries[name].read()[()],
        "unsaved": lambda _: None,
    }
    return builders[tag](_decode(content, entries, file))


def _record_class(name: str) -> Callable[..., Any]:
    if name == "Certificate":
        from cssim.secants.certificate import Certificate

        return Certificate
    return SimpleNamespace


def _designer_class(kind: str | None) -> Callable[..., Designer] | None:
    """Return a registered designer. Only cssim's own modules are imported to look for it."""
    for module in pkgutil.walk_packages(cssim.sensing.__path__, "cssim.sensing."):
        if kind is None or kind in registered("designer"):
            break
        importlib.import_module(module.name)
    return registered("designer").get(kind or "")


def restore(record: dict[str, Any], entries: Mapping[str, Entry], file: Path) -> Designer:
    """Return the designer that `describe` recorded in `file`, whose arrays are `entries`."""
    parameters, fitted = (
        {name: _decode(value, entries, file) for name, value in record[part].items()}
        for part in ("parameters", "fitted")
    )
    try:
        design = _designer_class(record["kind"])(**parameters)  # type: ignore[misc]
    except TypeError:  # a plug-in that is absent, or whose parameters have changed
        design = FixedMatrix(file)
        fitted |= {"kind_": record["kind"], "parameters_": parameters}
    for name in filter(_is_fitted, fitted):
        setattr(design, name, fitted[name])
    if record["matrix"] is None:
        return design
    return with_matrix(design, as_rows(entries[record["matrix"]].read(), "the matrix"))


def with_matrix(design: Designer, Phi: Array) -> Designer:
    """Return the designer, fitted with this matrix."""
    design.components_, design.n_features_in_ = Phi, Phi.shape[1]
    return design
