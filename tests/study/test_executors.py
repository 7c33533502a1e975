import json
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import Future

import numba
import numpy as np
import psutil
import pytest
from numba.core.compiler_lock import global_compiler_lock

import cssim
from cssim.core.parallel import thread_count
from cssim.study.execution import local, remote
from cssim.study.trials.learn_job import Learn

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
    monkeypatch.setattr(local, "Pool", None)
    assert len(cssim.run(study).table) == 20


@needs_two_cores
def test_a_long_study_moves_to_a_pool_with_the_same_results(slow_study, tmp_path, monkeypatch):
    study, expected = slow_study
    sent, submit = [], local.Pool._submit
    monkeypatch.setattr(local.Pool, "_submit", lambda *a: sent.append(1) or submit(*a))
    monkeypatch.setattr(local, "work_clock", lambda: 100 * time.perf_counter())
    monkeypatch.setattr(local, "thread_count", lambda: 2)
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
design = cssim.PCA(3).fit(np.random.default_rng(1).standard_normal((60, 8)))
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
    sent, submit, killed = [], remote.Cluster._submit, threading.Event()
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

        monkeypatch.setattr(remote.Cluster, "_submit", sabotage)
        cssim.run(study, tmp_path / "dask", scheduler=cluster.scheduler_address)
    assert killed.is_set() and (tmp_path / "dask/results.csv").read_bytes() == expected


@needs_two_cores
def test_learned_designs_and_matrix_files_give_the_same_table_in_a_pool(tmp_path):
    np.save(tmp_path / "phi.npy", np.eye(8, 64))
    sensing = ["numax", "pca", {"kind": "file", "path": tmp_path / "phi.npy"}]
    change = {"sensing": sensing, "measurements": [3, 8], "train": 100, "trials": 200}
    one, two = (cssim.run("digits", overrides=change, jobs=jobs).table for jobs in (1, 2))
    assert one.equals(two) and len(one) == 18


class Immediate(remote.Workers):
    """Runs each bundle at once, and remembers the trials and the M of its jobs."""

    def __init__(self):
        super().__init__()
        self.bundles = []

    def _submit(self, jobs, source, shared):
        self.bundles.append([(job.start, job.recipe.M) for job in pickle.loads(jobs)])
        (future := Future()).set_result(remote._run_bundle(jobs, source, shared))
        return future


def test_jobs_that_share_signals_travel_together(study, monkeypatch):
    study |= {"sensing": "gaussian", "measurements": [2, 3, 4], "trials": 1200}
    expected, executor = cssim.run(study).table, Immediate()
    monkeypatch.setattr("cssim.study.run.Local", lambda jobs: executor)
    assert cssim.run(study).table.equals(expected)
    assert [(500, 4), (500, 3), (500, 2)] in executor.bundles
    assert all(len({start for start, _ in bundle}) == 1 for bundle in executor.bundles)
    assert len(executor.bundles[-2]) == 1  # the last jobs are shared out singly


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options
    ) as cluster:
        yield cluster


def workers_of(where, request):
    if where == "pool":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


