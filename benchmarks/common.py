"""What the benchmarks share: real data, clocks and tables."""

import os
import resource
import sys
import time
from pathlib import Path

import cssim

IDX = {"test": "t10k", "train": "train"}


def data_dir():
    if "CSSIM_DATA" not in os.environ:
        sys.exit("set CSSIM_DATA to the folder that holds the data; see docs/benchmarks.md")
    return Path(os.environ["CSSIM_DATA"])


def mnist(part="test"):
    """Return MNIST's images as rows in [0, 1], and their labels."""
    images = cssim.read_array(data_dir() / f"{IDX[part]}-images-idx3-ubyte.gz")
    labels = cssim.read_array(data_dir() / f"{IDX[part]}-labels-idx1-ubyte.gz")
    return images.reshape(len(images), -1) / 255.0, labels.ravel().astype(int)


def clock(function, repeats=1):
    """Return the least wall time of some calls in seconds, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result


def peak_megabytes():
    """Return this process's peak resident memory (Linux)."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def header(*names):
    """Start a Markdown table."""
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    text = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)
