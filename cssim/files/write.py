"""Writing files without losing any, and keeping users' text as text."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cssim.core.errors import InputError

AnyPath = str | os.PathLike[str]


def as_path(path: AnyPath) -> Path:
    """Return a user's path with its home folder spelled out; ``~draft.npz`` stays a file's name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path.expanduser would raise)


def check_output(path: AnyPath, inputs: Iterable[AnyPath] = (), force: bool = True) -> Path:
    """Return the path of an output file, or refuse it. Call this before the work starts.

    Parameters
    ----------
    path : path-like
        The file that is going to be written.
    inputs : iterable of path-like
        Files that it must not replace, under any of their names.
    force : bool
        Whether any other existing file may be replaced.
    """
    target = as_path(path)
    if target.exists():
        if not target.is_file():
            raise InputError(f"cannot write {target}: it is a folder or a device, not a file")
        for source in map(as_path, inputs):
            if source.exists() and target.samefile(source):
                raise InputError(f"the output {target} would replace the input {source}")
        if not force:
            raise InputError(f"{target} exists: choose another name, or replace it with --force")
    folder = next(parent for parent in target.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {target}: {folder} is not a writable folder")
    return target


@contextmanager
def atomic_write(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if all goes well.

    Missing folders are made. After an error, a full disk or Ctrl-C, an older file is untouched.
    """
    target = check_output(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix.lower()}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def spreadsheet_text(value: object) -> object:
    """Return a CSV cell, with an apostrophe before text that a spreadsheet would run."""
    if isinstance(value, str) and re.match(r"[\t\r]|\s*[-=+@]", value):
        return "'" + value
    return value


def file_stem(text: str) -> str:
    """Return a label as part of a file name: safe on any system, and distinct for each label."""
    stem = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-")[:60]
    reserved_by_windows = re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", stem)
    if stem and stem == text and not reserved_by_windows:
        return stem
    # Different labels may share a stem, so a short hash of the label tells them apart.
    return f"{stem}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")
