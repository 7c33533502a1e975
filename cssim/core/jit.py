"""The decorators that compile cssim's inner loops with Numba."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba

#: These flags let loops vectorise, while infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on its first call, and keep the result on disk.

    A kernel releases the GIL, so threads can share its work. It may reorder sums, and it divides
    by zero as NumPy does, giving infinity or NaN. Python and other kernels can both call it.
    """
    return _compile(function, forceinline=False)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a `kernel` that is copied into each kernel that calls it.

    Use it for a short function in an inner loop, where the call would cost more than the work.
    """
    return _compile(function, forceinline=True)


def _compile(function: Callable[..., Any], forceinline: bool) -> Callable[..., Any]:
    # Numba renews its cache when a kernel's own file changes, but not when a kernel that it calls
    # in another file does. The cache goes by name, so a digest of those files joins the name.
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += "_" + _digest_of_kernels(folder)
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": _FAST_MATH,
        "error_model": "numpy",
        "forceinline": forceinline,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # Neither the package's folder nor the home folder is writable, so compile in every run.
        return numba.njit(**options)(function)


@cache
def _digest_of_kernels(folder: Path) -> str:
    """Return a digest of the files that a folder's kernels may call: its own and its parent's."""
    files = sorted(folder.parent.glob("_*kernels.py")) + sorted(folder.glob("_*kernels.py"))
    digest = sha256(repr(sorted(_FAST_MATH)).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:8]
