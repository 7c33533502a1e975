"""Taking a design out of a study together with its fitted decoder."""

from dataclasses import replace
from typing import Any

import numpy as np

from cssim.core.registry import kind_of
from cssim.study.planning.plan import Point
from cssim.study.scenario.catalogue import parameters_of, role_of
from cssim.study.scenario.component_spec import Spec
from cssim.study.storage.designs import design_of
from cssim.study.storage.store import Store
from cssim.study.trials.score_job import Batch
from cssim.tasks.decoder import Decoder, fit_decoder
from cssim.tasks.decoder_file import Named


class _UnnamedError(Exception):
    """A value that a file could not build again by itself."""


def decoder_of(point: Point, store: Store) -> Decoder:
    """Return a finished point's first design, with the decoder of its first training set."""
    matrices = {0: store.arrays(point.design_keys[0])} if point.fits else {}
    priors = {0: store.arrays(point.priors[0])} if point.priors else {}
    recipe = replace(point.recipe, matrix_free=False)
    sensor = Batch(recipe, 0, 1, matrices, priors).sensor(point.source, 0)
    sensor.train_rows = point.source.train_rows(0)
    scenario = point.setting.scenario
    dictionary = scenario.signal.given.get("dictionary")
    names = {
        "task": _name(scenario.task),
        "signal": _name(scenario.signal) if sensor.model.manifolds else None,
        # Atoms that are learned from a signal model are saved as they are.
        "dictionary": None if "signal" in getattr(dictionary, "given", ()) else _name(dictionary),
    }
    return fit_decoder(design_of(point, store), recipe.task, sensor, names)


def _name(component: Any) -> Named | None:
    """Return a spec or a component by its kind and options, or None if those do not suffice."""
    try:
        named = _as_data(component)
    except _UnnamedError:
        return None
    return named if isinstance(named, Named) else None


def _as_data(value: Any) -> Any:
    if isinstance(value, Spec):
        if not value.is_object:
            return Named(value.role, value.kind, _as_data(value.arguments))
        if isinstance(value.component, np.ndarray):
            raise _UnnamedError
        return _as_data(value.build())
    if isinstance(value, dict):
        return {name: _as_data(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_as_data, value))
    if value is None or isinstance(value, str | int | float | complex | np.generic | np.ndarray):
        return value
    role = role_of(type(value))
    kind = kind_of(type(value), role) if role else None
    if role is None or kind is None:
        raise _UnnamedError
    names = parameters_of(type(value))
    if not all(hasattr(value, name) for name in names):
        raise _UnnamedError
    options = {name: getattr(value, name) for name in names}
    return Named(role, kind, _as_data(options))
