"""An OMP study of success against M, whole process against whole process (Linux).

python benchmarks/study.py speed [SPARSITY]    beside omp_study_plain.py
python benchmarks/study.py scaling [TRIALS...] one core and two, by default up to a million trials
"""

import compileall
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import header, row

import cssim


def measure(command, cores=None):
    """Return a process's seconds, and the peak megabytes of it or its largest worker."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def grid(sparsity):
    """Return 12 values of M across OMP's transition."""
    return [round(sparsity * k * 5 / 8) for k in range(4, 16)]


def successes(folder):
    with Path(folder, "results.csv").open(encoding="utf-8-sig") as file:
        return [float(line["mean"]) for line in csv.DictReader(file) if line["metric"] == "success"]


def ours(trials, sparsity=8, cores=None):
    """Return the seconds, the peak megabytes and the success rates of the study in cssim."""
    dictionary = {"kind": "identity", "size": 256}
    scenario = {
        "signal": {"kind": "sparse", "sparsity": sparsity, "dictionary": dictionary},
        "sensing": ["gaussian"],
        "measurements": grid(sparsity),
        "task": {"kind": "reconstruct", "solver": "omp"},
        "trials": trials,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "omp.yaml")
        path.write_text(json.dumps(scenario))
        return *measure(["-m", "cssim", "run", path, "--out", folder], cores), successes(folder)


def speed(sparsity="8"):
    sparsity = int(sparsity)
    script = Path(__file__).with_name("omp_study_plain.py")
    seconds, _, found = min(ours(10_000, sparsity) for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        plain, _ = measure([script, folder, 10_000, sparsity, *grid(sparsity)])
        gap = max(abs(a - b) for a, b in zip(found, successes(folder), strict=True))
    header("sparsity", "script, s", "cssim, s", "ratio", "largest gap in success")
    row(sparsity, plain, seconds, plain / seconds, gap)


def scaling(*counts):
    header("trials a point", "one core, s", "two cores, s", "ratio", "one core, MB", "two, MB")
    for trials in map(int, counts or (10_000, 1_000_000)):
        repeats = range(3 if trials < 100_000 else 1)
        seconds_1, megabytes_1, rates_1 = min(ours(trials, cores=1) for _ in repeats)
        seconds_2, megabytes_2, rates_2 = min(ours(trials, cores=2) for _ in repeats)
        assert rates_1 == rates_2
        ratio = seconds_1 / seconds_2
        row(f"{trials:,}", seconds_1, seconds_2, ratio, round(megabytes_1), round(megabytes_2))


if __name__ == "__main__":
    compileall.compile_dir(Path(cssim.__file__).parent, quiet=1)  # as pip did for the peers
    ours(100)  # compile the kernels
    {"speed": speed, "scaling": scaling}[sys.argv[1]](*sys.argv[2:])
