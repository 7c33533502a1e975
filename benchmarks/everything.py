"""Every registered component beside its fastest peer, on jobs long enough for a user to feel.

Each job in cases/ grows until it takes a tenth of a second through the import. At that size it is
timed beside its peers, as a scenario, and through the command line with the store and the report.
Set CSSIM_VARIANT to a new number for shapes and signals that no earlier run has seen.
"""

import argparse
import contextlib
import io
import json
import math
import sys
import tempfile
import time
import traceback
import tracemalloc
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cases import (  # noqa: F401  (for JOBS)
    designers,
    hardware,
    patterns,
    picture_priors,
    sensors,
    signals,
    solvers,
    tasks,
)
from cases.base import JOBS, VARIANT, Case
from common import clock, header, row
from threadpoolctl import ThreadpoolController

import cssim
from cssim.cli.main import app
from cssim.study.scenario.catalogue import load_catalogue

LEAST_SECONDS = 0.1
#: A job stops growing near this size of its inputs and arrays, even if it is still quicker.
MOST_MEGABYTES = 400
#: A peer that takes less than this is tried with one BLAS thread too, which some prefer.
SECONDS_WORTH_A_SECOND_TRY = 1.0
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks" / "everything.md"
RESULTS_HEADING = "## Results"
BLAS = ThreadpoolController().select(user_api="blas")


class Run(NamedTuple):
    """A case through the import. The megabytes are the peak of its arrays."""

    case: Case
    seconds: float
    megabytes: float
    answer: object


@dataclass
class Timing:
    """What was measured for one job; the times are in seconds."""

    component: str
    input: str
    size: str
    seconds: float
    megabytes: float
    peer: str
    peer_seconds: float
    scores: str
    scenario_seconds: float | None = None
    command_seconds: float | None = None

    @property
    def seconds_lost(self):
        return self.seconds - self.peer_seconds

    @property
    def ratio(self):
        return f"{self.peer_seconds / self.seconds:.1f}x"


def peak_megabytes(function):
    """Return the most memory that a call's arrays take at once, and its result."""
    tracemalloc.start()
    try:
        result = function()
        return tracemalloc.get_traced_memory()[1] / 1e6, result
    finally:
        tracemalloc.stop()


def wait_for_blas():
    """Wait until BLAS's threads, which spin for a while after a call, leave the cores alone."""
    for _ in range(50):
        start = time.process_time()
        time.sleep(0.004)
        if time.process_time() - start < 0.001:
            return


def grow(make):
    """Return the scale at which a job is long enough, and the job as it ran at that scale."""
    make(1).ours()  # This reads the data and compiles the kernels.
    scale = 1
    while True:
        inputs, case = peak_megabytes(lambda scale=scale: make(scale))
        # No answer is kept during the next call, which would then pay for fresh pages.
        arrays = peak_megabytes(case.ours)[0]
        wait_for_blas()
        first_seconds = clock(case.ours)[0]
        seconds, answer = clock(case.ours)
        seconds = min(seconds, first_seconds)
        # Aim above the least time, so that one more step is rarely needed.
        wanted = (1.3 * LEAST_SECONDS / seconds) ** (1 / math.log10(case.growth))
        room = MOST_MEGABYTES / (inputs + arrays)
        factor = min(wanted, room, case.largest_scale / scale, 20)
        if seconds >= LEAST_SECONDS or factor < 1.15:
            return scale, Run(case, seconds, arrays, answer)
        scale *= factor


def fastest_peer(case):
    """Return the seconds, the name and the answer of the fastest peer."""
    outcomes = []
    for name, peer in case.peers.items():
        function, parts = peer if isinstance(peer, tuple) else (peer, 1)
        for threads in (None, 1):
            wait_for_blas()
            with BLAS.limit(limits=threads):
                seconds, answer = clock(function)
            outcomes.append((seconds * parts, name, answer))
            if seconds > SECONDS_WORTH_A_SECOND_TRY:
                break
    return min(outcomes, key=lambda outcome: outcome[0])


def time_scenario(case):
    seconds, results = clock(lambda: cssim.run(case.scenario))
    if results.failures:
        raise RuntimeError(f"{case.scenario} failed: {results.failures}")
    return seconds


