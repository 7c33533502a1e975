"""Telling the user when Numba compiles, and keeping that time out of the timings."""

import time
from functools import cache
from typing import Any

from numba.core import event

from cssim.core.forking import ForkSafeLock
from cssim.core.progress import logger


class _CompileNotice(event.Listener):
    """Logs one message at the first compilation. Loading from the cache does not count."""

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


class _CompileTimer(event.Listener):
    """Adds up the time during which any thread is in the compiler."""

    def __init__(self) -> None:
        self.lock = ForkSafeLock()
        self.depth = 0  # The number of entries into the compiler that have not ended.
        self.since = 0.0
        self.total = 0.0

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
def watch_compiler() -> _CompileTimer:
    """Start listening to the compiler, once."""
    event.register("numba:compile", _CompileNotice())
    timer = _CompileTimer()
    event.register("numba:compiler_lock", timer)
    return timer


def work_clock() -> float:
    """Return the seconds on a clock that stands still while Numba compiles or loads code."""
    timer = watch_compiler()
    with timer.lock:
        now = timer.since if timer.depth else time.perf_counter()
        return now - timer.total
