"""Naming work by its content, so that results are reused exactly when nothing has changed."""

import hashlib
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

import cssim
from cssim.core.parallel import blocks, thread_map
from cssim.files.read import source_files

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_BOOKKEEPING = ("__slotnames__", "_abc_impl", "__dict__", "__weakref__", "__doc__", "__dataclass")


def fingerprint(*values: Any, files: dict[Path, str] | None = None) -> str:
    """Return a hash of some values that is the same in every process.

    A path counts as its file's content. A function or class of the user's counts as its code and
    all that the code refers to; an installed one as its name and its module's source.
    `files` remembers the hashes of files from one call to the next.
    """
    buffer, files = io.BytesIO(), {} if files is None else files
    try:
        _Hasher(buffer, set(), files, acyclic=True).dump(values)
    except (RecursionError, ValueError):  # an object that contains itself
        buffer = io.BytesIO()
        _Hasher(buffer, set(), files, acyclic=False).dump(values)
    return hashlib.sha256(buffer.getbuffer()).hexdigest()[:32]


@cache
def code_version() -> str:
    """Return a hash of cssim's source. Results of other code are kept, but never reused."""
    files = sorted(Path(cssim.__file__).parent.rglob("*.py"))
    return hashlib.sha256("".join(map(_digest, files)).encode()).hexdigest()[:16]


def _digest(path: Path) -> str:
    def read(part: slice) -> bytes:
        with path.open("rb") as file:
            file.seek(part.start)
            return file.read(part.stop - part.start)

    return _hash(path.stat().st_size, read)


def _hash(size: int, read: Callable[[slice], Any]) -> str:
    """Return a hash of `size` bytes, which all cores read and hash in pieces."""
    pieces = thread_map(lambda part: hashlib.sha256(read(part)).digest(), blocks(size, 2**19))
    return hashlib.sha256(b"".join(pieces)).hexdigest()


def _module_digest(module: ModuleType | None) -> str:
    path = Path(getattr(module, "__file__", None) or "")
    return _digest(path) if path.suffix == ".py" and path.is_file() else ""


def _is_installed(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        return name.partition(".")[0] in sys.stdlib_module_names
    return file.startswith(_INSTALLED)


def _has_code(value: Any) -> bool:
    return any(isinstance(part, FunctionType) for part in (value, *vars(value).values()))


def _names(code: CodeType) -> set[str]:
    inner = (_names(item) for item in code.co_consts if isinstance(item, CodeType))
    return set(code.co_names).union(*inner)


class _Hasher(pickle.Pickler):
    """Writes bytes that are only ever hashed, never loaded."""

    def __init__(
        self, file: io.BytesIO, seen: set[int], files: dict[Path, str], acyclic: bool
    ) -> None:
        super().__init__(file, protocol=5)
        self.fast = acyclic  # no memo, so that equal values give equal bytes, shared or not
        self.seen, self.files = seen, files

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return f"{value.dtype}{value.shape}{_hash(len(data), data.__getitem__)}"
        if isinstance(value, Path):
            if value not in self.files and value.exists():
                found = [(f.relative_to(value).as_posix(), _digest(f)) for f in source_files(value)]
                self.files[value] = str(found)
            return self.files.get(value, str(value))
        if isinstance(value, set | frozenset):
            return str(sorted(map(self._part, value)))
        if isinstance(value, ModuleType):
            return value.__name__ + _module_digest(value)
        if isinstance(value, CodeType):
            return self._part((value.co_code, value.co_consts, value.co_names))
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, property | staticmethod | classmethod):
            return self._part(getattr(value, "fget", None) or getattr(value, "__func__", None))
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return self._definition(value.py_func)
        return None

    def _definition(self, value: Any) -> str:
        module = value.__module__ or ""
        name = f"{module}.{value.__qualname__}"
        if module.startswith("cssim.") or id(value) in self.seen:
            return name
        # Code run by exec calls itself builtin, but has Python functions, as no real builtin does.
        installed = _is_installed(module) and not (module == "builtins" and _has_code(value))
        if installed and "<" not in name:
            package = sys.modules.get(module.partition(".")[0])
            version = getattr(package, "__version__", "")
            return f"{name}{version}{_module_digest(sys.modules.get(module))}"
        self.seen.add(id(value))
        if module.startswith("cssim_plugin_"):
            name += _module_digest(sys.modules.get(module))
        parts: list[Any]
        if isinstance(value, type):
            members = sorted(vars(value).items())
            parts = [*value.__bases__, *(m for m in members if not m[0].startswith(_BOOKKEEPING))]
        else:
            parts = [value.__code__, value.__defaults__, value.__kwdefaults__]
            if not installed:
                parts += [value.__globals__.get(key) for key in sorted(_names(value.__code__))]
            parts += [cell.cell_contents for cell in value.__closure__ or ()]
        return name + "".join(map(self._part, parts))

    def _part(self, value: Any) -> str:
        buffer = io.BytesIO()
        try:
            _Hasher(buffer, self.seen, self.files, self.fast).dump(value)
        except (TypeError, pickle.PicklingError):  # a lock or an open file has no content
            return type(value).__name__
        return hashlib.sha256(buffer.getbuffer()).hexdigest()