def test_a_scheduler_that_closes_gives_one_message_and_the_run_resumes(
    slow_study, cluster, tmp_path, monkeypatch
):
    study, expected = slow_study
    sent, submit = [], remote.Cluster._submit

    def close_halfway(*arguments):
        sent.append(submit(*arguments))
        if len(sent) == 10:
            cluster.close()
        return sent[-1]

    monkeypatch.setattr(remote.Cluster, "_submit", close_halfway)
    with pytest.raises(OSError, match=r"scheduler at .* closed or restarted during the run"):
        cssim.run(study, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert 0 < cssim.run(study, tmp_path / "out", jobs=1).record["computed"] < 4000
    assert (tmp_path / "out/results.csv").read_bytes() == expected


@pytest.mark.parametrize("where", [pytest.param("pool", marks=needs_two_cores), "cluster"])
def test_a_worker_with_other_code_refuses_its_jobs(study, where, request, monkeypatch):
    main = threading.current_thread()
    monkeypatch.setattr(
        remote, "code_version", lambda: "ours" if threading.current_thread() is main else "other"
    )
    with pytest.warns(UserWarning, match="restart Python|another version of cssim"):
        assert cssim.run(study | {"sensing": "gaussian"}, **workers_of(where, request)).table.empty


LEARNER = """
@cssim.register("task", "learner")
class Learner(Task):
    batch_size = 50
    def __init__(self, fails: bool = False):
        self.fails = fails
    def learn(self, model, train):
        if self.fails:
            raise RuntimeError("nothing to learn")
        return {"mean": train.X.mean(), "bulk": np.ones(200_000)}
    def metrics(self, model):
        return [Metric("gap"), Metric("bulk")]
    def score(self, sensor, prepared, trials):
        gap = abs(sensor.prior["mean"] - sensor.train.X.mean())
        return {"gap": gap, "bulk": sensor.prior["bulk"].sum()}
    def pictures(self, sensor, prepared, trials):
        assert sensor.prior["mean"] == sensor.train.X.mean()
        return []
"""


@pytest.fixture
def learning_study(study, plugin):
    plugin.write_text(plugin.read_text() + LEARNER)
    return study | {"task": "learner", "repeats": 2}


def assert_each_trial_met_its_prior(results):
    means = results.table.groupby("metric")["mean"]
    assert means.max()["gap"] == 0 and means.min()["bulk"] == 200_000 and not results.notes


def test_a_prior_is_learned_once_for_each_training_set(learning_study, tmp_path, monkeypatch):
    learned, learn = [], Learn.run
    monkeypatch.setattr(Learn, "run", lambda job, s: learned.append(job.repeat) or learn(job, s))
    assert_each_trial_met_its_prior(cssim.run(learning_study, tmp_path, jobs=1))
    more = learning_study | {"measurements": [3], "sweep": {"noise.snr_db": [0, 5]}}
    assert_each_trial_met_its_prior(cssim.run(more, tmp_path, jobs=1))
    assert learned == [0, 1]


def test_a_failure_to_learn_fails_the_points(learning_study):
    with pytest.warns(UserWarning, match="RuntimeError: nothing to learn"):
        assert cssim.run(learning_study, overrides={"task.fails": True}).table.empty


@pytest.mark.parametrize("where", [pytest.param("pool", marks=needs_two_cores), "cluster"])
def test_a_prior_travels_to_workers_only_once(learning_study, where, request, monkeypatch):
    sizes, serialise = [], remote.serialise

    def measure(*arguments):
        data = serialise(*arguments)
        sizes.append(len(data))
        return data

    monkeypatch.setattr(remote, "serialise", measure)
    assert_each_trial_met_its_prior(cssim.run(learning_study, **workers_of(where, request)))
    assert len(sizes) > 10 and sum(size > 100_000 for size in sizes) == 2


def count_rows(study):
    return len(cssim.run(study, jobs=2).table)


needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")


@needs_fork
def test_a_study_runs_inside_a_worker_of_the_users_own_pool(study):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_rows, [study]).get(timeout=100) == 20


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("busy_in", ["draw", "_design", "the compiler"])
def test_a_child_forked_while_another_thread_runs_a_study_finishes(study, busy_in):
    busy, forked = threading.Event(), threading.Event()

    def stall_once(frame, event, _):
        if event == "call" and frame.f_code.co_name == busy_in and not busy.is_set():
            busy.set()
            forked.wait(100)

    def other_thread():
        if busy_in == "the compiler":
            with global_compiler_lock:
                busy.set()
                time.sleep(0.2)
        else:
            sys.setprofile(stall_once)
            cssim.run(study, jobs=1)

    def child():
        rows = numba.njit(lambda: 20)() if busy_in == "the compiler" else count_rows(study)
        assert rows == 20

    thread = threading.Thread(target=other_thread)
    thread.start()
    assert busy.wait(100)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    forked.set()
    process.join(60)
    process.kill()
    thread.join()
    assert process.exitcode == 0
