"""The scenarios that come with cssim, and the starter for a new one."""

import difflib
import os
import shlex
from importlib.resources import files
from pathlib import Path

from cssim.core.errors import InputError
from cssim.files.write import AnyPath, as_path, atomic_write, check_output


def shipped() -> dict[str, Path]:
    """Return the scenarios that come with cssim, by name."""
    return {path.stem: path for path in sorted(Path(str(files("cssim.scenarios"))).glob("*.yaml"))}


def locate(scenario: AnyPath) -> Path:
    """Return the file of a scenario that is given as a path or as a shipped name."""
    name = os.fspath(scenario)
    path = as_path(scenario)
    if os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on some names)
        return path
    known = shipped()
    if name.lower() in known:
        return known[name.lower()]
    if os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{name} is a folder, not a scenario; {ask_for_recommend(name)}")
    in_this_folder = [str(file) for file in Path().glob("*.y*ml")]
    close = difflib.get_close_matches(name, [*in_this_folder, *known], n=1)
    hint = f"did you mean {close[0]!r}?" if close else "`cssim list` names those"
    raise InputError(f"{name} is neither a file nor a shipped scenario; {hint}")


def ask_for_recommend(data: object) -> str:
    """Return what to type in order to study a file or a folder of signals."""
    command = f"cssim recommend {shlex.quote(str(data))} --task reconstruct --target 0.05"
    return f"to study the signals in it, type `{command}` with your own task and target"


def write_starter(name: str, like: str | None, force: bool) -> Path:
    """Write ``name.yaml``: the commented starter, or a copy of the scenario `like`."""
    source = locate(like) if like else Path(__file__).with_name("starter.yaml")
    has_suffix = name.lower().endswith((".yaml", ".yml"))
    path = check_output(name if has_suffix else f"{name}.yaml", [source], force)
    lines = source.read_bytes().splitlines(keepends=True)
    # The copy gets no name of its own, so that it is called after its file.
    with atomic_write(path) as temporary:
        temporary.write_bytes(b"".join(line for line in lines if not line.startswith(b"name:")))
    return path
