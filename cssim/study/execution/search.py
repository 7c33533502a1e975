"""Choosing which values of M to try, to find where curves meet their targets.

A search is a generator. It yields a round of probes, and by the time that it is resumed its curves
hold their scores. So it knows nothing of jobs or stores, and the probes of a round run in parallel.
"""

import itertools
from collections.abc import Iterable, Iterator

from cssim.study.estimates.curve import Curve, Level
from cssim.study.estimates.standings import ITERATIVE, tie_limit

#: Each round is a list of curves, each with a value of M to try.
Search = Iterator[list[tuple[Curve, int]]]

_FIRST_M = 4
#: Where the trials cannot tell two values of M apart, they need be no nearer than this share.
_RESOLUTION = 0.05
#: An end of the interval of M is found to within this share of its distance from M.
_END_RESOLUTION = 1 / 3
#: The upper end is sought up to this multiple of M. Beyond it, the interval is left open.
_FURTHEST_END = 4
#: A curve has levelled off if its last two steps gained less than this share of what is left.
_LEVEL_SHARE = 0.5
#: From this many rows on, any design is costly to decode. It too may then give up, but only after
#: closing this share of its first shortfall: sparse recovery is flat until it suddenly succeeds.
_COSTLY_ROWS = 1024
_EARLY_GAIN = 0.1


def together(searches: Iterable[Search]) -> Search:
    """Run searches side by side."""
    for rounds in itertools.zip_longest(*searches, fillvalue=[]):
        yield [probe for probes in rounds for probe in probes]


def find(curve: Curve) -> Search:
    """Find the M that one curve needs, and then the ends of its interval."""
    yield from _climb([curve], may_give_up=False)
    yield from _narrow(curve, "estimate")
    if curve.needed():
        yield from together([_narrow(curve, "best"), _find_upper_end(curve)])
        # A curve that is not monotone may meanwhile have met its target with fewer rows.
        yield from _narrow(curve, "estimate")


def race(curves: list[Curve]) -> Search:
    """Find which curve needs the fewest rows, and try the others only while they may still win.

    The designs join from the simplest up. So the best of each complexity is found too, and the
    costly designs are first tried at the M that they have to beat.
    """
    for complexity in sorted({curve.complexity for curve in curves}):
        joined = [curve for curve in curves if curve.complexity <= complexity]
        newcomers = [curve for curve in joined if curve.complexity == complexity]
        if not _fewest_needed(joined):
            yield from _climb(newcomers, may_give_up=True)
        yield from _find_leader(joined)
    yield from _try_simpler(curves)
    yield from together(map(_find_sure_miss, curves))


def _fewest_needed(curves: list[Curve]) -> int | None:
    return min(filter(None, (curve.needed() for curve in curves)), default=None)


def _find_leader(curves: list[Curve]) -> Search:
    """Try all curves at the least M so far, and let the best of them lower it, until none can."""
    while M := _fewest_needed(curves):
        yield from together(_challenge(curve, M) for curve in curves)
        if _fewest_needed(curves) != M:
            continue
        hopeful = [c for c in curves if c.meets(M) and not _is_narrow(c, "estimate")]
        if not hopeful:
            return
        yield from _narrow(min(hopeful, key=lambda curve: curve.shortfall(M)), "estimate")


def _challenge(curve: Curve, M: int) -> Search:
    """Try a curve at M, and at ever fewer rows while it misses by too little to be sure.

    A learned design can overfit, and then do better with fewer rows.
    """
    M = min(M, curve.most)
    while curve.fewest <= M and not (curve.meets(M) or curve.surely_needs_more_than(M)):
        if curve.was_tried(M):
            M //= 2
        else:
            yield [(curve, M)]


def _try_simpler(curves: list[Curve]) -> Search:
    """Give the simpler designs that may tie with the leader the few more rows of a tie."""
    M = _fewest_needed(curves)
    if M is None:
        return
    complexity = min(curve.complexity for curve in curves if curve.meets(M))
    simpler = [curve for curve in curves if curve.complexity < complexity]
    yield from together(_challenge(c, tie_limit(M)) for c in simpler if c.is_in_doubt(M))


