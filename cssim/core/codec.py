"""Python values as JSON data and arrays, and back again, with no pickle.

Numbers, strings, None and lists stand for themselves. Every other value becomes a JSON object
with one key, its tag, such as ``{"tuple": [1, 2]}``. An array is set aside under a name and
appears as ``{"array": name}``, so that the caller can keep it in binary form.

Saved designs and result stores hold this format: a tag may be added, but never changed.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np


def encode(
    value: Any, arrays: dict[str, Any], own_tag: Callable[[Any], Any] = lambda value: None
) -> Any:
    """Return a value as JSON data, and add the arrays inside it to `arrays`.

    Parameters
    ----------
    value : object
        Any nesting of numbers, strings, lists, tuples, dicts, paths, arrays and dataclasses.
        Of anything else, such as a function, only the type's name is kept; it decodes as None.
    arrays : dict of str to ndarray
        Gains one entry for each array.
    own_tag : callable, optional
        Returns ``{tag: JSON data}`` for a value of a type that the caller encodes itself, and
        None for any other value.

    Examples
    --------
    >>> arrays = {}
    >>> data = encode((1, np.ones(2)), arrays)
    >>> data
    {'tuple': [1, {'array': 'array_0'}]}
    >>> decode(data, arrays.get)
    (1, array([1., 1.]))
    """

    def inner(part: Any) -> Any:
        return encode(part, arrays, own_tag)

    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    tagged = own_tag(value)
    if tagged is not None:
        return tagged
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": inner(list(value))}
    if isinstance(value, Mapping):
        return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if isinstance(value, SimpleNamespace):
        return {"record": [type(value).__name__, inner(vars(value))]}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"record": [type(value).__name__, inner(fields)]}
    if isinstance(value, complex) or hasattr(type(value), "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": inner(array.tolist())}
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return {"array": name}
    return {"unsaved": type(value).__name__}


def decode(
    data: Any,
    read_array: Callable[[str], Any],
    classes: Iterable[type] = (),
    own_tags: Mapping[str, Callable[[Any], Any]] | None = None,
) -> Any:
    """Return the value that `encode` turned into `data`.

    Parameters
    ----------
    data : JSON data
    read_array : callable
        Returns the array of a given name.
    classes : iterable of type
        The dataclasses that may be built. Any other comes back as a ``SimpleNamespace``, so a
        file cannot choose which code runs.
    own_tags : dict of str to callable, optional
        For each tag of the caller's own, the function from its JSON data to the value.
    """
    known = {kind.__name__: kind for kind in classes}
    builders: dict[str, Callable[[Any], Any]] = {
        "tuple": tuple,
        "dict": dict,
        "path": Path,
        "record": lambda pair: known.get(pair[0], SimpleNamespace)(**pair[1]),
        "objects": lambda items: np.array(items, object),
        "array": lambda name: read_array(name)[()],  # An array with no axes becomes a scalar.
        "unsaved": lambda type_name: None,
    }

    def inner(part: Any) -> Any:
        if isinstance(part, list):
            return [inner(item) for item in part]
        if not isinstance(part, dict):
            return part
        [(tag, content)] = part.items()
        if own_tags and tag in own_tags:
            return own_tags[tag](content)
        return builders[tag](inner(content))

    return inner(data)
