"""The headline jobs in this checkout and in another one, taking turns.

    python benchmarks/two_checkouts.py OTHER_CHECKOUT [JOB ...]

Each checkout has one process that stays alive, and each job's quickest round counts, so imports and
compiling are left out. A scenario's time is its computing alone, on the threads of one process and
with no figures. Both run the other checkout's scenario files.
"""

import gc
import json
import os
import subprocess
import sys
import time
from pathlib import Path

SCENARIOS = """chirp_delay digits disk_distortion disk_square donoho_tanner elad pulse_detection
radar retrieval squares squares_reconstruction wavelets""".split()  # noqa: SIM905
JOBS = ["numax", "omp", "lasso", "basis_pursuit", *SCENARIOS]
#: The first round also loads or compiles the kernels, which leaves two fair ones.
ROUNDS = 3


def prepare(name, other):
    """Return the function that does one job."""
    import numpy as np
    from common import mnist

    import cssim

    if name in SCENARIOS:
        return lambda: cssim.run(Path(other, "scenarios", f"{name}.yaml"), jobs=1)
    if name == "numax":
        X, _ = mnist()
        return lambda: cssim.NuMax(delta=0.4).fit(X)
    rng = np.random.default_rng(0)
    A = rng.standard_normal((256, 1024)) / 16
    n = 20_000 if name == "omp" else 3000
    Y = (rng.standard_normal((n, 1024)) * (rng.random((n, 1024)).argsort() < 32)) @ A.T
    options = {"omp": {"sparsity": 32}, "lasso": {"penalty": 0.02}}.get(name, {})
    return lambda: getattr(cssim, name)(A, Y, **options)


def serve(other):
    """Time each job that is named on standard input, by the wall and by the processor."""
    import cssim

    if not Path(cssim.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        sys.exit(f"{os.environ['PYTHONPATH']} is not a checkout of cssim")
    for line in sys.stdin:
        job = prepare(line.strip(), other)
        gc.collect()  # No job pays for the garbage of the one before.
        wall_start = time.perf_counter()
        processor_start = time.process_time()
        job()
        seconds = [time.perf_counter() - wall_start, time.process_time() - processor_start]
        print(json.dumps(seconds), flush=True)


def main(other, *names):
    import numpy as np
    from common import header, row

    servers = [
        subprocess.Popen(
            [sys.executable, __file__, "--serve", other],
            env=os.environ | {"PYTHONPATH": str(Path(checkout).resolve())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for checkout in (other, Path(__file__).parents[1])
    ]

    def ask(server, name):
        print(name, file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())

    header("Job", "Other, s", "This, s", "This over other", "The same in processor time")
    for name in names or JOBS:
        rounds = [[ask(server, name) for server in servers] for _ in range(ROUNDS)]
        before, after = np.min(rounds, axis=0)
        row(name, *(f"{number:.2f}" for number in (before[0], after[0], *(after / before))))
    for server in servers:
        server.communicate()


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(sys.argv[2])
    else:
        main(*sys.argv[1:])
