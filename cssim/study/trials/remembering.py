"""What one job leaves in its process for the next, such as the test signals."""

from collections import OrderedDict
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from cssim.core.forking import ForkSafeLock

Method = TypeVar("Method", bound=Callable[..., Any])
_caches: list[tuple[Any, OrderedDict[Any, Any]]] = []


def remember_last(size: int) -> Callable[[Method], Method]:
    """Keep the last few results of a function whose first argument is known by its ``key``.

    Unlike ``lru_cache``, this drops an old result before it computes a new one, which halves the
    peak memory, and two threads never compute the same result.
    """
    lock = ForkSafeLock()
    kept: OrderedDict[Any, Any] = OrderedDict()
    _caches.append((lock, kept))

    def decorate(method: Method) -> Method:
        @wraps(method)
        def cached(owner: Any, *arguments: Any) -> Any:
            key = (owner.key, *arguments)
            with lock:
                if key not in kept:
                    while len(kept) >= size:
                        kept.popitem(last=False)
                    kept[key] = method(owner, *arguments)
                kept.move_to_end(key)
                return kept[key]

        return cast(Method, cached)

    return decorate


def forget() -> None:
    """Free all that was kept for the next job."""
    for lock, kept in _caches:
        with lock:
            kept.clear()
