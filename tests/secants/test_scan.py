import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from cssim.secants import _kernels
from cssim.secants.frame import Frame
from cssim.secants.graph import Graph
from cssim.secants.pairs import sample_pairs
from cssim.secants.points import Points, listed_ratios
from cssim.secants.scan import Scanner


def awkward(kind, n, N, rng):
    X = rng.standard_normal((n, N)) * 0.8 ** np.arange(N)
    if kind == "complex":
        X = X + 1j * rng.permuted(X, axis=0)
    if kind == "clusters":
        X[::2] += 1e6
    if kind == "far clusters":
        X[::2] += 1e8
    if kind == "decades":
        X *= np.logspace(5, -5, N)
    if kind == "close":
        X[1], X[2] = X[0], X[3] + 1e-9 * rng.standard_normal(N)
    return X


def unit_secants(X, pairs):
    V = X[pairs[:, 0]] - X[pairs[:, 1]]
    return V / np.linalg.norm(V, axis=1, keepdims=True)


def distinct_pairs(X):
    pairs = np.column_stack(np.triu_indices(len(X), 1))
    return pairs[(X[pairs[:, 0]] != X[pairs[:, 1]]).any(1)]


KINDS = ["plain", "complex", "clusters", "decades", "close"]


@given(st.integers(2, 60), st.integers(0, 2000), st.integers(0, 99), st.booleans())
def test_sampled_pairs_are_distinct_and_of_the_kind(n, count, seed, labelled):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, n) if labelled else np.arange(n)
    pairs = sample_pairs(n, count, rng, labels if labelled else None)
    total = (labels[:, None] != labels).sum() // 2
    assert len({frozenset(pair) for pair in pairs.tolist()}) == len(pairs) == min(count, total)
    assert (labels[pairs[:, 0]] != labels[pairs[:, 1]]).all()


@pytest.mark.parametrize("shape", [(40, 8), (15, 60)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_spans_every_secant(kind, shape):
    X = awkward(kind, *shape, np.random.default_rng(0))
    frame, pairs = Frame(X), distinct_pairs(X)
    assert frame.width <= min(shape)
    restored = frame.secants(pairs) @ frame.lift(np.eye(frame.width)).conj()
    np.testing.assert_allclose(restored, unit_secants(X, pairs), atol=1e-5)


@pytest.mark.parametrize("single", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_acts_as_its_secants(kind, single):
    rng = np.random.default_rng(1)
    X = awkward(kind, 30, 6, rng)
    frame, pairs = Frame(X), distinct_pairs(X)
    graph, V = Graph(frame, pairs, single), frame.coordinates(unit_secants(X, pairs))
    W, weights = rng.standard_normal((6, 3)), rng.standard_normal(len(pairs))
    np.testing.assert_allclose(graph.ratios(W), (np.abs(V @ W) ** 2).sum(1), atol=2e-4)
    np.testing.assert_allclose(graph.moment(weights), (V.conj().T * weights) @ V, atol=2e-3)


@pytest.mark.parametrize("n", [150, 300, 420])
@pytest.mark.parametrize("kind", [*KINDS, "far clusters"])
def test_a_scan_finds_every_violator(kind, n):
    rng = np.random.default_rng(2)
    X, labels = awkward(kind, n, 20, rng), rng.integers(0, 2, n)
    Phi, pairs = rng.standard_normal((8, 20)) / 8**0.5, distinct_pairs(X)
    ratios = (np.abs(unit_secants(X, pairs) @ Phi.T) ** 2).sum(1)
    low, high = np.quantile(ratios, [0.002, 0.998])
    differ = labels[pairs[:, 0]] != labels[pairs[:, 1]]
    expected = pairs[np.where(differ, ratios < low, ratios > high)]
    limits = np.array([[-np.inf, high], [low, np.inf]])
    frame = Frame(X)
    found = Scanner(frame, labels).extremes(frame.view(Phi), limits, 0.0, 0.0, n)
    assert sorted(np.sort(found, axis=1).tolist()) == expected.tolist()


def test_a_second_scan_skips_points_but_misses_nothing(monkeypatch):
    rng = np.random.default_rng(3)
    X, Phi = rng.standard_normal((4200, 12)), np.eye(9, 12)
    scanner, limits = Scanner(Frame(X), None), np.array([[0.05, 1.5]] * 2)
    scanner.extremes(scanner.frame.view(Phi), limits, 0.05, 0.0, 4)
    looked, screen = set(), _kernels.screen_tile
    monkeypatch.setattr(_kernels, "screen_tile", lambda *a: looked.update(a[7]) or screen(*a))
    for size, most in [(1e-4, 400), (0.3, 4200)]:
        moved = Phi + size * rng.standard_normal(Phi.shape)
        found = scanner.extremes(view := scanner.frame.view(moved), limits, 0.05, 0.0, 4)
        least = (pdist(X @ moved.T, "sqeuclidean") / pdist(X, "sqeuclidean")).min()
        assert listed_ratios(view, found).min() == pytest.approx(least)
        assert len(looked) <= most
    assert len(looked) == 4200


@pytest.mark.parametrize("kind", KINDS)
def test_a_wide_frame_measures_through_a_factor_as_its_signals_do(kind):
    rng = np.random.default_rng(4)
    X = awkward(kind, 25, 300, rng)
    frame, pairs = Frame(X), distinct_pairs(X)
    W = rng.standard_normal((frame.width, 3))
    expected = (np.abs(unit_secants(X, pairs) @ frame.lift(W).T) ** 2).sum(1)
    np.testing.assert_allclose(listed_ratios(frame.view_through(W), pairs), expected, rtol=1e-7)


@pytest.mark.parametrize("unit", [0, 1j])
def test_a_wide_frame_finds_the_rank(unit):
    rng = np.random.default_rng(5)
    axes = rng.standard_normal((40, 700)) + unit * rng.standard_normal((40, 700))
    frame = Frame(rng.standard_normal((500, 40)) @ axes + 100)
    basis = frame.lift(np.eye(frame.width))
    np.testing.assert_allclose(basis @ basis.conj().T, np.eye(40), atol=1e-10)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 3))
def test_copies_are_found_within_each_class(seed, n, N):
    X = np.random.default_rng(seed).choice([0.0, -0.0, 1.0], (n, N))
    labels = np.arange(n) % 3
    same = (X[:, None] == X).all(2) & (labels[:, None] == labels)
    assert Points(X).first_copy_in_class(labels).tolist() == same.argmax(1).tolist()
