"""The record of a run: what was asked for, with which software, and what came of it."""

import dataclasses
import importlib.metadata
import platform
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cssim.study.estimates.aggregate import ROWS, columns
from cssim.study.execution.loop import Execution
from cssim.study.planning.fingerprint import code_version
from cssim.study.planning.plan import Plan, Point
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.schema import Adaptive, Range, Scenario
from cssim.tasks.sensor import Noise

Record = dict[str, Any]
_RECORDS = Scenario, Noise, Range, Adaptive
_PACKAGES = ["cssim", "numpy", "scipy", "numba", "scikit-learn", "scikit-image", "pywavelets"]


def opening_record(plan: Plan) -> Record:
    """Return what is known of a run before it starts."""
    first = plan.settings[0]
    scenario = _plain(first.scenario)
    for entry, written in zip(first.entries, scenario["sensing"], strict=True):
        written |= {name: value for name, value in vars(entry).items() if value is not None}
    scenario["sweep"] = first.sweep or None
    return {
        "scenario": {key: value for key, value in _plain(scenario).items() if value is not None},
        "signals": plan.signals,
        "started": datetime.now(UTC).isoformat(" ", "seconds"),
        "versions": _versions() | {"python": platform.python_version(), "code": code_version()},
    }


@cache
def _versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _PACKAGES}


def closing_record(execution: Execution, seconds: float) -> Record:
    """Return the results of a run, as the report needs them."""
    plan, summary = execution.plan, execution.summary
    metrics = {m.name: m for point in plan.points for m in point.recipe.metrics} | {"rows": ROWS}
    table = summary.table()
    scored = {"rows", *(row["metric"] for row in table)}
    return {
        "seconds": seconds,
        "computed": execution.computed,
        "swept": list(columns(plan.points[0])),
        "labels": list(dict.fromkeys(point.label for point in plan.points)),
        "metrics": [
            dataclasses.asdict(metric) for name, metric in metrics.items() if name in scored
        ],
        "points": [_point(execution, point) for point in plan.points],
        "table": table,
        "comparisons": summary.comparisons(),
        "needed": summary.needed(),
        "boundaries": _boundaries(plan),
    }


def _point(execution: Execution, point: Point) -> Record:
    store, n = execution.store, execution.summary.trials.get(point, 0)
    designs = [info for key in point.design_keys if (info := store.info(key))]
    batches = store.batches(point.key, n)
    lacking = [design for design in designs if not design["rows"]]
    notes = [note for design in lacking[:1] or designs for note in design["notes"]]
    if 0 < len(lacking) < len(designs):
        notes.append(f"left out, though {len(designs) - len(lacking)} of its matrices reach delta")
    notes += [note for batch in batches for note in batch[2]] + execution.notes.get(point.key, [])
    failure, pictures = execution.failures.get(point.key), execution.pictures.get(point)
    return {
        "key": point.key,
        "name": point.name,
        "sensing": point.label,
        "M": execution.summary.M(point) if n else point.recipe.M,
        "chose_M": point.recipe.M is None,
        "swept": columns(point),
        "trials": n,
        "method": designs[0].get("method", "") if designs else "",
        "certificates": [design["certificate"] for design in designs if design.get("certificate")],
        "fit_seconds": {
            key: d["seconds"] for key, d in zip(point.design_keys, designs, strict=False)
        },
        "trial_seconds": sum(batch[3] for batch in batches),
        "notes": list(dict.fromkeys(notes)),
        "failure": failure and dataclasses.asdict(failure),
        "pictures": pictures if pictures and store.info(pictures) is not None else None,
    }


def _boundaries(plan: Plan) -> Record:
    """Return the theoretical curve that the task knows for each swept key."""
    point, curves = plan.points[0], {}
    if len(rows := point.setting.rows) > 1:
        fine = np.unique(np.linspace(rows[0], rows[-1], 100).round().astype(int))
        for key in point.setting.swept:
            if curve := point.recipe.task.boundary(point.source.model, key, fine):
                curves[key] = {
                    "title": curve.title,
                    "x": _plain(curve.x, None),
                    "y": _plain(curve.y, None),
                }
    return curves


def _plain(value: Any, most: int | None = 100) -> Any:
    """Return a value in JSON's terms, with every default filled in."""
    if isinstance(value, Spec):
        if value.is_object:
            return {"kind": _plain(value.component)} | _plain(value.given)
        given = {k: v for k, v in value.arguments.items() if v is not None or k in value.given}
        return {"kind": value.kind} | _plain(given)
    if isinstance(value, np.ndarray | np.generic):
        small = most is None or value.size <= most
        return _plain(value.tolist()) if small else f"array of shape {value.shape}"
    if isinstance(value, _RECORDS):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return str(value) if isinstance(value, Path) else " ".join(repr(value).split())[:200]