def _find_sure_miss(curve: Curve) -> Search:
    """Go down to an M at which a curve surely misses, or its interval of M would start at 1."""
    while (M := curve.needed("best")) and curve.tried_below(M) < curve.fewest < M:
        yield [(curve, curve.guess(curve.fewest - 1, M, "best"))]


def _climb(curves: list[Curve], may_give_up: bool) -> Search:
    """Raise M for all curves until one meets the target, or none can go further."""
    while not _fewest_needed(curves):
        climbing = [curve for curve in curves if not (may_give_up and _is_hopeless(curve))]
        probes = [(curve, M) for curve in climbing if (M := _step_up(curve, curve.most))]
        if not probes:
            return
        yield probes


def _step_up(curve: Curve, limit: int) -> int | None:
    """Return the next M above all that have a score, or None if there is none up to the limit."""
    top = max(curve.scores, default=curve.fewest - 1)
    M = top * (4 if _has_levelled_off(curve) else 2) if curve.scores else max(_FIRST_M, top + 1)
    most = min(limit, curve.most)
    refused = sorted(rows for rows in curve.refused if rows > top)
    if not refused:
        return min(M, most) if most > top else None
    # Some designs refuse more rows than they can find, and that limit is found by bisection.
    M = min(M, most, (top + refused[0]) // 2)
    if top < M:
        return M
    # A failure may also be an accident at one M, so one far larger is tried too.
    beyond = min(2 * refused[0], most)
    return beyond if refused[-1] < beyond else None


def _is_hopeless(curve: Curve) -> bool:
    """Return whether a curve has levelled off, and more rows would cost too much to try anyway."""
    if not _has_levelled_off(curve):
        return False
    top = max(curve.scores)
    has_gained = curve.shortfall(top) < (1 - _EARLY_GAIN) * curve.shortfall(min(curve.scores))
    return curve.complexity >= ITERATIVE or (top >= _COSTLY_ROWS and has_gained)


def _has_levelled_off(curve: Curve) -> bool:
    if len(curve.scores) < 3:
        return False
    earlier, _, last = (curve.shortfall(M) for M in sorted(curve.scores)[-3:])
    return earlier - last < _LEVEL_SHARE * last


def _find_upper_end(curve: Curve) -> Search:
    """Find the M at which a curve's whole interval meets the target."""
    limit = _FURTHEST_END * (curve.needed() or 0)
    while not curve.needed("worst") and (M := _step_up(curve, limit)):
        yield [(curve, M)]
    yield from _narrow(curve, "worst")


def _narrow(curve: Curve, level: Level) -> Search:
    """Close in on the M at which a curve's estimate, or an end of its interval, meets the target.

    Interpolation takes few steps on a smooth curve, but may creep on a sharp transition. So the
    gap is bisected whenever two steps have not halved it.
    """
    gaps: list[int] = []
    while (above := curve.needed(level)) and not _is_narrow(curve, level):
        below = curve.tried_below(above)
        gaps.append(above - below)
        is_creeping = len(gaps) > 2 and gaps[-1] > gaps[-3] / 2
        yield [(curve, (below + above) // 2 if is_creeping else curve.guess(below, above, level))]


def _is_narrow(curve: Curve, level: Level) -> bool:
    """Return whether more trials, and not more values of M, are what is lacking at this level."""
    above = curve.needed(level)
    M = curve.needed()
    assert above and M
    below = curve.tried_below(above)
    if level != "estimate":
        allowed = _END_RESOLUTION * max(above - M, M - below)
    elif curve.is_in_doubt(below) and curve.is_in_doubt(above):
        allowed = _RESOLUTION * above
    else:
        allowed = 1
    return above - below <= max(allowed, 1)
