"""Studies at N = 2^20 through the Hadamard operator: time and peak memory of each task.

Each task runs in a process of its own, with 4 trials and M = 16,384.
"""

import subprocess
import sys

from common import clock, header, peak_megabytes, row

import cssim

SPARSE = {"kind": "sparse", "sparsity": 20, "dictionary": {"kind": "dct", "size": 2**20}}
NOISE = {"noise": {"snr_db": 30, "signal_snr_db": 30}}
STUDIES = {
    "distortion": {"task": "distortion"},
    "reconstruct by omp": {"task": "reconstruct"} | NOISE,
    "reconstruct by lmmse": {"task": {"kind": "reconstruct", "solver": "lmmse"}} | NOISE,
    "classify": {"task": "classify", "signal": {"kind": "union", "members": [SPARSE] * 2}}
    | {"train": 8}
    | NOISE,
    "detect": {"task": {"kind": "detect", "known": True}} | NOISE,
    "retrieve": {"task": {"kind": "retrieve", "k": 2}} | NOISE,
}


def run_one(name):
    study = {"signal": SPARSE, "sensing": "hadamard", "measurements": 2**14, "trials": 4}
    seconds, results = clock(lambda: cssim.run(study | STUDIES[name], jobs=1))
    first = results.table.iloc[0]
    row(name, f"{first.metric} {first['mean']:.3g}", f"{seconds:.1f}", f"{peak_megabytes():,.0f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        run_one(sys.argv[1])
    else:
        header("Task", "Result", "Seconds", "Peak MB")
        for name in STUDIES:
            subprocess.run([sys.executable, __file__, name], check=True)
