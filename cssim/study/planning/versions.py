"""Versions of code, as hashes: of cssim itself, of an installed package, and of one file."""

import ast
import hashlib
import re
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

_CSSIM = Path(__file__).parents[2]
#: These parts only present what is stored, so a change to them leaves stored work valid.
_PRESENTATION = (
    "__main__.py",
    "cli/",
    "scenarios/",
    "study/estimates/",
    "study/report/",
    "study/results.py",
)


@cache
def code_version(root: Path = _CSSIM) -> str:
    """Return a hash of the part of cssim's code that computes designs and trials.

    Results of another version are kept, but never reused. Comments, docstrings, layout and line
    ends do not count, and neither does the way in which cssim was installed.
    """
    files = [file for file in _python_files(root) if not file[0].startswith(_PRESENTATION)]
    sources = {name: path.read_bytes() for name, path in files}

    def digest(of_source: Callable[[bytes], str]) -> str:
        text = "".join(f"{name} {of_source(source)}" for name, source in sources.items())
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    # Parsing every file takes half a second, so the answer is kept beside the bytecode, together
    # with a hash of the exact bytes for which it holds. In a read-only folder it is found anew.
    exact = digest(lambda source: hashlib.sha256(source).hexdigest())
    note = root / "__pycache__" / f"code_version.{sys.implementation.cache_tag}.txt"
    with suppress(OSError, ValueError):
        if found := re.fullmatch(exact + " ([0-9a-f]{16})", note.read_text()):
            return found[1]
    version = digest(source_digest)
    with suppress(OSError):
        note.write_text(f"{exact} {version}")
    return version


@lru_cache(maxsize=64)
def source_digest(source: bytes) -> str:
    """Return a hash of what Python source does: of its syntax tree, without the docstrings."""
    tree = ast.parse(source)
    _remove_docstrings(tree)
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _remove_docstrings(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> None:
    if ast.get_docstring(node, clean=False) is not None:
        del node.body[0]
    for statement in node.body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef):
            _remove_docstrings(statement)


def library_version(module: str) -> str | None:
    """Return the version of the library that holds a module; None if the module is the user's.

    A library is cssim, the standard library, or an installed package.
    """
    package = module.partition(".")[0]
    if package == "cssim":
        return code_version()
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or (file and not _is_installed(file)):
        return None
    if package in sys.stdlib_module_names:
        return "standard"
    return _package_version(package, file) if file else None


@cache
def _is_installed(file: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_packages or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _package_version(package: str, file: str) -> str:
    """Return an installed package's number, and a hash of its source.

    The number alone is not enough: people reinstall their own packages without raising it.
    """
    top = sys.modules.get(package)
    places = tuple(getattr(top, "__path__", None) or [file])
    return f"{getattr(top, '__version__', '')} {_installed_digest(places)}"


@cache
def _installed_digest(places: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for place in map(Path, places):
        files = _python_files(place) if place.is_dir() else [(place.name, place)]
        for name, path in files:
            digest.update(name.encode() + path.read_bytes())
    return digest.hexdigest()


def _python_files(root: Path) -> list[tuple[str, Path]]:
    """Return the names and paths of the modules in a folder, without editors' hidden copies."""
    files = [(path.relative_to(root), path) for path in root.rglob("*.py")]
    return sorted(
        (name.as_posix(), path)
        for name, path in files
        if all(part.isidentifier() for part in name.with_suffix("").parts)
    )
