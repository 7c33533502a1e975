"""Finding the labels and parameters that go with a file's signals."""

import re
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array, as_numbers
from cssim.files.contents import Contents, shape_text
from cssim.files.formats import opened
from cssim.files.tables.patterns import are_classes
from cssim.files.write import AnyPath, as_path

_LABEL_WORDS = {"y", "gnd", "label", "labels", "target", "targets", "class", "classes"}


def labelled_key(contents: Contents) -> str | None:
    """Return the key of the signals, if a file holds just them and their evident labels."""
    if contents.main or len(contents.entries) != 2:
        return None
    matrices = (name for name, entry in contents.entries.items() if not entry.is_vector)
    return next((name for name in matrices if own_labels(contents, name)), None)


def own_labels(
    contents: Contents, key: str | None, taken: Collection[str] = ()
) -> tuple[str, Array] | None:
    """Return the key and values of the labels that a file evidently holds for the array `key`.

    Their key must have a word such as "labels", and no other word that `key` lacks. So ``y_test``
    never labels ``x_train``, and ``channel_labels`` labels nothing. Some of their values must also
    repeat, which the coordinates along an axis never do.
    """
    if contents.main:
        if key or contents.labels is None or contents.labels in taken:
            return None
        return contents.labels, contents.entries[contents.labels].read()
    if not key:
        return None
    shape = contents.select(key).shape
    key_words = _words(key)

    def could_label(name: str) -> bool:
        entry = contents.entries[name]
        extra_words = _words(name) - key_words
        named = bool(extra_words) and extra_words <= _LABEL_WORDS
        return named and name not in taken and entry.is_vector and entry.size in shape

    found = list(filter(could_label, contents.entries))
    if len(found) != 1:
        return None
    try:
        labels = contents.entries[found[0]].read()
    except InputError:  # Nobody asked for these labels, so they must not stop the reading.
        return None
    if are_classes(labels) and np.unique(labels).size < labels.size:
        return found[0], labels
    return None


def locate(source: AnyPath, data: Path, contents: Contents) -> str | Path:
    """Return the key that `source` names in the data's own file, or else the file that it names."""
    given = as_path(source)
    candidates = [given, data.parent / given]
    if isinstance(source, str):
        key = contents.find(source)
        if key:
            return key
        candidates.reverse()  # A bare name is looked for beside the data first.
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{str(source)!r} is neither a file nor among its arrays: {contents.listing() or 'none'}"
    )


def read_beside(path: Path, data: Path, shape: tuple[int, ...], are_labels: bool) -> Array:
    """Read labels, or else parameters, from a file of their own, for data of the given shape."""
    with opened(path) as contents:
        # A table's label column counts as left out. Any other such column may name the images.
        n_expected = 1 if are_labels else 0
        if data.is_dir() and len(contents.left_out) > n_expected:
            raise InputError(
                "its rows would be matched with the images by position, not by name: sort the "
                "images into sub-folders, or give the values alone, in the images' order"
            )
        values = contents.select(_label_key(contents) if are_labels else None).read()
    if values.dtype.kind == "U" and values.ndim == 1:
        one_too_many = len(values) not in shape and len(values) - 1 in shape
        if one_too_many and values[0] not in values[1:]:
            return values[1:]  # The first word is a header.
    return values


def per_signal(values: Array, n: int) -> Array:
    """Return parameters, stored either way round, as (n, d)."""
    array = np.atleast_2d(as_numbers(values, "parameters"))
    if array.ndim > 2 or n not in array.shape:
        raise InputError(f"the parameters are {shape_text(values.shape)}, for {n:,} signals")
    return array if len(array) == n else array.T


def plain_spelling(label: str) -> str:
    """Return a label without what typing adds: capitals, wide letters, spaces and a final stop.

    A single letter keeps its case, since ``a`` and ``A`` are different classes of handwriting.
    """
    text = _tidy(label)
    return text.casefold() if len(text) > 1 else text


def merge_spellings(labels: Array) -> tuple[Array, list[str]]:
    """Give all the spellings of a class its commonest one.

    Returns
    -------
    labels : ndarray
        The labels, in their own shape.
    changes : list of str
        A phrase for each spelling that was replaced.
    """
    if labels.dtype.kind != "U":
        return labels, []
    spellings, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    commonest: dict[str, str] = {}
    changes = []
    for k in np.argsort(-counts, kind="stable"):
        spelling = str(spellings[k])
        usual = commonest.setdefault(plain_spelling(spelling), spelling)
        if usual == spelling:
            continue
        # In two letters, the case may be a slip, as in "No", or the point, as in "Co" and "CO".
        if len(_tidy(usual)) == 2 and _tidy(usual) != _tidy(spelling):
            raise InputError(
                f"the labels {usual!r} and {spelling!r} could be one class or two: "
                "spell them alike, or rename one"
            )
        changes.append(f"{spelling!r} read as {usual!r}")
        spellings[k] = usual
    return spellings[index].reshape(labels.shape), changes


def _tidy(label: str) -> str:
    """Return a label in ordinary characters, with single spaces and no punctuation at its end."""
    text = " ".join(normalize("NFKC", label).split())
    return text.rstrip(" .,;\N{IDEOGRAPHIC FULL STOP}") or text


def _words(key: str) -> set[str]:
    """Return the words of a key such as "data.y_train" or "testLabels"."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", key)}


def _label_key(contents: Contents) -> str | None:
    """Return the key of the labels in a file that was given for its labels, if it is evident."""
    named = [name for name in contents.entries if _words(name) & _LABEL_WORDS]
    if contents.labels:
        return contents.labels
    if len(named) == 1:
        return named[0]
    return next(iter(contents.entries)) if len(contents.entries) == 1 else None
