"""Filling in the record of a run, before its work and after it."""

import dataclasses
import importlib.metadata
import platform
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cssim.acquisition.settings import Noise
from cssim.study.estimates.aggregate import FRAMES, ROWS, columns
from cssim.study.estimates.standings import needed_rows, standings
from cssim.study.estimates.verdict import verdict
from cssim.study.execution.course import Course
from cssim.study.execution.loop import Execution
from cssim.study.planning.plan import Plan, Point
from cssim.study.planning.versions import code_version
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.schema import Adaptive, Range, Scenario
from cssim.study.storage.run_record import (
    Boundary,
    FailureRecord,
    PointRecord,
    RunRecord,
    StartedRun,
)

_PACKAGES = ["cssim", "numpy", "scipy", "numba", "scikit-learn", "scikit-image", "pywavelets"]
_SCENARIO_PARTS = Scenario, Noise, Range, Adaptive
#: A resolved scenario spells out arrays up to this size, and other objects up to this length.
_MOST_ENTRIES = 100
_MOST_CHARACTERS = 200
_BOUNDARY_POINTS = 100


def started_record(plan: Plan) -> StartedRun:
    """Return what is known of a run before it starts."""
    versions = _package_versions() | {"python": platform.python_version(), "code": code_version()}
    return StartedRun(
        scenario=_resolved_scenario(plan),
        signals=plan.signals,
        started=datetime.now(UTC).isoformat(" ", "seconds"),
        versions=versions,
    )


def finished_record(started: StartedRun, course: Course, seconds: float) -> RunRecord:
    """Return the whole record of a run, with the results that the report needs."""
    plan = course.plan
    execution = course.execution
    summary = execution.summary
    metrics = {metric.name: metric for point in plan.points for metric in point.recipe.metrics}
    metrics |= {FRAMES.name: FRAMES, ROWS.name: ROWS}
    first = plan.points[0]
    table = summary.table()
    scored = {ROWS.name} | {row["metric"] for row in table}
    return {
        **started,
        "seconds": seconds,
        "computed": execution.computed,
        "swept": list(columns(first)),
        "choices": [key for key in first.setting.swept if key not in first.problem],
        "labels": list(dict.fromkeys(point.label for point in plan.points)),
        "metrics": [dataclasses.asdict(metrics[name]) for name in metrics if name in scored],
        "points": [_point_record(execution, point) for point in course.points],
        "table": table,
        "comparisons": summary.comparisons(),
        "needed": needed_rows(standings(summary)),
        "verdicts": [verdict(each, course.reserved_scores.get(each)) for each in course.contests],
        "boundaries": _boundaries(plan),
    }


@cache
def _package_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def _point_record(execution: Execution, point: Point) -> PointRecord:
    store = execution.store
    n_trials = execution.summary.trials.get(point, 0)
    stored = {key: store.info(key) for key in point.design_keys if key in store}
    designs = list(stored.values())
    batches = store.batches(point.key, n_trials)
    notes = _design_notes(designs)
    notes += [note for batch in batches for note in batch.notes]
    notes += execution.notes.get(point.key, [])
    failure = execution.failures.get(point.key)
    pictures = execution.pictures.get(point)
    return PointRecord(
        key=point.key,
        name=point.name,
        sensing=point.label,
        M=execution.summary.M(point) if n_trials else point.recipe.M,
        chose_M=point.recipe.M is None,
        swept=columns(point),
        trials=n_trials,
        method=designs[0].get("method", "") if designs else "",
        certificates=[design["certificate"] for design in designs if design.get("certificate")],
        fit_seconds={key: design["seconds"] for key, design in stored.items()},
        trial_seconds=sum(batch.seconds for batch in batches),
        notes=list(dict.fromkeys(notes)),
        failure=None
        if failure is None
        else FailureRecord(
            message=failure.message, is_bad_input=failure.is_bad_input, trace=failure.trace
        ),
        pictures=pictures if pictures and pictures in store else None,
        N=point.source.model.n_features,
        bits_per_row=_bits_per_row(point),
    )


def _bits_per_row(point: Point) -> int | None:
    bits = getattr(point.recipe.noise.converter(), "bits", None)
    if bits is None:
        return None
    # The real and the imaginary part of a reading are quantised apart.
    return 2 * bits if np.iscomplexobj(point.source.train(0).X) else bits


def _design_notes(designs: list[dict[str, Any]]) -> list[str]:
    """Return the notes on a point's matrices or, if one of them missed its delta, the reason."""
    missed = [design for design in designs if not design["rows"]]
    if not missed:
        return [note for design in designs for note in design["notes"]]
    notes = list(missed[0]["notes"])
    if len(missed) < len(designs):
        notes.append(f"left out, though {len(designs) - len(missed)} of its matrices reach delta")
    return notes


def _boundaries(plan: Plan) -> dict[str, Boundary]:
    """Return the curve from theory that the task knows for each swept key."""
    point = plan.points[0]
    rows = point.setting.rows
    if len(rows) < 2:
        return {}
    fine_rows = np.unique(np.linspace(rows[0], rows[-1], _BOUNDARY_POINTS).round().astype(int))
    boundaries = {}
    for key in point.setting.swept:
        curve = point.recipe.task.boundary(point.source.model, key, fine_rows)
        if curve:
            x, y = np.asarray(curve.x).tolist(), np.asarray(curve.y).tolist()
            boundaries[key] = Boundary(title=curve.title, x=x, y=y)
    return boundaries


def _resolved_scenario(plan: Plan) -> dict[str, Any]:
    """Return the scenario as a user could have written it, with every default filled in."""
    first = plan.settings[0]
    scenario = _as_written(first.scenario)
    for entry, design in zip(first.entries, scenario["sensing"], strict=True):
        design |= {
            key: _as_written(value) for key, value in vars(entry).items() if value is not None
        }
    scenario["sweep"] = _as_written(first.sweep) or None
    return {key: value for key, value in scenario.items() if value is not None}


def _as_written(value: Any) -> Any:
    """Return part of a scenario in YAML's terms. Objects from Python are only described."""
    if isinstance(value, Spec):
        if value.is_object:
            return {"kind": _as_written(value.component)} | _as_written(value.given)
        arguments = {
            name: argument
            for name, argument in value.arguments.items()
            if argument is not None or name in value.given
        }
        return {"kind": value.kind} | _as_written(arguments)
    if isinstance(value, np.ndarray | np.generic):
        if value.size > _MOST_ENTRIES:
            return f"array of shape {value.shape}"
        return _as_written(value.tolist())
    if isinstance(value, _SCENARIO_PARTS):
        return _as_written(vars(value))
    if isinstance(value, dict):
        return {str(key): _as_written(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_written(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Path):
        return str(value)
    return " ".join(repr(value).split())[:_MOST_CHARACTERS]
