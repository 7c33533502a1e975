"""The search for the fewest rows that are enough for some purpose."""

from collections.abc import Callable


def least_passing(
    passes: Callable[[int], bool], low: int, high: int, first: int | None = None
) -> int | None:
    """Return the least M from `low` to `high` that passes a test, or None if `high` fails it.

    The search is by bisection, so the answer passes and the number below it does not. If larger
    numbers do not always do better, a smaller one may pass too. No number is tested twice, and the
    answer is the last one that passed.

    Parameters
    ----------
    passes : callable
        Says whether M rows are enough.
    low, high : int
    first : int, optional
        Start with this number and double it until one passes. That spares the tests near `high`,
        where they cost most.

    Examples
    --------
    >>> least_passing(lambda M: M**2 >= 500, 1, 1000, first=8)
    23
    """
    failed = low - 1
    passed = high + 1
    while passed > failed + 1:
        if first is not None and passed > high:
            M = min(max(first, 2 * failed, failed + 1), high)
        else:
            M = (failed + passed) // 2
        if passes(M):
            passed = M
        else:
            failed = M
    return passed if passed <= high else None
