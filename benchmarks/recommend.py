"""`cssim.recommend` on real data: against a full grid, against baselines, and on unseen signals.

Usage: python benchmarks/recommend.py [PART...] [DATA...] [TASK...] [free] [signs]

The parts are grid, rows, coverage and drift.
Names of data sets, tasks and hardware restrict the cases; by default all are run.
"""

import itertools
import math
import sys
import time
from functools import cache

import numpy as np
from common import clock, data_dir, header, mnist, row
from sklearn.neighbors import NearestNeighbors

import cssim
from cssim.study.execution.local import Local
from cssim.study.execution.loop import Execution
from cssim.study.planning.components import Workshop
from cssim.study.proposal.draft import draft_scenario
from cssim.study.run import plan_study
from cssim.study.storage.store import Store
from cssim.study.trials.remembering import forget

TASKS = ("classify", "reconstruct", "retrieve", "distortion")
#: The target of each task, in that order: round figures above what the whole signals allow.
TARGETS = {
    "digits": (0.05, 0.1, 0.7, 0.1),
    "mnist": (0.1, 0.2, 0.7, 0.1),
    "coil20": (0.05, 0.05, 0.7, 0.1),
    "ecg": (None, 0.02, 0.7, 0.1),
    "indian_pines": (0.2, 0.001, 0.7, 0.1),
    "osuleaf": (0.5, 0.05, 0.7, 0.1),
    "banking77": (0.2, 0.3, 0.7, 0.1),
}
HARDWARE = {"free": None, "signs": "signs"}
WINDOW = 256
#: A grid that has passed the recommended M is stopped after this multiple of the search's time.
PATIENCE = 5
SPLITS = 20
#: The most signals that one of those splits gives to `recommend`; of the ECG, for each side.
GIVEN_SIGNALS = 1200
GIVEN_WINDOWS = 200
#: The decoders of cssim 0.1 that suit a data set without a dictionary.
FIRST_DECODERS = {"classify": ["gmlc"], "reconstruct": ["lmmse", "manifold_search"]}


@cache
def data(name):
    """Return a data set's signals and labels; for the ECG, its samples."""
    if name == "digits":
        digits = cssim.Digits().population
        return digits.X.reshape(-1, 8, 8), digits.labels
    if name == "mnist":
        X, y = mnist("test")
        return X.reshape(-1, 28, 28), y
    if name == "ecg":
        return cssim.Recording(data_dir() / "ecg" / "100.hea").samples, None
    file = {"coil20": "COIL20.mat", "banking77": "banking77_minilm.npz"}.get(name, f"{name}.npz")
    signals = cssim.read_signals(data_dir() / file)
    shape = (32, 32) if name == "coil20" else signals.shape
    return signals.X.reshape(-1, *shape), signals.labels


def model(X, y):
    return cssim.Recording(X, window=WINDOW) if X.ndim == 1 else cssim.Dataset(X, y)


def scenario(name, task, target, hardware):
    """Return the scenario that `recommend` runs."""
    question = {"signal": model(*data(name)), "task": task, "target": target, "hardware": hardware}
    return draft_scenario(question, [], Workshop())


@cache
def recommended(name, task, target, hardware):
    """Return the seconds that a recommendation takes, its design and its M."""
    signals = model(*data(name))
    seconds, best = clock(lambda: cssim.recommend(signals, None, task, target, hardware))
    return seconds, best.label, best.M if best.reached else math.inf


def ladder(N):
    """Return the coarsest grid that finds any M up to N to within a tenth, or one row."""
    rows = [1]
    while rows[-1] < N:
        rows.append(min(N, max(rows[-1] + 1, math.floor(1.1 * rows[-1]))))
    return rows


def climb_grid(case, enough_rows, enough_seconds):
    """Score every candidate at each M of the ladder, until both limits are passed.

    This is the work of `cssim.run` on that grid, M by M, so that it can be stopped. Returns the
    seconds, the first M at which any candidate meets the target, the last M that was tried, and N.
    """
    start = time.perf_counter()
    plan = plan_study(scenario(*case))
    N = plan.points[0].source.model.n_features
    least = math.inf
    with Local(None) as executor, Store(None) as store:
        execution = Execution(store, executor)
        for M in ladder(N):
            points = [searched.point_at(M) for searched in plan.searches.values()]
            execution.evaluate(points)
            for point in points:
                [(metric, target)] = point.targets.items()
                value = execution.summary.estimate(point, metric).value
                if value >= target if metric.higher_is_better else value <= target:
                    least = min(least, M)
            seconds = time.perf_counter() - start
            if enough_rows <= M and seconds > enough_seconds:
                break
    forget()
    return seconds, least, M, N


def grid(cases):
    """Compare the recommended M and its time with those of a grid over all the candidates."""
    for task, hardware in {(case[1], case[3]) for case in cases}:  # This compiles the kernels.
        X, y = data("digits")
        cssim.recommend(X[:400], y[:400], task, 0.3, hardware)
    header("Data", "Task", "Rows", "M", "Grid's M", "Seconds", "Grid's seconds", "Up to M", "Ratio")
    for case in cases:
        seconds, _, M = recommended(*case)
        grid_seconds, least, last, N = climb_grid(case, M, PATIENCE * seconds)
        ratio = f"{'over ' if last < N else ''}{grid_seconds / seconds:.1f}"
        times = f"{seconds:.1f}", f"{grid_seconds:.1f}"
        row(*case[:2], case[3] or "free", M, least, *times, f"{last} of {N}", ratio)


