"""Threads whose number never changes a result.

Work is cut into pieces by its size alone, each piece runs on one thread with BLAS held to that
thread, and results come back in order. Unlike OpenMP beside a threaded BLAS, this survives a
fork, and no idle pool spins against a busy one.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it is limited too)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def thread_count() -> int:
    """Return the number of threads to use: every core, or ``NUMBA_NUM_THREADS``."""
    return int(vars(numba.config)["NUMBA_NUM_THREADS"])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, thread_count() - 1), "cssim")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SerialBlas(ContextDecorator):
    """Counts its users: the first to come limits BLAS, and the last to go restores it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [library.get_num_threads() for library in _blas()]
                for library in _blas():
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for library, count in zip(_blas(), self._before, strict=True):
                    library.set_num_threads(count)


_serial = _SerialBlas()


def serial_blas() -> _SerialBlas:
    """Hold BLAS and LAPACK to one thread. May be nested, and used as a decorator."""
    return _serial


def blocks(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into nearly equal slices of at most `size`."""
    if 0 < n <= size:
        return [slice(0, n)]
    count = -(-n // max(1, size))
    return [slice(k * n // count, (k + 1) * n // count) for k in range(count)]


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on all cores.

    `function` should spend its time in kernels or BLAS. A call costs about 0.1 ms unless there
    is one item, which runs in place, as does a call from inside another. All threads
    have the caller's ``np.errstate``.
    """
    if len(items) == 1:
        return [function(items[0])]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]
    nested = getattr(_thread, "working", False)

    def work() -> None:
        _thread.working = True
        try:
            while True:
                try:
                    index, item = waiting.pop()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C the other threads stop too
            _thread.working = nested

    with serial_blas():
        extra = 0 if nested else min(thread_count(), len(items)) - 1
        others = [_pool().submit(copy_context().run, work) for _ in range(extra)]
        try:
            work()
        finally:
            for other in others:
                if not other.cancel():
                    other.result()
    return results
