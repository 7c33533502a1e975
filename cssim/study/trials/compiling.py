"""Telling the user when Numba compiles, and keeping that time out of the timings."""

import time
from functools import cache
from typing import Any

from numba.core import event

from cssim.core.forking import ForkSafeLock
from cssim.core.progress import logger


class _Notice(event.Listener):
    """Speaks at the first real compilation; loading from the cache is not one."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            message = (
                "Compiling with Numba. Later runs reuse the compiled code, if it can be saved."
            )
            logger.info(message, extra={"keep": True})

    def on_end(self, _: Any) -> None:
        pass


class _Pause(event.Listener):
    """Adds up the time during which any thread is in the compiler."""

    def __init__(self) -> None:
        self.lock, self.depth, self.since, self.total = ForkSafeLock(), 0, 0.0, 0.0

    def on_start(self, _: Any) -> None:
        with self.lock:
            if not self.depth:
                self.since = time.perf_counter()
            self.depth += 1

    def on_end(self, _: Any) -> None:
        with self.lock:
            if self.depth == 1:
                self.total += time.perf_counter() - self.since
            self.depth = max(0, self.depth - 1)


@cache
def watch_compiler() -> _Pause:
    """Start listening to the compiler, once."""
    event.register("numba:compile", _Notice())
    event.register("numba:compiler_lock", pause := _Pause())
    return pause


def work_clock() -> float:
    """Return the seconds on a clock that stands still while Numba compiles or loads code."""
    pause = watch_compiler()
    with pause.lock:
        return (pause.since if pause.depth else time.perf_counter()) - pause.total