def time_command(case):
    """Time a command in this process; startup.py gives what a new process adds."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "study.yaml")
        scenario.write_text(json.dumps(case.scenario))
        out = Path(folder, "phi.npz" if case.command else "results")
        words = [*map(str, case.command or ["run", scenario]), "--out", str(out)]
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            seconds, status = clock(lambda: app(words, standalone_mode=False))
    if status:
        raise RuntimeError(f"cssim {' '.join(words)} failed:\n{printed.getvalue()}")
    return seconds


def time_job(job, import_only):
    _, (case, seconds, megabytes, answer) = grow(job.make)
    peer_seconds, peer, peer_answer = fastest_peer(case)
    scores = f"{case.error(answer):.4g}, {case.error(peer_answer):.4g}" if case.error else ""
    component = f"{job.role} `{job.kind}`"
    timing = Timing(component, job.input, case.size, seconds, megabytes, peer, peer_seconds, scores)
    if not import_only:
        timing.scenario_seconds = time_scenario(case)
        if job.is_first_input:
            timing.command_seconds = time_command(case)
    return timing


def print_tables(timings):
    def seconds(value):
        return "" if value is None else f"{value:.2f}"

    slower = sorted((t for t in timings if t.seconds_lost > 0), key=lambda t: -t.seconds_lost)
    ratios = sorted(timing.peer_seconds / timing.seconds for timing in timings)
    print(
        f"Variant {VARIANT}. Over {len(timings)} jobs the median ratio is "
        f"{ratios[len(ratios) // 2]:.1f}x. On {sum(ratio >= 2 for ratio in ratios)} it is 2x or "
        f"more, and on {len(slower)} the peer is faster.\n"
    )
    if slower:
        print("### The largest gaps\n")
        header("Component", "Input", "Size", "Fastest peer", "Seconds lost", "Ratio")
        for t in slower[:10]:
            row(t.component, t.input, t.size, t.peer, f"{t.seconds_lost:.3f}", t.ratio)
        print()
    print("### All jobs\n")
    names = "Component", "Input", "Size", "Import, s", "MB", "Fastest peer", "Ratio", "Scores"
    header(*names, "Scenario, s", "Command, s")
    for t in timings:
        ours = t.component, t.input, t.size, seconds(t.seconds), round(t.megabytes)
        row(
            *ours,
            t.peer,
            t.ratio,
            t.scores,
            seconds(t.scenario_seconds),
            seconds(t.command_seconds),
        )


def speed(jobs, options):
    """Time the jobs, print the tables, and return the names of the jobs that failed."""
    timings = []
    failed = []
    for job in jobs:
        name = f"{job.role} {job.kind} on {job.input}"
        try:
            spent, timing = clock(lambda job=job: time_job(job, options.import_only))
        except Exception:
            traceback.print_exc()
            failed.append(name)
            continue
        timings.append(timing)
        print(f"{name}: {timing.ratio}, measured in {spent:.1f} s", file=sys.stderr, flush=True)
    if timings:
        with contextlib.redirect_stdout(io.StringIO()) as tables:
            print_tables(timings)
        print(tables.getvalue())
        if options.write:
            introduction = PAGE.read_text("utf-8").partition(RESULTS_HEADING)[0]
            PAGE.write_text(f"{introduction}{RESULTS_HEADING}\n\n{tables.getvalue()}", "utf-8")
    return failed


def growth(jobs):
    """Compare each job with the same at a tenth of its size."""
    header("Component", "Input", "Size", "Ten times", "Called for", "Time", "Memory")
    for job in jobs:
        scale, (large, large_seconds, large_megabytes, _) = grow(job.make)
        if scale >= 10:
            small = job.make(scale / 10)
            small_megabytes, _ = peak_megabytes(small.ours)
            small_seconds, _ = clock(small.ours, repeats=3)
            factors = large.growth, large_seconds / small_seconds, large_megabytes / small_megabytes
            cells = (f"{factor:.1f}x" for factor in factors)
            row(f"{job.role} `{job.kind}`", job.input, small.size, large.size, *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="roles or kinds, such as solver, task or omp")
    parser.add_argument("--import-only", action="store_true", help="no scenarios or commands")
    parser.add_argument("--growth", action="store_true", help="compare with a tenth of each size")
    parser.add_argument("--write", action="store_true", help=f"put the tables into {PAGE.name}")
    options = parser.parse_args()
    if options.write and (options.only or options.import_only or options.growth):
        parser.error("--write is for a full run")
    registered = {(role, kind) for role, kinds in load_catalogue().items() for kind in kinds}
    unknown = set(options.only).difference(*registered)
    if unknown:
        parser.error(f"there is no role or kind {', '.join(unknown)}")
    chosen = {names for names in registered if not options.only or set(names) & set(options.only)}
    jobs = [job for job in JOBS if (job.role, job.kind) in chosen]
    warnings.simplefilter("ignore")
    print("BLAS kernels:", *{library.get("architecture") for library in BLAS.info()}, "\n")
    failed = []
    if options.growth:
        growth(jobs)
    else:
        failed = speed(jobs, options)
    for role, kind in sorted(chosen - {(job.role, job.kind) for job in jobs}):
        failed.append(f"{role} {kind}, which has no job in cases/")
    if failed:
        sys.exit("Not measured: " + "; ".join(failed))


if __name__ == "__main__":
    main()
