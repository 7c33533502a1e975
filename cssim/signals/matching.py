"""Making a separate test set speak of the same columns and classes as the training set."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.contents import shortlist
from cssim.files.labels import plain_spelling
from cssim.files.tables.spelling import parse_number
from cssim.signals.base import SignalModel
from cssim.signals.dataset import Dataset


def match_test_set(train: SignalModel, test: SignalModel, labels: bool = True) -> SignalModel:
    """Return the test model with the training model's order of columns and spelling of classes.

    Columns are matched by name if both models name them, and classes by value: the folder "7",
    the text "7.0" and the number 7 are one class, and so are "Oak" and "oak".

    Parameters
    ----------
    train, test : SignalModel
        Neither is changed. `test` itself is returned if it matches already.
    labels : bool
        Whether classes matter. A task that ignores them has no reason to refuse an unknown one.

    Raises
    ------
    InputError
        If the test set lacks a column of the training set, or has a class that it lacks.
    """
    classes = _converted_labels(train, test) if labels else None
    if hasattr(test, "members"):
        return _matched_union(train, test, classes)
    order = _column_order(train, test)
    if order is None and classes is None:
        return test
    if not isinstance(test, Dataset):
        raise InputError("its classes are not spelled as those of the training signals are")
    matched: Any = copy.copy(test)
    samples = test.population
    if order is not None:
        samples = replace(samples, X=samples.X.take(order, axis=1))
        matched.shape = train.shape
        matched.feature_names = getattr(train, "feature_names", None)
    if classes is not None:
        samples = replace(samples, labels=classes)
    matched._samples = samples
    return matched


def _matched_union(train: SignalModel, union: Any, classes: Array | None) -> SignalModel:
    """Return a `Union` of the matched members, under the converted labels if there are any."""
    members = [match_test_set(train, member, labels=False) for member in union.members]
    if classes is None and members == union.members:
        return union
    labels = union.labels if classes is None else classes
    return type(union)(members, labels.tolist())


def _column_order(train: SignalModel, test: SignalModel) -> list[int] | None:
    """Return the test column for each training column, or None to match them by position."""
    wanted = getattr(train, "feature_names", None)
    present = getattr(test, "feature_names", None)
    if wanted is None or present is None:
        return None
    counterparts = _counterparts(wanted, present)
    if not counterparts:  # The files name their columns in unrelated ways, such as V1 and x0.
        return None
    missing = [name for name in wanted if name not in counterparts]
    if missing:
        raise InputError(
            f"it lacks columns of the training signals: {shortlist(missing)}. "
            f"Its own are {shortlist(present)}"
        )
    position = {name: k for k, name in enumerate(present)}
    order = [position[counterparts[name]] for name in wanted]
    return None if order == list(range(len(present))) else order


def _converted_labels(train: SignalModel, test: SignalModel) -> Array | None:
    """Return the test labels as the training set spells them, or None if they are so already."""
    known = _labels_of(train)
    given = _labels_of(test)
    if known is None or given is None:
        return None
    classes, index = np.unique(given, return_inverse=True)
    known_classes = np.unique(known).tolist()
    counterparts = _counterparts(classes.tolist(), known_classes)
    unknown = [repr(name) for name in classes.tolist() if name not in counterparts]
    if unknown:
        raise InputError(
            f"it has classes that the training signals lack: {shortlist(unknown)}. "
            f"Theirs are {shortlist(list(map(repr, known_classes)))}"
        )
    if all(name == counterpart for name, counterpart in counterparts.items()):
        return None
    return np.array([counterparts[name] for name in classes.tolist()], known.dtype)[index]


def _labels_of(model: SignalModel) -> Array | None:
    """Return the label of each member of a union, or of each signal of a finite model."""
    if hasattr(model, "members"):
        return getattr(model, "labels", None)
    return None if model.population is None else model.population.labels


def _counterparts(names: Iterable[Any], others: Iterable[Any]) -> dict[Any, Any]:
    """Map each name to the same one among `others`, or else to the only one of equal value."""
    exact = set(others)
    by_value: dict[Any, list[Any]] = {}
    for other in exact:
        by_value.setdefault(_value(other), []).append(other)
    found = {}
    for name in names:
        equal = [name] if name in exact else by_value.get(_value(name), [])
        if len(equal) == 1:
            found[name] = equal[0]
    return found


def _value(name: Any) -> Any:
    """Return the number that a name spells, or else its plain spelling."""
    text = plain_spelling(name.decode() if isinstance(name, bytes) else str(name))
    number = parse_number(text, ".")
    if number is None:
        return {"false": 0.0, "true": 1.0}.get(text, text)
    return number
