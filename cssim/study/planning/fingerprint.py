"""Naming work by its content, so that results are reused only when nothing has changed.

Values are pickled into a hash, and the pickle is never loaded. Pickle writes code and files by
their names alone, so this module replaces those by a description of what they contain.
"""

import copyreg
import dis
import hashlib
import os
import pickle
import secrets
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from cssim.core.forking import ForkSafeLock
from cssim.core.progress import logger
from cssim.files.read import source_files
from cssim.study.planning.versions import code_version, library_version, source_digest

__all__ = ["code_version", "fingerprint"]

#: Objects that pickle refuses, but which hold nothing that could change a result.
_WITHOUT_CONTENT = (
    type(threading.Lock()),
    type(threading.RLock()),
    ForkSafeLock,
    GetSetDescriptorType,
)
#: What Python itself notes in a class or a module. None of it changes what the code computes.
_BOOKKEEPING = (
    *("__annotat", "__builtins__", "__cached__", "__dataclass", "__doc__", "__file__"),
    *("__firstlineno__", "__loader__", "__path__", "__slotnames__", "__spec__"),
    *("__warningregistry__", "_abc_impl"),
)
#: With these, a function may run code that cannot be found by reading it.
_DYNAMIC_BUILTINS = {"__import__", "eval", "exec", "globals"}
_DYNAMIC_IMPORTS = {"import_module", "exec_module", "run_module", "run_path"}


def fingerprint(*values: Any, files: dict[Path, str] | None = None) -> str:
    """Return a hash of some values that is the same in every process.

    A path counts as its file's content. A library's function or class counts as its name and the
    library's version. The user's own counts as its code and all that the code refers to or
    imports. If some part cannot be hashed with certainty, the result is a name never used before.

    Parameters
    ----------
    *values : object
    files : dict, optional
        Gains the hash of each path that is met, and saves reading it again in the next call.
    """
    files = {} if files is None else files
    try:
        try:
            return _Hasher(files, allow_cycles=False).digest(values)[:32]
        except (RecursionError, ValueError):  # Some object contains itself.
            return _Hasher(files, allow_cycles=True).digest(values)[:32]
    except Exception as error:  # Users' objects may raise anything when they are pickled.
        _say_not_reused(str(error))
        return secrets.token_hex(16)


@cache
def _say_not_reused(reason: str) -> None:
    message = "A component cannot be hashed (%s), so its results are computed afresh in every run."
    logger.info(message, reason, extra={"keep": True})


class _Hasher:
    """Hashes the values of one fingerprint, and each definition inside them only once."""

    def __init__(self, files: dict[Path, str], allow_cycles: bool) -> None:
        self.files = files
        self.allow_cycles = allow_cycles
        self._definitions: dict[Any, str] = {}

    def digest(self, value: Any) -> str:
        """Return the hash of a value."""
        digest = hashlib.sha256()
        pickler = _Pickler(SimpleNamespace(write=digest.update), protocol=5)
        pickler.hasher = self
        # A fast pickler does not track shared parts, so equal values give equal bytes.
        pickler.fast = not self.allow_cycles
        pickler.dump(value)
        return digest.hexdigest()

    def describe(self, value: Any) -> str | None:
        """Return the text that stands for a value, or None if pickle's own form will do."""
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return f"{value.dtype} {value.shape} {_array_digest(value)}"
        if isinstance(value, Path):
            return self._path(value)
        if isinstance(value, set | frozenset):
            return str(sorted(map(self.digest, value)))
        if isinstance(value, MappingProxyType):
            return self.digest(dict(value))
        if isinstance(value, _WITHOUT_CONTENT):
            return str(type(value))
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            body = value.co_code, value.co_exceptiontable, value.co_consts, value.co_names
            return self.digest((arguments, body))
        if isinstance(value, ModuleType | type | FunctionType):
            return self._definition(value)
        if isinstance(value, property):
            return self.digest((value.fget, value.fset))
        if isinstance(value, staticmethod | classmethod):
            return self.digest(value.__func__)
        if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            return self.digest(value.__wrapped__)
        return None

    def _path(self, path: Path) -> str:
        if path not in self.files and path.exists():
            # Inside a folder, names count too: sub-folders give images their classes.
            self.files[path] = str(
                [
                    (file.relative_to(path).as_posix() if path.is_dir() else "", _file_digest(file))
                    for file in source_files(path)
                ]
            )
        return self.files.get(path, str(path))

    def _definition(self, value: Any) -> str:
        """Describe a module, a class or a function."""
        if value in self._definitions:
            return self._definitions[value]
        is_module = isinstance(value, ModuleType)
        module = value.__name__ if is_module else value.__module__ or ""
        name = module if is_module else f"{module}.{value.__qualname__}"
        version = library_version(module)
        if version and (is_module or _is_importable(value)):
            return f"{name} {version}"
        # This text stands for the definition wherever it refers back to itself.
        self._definitions[value] = f"{name} {len(self._definitions)}"
        if is_module:
            parts = _members(value)
        elif isinstance(value, type):
            parts = [type(value), value.__bases__, _members(value)]
        else:
            parts = _function_parts(value)
        # Both the loaded code and its file count. They differ after an edit to a module that is
        # already imported, and then this process runs the one and new workers run the other.
        self._definitions[value] = self.digest((name, version or _module_file(module), parts))
        return self._definitions[value]


