"""Drawing a study's figures, on all cores if processes were made ready for it.

Loading Matplotlib and its fonts takes as long as a short study. So the command line forks before
it has loaded anything or started a thread, and the child does that on an idle core. The child then
forks the other painters. Each waits for the results, and ends when its pipe is closed.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

if TYPE_CHECKING:
    from cssim.study.results import Results

_MOST_PAINTERS = 8
_painters: list[Connection] = []


class Saved(NamedTuple):
    """A figure: its place in the report, its width in CSS pixels, and its files by format."""

    section: str
    name: str
    title: str
    width: int
    files: dict[str, bytes]


def get_ready() -> None:
    """Start the painters, where a fork is safe and there is a core to spare."""
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    if can_fork and (cores := len(os.sched_getaffinity(0))) > 1:
        with suppress(OSError):  # such as a limit on processes
            pipes = [Pipe() for _ in range(min(cores, _MOST_PAINTERS))]
            if not os.fork():
                _serve(pipes)
            _painters.extend(ours for ours, _ in pipes)


def paint(results: "Results") -> Iterator[Saved]:
    """Set the painters to work, and return the figures to come."""
    painters = [_painters.pop() for _ in range(len(_painters))]
    for first, painter in enumerate(painters):
        with suppress(OSError):
            painter.send((results, first, len(painters)))
    return _collect(results, painters)


def _collect(results: "Results", painters: list[Connection]) -> Iterator[Saved]:
    """Yield the figures in order. Without painters, or if one has failed, they are drawn here."""
    drawn: dict[int, Saved] = {}
    with suppress(OSError, EOFError):
        drawn = {k: figure for painter in painters for k, figure in painter.recv().items()}
    for _, figure in sorted((drawn or _paint_share(results, 0, 1)).items()):
        yield figure


def _paint_share(results: "Results", first: int, step: int) -> dict[int, Saved]:
    from cssim.study.report.figures import wanted

    return {k: draw() for k, draw in enumerate(wanted(results)) if k % step == first}


def _serve(pipes: list[Any]) -> NoReturn:
    """Become one painter for each pipe."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command answers Ctrl-C
        gc.disable()  # a collection would copy the pages that the painters share
        for stream in (1, 2):  # whoever reads the command's output need not wait for painters
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        ends = [theirs for _, theirs in pipes]
        pipes.clear()
        from cssim.study.report.figures import rehearse

        rehearse()
        while len(ends) > 1 and os.fork():
            ends.pop()
        del ends[:-1]
        gc.freeze()
        gc.enable()
        ends[0].send(_paint_share(*ends[0].recv()))
    finally:
        os._exit(0)
