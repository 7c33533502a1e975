"""The one way in which kernels are compiled."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba

# Enough for loops to vectorise, while infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


@cache
def _stamp(folder: Path) -> str:
    """Return a digest of the kernels that those of a folder may call: its own and its parent's."""
    files = [Path(__file__)]
    for place in (folder.parent, folder):
        files += sorted(place.glob("_*kernels.py"))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


def _compiled(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    # Numba's cache goes by a kernel's name and own file, and would miss a change in one it calls.
    function.__qualname__ += "_" + _stamp(Path(function.__code__.co_filename).parent)
    common = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    settings: dict[str, Any] = common | options | {"no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # neither the package folder nor home is writable: compile each run
        return numba.njit(**settings)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function with Numba: cached, and free of the GIL so that threads can share work.

    Sums may be reordered, and division by zero gives inf or NaN as in NumPy.
    """
    return _compiled(function, _nrt=True, forceinline=False)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `kernel` that only kernels call and that allocates nothing.

    It compiles sooner, and counts no references to its arrays, which can cost more than its loops.
    It has no entry point for Python: calling it from there crashes.
    """
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, forceinline=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `helper` into each of its callers: for short ones in inner loops."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)
