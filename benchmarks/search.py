"""Exact nearest-neighbour search against faiss, scikit-learn and SciPy.

A time covers building the index and answering all queries. Every library gets as many threads as
cssim: all cores, or ``NUMBA_NUM_THREADS``. Words on the command line choose the cases whose names
contain one of them.
"""

import os
import sys
from functools import cache

import numpy as np
from common import clock, data_dir, header, mnist, row
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_info, threadpool_limits

import cssim
from cssim.core.parallel import thread_count

#: On large cases faiss answers only so many queries, and scikit-learn a quarter of that.
#: Their time for those is scaled up.
PEER_QUERIES = 2500
#: SciPy's tree is slower than comparing all pairs in more dimensions than this.
LONGEST_FOR_TREE = 12


@cache
def load_faiss():
    """Import faiss with the BLAS kernels that NumPy chose.

    Its wheel holds an old OpenBLAS, which takes a newer processor for one without AVX, and then
    multiplies several times more slowly.
    """
    kernels = [lib["architecture"] for lib in threadpool_info() if lib.get("architecture")]
    if kernels:
        os.environ.setdefault("OPENBLAS_CORETYPE", kernels[0])
    import faiss

    return faiss


def faiss_search(samples, k, block):
    faiss = load_faiss()
    index = faiss.IndexFlatL2(samples.shape[1])
    index.add(samples)

    def search(queries):
        faiss.cvar.distance_compute_blas_query_bs = block
        return index.search(queries, k)[1]

    return search


def scikit_learn_search(samples, k):
    index = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(samples)
    return lambda queries: index.kneighbors(queries, return_distance=False)


def scipy_search(samples, k, leaf_size):
    tree = cKDTree(samples, leaf_size, balanced_tree=False)
    return lambda queries: tree.query(queries, range(1, k + 1), workers=thread_count())[1]


def fastest(build, settings, samples, queries, k, share):
    """Return a peer's least time over its settings, and its answers to one query in `share`."""
    some = np.ascontiguousarray(queries[::share])
    times = []
    for setting in settings:
        building, search = clock(lambda setting=setting: build(samples, k, *setting))
        searching, found = clock(lambda search=search: search(some))
        times.append(building + share * searching)
    return min(times), found


def compare(name, samples, queries, k):
    ours, (_, distances) = clock(lambda: cssim.nearest(samples, queries, k), repeats=3)

    def share_exact(found, share):
        """Return the share of queries whose neighbours are as near as cssim's."""
        theirs = ((samples[found] - queries[::share, None]) ** 2).sum(axis=2)
        assert (distances[::share].sum(axis=1) <= theirs.sum(axis=1) * (1 + 1e-12)).all()
        return np.isclose(np.sort(theirs), distances[::share], rtol=1e-9, atol=0).all(axis=1).mean()

    # faiss works in float32, and the conversion is not timed.
    share = max(1, len(queries) // PEER_QUERIES)
    single = samples.astype(np.float32), queries.astype(np.float32)
    faiss, found = fastest(faiss_search, [(512,), (4096,)], *single, k, share)
    faiss_exact = share_exact(found, share)
    scikit_learn, found = fastest(scikit_learn_search, [()], samples, queries, k, 4 * share)
    share_exact(found, 4 * share)
    ratios = [f"{faiss / ours:.1f}x", f"{scikit_learn / ours:.1f}x", ""]
    if samples.shape[1] <= LONGEST_FOR_TREE:
        scipy, found = fastest(scipy_search, [(16,), (48,)], samples, queries, k, 1)
        share_exact(found, 1)
        ratios[2] = f"{scipy / ours:.1f}x"
    sizes = (f"{size:,}" for size in (samples.shape[1], len(samples), len(queries), k))
    row(name, *sizes, f"{ours:.2f} s", *ratios, f"{faiss_exact:.1%}")


@cache
def digits():
    return mnist("train")[0], mnist("test")[0]


def measured_digits(M):
    Phi = cssim.Gaussian(M).draw(784)
    train, test = digits()
    return train @ Phi.T, test @ Phi.T


def patches(height, width, stride, n, q):
    """Return patches of 300 pictures as samples, and patches of 100 others as queries."""
    pictures = cssim.read_array(data_dir() / "bsd400").reshape(400, 180, 180)
    windows = sliding_window_view(pictures, (height, width), (1, 2))[:, ::stride, ::stride]
    rng = np.random.default_rng(0)
    return [
        rng.choice(part.reshape(-1, height * width), count, replace=False).astype(float)
        for part, count in ((windows[:300], n), (windows[300:], q))
    ]


def embeddings():
    """Return sentence embeddings as both the samples and the queries."""
    X = np.load(data_dir() / "banking77_minilm.npz")["X"].astype(float)
    return X, X


def white_noise(N, n, q):
    return np.split(np.random.default_rng(0).standard_normal((n + q, N)), [n])


#: Each case has a name, a function that makes its samples and queries, and k.
CASES = [
    ("MNIST, 8 Gaussian rows", lambda: [measured_digits(8)[0]] * 2, 10),
    ("MNIST, 64 Gaussian rows", lambda: measured_digits(64), 1),
    ("MNIST, 256 Gaussian rows", lambda: measured_digits(256), 1),
    ("MNIST, 512 Gaussian rows", lambda: measured_digits(512), 1),
    ("MNIST", digits, 5),
    ("picture patches", lambda: patches(8, 8, 8, 100_000, 20_000), 10),
    ("picture patches", lambda: patches(32, 64, 16, 20_000, 5000), 1),
    ("sentence embeddings", embeddings, 10),
    ("white noise", lambda: white_noise(2, 1_000_000, 100_000), 1),
    ("white noise", lambda: white_noise(64, 60_000, 5000), 1),
    ("white noise", lambda: white_noise(512, 20_000, 2500), 1),
]


def main():
    words = sys.argv[1:]
    load_faiss()
    cssim.nearest(*white_noise(3, 20_000, 5000))  # These compile the kernels.
    cssim.nearest(*white_noise(3, 10, 10))
    header(
        "Data",
        "N",
        "Samples",
        "Queries",
        "k",
        "cssim",
        "faiss",
        "scikit-learn",
        "SciPy",
        "faiss exact",
    )
    with threadpool_limits(thread_count()):
        for name, make, k in CASES:
            if not words or any(word in name for word in words):
                compare(name, *make(), k)


if __name__ == "__main__":
    main()
