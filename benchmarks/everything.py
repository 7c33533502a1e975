"""Every registered component beside its fastest peer, on inputs that nothing was tuned to.

Each job is timed through the import, as a scenario (`cssim.run`), and on its smallest and largest
input through the command line, with the store, figures and report. The ratio is the peer's time
over the import's. Memory is the peak of the import's arrays. The jobs are in cases/.
Set CSSIM_VARIANT to a new number for sizes and signals that no earlier run has seen.
"""

import argparse
import contextlib
import io
import json
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

from cases import designers, signals, solvers, tasks  # noqa: F401  (they fill ENTRIES)
from cases.base import ENTRIES
from common import clock, header, row
from study import measure
from threadpoolctl import ThreadpoolController

import cssim
from cssim.cli.main import app
from cssim.study.scenario.catalogue import load_catalogue

TARGET = 2
BLAS = ThreadpoolController().select(user_api="blas")


def best(function, budget=0.04):
    """Return the least time of as many calls as fit the budget, and the result."""
    seconds, result = clock(function)
    if seconds < 25 * budget:
        seconds = min(seconds, clock(function, min(200, 1 + int(budget / seconds)))[0])
    return seconds, result


def settle():
    """Wait until BLAS's threads, which spin for a while after a call, leave the cores alone."""
    for _ in range(50):
        start = time.process_time()
        time.sleep(0.004)
        if time.process_time() - start < 0.001:
            return


def time_import(case):
    """Return the seconds, peak megabytes and result of a job whose kernels are compiled."""
    tracemalloc.start()
    case.ours()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    settle()
    seconds, result = best(case.ours)
    return seconds, peak, result


def time_peers(case):
    """Return the seconds, name and result of the fastest peer."""
    found = []
    for name, peer in case.peers.items():
        function, factor = peer if isinstance(peer, tuple) else (peer, 1)
        for threads in (None, 1):  # BLAS's threads can stand in the way of a peer's own
            settle()
            with BLAS.limit(limits=threads):
                seconds, result = best(function, 0.025)
            found.append((seconds * factor, name, result))
            if seconds > 0.2:
                break
    return min(found, key=lambda outcome: outcome[0])


def time_command(case, new_process):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.yaml")).write_text(json.dumps(case.scenario))
        out = Path(folder, "phi.npz" if case.command else "results")
        words = [*map(str, case.command or ["run", path]), "--out", str(out)]
        if new_process:
            return measure(["-m", "cssim", *words])[0]
        with contextlib.redirect_stdout(text := io.StringIO()), contextlib.redirect_stderr(text):
            seconds, status = clock(lambda: app(words, standalone_mode=False))
    if status:
        sys.exit(f"cssim {' '.join(words)} failed:\n{text.getvalue()}")
    return seconds


def time_scenario(case):
    seconds, results = best(lambda: cssim.run(case.scenario), budget=0.02)
    if results.failures:
        sys.exit(f"{case.scenario} failed: {results.failures}")
    return seconds


def speed(jobs, options):
    columns = "import, ms", "MB", "peer", "ms", "ratio", "score", "peer's", "scenario, ms"
    header("component", "input", "size", *columns, "command, ms")
    ratios = []
    for component, name, make, is_end in jobs:
        case = make(name, 1)
        case.ours()
        (ours, peak, answer), (theirs, peer, other) = time_import(case), time_peers(case)
        scores = [f"{case.error(found):.4g}" if case.error else "" for found in (answer, other)]
        scenario = "" if options.import_only else 1e3 * time_scenario(case)
        command = 1e3 * time_command(case, options.processes) if scenario and is_end else ""
        ratio = f"{theirs / ours:.1f}x" + " (library call)" * case.library
        cells = 1e3 * ours, f"{peak:.1f}", peer, 1e3 * theirs, ratio, *scores, scenario, command
        row(component, name, case.size, *cells)
        if not case.library:
            ratios.append((theirs / ours, component, name, case.size, 1e3 * ours, peer))
    under = sum(ratio < TARGET for ratio, *_ in ratios)
    print(f"\nUnder {TARGET}x, library calls apart: {under} of {len(ratios)}. The worst:\n")
    header("component", "input", "size", "ms", "peer", "ratio")
    for ratio, *cells in sorted(ratios)[:10]:
        row(*cells, f"{ratio:.1f}x")


def growth(jobs, options):
    header("component", "input", "size", "ten times", "time", "called for", "memory")
    faults = []
    for component, name, make, is_end in jobs:
        if is_end:
            case = make(name, 1)
            case.ours()
            seconds, peak, _ = time_import(case)
            larger = make(name, 10)
            longer, memory, _ = time_import(larger)
            factors = f"{longer / seconds:.1f}x", f"{case.growth}x", f"{memory / peak:.1f}x"
            row(component, name, case.size, larger.size, *factors)
            if longer > 3 * case.growth * seconds or memory > 2 * case.growth * max(peak, 1):
                faults.append(f"{component} on {name}")
    print(
        "\nOver three times the time called for, or twice the memory:", ", ".join(faults) or "none"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="roles or kinds, such as solver, task or omp")
    parser.add_argument("--growth", action="store_true", help="compare with ten times each size")
    parser.add_argument("--import-only", action="store_true", help="no scenarios or commands")
    parser.add_argument("--processes", action="store_true", help="start Python for each command")
    options = parser.parse_args()
    known = {(role, kind) for role, kinds in load_catalogue().items() for kind in kinds}
    if known != set(ENTRIES):
        sys.exit(f"cases/ and the registry disagree on {sorted(known ^ set(ENTRIES))}")
    if unknown := set(options.groups).difference(*known):
        sys.exit(f"there is no role or kind {', '.join(unknown)}")
    jobs = [
        (" ".join(key), name, make, index in (0, len(inputs) - 1))
        for key, (inputs, make) in ENTRIES.items()
        if not options.groups or set(key) & set(options.groups)
        for index, name in enumerate(inputs)
    ]
    warnings.simplefilter("ignore")
    print("BLAS kernels:", *{library.get("architecture") for library in BLAS.info()}, "\n")
    (growth if options.growth else speed)(jobs, options)


if __name__ == "__main__":
    main()
