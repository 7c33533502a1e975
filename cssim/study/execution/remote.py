"""Jobs in other processes: a local pool, or a Dask cluster."""

import logging
import math
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from cssim.core.errors import InputError
from cssim.core.parallel import on_one_thread, thread_count
from cssim.core.progress import logger
from cssim.study.execution.work import Work, deserialise, serialise
from cssim.study.planning.versions import code_version
from cssim.study.trials.compiling import work_clock
from cssim.study.trials.data import Source
from cssim.study.trials.score_job import Failure, attempt

_THREADED_LIBRARIES = ["NUMBA", "OMP", "OPENBLAS", "MKL", "BLIS"]
#: The most seconds of work that travel together, and so are lost if the run is killed.
_BUNDLE_SECONDS = 2.0

#: What a worker sends back: the results of a bundle of jobs, and the seconds that they took.
Answer = tuple[list[Any], float]


class Workers(ExitStack):
    """Runs jobs elsewhere, with few enough on their way that memory stays flat.

    Jobs that use the same test signals travel together, as a bundle.

    Attributes
    ----------
    window : int
        The most bundles that are on their way at once.
    """

    window = 2

    def _submit(self, jobs: bytes, source: Source, shared: Mapping[str, Any]) -> Future[Answer]:
        """Send a serialised bundle to a worker."""
        raise NotImplementedError

    def _restart(self) -> None:
        """Replace the workers after they were lost."""
        raise NotImplementedError

    def _check_connection(self) -> None:
        """Raise an error if no answer can come any more."""

    def run(self, works: Iterable[Work]) -> None:
        """Run all jobs. Those on their way when a worker died are tried again, one by one."""
        waiting = deque[Work]()
        for work in works:
            if work.reads_files:
                work.run_here()
            else:
                waiting.append(work)
        while waiting:
            for work in self._drain(waiting):
                lost_again = self._drain(deque([work]))
                if lost_again:
                    work.finish(Failure("its worker process died: out of memory, or a crash"))

    def _drain(self, waiting: deque[Work]) -> list[Work]:
        """Run jobs until none is left or the pool breaks; return those that were lost."""
        running: dict[Future[Answer], list[Work]] = {}
        lost: list[Work] = []
        seconds_per_job = math.inf
        while running or (waiting and not lost):
            while waiting and not lost and len(running) < self.window:
                # Bundles shrink towards the end, so that all workers finish at about one time.
                most = min(_BUNDLE_SECONDS / seconds_per_job, len(waiting) / (2 * self.window))
                bundle, jobs = _take_bundle(waiting, most)
                if not bundle:
                    continue
                shared = {key: item for work in bundle for key, item in work.shared.items()}
                try:
                    future = self._submit(serialise(jobs, shared), bundle[0].source, shared)
                    running[future] = bundle
                except BrokenExecutor:
                    lost += bundle
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                bundle = running.pop(future)
                try:
                    results, seconds = future.result()
                    seconds_per_job = max(1e-4, seconds / len(bundle))
                except (BrokenExecutor, CancelledError):
                    lost += bundle
                    continue
                except Exception as error:
                    results = [Failure.of(error)] * len(bundle)
                for work, result in zip(bundle, results, strict=True):
                    work.finish(result)
            self._check_connection()
        if lost:
            self._restart()
        return lost


def _take_bundle(waiting: deque[Work], most: float) -> tuple[list[Work], list[Any]]:
    """Take the next work, and up to `most` in all that share its signals; and make their jobs."""
    works = [waiting.popleft()]
    while works[0].signals and len(works) + 1 <= most and waiting[0].signals == works[0].signals:
        works.append(waiting.popleft())
    jobs = [work.make() for work in works]
    wanted = [index for index, job in enumerate(jobs) if job is not None]
    return [works[index] for index in wanted], [jobs[index] for index in wanted]


def _run_bundle(jobs: bytes, source: Source, shared: Mapping[str, Any]) -> Answer:
    start = work_clock()
    results = [attempt(job, source) for job in deserialise(jobs, shared)]
    return results, work_clock() - start


