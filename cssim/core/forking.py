"""Locks that survive a fork, such as the start of a ``multiprocessing.Pool`` on Linux.

A child has only the thread that forked. An ordinary lock that another thread held at that moment
is never released, and the child hangs when it needs it.
"""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")


class ForkSafeLock:
    """A re-entrant lock for use in ``with``, which a forked child finds free.

    Any lock that outlives a call should be one of these.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _all_locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def free_if_orphaned(self) -> None:
        """In a new child, replace the lock if a thread that was left behind holds it."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


class cached_property(functools.cached_property[Value]):
    """The standard decorator, which in Python 3.11 holds one lock for all instances of a class."""

    def __init__(self, method: Callable[[Any], Value]) -> None:
        super().__init__(method)
        self.lock = ForkSafeLock()


def hold_during_fork(lock: Any) -> None:
    """Make every fork wait for a lock that guards short work which a child could not finish."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


def after_fork(function: Callable[[], None]) -> None:
    """Call a function in every new child."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def _free_orphaned_locks() -> None:
    for lock in _all_locks:
        lock.free_if_orphaned()


_all_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()
after_fork(_free_orphaned_locks)
