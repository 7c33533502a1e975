"""Jobs on this machine: in the calling process, or in a pool once that pays."""

import multiprocessing
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from cssim.core.errors import InputError
from cssim.core.parallel import thread_count, thread_map
from cssim.study.execution.remote import Pool
from cssim.study.execution.work import Work, serialise
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.score_job import attempt

#: About the seconds that workers take to import cssim and load its kernels. A pool must promise
#: to save more than this.
_POOL_START_SECONDS = 2.0
#: Jobs are timed for this long before their pace is trusted: the first ones also fill caches.
_TIMING_SECONDS = 1.0


class Local(ExitStack):
    """The calling process, until a pool of processes would pay for itself.

    Threads keep all cores busy while jobs spend their time in kernels. Jobs that run Python
    code, as plug-ins do, need processes for that.

    Parameters
    ----------
    jobs : int or None
        The number of processes, at most one a core. None decides as the study goes.
    """

    def __init__(self, jobs: int | None) -> None:
        super().__init__()
        self.size = min(jobs or thread_count(), thread_count())
        if multiprocessing.current_process().daemon:
            self.size = 1  # A worker of the user's own pool may not start processes.
        self._may_start_pool = jobs is None and self.size > 1
        self._pool = self.enter_context(Pool(self.size)) if jobs and self.size > 1 else None

    def run(self, works: Iterable[Work]) -> None:
        """Run all jobs."""
        waiting = list(works)
        if not self._pool or len(waiting) == 1:  # A single job can have all the threads here.
            waiting = self._run_here(waiting)
        if waiting:
            self._pool = self._pool or self.enter_context(Pool(self.size))
            self._pool.run(waiting)

    def _run_here(self, works: list[Work]) -> list[Work]:
        """Run jobs until a pool would pay, and return those that are left for it."""
        lock = threading.Lock()
        pace = _Pace(len(works), self.size)
        left: list[Work] = []

        def run(work: Work) -> None:
            with lock:
                if left:
                    return left.append(work)
                job = work.make()
                if job is None:
                    return
                if self._may_start_pool and pace.pool_pays():
                    self._may_start_pool = _can_travel(job, work)
                    if self._may_start_pool:
                        return left.append(work)
            result = attempt(job, work.source)
            with lock:
                pace.done += 1
                work.finish(result)

        thread_map(run, [work for work in works if work.thread_safe])
        for work in works:
            if not work.thread_safe:
                run(work)
        return left


class _Pace:
    """Times the jobs that run in this process, and how busy they keep the cores."""

    def __init__(self, total: int, n_cores: int) -> None:
        self.total = total
        self.done = 0
        self._n_cores = n_cores
        self._work_start = work_clock()
        self._wall_start = time.perf_counter()
        self._processor_start = time.process_time()

    def pool_pays(self) -> bool:
        """Say whether a pool would finish the remaining jobs sooner, its start included."""
        elapsed = work_clock() - self._work_start
        remaining = self.total - self.done
        if not self.done or elapsed < _TIMING_SECONDS or remaining <= self._n_cores:
            return False
        available = self._n_cores * (time.perf_counter() - self._wall_start)
        busy_share = (time.process_time() - self._processor_start) / available
        # Threads that wait for the GIL also waste time in handing it over, about as much again
        # as they stand idle. Hence the square.
        saved_share = 1 - busy_share**2
        return saved_share * remaining * elapsed / self.done >= _POOL_START_SECONDS


def _can_travel(job: Any, work: Work) -> bool:
    try:
        serialise((job, work.source), work.shared)
    except InputError:
        return False
    return True