class Pool(Workers):
    """Local processes that share the cores out. They never import the user's main script.

    Sources and shared objects reach them through files in a temporary folder.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.window = 2 * size
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="cssim-")))
        self._files: dict[str, Path] = {}
        self._executor: Any = None
        # loky replaces a worker that has grown by 300 MB, as a large training set makes it, and
        # warns of a leak. No job is lost by that, so the user need not hear of it.
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        self._restart()
        self.callback(lambda: self._executor.shutdown(kill_workers=True))

    def _restart(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        n_threads = max(1, thread_count() // self.size)
        self._executor = ProcessPoolExecutor(
            self.size,
            initializer=_start_pool_worker,
            initargs=(os.getpid(), self._folder),
            env={f"{name}_NUM_THREADS": str(n_threads) for name in _THREADED_LIBRARIES},
        )

    def _submit(self, jobs: bytes, source: Source, shared: Mapping[str, Any]) -> Future[Answer]:
        files = {key: self._file(key, item) for key, item in shared.items()}
        source_file = self._file(source.key, source)
        return self._executor.submit(_run_in_pool, code_version(), jobs, source_file, files)

    def _file(self, key: str, value: Any) -> Path:
        if key not in self._files:
            path = self._folder / str(len(self._files))
            path.write_bytes(serialise(value))
            self._files[key] = path
        return self._files[key]


def _start_pool_worker(run_pid: int, folder: Path) -> None:
    """Make a worker leave Ctrl-C to the run, and end if the run is killed."""
    first_parent = os.getppid()

    def end_with_the_run() -> None:
        while psutil.pid_exists(run_pid) and os.getppid() == first_parent:
            time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_run, daemon=True).start()


def _load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


# A source holds a whole data set, so a worker keeps fewer of those.
_load_source = lru_cache(maxsize=2)(_load)
_load_shared = lru_cache(maxsize=16)(_load)


def _run_in_pool(version: str, jobs: bytes, source: Path, files: dict[str, Path]) -> Answer:
    if version != code_version():
        raise RuntimeError("cssim has been changed since it was imported; restart Python")
    shared = {key: _load_shared(path) for key, path in files.items()}
    return _run_bundle(jobs, _load_source(source), shared)


class Cluster(Workers):
    """A Dask cluster. Signals and plug-ins travel with the jobs, so workers need no files."""

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            from distributed import Client
        except ImportError:
            raise InputError("a scheduler needs Dask: pip install 'cssim[cluster]'") from None
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self.callback(self._disconnect)
        self._address = address
        if not self._client.nthreads():
            logger.info("Waiting for a worker to join %s", address, extra={"keep": True})
            self._client.wait_for_workers(1)
        self._executor = self._client.get_executor(pure=False)
        self._sent: dict[str, Any] = {}
        self._counted_at = -math.inf

    def _submit(self, jobs: bytes, source: Source, shared: Mapping[str, Any]) -> Future[Answer]:
        try:
            if time.monotonic() > self._counted_at + 2:  # Workers come and go.
                self.window = 3 * max(1, sum(self._client.nthreads().values()))
                self._counted_at = time.monotonic()
            sent = [self._send(key, item) for key, item in {source.key: source, **shared}.items()]
            return self._executor.submit(_run_in_cluster, code_version(), jobs, [*shared], *sent)
        except OSError:
            raise self._scheduler_lost() from None
        except Exception:  # Dask raises several kinds of error once its client has closed.
            self._check_connection()
            raise

    def _send(self, key: str, value: Any) -> Any:
        """Return the future of a value on the cluster, and send it there the first time."""
        if key not in self._sent:
            # Unlike scattered data, the result of a task is made again if its worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[key] = self._client.submit(pickle.loads, serialise(value), pure=False)
        return self._sent[key]

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._scheduler_lost() from None

    def _restart(self) -> None:
        # Dask replaces dead workers itself. Jobs are lost only when the scheduler gives them up.
        raise self._scheduler_lost()

    def _disconnect(self) -> None:
        """Close the client, without the traceback that it logs if it was trying to reconnect."""
        dask_log = logging.getLogger("distributed.client")
        level = dask_log.level
        dask_log.setLevel(logging.CRITICAL)
        try:
            self._client.close()
        finally:
            dask_log.setLevel(level)

    def _scheduler_lost(self) -> OSError:
        return OSError(
            f"the Dask scheduler at {self._address} closed or restarted during the run. Finished "
            "batches are kept: run the same command again to resume"
        )


def _run_in_cluster(
    version: str, jobs: bytes, keys: list[str], source: Source, *shared: Any
) -> Answer:
    if version != code_version():
        raise RuntimeError("a worker has another version of cssim; install the same one everywhere")
    # Dask counts one thread for each job.
    return on_one_thread(lambda: _run_bundle(jobs, source, dict(zip(keys, shared, strict=True))))
