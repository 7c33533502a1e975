"""Asking every registered component whether it suits a problem."""

from typing import Any, get_args

import numpy as np

from cssim.core.errors import InputError
from cssim.core.problem import Problem
from cssim.core.registry import Role
from cssim.core.validation import make_rng
from cssim.signals.base import SignalModel
from cssim.study.scenario.annotations import options_of
from cssim.study.scenario.catalogue import Catalogue, parameters_of, role_of
from cssim.study.scenario.component_spec import Spec


def problem_of(model: SignalModel, task: Spec, hardware: Spec | None, is_noisy: bool) -> Problem:
    """Return what the components are told."""
    some = model.population or model.draw(1, make_rng(0, "probe"))
    return Problem(
        task=task.kind.lower(),
        shape=model.shape,
        hardware=hardware.kind.lower() if hardware else None,
        is_noisy=is_noisy,
        is_complex=np.iscomplexobj(some.X),
        has_labels=some.labels is not None,
        has_dictionary=model.prefers_sparse_recovery,
        has_manifolds=bool(model.manifolds),
    )


def designs_for(problem: Problem, catalogue: Catalogue) -> list[Any]:
    """Return the entries of ``sensing``, each with a label of its own."""
    entries = _candidates("designer", problem, catalogue)
    labels = [entry.get("label", entry["kind"]) for entry in entries]
    for index, (entry, label) in enumerate(zip(entries, labels, strict=True)):
        if label in labels[:index]:
            entry["label"] = f"{label} {labels[:index].count(label) + 1}"
    return list(map(_brief, entries))


def decoders_for(problem: Problem, task: type, key: str, catalogue: Catalogue) -> list[Any]:
    """Return the values to try for the parameter of a task that chooses its decoder."""
    values: list[Any] = []
    for option in options_of(parameters_of(task)[key].annotation):
        role = role_of(option)
        values += map(_brief, _candidates(role, problem, catalogue)) if role else get_args(option)
    return values


def _candidates(role: Role, problem: Problem, catalogue: Catalogue) -> list[dict[str, Any]]:
    entries = []
    for kind, component in catalogue[role].items():
        forms = component.candidates(problem) if hasattr(component, "candidates") else []
        if not (isinstance(forms, list) and all(isinstance(form, dict) for form in forms)):
            raise InputError(
                f"the {role} {kind}: candidates must return a list of dicts of parameters, "
                f"such as [{{}}] or [], not {forms!r}"
            )
        entries += [{"kind": kind} | form for form in forms]
    return entries


def _brief(entry: dict[str, Any]) -> Any:
    """Return a component as a user would type it: a bare kind, if it has no parameters."""
    return entry if len(entry) > 1 else entry["kind"]