class _Pickler(pickle.Pickler):
    hasher: _Hasher

    def persistent_id(self, value: Any) -> str | None:
        return self.hasher.describe(value)

    def reducer_override(self, value: Any) -> Any:
        """Look inside the objects that pickle would only name, such as cached functions."""
        if type(value) in copyreg.dispatch_table:
            return NotImplemented
        reduced = value.__reduce_ex__(5)
        if not isinstance(reduced, str):
            return reduced
        module = getattr(value, "__module__", None) or "builtins"
        origin = library_version(module) or _module_file(module)
        return tuple, ([module, reduced, origin, getattr(value, "__wrapped__", None)],)


def _is_importable(definition: Any) -> bool:
    """Say whether a class or function is what its module holds under its name."""
    found = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is definition


def _members(owner: object) -> list[Any]:
    return sorted(item for item in vars(owner).items() if not item[0].startswith(_BOOKKEEPING))


def _function_parts(function: FunctionType) -> list[Any]:
    """Return all that decides what a function computes."""
    code = function.__code__
    if function.__doc__ is not None and code.co_consts[:1] == (function.__doc__,):
        code = code.replace(co_consts=(None, *code.co_consts[1:]))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [code, function.__defaults__, function.__kwdefaults__, _members(function), closure]
    if not library_version(function.__globals__.get("__name__", "")):
        references = list(_references(code, function.__globals__))
        texts = [text for text in (*references, *closure) if isinstance(text, str)]
        parts += [references, _named_files(texts, Path(code.co_filename).parent)]
    return parts


def _references(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield the global values that some code uses, the modules that it imports, and its strings."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = (earlier.argval for earlier in steps[index - 2 : index])
            yield __import__(step.argval, namespace, None, names, level)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            if step.argval in _DYNAMIC_BUILTINS:
                raise TypeError(f"{code.co_name} uses {step.argval}")
            yield namespace.get(step.argval)
    for name in _DYNAMIC_IMPORTS.intersection(code.co_names):
        raise TypeError(f"{code.co_name} uses {name}")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _references(constant, namespace)
        elif isinstance(constant, str):
            yield constant


def _named_files(texts: list[str], module_folder: Path) -> list[str]:
    """Return the hashes of the files that strings in the user's code name, which it may open."""
    paths = [folder / text for text in texts for folder in (Path(), module_folder)]
    # Unlike Path.is_file, this accepts any text, however long.
    return sorted({_file_digest(path) for path in paths if os.path.isfile(path)})  # noqa: PTH113


def _module_file(module: str) -> str:
    """Return the hash of the file of one of the user's modules.

    The main script is left out: it changes whenever the study that it describes does.
    """
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or module == "__main__":
        return ""
    path = Path(file)
    return source_digest(path.read_bytes()) if path.suffix == ".py" else _file_digest(path)


def _array_digest(array: np.ndarray) -> str:
    if array.ndim == 2 and min(array.shape) > 1 and array.strides[0] == array.strides[1]:
        # These are a recording's windows at every shift, so its samples say all.
        array = np.concatenate([array[:-1, 0], array[-1]])
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
