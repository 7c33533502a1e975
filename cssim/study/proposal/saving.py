"""Writing a proposed scenario, and any signals that were in memory, into a folder."""

import dataclasses
import filecmp
import itertools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, get_args

import numpy as np

from cssim.acquisition.settings import Noise
from cssim.core.errors import InputError
from cssim.core.registry import Role, kind_of
from cssim.files.write import atomic_write, check_output
from cssim.signals.dataset import Dataset
from cssim.signals.recording import Recording
from cssim.study.scenario.yaml_tree import as_text

SCENARIO_FILE = "scenario.yaml"
_HEADER = """\
# Written by cssim recommend. Edit it freely, and then, in this folder:
#     cssim run scenario.yaml --out .
# Work that is finished already is not done again.
"""
_LINE_WIDTH = 100


def save_scenario(scenario: dict[str, Any], folder: Path, inputs: Collection[Path]) -> Path:
    """Write a scenario so that it runs from any directory, and return its file.

    `inputs` are the files that it reads. No file in the folder is lost: one that would change,
    such as a scenario that the user has edited, moves to the sub-folder ``earlier``.
    """
    arrays: dict[str, dict[str, Any]] = {}
    plain: dict[str, Any] = {}
    for key, value in scenario.items():
        if isinstance(value, Dataset | Recording) and not hasattr(value, "dictionary"):
            name = f"{key}.npz"
            plain[key], arrays[name] = _as_file(value, name)
        elif key == "plugins":
            plain[key] = [str(Path(path).absolute()) for path in np.atleast_1d(value)]
        else:
            plain[key] = _plain(value, key, inputs)

    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in arrays.items():
        _write(folder / name, inputs, lambda file: np.savez(file, **contents))  # noqa: B023
    content = (_HEADER + as_text(plain, _LINE_WIDTH)).encode()
    _write(folder / SCENARIO_FILE, inputs, lambda file: file.write(content))
    return folder / SCENARIO_FILE


def _as_file(model: Dataset | Recording, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keys by which a scenario reads a model from a file, and that file's arrays."""
    keys: dict[str, Any] = {"kind": "file", "path": name, "key": "X"}
    if model.offset is not None:
        keys["offset"] = model.offset
    if isinstance(model, Recording):
        split = model.test_start / len(model.samples)
        keys |= {"kind": "recording", "window": model.n_features, "split": split}
        return keys, {"X": model.samples}
    signals = model.population
    arrays = {"X": signals.X.reshape(-1, *model.shape)}
    keys["samples_axis"] = 0
    for field in ("labels", "parameters"):
        if getattr(signals, field) is not None:
            # Labels from a data frame are Python objects, which NumPy would pickle.
            arrays[field] = np.array(getattr(signals, field).tolist())
            keys[field] = field
    return keys, arrays


def _plain(value: Any, key: str, inputs: Collection[Path]) -> Any:
    """Return part of a scenario in YAML's terms, with the whole path of each file that it reads."""
    if isinstance(value, dict):
        return {
            name: str(Path(item).absolute())
            if name not in ("kind", "label") and _is_input(item, inputs)
            else _plain(item, key, inputs)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple | np.ndarray):
        items = value.tolist() if isinstance(value, np.ndarray) else value
        return [_plain(item, key, inputs) for item in items]
    if isinstance(value, str | int | float | None):
        return value
    kind = kind_of(type(value), *get_args(Role))
    if dataclasses.is_dataclass(value) and (kind or isinstance(value, Noise)):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        named = {"kind": kind} | fields
        return _plain({name: item for name, item in named.items() if item is not None}, key, inputs)
    raise InputError(
        f"{key}: a {type(value).__name__} object cannot be written into {SCENARIO_FILE}; give it "
        "as a scenario does, by its kind or as a dict with a kind, or else leave out `out`"
    )


def _is_input(value: Any, inputs: Collection[Path]) -> bool:
    return isinstance(value, str | Path) and Path(value).absolute() in inputs


def _write(path: Path, inputs: Collection[Path], write: Callable[[Any], Any]) -> None:
    with atomic_write(check_output(path, inputs)) as temporary:
        with temporary.open("wb") as file:
            write(file)
        if path.exists() and not filecmp.cmp(path, temporary, shallow=False):
            earlier = path.parent / "earlier"
            earlier.mkdir(exist_ok=True)
            names = (earlier / f"{path.stem}-{k}{path.suffix}" for k in itertools.count(1))
            path.replace(next(name for name in names if not name.exists()))
