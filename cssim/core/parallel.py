"""Threads whose number never changes a result.

Work is cut into pieces by its size alone, each piece runs on one thread with BLAS held to that
thread, and results come back in order. Unlike OpenMP beside a threaded BLAS, this survives a
fork, and no idle pool of threads spins against a busy one.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that it is limited too)
from numba.core import event
from threadpoolctl import ThreadpoolController

from cssim.core.forking import after_fork, hold_during_fork

Item = TypeVar("Item")
Result = TypeVar("Result")

_may_share_out = ContextVar("may_share_out", default=True)


@cache
def thread_count() -> int:
    """Return the number of threads to use: ``NUMBA_NUM_THREADS``, or else one for each core.

    Only the cores that this process may use count, under its affinity and its container's quota.
    """
    return max(1, int(os.environ.get("NUMBA_NUM_THREADS") or joblib.cpu_count()))


def blocks(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into nearly equal slices of at most `size`."""
    if 0 < n <= size:
        return [slice(0, n)]
    count = -(-n // max(1, size))
    return [slice(k * n // count, (k + 1) * n // count) for k in range(count)]


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on all cores.

    `function` should spend its time in kernels or BLAS, which release the GIL. Sharing out costs
    about 0.1 ms. A single item runs in the calling thread, and so does a map inside another map.
    All threads have the caller's ``np.errstate``.
    """
    if len(items) == 1:
        with serial_blas():
            return [function(items[0])]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.pop()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    n_helpers = min(thread_count(), len(items)) - 1 if _may_share_out.get() else 0
    with serial_blas():
        helpers = []
        with suppress(RuntimeError):  # Once the main thread has ended, no others can start.
            for _ in range(n_helpers):
                helpers.append(_thread_pool().submit(copy_context().run, on_one_thread, work))
        try:
            on_one_thread(work)
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
    return results


def on_one_thread(function: Callable[[], Result]) -> Result:
    """Call a function, and keep its BLAS calls and its thread maps on the calling thread."""
    token = _may_share_out.set(False)
    try:
        with serial_blas():
            return function()
    finally:
        _may_share_out.reset(token)


@cache
def _thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, thread_count() - 1), "cssim")


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _has_limit_per_thread(library: Any) -> bool:
    """Say whether each thread has its own limit. Otherwise one limit holds for the process."""
    if library.internal_api == "openblas":
        return bool(library.threading_layer == "openmp")
    return bool(library.internal_api == "mkl")


def _set_limit(library: Any, n_threads: int) -> None:
    library.set_num_threads(n_threads)
    # Since threadpoolctl 3.8, the thread that sets OpenBLAS's limit keeps all other threads from
    # changing it, the user's too, until it gives up control.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _SerialBlas(ContextDecorator):
    """Limits BLAS to one thread for its users, and restores the limits afterwards.

    A thread restores its own limits when it leaves. Limits that hold for the whole process are
    restored by the last thread to leave.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._depth: dict[int, int] = {}
        self._saved_for_thread: dict[int, dict[Any, int]] = {}
        self._saved_for_process: dict[Any, int] = {}

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self.lock:
            if thread not in self._depth:
                own = self._saved_for_thread[thread] = {}
                for library in _blas_libraries():
                    saved = own if _has_limit_per_thread(library) else self._saved_for_process
                    if library not in saved:
                        saved[library] = library.get_num_threads()
                        _set_limit(library, 1)
            self._depth[thread] = self._depth.get(thread, 0) + 1

    def __exit__(self, *error: object) -> None:
        thread = threading.get_ident()
        with self.lock:
            self._depth[thread] -= 1
            if self._depth[thread]:
                return
            del self._depth[thread]
            limits = self._saved_for_thread.pop(thread)
            if not self._depth:
                limits |= self._saved_for_process
                self._saved_for_process = {}
            # Two libraries may share one OpenMP limit, so undo the changes in reverse.
            for library, n_threads in reversed(limits.items()):
                _set_limit(library, n_threads)

    def forget_other_threads(self) -> None:
        """In a new child, stop waiting for the threads that were left behind."""
        thread = threading.get_ident()
        self._depth = {thread: self._depth[thread]} if thread in self._depth else {}


_serial_blas = _SerialBlas()


def serial_blas() -> _SerialBlas:
    """Hold BLAS and LAPACK to one thread. May be nested, and used as a decorator."""
    return _serial_blas


class _InCompiler(event.Listener):
    """Holds a lock while a thread is inside Numba's compiler.

    A fork waits for that lock, because a child that is born meanwhile could never compile.
    """

    lock = threading.RLock()

    def on_start(self, _: Any) -> None:
        self.lock.acquire()

    def on_end(self, _: Any) -> None:
        with suppress(RuntimeError):  # The compiler was entered before this module was imported.
            self.lock.release()


event.register("numba:compiler_lock", _InCompiler())
hold_during_fork(_serial_blas.lock)
hold_during_fork(_InCompiler.lock)
after_fork(_serial_blas.forget_other_threads)
after_fork(_thread_pool.cache_clear)
