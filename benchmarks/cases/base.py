"""What an entry of everything.py is, and the inputs that entries share."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from common import data_dir

import cssim

FASHION = Path(os.environ.get("CSSIM_FASHION", "/usr/share/datasets/fashion-mnist"))
#: Any other than 0 draws other sizes and signals, so that nothing was tuned to them.
VARIANT = int(os.environ.get("CSSIM_VARIANT", 0))


def varied(*sizes):
    """Return some sizes, each times a factor from 2/3 to 3/2 that the variant draws."""
    factors = 1.5 ** np.random.default_rng([VARIANT, *sizes]).uniform(-1, 1, len(sizes))
    return [round(size * f) for size, f in zip(sizes, factors, strict=True)] if VARIANT else sizes


#: The signals in each input, from small to large. `--growth` takes ten times as many.
NAMES = "COIL-20", "radar", "wide", "tall", "Fashion"
COUNTS = dict(zip(NAMES, varied(140, 300, 200, 20_000, 3000), strict=True))
WIDTHS = dict(zip(("radar", "wide", "tall"), varied(128, 4096, 32), strict=True))
#: (role, kind) -> the names of its inputs, small first, and a function (input, scale) -> Case.
ENTRIES = {}
scratch = tempfile.TemporaryDirectory(prefix="cssim-everything-")


@dataclass
class Case:
    """One job, through the import and as a scenario, with the peers that do the same job."""

    size: str
    ours: Callable
    #: By name: a function, or (function, k) if it does only the first k-th of the job.
    peers: dict
    scenario: dict
    #: The arguments of `cssim`, if they are not `run` and the scenario.
    command: list | None = None
    #: Scores an answer of either side; lower is better.
    error: Callable | None = None
    #: Whether cssim's work is one library call, which cannot be beaten twice over.
    library: bool = False
    #: The growth in time that ten times the size calls for.
    growth: int = 10


def entry(role, *kinds, inputs=("small", "large")):
    def record(make):
        for kind in kinds:
            ENTRIES[role, kind] = inputs, lambda name, scale, kind=kind: make(kind, name, scale)
        return make

    return record


@cache
def _fashion():
    images = cssim.read_array(FASHION / "train-images-idx3-ubyte.gz")
    labels = cssim.read_array(FASHION / "train-labels-idx1-ubyte.gz").ravel()
    return [np.roll(array, 7001 * VARIANT, axis=0) for array in (images, labels)]


@cache
def _coil():
    model = cssim.read_signals(data_dir() / "COIL20.mat", "X", labels="Y")
    order = np.random.default_rng(VARIANT).permutation(len(model.X))
    return model.X[order], model.labels[order]


def labelled(name, n):
    """Return n signals of an input as rows, and their classes."""
    rng = np.random.default_rng(n + VARIANT)
    if name == "Fashion":
        return _fashion()[0][:n].reshape(n, -1) / 255.0, _fashion()[1][:n]
    if name == "COIL-20":
        return _coil()[0][:n], _coil()[1][:n]
    if name == "radar":
        drawn = cssim.SimulatedRadar(size=WIDTHS[name]).draw(n, rng)
        return drawn.X, (drawn.parameters[:, 0] // 90).astype(int)
    return rng.standard_normal((n, WIDTHS[name])), rng.integers(4, size=n)


def signals(name, scale, most=10**9):
    return labelled(name, min(COUNTS[name], *varied(most)) * scale)[0]


def saved(array, name="X"):
    """Return the path of a scratch file that holds an array, until the next of that name."""
    np.save(path := Path(scratch.name, f"{name}.npy"), array)
    return str(path)


def study(signal, M=8, task="distortion", sensing="gaussian", **keys):
    """Return a scenario of one point, with one matrix."""
    fixed = {"signal": signal, "sensing": [sensing], "measurements": [M], "task": task}
    return fixed | {"draws": 1} | keys


def shape(array):
    return " x ".join(f"{side:,}" for side in array.shape)