def fewest_rows(case, design, decoders):
    """Return the M that one design needs under the best of some decoders; by default all."""
    study = scenario(*case)
    kinds = {
        entry if isinstance(entry, str) else entry["kind"]: entry for entry in study["sensing"]
    }
    study["sensing"] = [kinds[design]]
    if decoders:
        study["sweep"] = dict.fromkeys(study["sweep"], decoders)
    [verdict] = cssim.run(study).verdicts
    return verdict["M"] if verdict["reached"] else "never"


def rows(cases):
    """Compare the recommended M with that of random rows and of PCA."""
    baselines = ["Gaussian", "PCA", "Gaussian, 0.1", "PCA, 0.1"]
    header("Data", "Task", "Target", "Rows", "Recommended", "M", *baselines)
    for case in cases:
        name, task, target, hardware = case
        _, label, M = recommended(*case)
        designs = ["rademacher" if hardware else "gaussian", "pca"]
        today = [fewest_rows(case, design, None) for design in designs]
        first = today
        if task in FIRST_DECODERS:
            first = [fewest_rows(case, design, FIRST_DECODERS[task]) for design in designs]
        row(name, task, target, hardware or "free", label, M, *today, *first)


def split(name, rng, is_excerpt):
    """Return signals and labels for `recommend`, and at least twice as many further ones.

    Of the ECG, one stretch trains, and the test windows are drawn from all the others. In an
    excerpt they directly follow that stretch instead, so they are no random sample of the rest.
    """
    X, y = data(name)
    if X.ndim == 1:
        windows = X[: len(X) // WINDOW * WINDOW].reshape(-1, WINDOW)
        start = rng.integers(len(windows) - 2 * GIVEN_WINDOWS)
        train = np.arange(start, start + GIVEN_WINDOWS)
        others = np.setdiff1d(np.arange(len(windows)), train)
        test = np.sort(rng.choice(others, GIVEN_WINDOWS, replace=False))
        if is_excerpt:
            test = train + GIVEN_WINDOWS
        return windows[[*train, *test]].ravel(), None, windows[np.setdiff1d(others, test)], None
    given, further = np.split(rng.permutation(len(X)), [min(GIVEN_SIGNALS, len(X) // 3)])
    return X[given], y[given], X[further].reshape(len(further), -1), y[further]


def score(best, task, signals, X, y, rng):
    """Return the task's metric on further signals X, computed apart from the study's own code."""
    Phi = best.design.components_
    if task == "distortion":
        ends = rng.integers(len(X), size=(2, 20_000))
        secants = X[ends[0]] - X[ends[1]]
        secants = secants[secants.any(axis=1)]
        return abs(((secants @ Phi.T) ** 2).sum(axis=1) / (secants**2).sum(axis=1) - 1).mean()
    answers = best.decode(X @ Phi.T)
    if task == "classify":
        return np.mean(answers != y)
    resolved = best.results.record["scenario"]
    study = {"signal": signals, "task": task, "sensing": "gaussian", "measurements": 1}
    source = plan_study(study | {key: resolved[key] for key in ("seed", "train")}).points[0].source
    train = source.train(0).X
    if task == "reconstruct":
        return ((answers - X) ** 2).sum() / ((X - train.mean()) ** 2).sum()
    nearest = NearestNeighbors(n_neighbors=answers.shape[1]).fit(train).kneighbors(X)[1]
    truth = source.train_rows(0)[nearest]
    return (answers[:, :, None] == truth[:, None, :]).any(axis=2).mean()


def coverage(cases, is_excerpt=False):
    """Count how often the reported interval holds the score on further signals."""
    header("Data", "Task", "Rows", f"Held, of {SPLITS}", "Too hopeful", "Median M")
    for name, task, target, hardware in cases:
        held = 0
        too_hopeful = 0
        values_of_M = []
        for seed in range(SPLITS):
            rng = np.random.default_rng(seed)
            X, y, *further = split(name, rng, is_excerpt)
            signals = model(X, y)
            eased = ease(task, target)
            best = cssim.recommend(signals, None, task, eased, hardware, random_state=seed)
            value = score(best, task, signals, *further, rng)
            low, high = best.interval
            held += low <= value <= high
            too_hopeful += value < low if task == "retrieve" else value > high
            values_of_M.append(best.M)
        row(name, task, hardware or "free", held, too_hopeful, float(np.median(values_of_M)))


def drift(cases):
    """Count the same for an excerpt of the ECG, and the score on all the rest of it."""
    coverage([case for case in cases if case[0] == "ecg"], is_excerpt=True)


def ease(task, target):
    """Return the target for a split, which has far fewer signals to train on."""
    if task == "retrieve":
        return 0.6
    return min(2 * target, target + 0.2)


def main(words):
    def chosen(names):
        return [name for name in names if name in words] or list(names)

    parts = {"grid": grid, "rows": rows, "coverage": coverage, "drift": drift}
    cases = [
        (name, task, target, HARDWARE[hardware])
        for name, task, hardware in itertools.product(*map(chosen, (TARGETS, TASKS, HARDWARE)))
        if (target := TARGETS[name][TASKS.index(task)])
    ]
    for part in chosen(parts):
        print(f"\n{parts[part].__doc__}\n")
        parts[part](cases)


if __name__ == "__main__":
    main(sys.argv[1:])
