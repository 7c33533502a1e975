"""Jobs in other processes: a local pool, or a Dask cluster."""

import math
import os
import pickle
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from cssim.core.errors import InputError
from cssim.core.parallel import thread_count, thread_map
from cssim.core.progress import logger
from cssim.study.planning.fingerprint import code_version
from cssim.study.startup import start_worker
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.score_job import Failure, attempt

_THREAD_VARIABLES = ["NUMBA", "OMP", "OPENBLAS", "MKL", "BLIS"]
#: The most seconds of work that travel together, and so are lost if the run is killed.
_BUNDLE_SECONDS = 2.0


@dataclass(frozen=True)
class Work:
    """A job that is waiting.

    Attributes
    ----------
    source : Source
    make : callable
        Returns the job, or None if it is no longer wanted. Its matrices are loaded only then.
    finish : callable
        Takes the job's result or `Failure`; never called on two threads at once.
    threaded : bool
        Whether it may share a process with other jobs that are running.
    at_home : bool
        Whether it needs the user's files, which workers may not see.
    signals : object, optional
        Equal for jobs that use the same test signals, which a worker then draws only once.
    """

    source: Source
    make: Callable[[], Any]
    finish: Callable[[Any], None]
    threaded: bool = False
    at_home: bool = False
    signals: Any = None


class Workers(ExitStack):
    """Runs jobs elsewhere, with few enough on their way that memory stays flat."""

    window = 2

    def _submit(self, source: Source, jobs: bytes) -> Future[Any]:
        raise NotImplementedError

    def _restart(self) -> None:
        raise OSError("the workers were lost. Finished batches are kept: run the command again")

    def run(self, works: Iterable[Work]) -> None:
        """Run all jobs. Those on their way when a worker died are tried again, one by one."""
        waiting = deque[Work]()
        for work in works:
            if not work.at_home:
                waiting.append(work)
            elif (job := work.make()) is not None:
                work.finish(attempt(job, work.source))
        while waiting:
            for work in self._drain(waiting):
                if self._drain(deque([work])):
                    work.finish(Failure("its worker process died: out of memory, or a crash"))

    def _drain(self, waiting: deque[Work]) -> list[Work]:
        """Run jobs until none is left or the pool breaks; return those that were lost."""
        running: dict[Future[Any], list[Work]] = {}
        lost: list[Work] = []
        seconds = math.inf  # that a job took lately
        while running or (waiting and not lost):
            while waiting and not lost and len(running) < self.window:
                most = min(_BUNDLE_SECONDS / seconds, len(waiting) / (2 * self.window))
                if works := _take(waiting, most):
                    bundle, jobs = map(list, zip(*works, strict=True))
                    try:
                        running[self._submit(bundle[0].source, serialise(jobs))] = bundle
                    except BrokenExecutor:
                        lost += bundle
            for future in wait(running, 1, FIRST_COMPLETED).done:
                bundle, error = running.pop(future), future.exception()
                if isinstance(error, KeyboardInterrupt):
                    raise error
                if isinstance(error, BrokenExecutor):
                    lost += bundle
                    continue
                results = [Failure.of(error)] * len(bundle) if error else future.result()[0]
                seconds = seconds if error else max(1e-4, future.result()[1] / len(bundle))
                for work, result in zip(bundle, results, strict=True):
                    work.finish(result)
        if lost:
            self._restart()
        return lost


def _take(waiting: deque[Work], most: float) -> list[tuple[Work, Any]]:
    """Take the next work, and up to `most` in all that share its signals; each with its job."""
    works = [waiting.popleft()]
    while works[0].signals and len(works) + 1 <= most and waiting[0].signals == works[0].signals:
        works.append(waiting.popleft())
    return [(work, job) for work in works if (job := work.make()) is not None]


class Pool(Workers):
    """Local processes that share the cores out. They never import the user's main script."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.window = size, 2 * size
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="cssim-")))
        self._executor: Any = None
        self._restart()
        self.callback(lambda: self._executor.shutdown(kill_workers=True))

    def _restart(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        if self._executor:
            self._executor.shutdown(kill_workers=True)
        threads = str(max(1, thread_count() // self.size))
        self._executor = ProcessPoolExecutor(
            self.size,
            initializer=start_worker,
            initargs=(os.getpid(), self._folder),
            env={f"{name}_NUM_THREADS": threads for name in _THREAD_VARIABLES},
        )

    def _submit(self, source: Source, jobs: bytes) -> Future[Any]:
        if not (path := self._folder / source.key).exists():
            path.write_bytes(serialise(source))
        return self._executor.submit(_run_in_pool, jobs, path)


class Cluster(Workers):
    """A Dask cluster. Signals and plug-ins travel with the jobs, so workers need no files."""

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            from distributed import Client
        except ImportError:
            raise InputError("a scheduler needs Dask: pip install 'cssim[cluster]'") from None
        try:
            self._client = self.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self._client.nthreads():
            logger.info("Waiting for a worker to join %s", address, extra={"keep": True})
            self._client.wait_for_workers(1)
        self._executor = self._client.get_executor(pure=False)
        self._sources: dict[str, Any] = {}
        self._counted = -1e9

    def _submit(self, source: Source, jobs: bytes) -> Future[Any]:
        if time.monotonic() > self._counted + 2:  # workers come and go
            self.window = 3 * max(1, sum(self._client.nthreads().values()))
            self._counted = time.monotonic()
        if source.key not in self._sources:
            with warnings.catch_warnings():  # a task, unlike scattered data, outlives a worker
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sources[source.key] = self._client.submit(
                    pickle.loads, serialise(source), pure=False
                )
        shared = self._sources[source.key]
        return self._executor.submit(_run_in_cluster, jobs, shared, code_version())


def serialise(value: Any) -> bytes:
    """Return a value as workers receive it."""
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"a component cannot be sent to workers ({error}); use one job") from None


@lru_cache(maxsize=2)
def _load_source(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def _run(jobs: bytes, source: Source) -> tuple[list[Any], float]:
    """Return the results of a bundle of jobs, and the seconds that they took."""
    start = work_clock()
    return [attempt(job, source) for job in pickle.loads(jobs)], work_clock() - start


def _run_in_pool(jobs: bytes, source: Path) -> Any:
    return _run(jobs, _load_source(source))


def _run_in_cluster(jobs: bytes, source: Source, version: str) -> Any:
    if version != code_version():
        raise RuntimeError("a worker has another version of cssim; install the same one everywhere")
    # Dask gives each job one thread. Inside a map, the job's own maps stay on that thread.
    return thread_map(lambda work: work and _run(work, source), [jobs, b""])[0]
