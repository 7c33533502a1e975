"""The scenarios that come with cssim, and the starter for a new one."""

import difflib
import os
from importlib.resources import files
from pathlib import Path

from cssim.core.errors import InputError
from cssim.files.write import AnyPath, as_path, atomic_write, check_output


def shipped() -> dict[str, Path]:
    """Return the scenarios that come with cssim, by name."""
    return {path.stem: path for path in sorted(Path(str(files("cssim.scenarios"))).glob("*.yaml"))}


def locate(scenario: AnyPath) -> Path:
    """Return the file of a scenario that is given as a path or as a shipped name."""
    name, path = os.fspath(scenario), as_path(scenario)
    if os.path.isfile(path):  # noqa: PTH113  (it never raises)
        return path
    if name.lower() in (known := shipped()):
        return known[name.lower()]
    beside = [str(file) for file in Path().glob("*.y*ml")]
    close = difflib.get_close_matches(name, [*beside, *known], n=1)
    hint = f"did you mean {close[0]!r}?" if close else "`cssim list` names those"
    raise InputError(f"{name} is neither a file nor a shipped scenario; {hint}")


def write_starter(name: str, like: str | None, force: bool) -> Path:
    """Write ``name.yaml``: the commented starter, or a copy of the scenario `like`."""
    source = locate(like) if like else Path(__file__).with_name("starter.yaml")
    path = check_output(
        name if name.lower().endswith((".yaml", ".yml")) else f"{name}.yaml", [source], force
    )
    lines = source.read_bytes().splitlines(keepends=True)
    with atomic_write(path) as temporary:  # without a name of its own, it takes the file's
        temporary.write_bytes(b"".join(line for line in lines if not line.startswith(b"name:")))
    return path
