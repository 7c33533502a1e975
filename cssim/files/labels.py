"""Finding the labels and parameters that go with a file's signals."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers
from cssim.files.columns import are_classes
from cssim.files.contents import Contents, shape_text
from cssim.files.formats import opened
from cssim.files.write import AnyPath, as_path

_LABEL_WORDS = {"y", "gnd", "label", "labels", "target", "targets", "class", "classes"}


def _words(key: str) -> set[str]:
    """Return the words of a key such as "data.y_train" or "testLabels"."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", key)}


def own_labels(
    contents: Contents, key: str | None, taken: Collection[str] = ()
) -> tuple[str, Array] | None:
    """Return the key and values of the labels that a file evidently holds for the array `key`.

    Their key says "labels" and nothing that `key` does not, so ``y_test`` never labels ``x_train``,
    nor ``channel_labels`` anything. And some repeat, unlike the coordinates along an axis.
    """
    if contents.main:
        name = None if key or contents.labels in taken else contents.labels
        return (name, contents.entries[name].read()) if name else None
    shape, own = contents.select(key).shape, _words(key or "")
    found = [
        name
        for name, entry in contents.entries.items()
        if _words(name) & _LABEL_WORDS - own and _words(name) <= _LABEL_WORDS | own
        if key and name not in taken and entry.is_vector and entry.size in shape
    ]
    if len(found) != 1:
        return None
    try:
        labels = contents.entries[found[0]].read()
    except InputError:  # nobody asked for them
        return None
    return (
        (found[0], labels) if are_classes(labels) and np.unique(labels).size < labels.size else None
    )


def locate(source: AnyPath, data: Path, contents: Contents) -> str | Path:
    """Return the key that `source` names in the data's own file, or else the file that it names."""
    if isinstance(source, str) and (key := contents.find(source)):
        return key
    given = as_path(source)
    beside = data.parent / given
    for candidate in (beside, given) if isinstance(source, str) else (given, beside):
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{str(source)!r} is neither a file nor among its arrays: {contents.listing() or 'none'}"
    )


def read_beside(path: Path, data: Path, shape: tuple[int, ...], classes: bool) -> Array:
    """Read labels, or else parameters, from a file of their own, for data of the given shape."""
    with opened(path) as contents:
        if data.is_dir() and len(contents.left_out) > classes:
            raise InputError(
                "its rows would be matched with the images by position, not by name: sort the "
                "images into sub-folders, or give the values alone, in the images' order"
            )
        named = [name for name in contents.entries if _words(name) & _LABEL_WORDS]
        only = named if len(named) == 1 else list(contents.entries)
        key = contents.labels or (only[0] if len(only) == 1 else None)
        values = contents.select(key if classes else None).read()
    words = values.dtype.kind == "U" and values.ndim == 1
    if words and len(values) not in shape and len(values) - 1 in shape:
        return values if values[0] in values[1:] else values[1:]  # a header over text
    return values


def per_signal(values: Array, n: int) -> Array:
    """Return parameters, stored either way round, as (n, d)."""
    array = np.atleast_2d(as_numbers(values, "parameters"))
    if array.ndim > 2 or n not in array.shape:
        raise InputError(f"the parameters are {shape_text(values.shape)}, for {n:,} signals")
    return array if len(array) == n else array.T
