"""Starting a process that is cssim's own, a command or a worker, in the least time."""

import gc
import importlib
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

#: Imports and figures make many objects, and jobs little garbage.
GC_THRESHOLD = 200_000
#: What scikit-learn's base classes, SciPy and the components import but few runs use.
_UNUSED = "scipy.stats pandas numpy.f2py numpy.testing scipy.fft"


def import_components() -> None:
    """Import the catalogue, leaving what its libraries do not need until it is used."""
    # Once glibc has freed a block of this size, it reuses smaller ones. Until then it hands each
    # temporary array back to the system, and pays for its pages again at the next.
    bytes(31 * 2**20)
    with postponed(*_UNUSED.split()):
        importlib.import_module("cssim.study.scenario.catalogue").import_own()
    gc.freeze()  # or the next collection would go through all that was imported


def start_worker(parent: int, folder: Path) -> None:
    """Start a pool's worker, which ends if the run is killed rather than wait for jobs for ever."""
    import psutil

    def watch() -> None:
        while psutil.pid_exists(parent) and os.getppid() == first:
            time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    gc.set_threshold(GC_THRESHOLD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    first = os.getppid()
    threading.Thread(target=watch, daemon=True).start()
    import_components()


class _StandIn(ModuleType):
    """Takes a module's place, and imports it when first asked for anything."""

    def __getattr__(self, name: str) -> Any:
        _withdraw(self)
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def postponed(*names: str) -> Iterator[None]:
    """Give whatever imports these modules inside a stand-in; later imports get the real ones.

    Unlike ``importlib.util.LazyLoader``'s modules, a stand-in survives an ``import`` statement.
    """
    stand_ins = [_StandIn(name) for name in names if name not in sys.modules]
    for module in stand_ins:
        for table, key in _places(module):
            table[key] = module
    try:
        yield
    finally:
        for module in stand_ins:
            _withdraw(module)


def _places(module: ModuleType) -> list[tuple[dict[str, Any], str]]:
    """Return where an import leaves a module: in ``sys.modules``, and in its package."""
    package, _, name = module.__name__.rpartition(".")
    inside = [(vars(importlib.import_module(package)), name)] if package else []
    return [(sys.modules, module.__name__), *inside]


def _withdraw(module: ModuleType) -> None:
    for table, key in _places(module):
        if table.get(key) is module:
            del table[key]
