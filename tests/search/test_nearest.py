from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from cssim import InputError
from cssim.search.nearest import Index, RememberingIndex, nearest
from cssim.search.pruned import PrunedSearch
from cssim.search.tiles import PlainSearch


@contextmanager
def searching(pruned):
    """Take one of the two searches, whatever the size."""
    with patch("cssim.search.nearest.pruning_pays", return_value=pruned):
        yield


def assert_exact(samples, queries, k):
    for pruned in (False, True):
        with searching(pruned):
            assert_answer(samples, queries, k, *nearest(samples, queries, k))


def assert_answer(samples, queries, k, indices, distances):
    some = slice(None, None, -(-len(queries) // 100))
    parts = (np.ascontiguousarray(a, complex).view(float) for a in (queries[some], samples))
    truth = cdist(*parts, "sqeuclidean")
    np.testing.assert_array_equal(indices[some], truth.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances[some], np.sort(truth, axis=1)[:, :k], rtol=1e-12)


@given(
    n=st.integers(1, 700) | st.just(4200),
    N=st.sampled_from([1, 2, 3, 8, 40, 70]),
    k=st.integers(1, 9),
    scale=st.sampled_from([1e-100, 1e-8, 1.0, 1e8, 1e100]),
    offset=st.sampled_from([0, 1e4, 1e9]),
    is_complex=st.booleans(),
)
def test_agrees_with_comparing_every_pair(n, N, k, scale, offset, is_complex):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n + 50, N)) + (1j * rng.normal(size=(n + 50, N)) if is_complex else 0)
    X = (X + offset) * scale
    assert_exact(X[:n], X[n:], min(k, n))


@pytest.mark.parametrize("N", [2, 8, 40, 100, 300])
@pytest.mark.parametrize("kind", ["round", "flat", "clusters", "decades", "outlier"])
def test_awkward_data_with_principal_axes(N, kind):
    rng = np.random.default_rng(N)
    X = rng.normal(size=(1800, N))
    if kind == "flat":
        X = X * 0.8 ** np.arange(N) @ rng.normal(size=(N, N)) + 1e6
    elif kind == "clusters":
        X[::2] += 1e6
    elif kind == "decades":
        X *= np.logspace(-5, 5, N)
    elif kind == "outlier":
        X[[3, -100]] *= [[1e25], [1e6]]
    assert_exact(X[:1600], X[1600:], 3)


@pytest.mark.parametrize("n", [100, 4200])
@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e300])
@pytest.mark.parametrize("pruned", [False, True])
def test_squares_that_overflow_or_vanish(n, scale, pruned):
    X = np.random.default_rng(0).normal(size=(n + 30, 5))
    with searching(pruned):
        found = nearest(scale * X[:n], scale * X[n:], 3)[0]
    np.testing.assert_array_equal(found, cdist(X[n:], X[:n]).argsort()[:, :3])


def test_an_index_builds_its_tree_once_enough_has_been_asked():
    X = np.random.default_rng(0).random((30_000, 2))
    index = Index(X[:20_000])
    for queries, search in (X[-10:], PlainSearch), (X[20_000:], PrunedSearch):
        assert_answer(X[:20_000], queries, 2, *index.query(queries, 2))
        assert isinstance(index._search, search)


@pytest.mark.parametrize("N", [3, 70])
@pytest.mark.parametrize("k", [2, 3, 700, 2600])
def test_many_neighbours_over_several_tiles(N, k):
    X = np.random.default_rng(k).normal(size=(2640, N))
    assert_exact(X[40:], X[:40], k)


def test_queries_whose_distances_overflow_still_get_distinct_samples():
    X = np.random.default_rng(0).normal(size=(700, 3))
    for pruned in (False, True):
        with searching(pruned):
            found, distances = nearest(X, 1e200 * X[:2], 3)
        assert found.tolist() == [[0, 1, 2]] * 2 and np.isinf(distances).all()


def test_a_tree_of_many_branches():
    X = np.random.default_rng(0).random((270_020, 2))
    assert_exact(X[20:], X[:20], 2)


@pytest.mark.parametrize("N", [2, 60])
def test_ties_go_to_the_first_sample(N):
    X = np.random.default_rng(0).integers(0, 3, (900, N)).astype(np.uint8)
    assert_exact(X, X, 6)
    assert_exact(np.ones((200, N)), X, 2)
    assert_exact(np.ones((600, N)), X, 550)


def test_agrees_with_scikit_learn():
    X = np.random.default_rng(0).normal(size=(5000, 8))
    distances, indices = NearestNeighbors(n_neighbors=4).fit(X[:3000]).kneighbors(X[3000:])
    found, squares = nearest(X[:3000], X[3000:], 4)
    np.testing.assert_array_equal(found, indices)
    np.testing.assert_allclose(np.sqrt(squares), distances)


def test_close_pairs_far_queries_and_mixed_types():
    X = np.random.default_rng(0).normal(size=(300, 60))
    X[1] = X[0] + 1e-9
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    assert_exact(frozen, X[:2], 2)
    assert_exact(X[1:], 1e7 * X[2:7], 2)
    assert_exact(X, 1j * X[:5] + X[5:10], 2)
    assert_exact(1j * X + X[::-1], X[:5], 2)


@pytest.mark.parametrize(
    ("queries", "k", "message"),
    [
        ([[1, 2]], 4, "k = 4"),
        ([[1, 2]], 0, "k must"),
        ([[1]], 1, "length 1"),
        ([[1, np.nan]], 1, "NaN"),
    ],
)
def test_bad_input(queries, k, message):
    with pytest.raises(InputError, match=message):
        nearest(np.ones((3, 2)), queries, k)


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf, -np.inf, complex(0, np.inf)])
def test_bad_samples(bad):
    with pytest.raises(InputError, match=r"samples contains .* index \[1, 0\]"):
        nearest([[0, 1], [bad, 2]], [[0, 0]])


def test_a_remembering_index_searches_only_for_queries_that_are_new():
    samples, queries = np.random.default_rng(0).standard_normal((2, 50, 4))
    index = RememberingIndex(samples)
    first = index.query(queries, 3)
    with patch.object(Index, "query", side_effect=AssertionError):
        np.testing.assert_array_equal(index.query(queries.copy(), 3), first)
    for other, k in ((queries, 2), (queries[::-1], 3), (queries[:7], 3)):
        expected = cdist(other, samples).argsort()[:, :k]
        np.testing.assert_array_equal(index.query(other, k)[0], expected)
