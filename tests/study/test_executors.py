import json
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future

import numpy as np
import psutil
import pytest

import cssim
from cssim.core.parallel import thread_count
from cssim.study.execution import local as executors
from cssim.study.execution import remote as workers

pytestmark = pytest.mark.usefixtures("no_figures")
needs_two_cores = pytest.mark.skipif(thread_count() < 2, reason="a pool needs two cores")


@pytest.fixture
def slow_study(study, tmp_path):
    """A study of 40 batches on a data file, and its results.csv from one job."""
    rng = np.random.default_rng(0)
    np.save(tmp_path / "data.npy", rng.standard_normal((90, 6)))
    study |= {"signal": {"kind": "file", "path": str(tmp_path / "data.npy")}, "trials": 1000}
    study |= {"task": {"kind": "energy", "pause": 2e-4}}
    cssim.run(study, tmp_path / "one", jobs=1)
    return study, (tmp_path / "one/results.csv").read_bytes()


def test_a_short_study_starts_no_pool(study, monkeypatch):
    monkeypatch.setattr(executors, "Pool", None)
    assert len(cssim.run(study).table) == 20


@needs_two_cores
def test_a_long_study_moves_to_a_pool_with_the_same_results(slow_study, tmp_path, monkeypatch):
    study, expected = slow_study
    sent, submit = [], executors.Pool._submit
    monkeypatch.setattr(executors.Pool, "_submit", lambda *a: sent.append(1) or submit(*a))
    monkeypatch.setattr(executors, "work_clock", lambda: 100 * time.perf_counter())
    monkeypatch.setattr(executors, "thread_count", lambda: 2)
    cssim.run(study, tmp_path / "two")
    assert 0 < len(sent) < 44 and (tmp_path / "two/results.csv").read_bytes() == expected


@needs_two_cores
def test_a_crashing_worker_fails_only_its_own_point(study):
    study |= {"sensing": "gaussian", "trials": 100, "task": {"kind": "energy", "crash_at": 4}}
    with pytest.warns(UserWarning, match="M = 4: its worker process died"):
        assert set(cssim.run(study, jobs=2).table.M) == {2}


def test_a_killed_run_resumes_with_the_same_results(slow_study, tmp_path):
    study, expected = slow_study
    (path := tmp_path / "s.yaml").write_text(json.dumps(study))
    code = f"""
import logging, cssim
logging.basicConfig(level="INFO")
cssim.run({str(path)!r}, {str(tmp_path / "out")!r}, jobs=1)"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("Trials: 1,000 of" in line for line in process.stderr)
        process.kill()
    assert 0 < cssim.run(path, tmp_path / "out").record["computed"] <= 3000
    assert (tmp_path / "out/results.csv").read_bytes() == expected


SCRIPT = """
import os, numpy as np, threadpoolctl, cssim
from cssim.core.parallel import thread_count
from cssim.tasks.base import Metric, Task

class Threads(Task):
    def metrics(self, model):
        return [Metric("threads"), Metric("pid")]
    def score(self, sensor, prepared, trials):
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return {"threads": max(thread_count(), *pools), "pid": os.getpid()}

print("started")
X = np.random.default_rng(0).standard_normal((60, 8))
design = cssim.PCA(3).fit(X)
study = {"signal": X, "sensing": [design, "gaussian"], "measurements": [2, 3], "task": Threads()}
table = cssim.run(study | {"trials": 4}, jobs=2).table.set_index("metric")["mean"]
assert 2 * table["threads"].max() <= thread_count() and os.getpid() not in set(table["pid"])
"""


@needs_two_cores
def test_a_script_without_a_main_guard_finishes_and_shares_the_cores(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr


def test_dask_gives_the_same_results_without_the_files_and_with_a_worker_killed(
    slow_study, plugin, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    study, expected = slow_study
    sent, submit, killed = [], workers.Cluster._submit, threading.Event()
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:

        def sabotage(*arguments):
            plugin.unlink(missing_ok=True)
            (tmp_path / "data.npy").unlink(missing_ok=True)
            sent.append(1)
            if len(sent) == 15:
                psutil.Process(cluster.workers[0].pid).kill()
                killed.set()
            return submit(*arguments)

        monkeypatch.setattr(workers.Cluster, "_submit", sabotage)
        cssim.run(study, tmp_path / "dask", scheduler=cluster.scheduler_address)
    assert killed.is_set() and (tmp_path / "dask/results.csv").read_bytes() == expected


@needs_two_cores
def test_learned_designs_and_matrix_files_give_the_same_table_in_a_pool(tmp_path):
    np.save(tmp_path / "phi.npy", np.eye(8, 64))
    sensing = ["numax", "pca", {"kind": "file", "path": tmp_path / "phi.npy"}]
    change = {"sensing": sensing, "measurements": [3, 8], "train": 100, "trials": 200}
    one, two = (cssim.run("digits", overrides=change, jobs=jobs).table for jobs in (1, 2))
    assert one.equals(two) and len(one) == 18


class Immediate(workers.Workers):
    """Runs each bundle at once, and remembers the trials and the M of its jobs."""

    def __init__(self):
        super().__init__()
        self.bundles = []

    def _submit(self, jobs, source, shared):
        self.bundles.append([(job.start, job.recipe.M) for job in pickle.loads(jobs)])
        (future := Future()).set_result(workers._run_bundle(jobs, source, shared))
        return future


def test_jobs_that_share_signals_travel_together(study, monkeypatch):
    study |= {"sensing": "gaussian", "measurements": [2, 3, 4], "trials": 1200}
    expected, executor = cssim.run(study).table, Immediate()
    monkeypatch.setattr("cssim.study.run.Local", lambda jobs: executor)
    assert cssim.run(study).table.equals(expected)
    assert [(500, 4), (500, 3), (500, 2)] in executor.bundles
    assert all(len({start for start, _ in bundle}) == 1 for bundle in executor.bundles)
    assert len(executor.bundles[-2]) == 1  # the last jobs are shared out singly
