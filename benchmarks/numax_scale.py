"""Time and peak memory of certified fits on large and on wide data, each in its own process.

python benchmarks/numax_scale.py [1000] [4000] [15000] [60000] [wide] [mapped]
"""

import multiprocessing
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from common import clock, data_dir, header, peak_megabytes, row

import cssim


def plain_pass(X, tile=2048):
    """Compute ``X @ X.T`` over the upper triangle in float32, and keep nothing."""
    X = X.astype(np.float32)
    for i in range(0, len(X), tile):
        for j in range(i, len(X), tile):
            X[i : i + tile] @ X[j : j + tile].T


def measure(size):
    cssim.NuMax(0.8).fit(first_images(3100))  # compile, or load the kernels
    X = cssim.Disk(radius=64, size=256).sample(1000) if size == "wide" else first_images(int(size))
    seconds, design = clock(lambda: cssim.NuMax(0.4).fit(X))
    peak, found, one = peak_megabytes(), design.certificate_, clock(lambda: plain_pass(X))[0]
    assert found.converged
    cells = len(design.components_), found.trace, f"{found.gap:.2%}", seconds, seconds / one
    row(f"{len(X):,} x {X.shape[1]:,}", f"{found.n_secants:,}", *cells, round(peak))


def first_images(n):
    images = cssim.read_array(data_dir() / "train-images-idx3-ubyte.gz")
    return images[:n].reshape(n, -1) / 255


def mapped(shape=(1_000_000, 128)):
    """Fit M rows on a memory-mapped file and measure it, and see what that allocates."""
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder) / "X.npy", "w+", np.float32, shape)
        np.random.default_rng(0).standard_normal(out=X, dtype=np.float32)
        X *= 0.97 ** np.arange(shape[1], dtype=np.float32)
        cssim.NuMax(n_components=16).fit(X[:1000])  # compile, or load the kernels
        tracemalloc.start()
        seconds, _ = clock(lambda: cssim.NuMax(n_components=16).fit(X).transform(X))
        header("File, MB", "Peak allocation, MB", "Seconds")
        row(round(X.nbytes / 1e6), round(tracemalloc.get_traced_memory()[1] / 1e6), seconds)


if __name__ == "__main__":
    sizes = sys.argv[1:] or ["1000", "4000", "15000", "60000", "wide", "mapped"]
    header("Data", "Secants", "Rows", "Trace", "Gap", "Seconds", "Plain passes", "Peak MB")
    for size in (size for size in sizes if size != "mapped"):
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(size,))
        process.start()
        process.join()
    if "mapped" in sizes:
        print()
        mapped()
