"""`cssim.recommend` on real data: against a full grid, on unseen signals, and against baselines.

Usage: python benchmarks/recommend.py [grid] [rows] [coverage] [DATA...] [TASK...] [free] [signs]

Names of data sets, tasks and hardware restrict the cases; by default all are run.
"""

from functools import cache

from common import data_dir, mnist

import cssim

TASKS = ("classify", "reconstruct", "retrieve", "distortion")
#: The target of each task, in that order. The errors are round figures somewhat above what the
#: whole signals allow.
TARGETS = {
    "digits": (0.05, 0.1, 0.7, 0.1),
    "mnist": (0.1, 0.2, 0.7, 0.1),
    "coil20": (0.05, 0.05, 0.7, 0.1),
    "ecg": (None, 0.02, 0.7, 0.1),
    "indian_pines": (0.3, 0.001, 0.7, 0.1),
    "osuleaf": (0.5, 0.05, 0.7, 0.1),
    "banking77": (0.2, 0.3, 0.7, 0.1),
}
WINDOW = 256
SPLITS = 20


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


def recommend(X, y, task, target, hardware, **options):
    signals = cssim.Recording(X, window=WINDOW) if X.ndim == 1 else X
    return cssim.recommend(signals, y, task, target, hardware, **options)
