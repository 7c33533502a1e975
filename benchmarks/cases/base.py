"""What a job of everything.py is, and the inputs that jobs share."""

import math
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import data_dir
from numpy.lib.stride_tricks import sliding_window_view

import cssim

#: Any other than 0 draws other shapes and signals, so that nothing was tuned to them.
VARIANT = int(os.environ.get("CSSIM_VARIANT", 0))
JOBS = []
scratch = tempfile.TemporaryDirectory(prefix="cssim-everything-")


@dataclass
class Case:
    """A job at one size: through the import, as a scenario, and by the peers that do the same."""

    size: str
    ours: Callable
    #: By name: a function, or (function, k) if it does only the first k-th of the job.
    peers: dict
    scenario: dict
    #: The arguments of `cssim`, if they are not `run` and the scenario.
    command: list | None = None
    #: Scores an answer of either side, to show that the two are equally good.
    error: Callable | None = None
    #: The growth in time that ten times the size calls for.
    growth: int = 10
    #: The scale past which the job cannot grow, or a peer would take too long.
    largest_scale: float = math.inf


@dataclass
class Job:
    """One component on one input. `make` takes a scale from 1 up, and returns a `Case`."""

    role: str
    kind: str
    input: str
    is_first_input: bool
    make: Callable


def job(role, *kinds, inputs):
    """Record a function of (kind, input, scale) as the job of some components."""

    def record(make):
        for kind in kinds:
            for name in inputs:
                JOBS.append(Job(role, kind, name, name == inputs[0], partial(make, kind, name)))
        return make

    return record


def varied(size):
    """Return a size times a factor from 2/3 to 3/2 that the variant draws."""
    factor = 1.5 ** np.random.default_rng([VARIANT, size]).uniform(-1, 1)
    return round(size * factor) if VARIANT else size


@cache
def ecg():
    return cssim.Recording(data_dir() / "ecg" / "100.hea").samples


@cache
def photographs():
    return cssim.read_array(data_dir() / "bsd400").reshape(400, 180, 180) / 255.0


def labelled(name, n):
    """Return about n signals of an input as rows, and a class for each."""
    n = round(n)
    rng = np.random.default_rng([VARIANT, n])
    if name == "ECG":
        windows = sliding_window_view(ecg(), varied(128))
        X = windows[rng.choice(len(windows), n, replace=False)]
        return X, 4 * X.argmax(axis=1) // X.shape[1]
    if name == "patches":
        windows = sliding_window_view(photographs(), (24, 24), axis=(1, 2))
        places = rng.integers(windows.shape[:3], size=(n, 3)).T
        return windows[tuple(places)].reshape(n, -1), places[0] % 4
    if name == "radar":
        drawn = cssim.SimulatedRadar(size=varied(96)).draw(n, rng)
        return drawn.X, (drawn.parameters[:, 0] // 90).astype(int)
    assert name == "wide"
    return rng.standard_normal((n, varied(4096))), rng.integers(4, size=n)


def signals(name, n):
    return labelled(name, n)[0]


def mosaic(count):
    """Return about `count` photographs side by side, as one picture of 8 bits."""
    across = max(1, round(math.sqrt(count)))
    down = max(1, round(count / across))
    tiles = photographs()[(VARIANT + np.arange(down * across)) % 400]
    picture = tiles.reshape(down, across, 180, 180).swapaxes(1, 2).reshape(down * 180, -1)
    return (255 * picture).astype(np.uint8)


def saved(array, name="X"):
    """Return the path of a scratch file that holds an array, until the next of that name."""
    path = Path(scratch.name, f"{name}.npy")
    np.save(path, array)
    return str(path)


def from_file(X, name="X"):
    """Return the keys of a signal model or a dictionary that reads the rows of X."""
    return {"kind": "file", "path": saved(X, name), "samples_axis": 0}


def study(signal, M=8, task="distortion", sensing="gaussian", **keys):
    """Return a scenario of one point, with one matrix."""
    point = {"signal": signal, "sensing": [sensing], "measurements": [M], "task": task}
    return point | {"draws": 1} | keys


def shape(array):
    return " x ".join(f"{side:,}" for side in array.shape)
