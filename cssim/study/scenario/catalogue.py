"""Finding components: cssim's own, installed plug-ins, and a scenario's Python files."""

import importlib
import inspect
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import cloudpickle

from cssim.acquisition.hardware.base import Hardware
from cssim.acquisition.noise import NoiseModel
from cssim.acquisition.quantisers import Quantiser
from cssim.core.bounds import signature_of
from cssim.core.errors import InputError
from cssim.core.registry import Role, registered, temporary
from cssim.files.write import file_stem
from cssim.reconstruction.base import Solver
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.signals.dictionaries.base import Dictionary
from cssim.tasks.base import Task

Catalogue = Mapping[Role, Mapping[str, Callable[..., Any]]]

BASES: dict[Role, type] = {
    "signal": SignalModel,
    "dictionary": Dictionary,
    "designer": Designer,
    "hardware": Hardware,
    "noise": NoiseModel,
    "quantiser": Quantiser,
    "solver": Solver,
    "task": Task,
}
#: One entry of a docstring: "name, other : type", and the indented lines below it.
_PARAMETER = re.compile(r"^(\w[\w, ]*?) :.*\n((?: +.*\n|\n)*)", re.MULTILINE)
_COMPONENT_FOLDERS = ("acquisition", "signals", "sensing", "reconstruction", "tasks")


def load_catalogue(plugins: Iterable[Path] = ()) -> Catalogue:
    """Return every component by role and name. Those of `plugins` are known to this result only."""
    _import_installed()
    with temporary():
        for path in plugins:
            _import_file(path)
        return {role: registered(role) for role in get_args(Role)}


def role_of(annotation: Any) -> Role | None:
    """Return the role of the components that a parameter with this annotation takes."""
    bases = getattr(annotation, "__mro__", ())
    return next((role for role, base in BASES.items() if base in bases), None)


def parameters_of(component: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters that a scenario can give, with their annotations and defaults."""
    signature = signature_of(component)
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {name: item for name, item in signature.parameters.items() if item.kind in named}


def summary_of(component: Callable[..., Any]) -> str:
    """Return the first line of a component's docstring."""
    return (inspect.getdoc(component) or "").partition("\n")[0]


def meanings_of(component: Callable[..., Any]) -> dict[str, str]:
    """Return what the NumPy-style docstrings of a component and its bases say of each parameter."""
    meanings: dict[str, str] = {}
    for owner in reversed(getattr(component, "__mro__", [component])):
        _, _, rest = inspect.cleandoc(owner.__doc__ or "").partition("Parameters\n----------\n")
        section, _, _ = rest.partition("\n---")
        for names, description in _PARAMETER.findall(section + "\n"):
            if description.strip():
                meanings |= dict.fromkeys(names.split(", "), " ".join(description.split()))
    return meanings


@cache
def import_own() -> None:
    """Import cssim's own components."""
    importlib.import_module("cssim.study.scenario.adapters")
    for folder in _COMPONENT_FOLDERS:
        package = importlib.import_module(f"cssim.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


@cache
def _import_installed() -> None:
    """Import cssim's own components, and those of the installed plug-in packages."""
    import_own()
    for entry in entry_points(group="cssim.plugins"):
        try:
            entry.load()
        except Exception as error:
            raise InputError(f"the installed plug-in {entry.value} failed: {error!r}") from error


def _import_file(path: Path) -> None:
    """Run a plug-in from its source, so that an edit is never hidden by cached byte code."""
    module = ModuleType("cssim_plugin_" + file_stem(path.stem).replace("-", "_"))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = lines[-1] if lines else getattr(error, "lineno", 1)  # A syntax error has no frame.
        raise InputError(
            f"{path}:{line}: the plug-in failed: {type(error).__name__}: {error}"
        ) from error
    cloudpickle.register_pickle_by_value(module)  # So workers need not see the file.
