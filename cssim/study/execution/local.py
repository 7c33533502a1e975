"""Jobs on this machine: in the calling process, or in a pool once that pays."""

import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from cssim.core.errors import InputError
from cssim.core.parallel import thread_count, thread_map
from cssim.study.execution.remote import Pool, Work, serialise
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.score_job import attempt

#: The seconds that a pool must promise to save before it is started.
POOL_COST = 1.5


class Local(ExitStack):
    """The calling process, until a pool of processes would pay for itself.

    Parameters
    ----------
    jobs : int or None
        The number of processes, at most one a core. None decides as the study goes.
    """

    def __init__(self, jobs: int | None) -> None:
        super().__init__()
        self.size = min(jobs or thread_count(), thread_count())
        self._may_grow = jobs is None and self.size > 1
        self._pool = self.enter_context(Pool(self.size)) if jobs and self.size > 1 else None

    def run(self, works: Iterable[Work]) -> None:
        """Run all jobs."""
        waiting = list(works)
        if not self._pool or len(waiting) == 1:  # one job alone can have all the threads
            waiting = self._run_here(waiting)
        if waiting:
            self._pool = self._pool or self.enter_context(Pool(self.size))
            self._pool.run(waiting)

    def _run_here(self, works: list[Work]) -> list[Work]:
        """Run jobs until the cores are idle enough to repay a pool; return the others."""
        lock, left, done = threading.Lock(), list[Work](), [0]
        start, wall, processor = work_clock(), time.perf_counter(), time.process_time()

        def pool_pays(work: Work, job: Any) -> bool:
            elapsed, remaining = work_clock() - start, len(works) - done[0]
            if not (self._may_grow and done[0] and elapsed > 0.5 and remaining > self.size):
                return False
            busy = (time.process_time() - processor) / (time.perf_counter() - wall) / self.size
            # Threads that wait for the GIL also waste about as much again in handing it over.
            if elapsed / done[0] * remaining * (1 - busy**2) < POOL_COST:
                return False
            try:
                serialise((job, work.source))
            except InputError:
                self._may_grow = False
            return self._may_grow

        def run(work: Work) -> None:
            with lock:
                job = None if left else work.make()
                if left or (job is not None and pool_pays(work, job)):
                    return left.append(work)
            if job is not None:
                result = attempt(job, work.source)
                with lock:
                    done[0] += 1
                    work.finish(result)

        if threaded := [work for work in works if work.threaded]:
            thread_map(run, threaded)
        for work in works:
            if not work.threaded:
                run(work)
        return left
