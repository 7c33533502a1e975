"""The one check that refuses work which cannot fit in memory."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from cssim.core.errors import InputError

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS_ROOT = Path("/sys/fs/cgroup")


@cache
def total_memory() -> int:
    """Return the bytes of memory that this process may use.

    That is the machine's memory, or less if a container or a SLURM job sets a limit.
    """
    return min([psutil.virtual_memory().total, *_group_limits(), *_slurm_limits()])


def _group_limits() -> Iterator[int]:
    """Yield the limits of this process's Linux control groups, and of the groups above them."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for line in lines:
        _, controllers, own_group = line.split(":", 2)
        if not controllers:  # Version 2 has one tree for all resources.
            tree, file_name = _GROUPS_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            tree, file_name = _GROUPS_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(own_group.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # The group is hidden, or its limit is "max".
                yield int((tree / folder / file_name).read_text())


def _slurm_limits() -> Iterator[int]:
    """Yield a SLURM job's allowance, which some clusters enforce without control groups."""

    def number(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    megabytes = number("MEM_PER_NODE") or number("MEM_PER_CPU") * number("CPUS_ON_NODE")
    if megabytes:
        yield megabytes * 2**20


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse an allocation that is larger than all of the memory, before it is tried.

    Parameters
    ----------
    n_bytes : float
        The size. Compute it from Python numbers, which cannot overflow.
    what : str
        The subject of the message, such as ``"a 9,000 x 262,144 matrix"``.
    """
    if n_bytes > total_memory():
        raise InputError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, "
            f"but this machine has {total_memory() / 1e9:,.1f} GB of memory"
        )
