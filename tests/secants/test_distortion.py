import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cssim


def plain_errors(Phi, X):
    i, j = np.triu_indices(len(X), 1)
    V = X[i] - X[j]
    V = V[V.any(axis=1)]
    return np.abs((np.abs(V @ Phi.T) ** 2).sum(1) / (np.abs(V) ** 2).sum(1) - 1)


def assert_matches_plain(Phi, X):
    found, errors = cssim.distortion(Phi, X), plain_errors(Phi, X)
    assert found.n_secants == len(errors)
    assert found.worst == pytest.approx(errors.max(), rel=1e-8)
    assert found.mean == pytest.approx(errors.mean(), rel=1e-8)


@given(st.integers(0, 999), st.integers(2, 300), st.booleans(), st.booleans())
def test_all_pairs_match_plain_numpy(seed, n, complex_data, complex_rows):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 7)) + (1j * rng.standard_normal((n, 7)) if complex_data else 0)
    Phi = rng.standard_normal((3, 7)) + (1j * rng.standard_normal((3, 7)) if complex_rows else 0)
    assert_matches_plain(Phi, X)


@pytest.mark.parametrize("unit", [1, 1 + 2j])
@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-14])
def test_close_points_keep_their_secant_and_copies_have_none(gap, unit):
    rng = np.random.default_rng(0)
    X, Phi = rng.standard_normal((40, 6)) * unit, rng.standard_normal((2, 6)) * unit
    X = np.vstack([X, X[:3], X[5] + gap * Phi[0].conj()])  # the most stretched of all
    assert_matches_plain(Phi, X)


def test_far_clusters_and_extreme_units():
    rng = np.random.default_rng(1)
    X, Phi = rng.standard_normal((60, 5)), rng.standard_normal((3, 5))
    assert_matches_plain(Phi, X + 1e6 * (np.arange(60) % 2)[:, None])
    for unit in (1e-200, 1e200):
        assert cssim.distortion(Phi, X * unit).mean == pytest.approx(plain_errors(Phi, X).mean())


def test_the_two_zeros_are_one_point():
    assert cssim.distortion(np.eye(2), [[0.0, 1], [-0.0, 1], [1, 1]]).n_secants == 2


def test_given_pairs():
    X, Phi = np.array([[0.0, 0], [3, 4], [3, 4], [0, 1]]), [[1.0, 0]]
    assert cssim.distortion(Phi, X, [[0, 1], [1, 2], [0, 3]]).mean == pytest.approx(0.82)
    found = cssim.distortion(Phi, X, [[0, 1], [1, 2]])
    assert (found.worst, found.n_secants) == (pytest.approx(0.64), 1)


@pytest.mark.parametrize(
    ("X", "pairs", "message"),
    [
        (np.ones((1, 2)), None, "1 sample"),
        (np.ones((4, 2)), None, "all 4 points are equal"),
        (np.eye(3), None, "length 2, but these have length 3"),
        (np.eye(2), [[0, 2]], r"pairs\[0\] is \[0, 2\]"),
        (np.eye(2), [[0, 0.5]], "whole numbers"),
        (np.eye(2), [[1, 1]], "identical"),
    ],
)
def test_bad_input(X, pairs, message):
    with pytest.raises(cssim.InputError, match=message):
        cssim.distortion(np.eye(2), X, pairs)


def test_coverage_counts_every_secant():
    rng = np.random.default_rng(2)
    X, Phi = rng.standard_normal((300, 9)), rng.standard_normal((6, 9)) / 6**0.5
    found, errors = cssim.coverage(Phi, X, 0.3), plain_errors(Phi, X)
    assert found.share == pytest.approx((errors <= 0.3).mean())
    edges = np.r_[found.edges[:-1], np.inf]
    np.testing.assert_array_equal(found.histogram, np.histogram(errors, edges)[0])


def test_coverage_interval_allows_for_shared_points():
    # Under 4 of 8 coordinates, a Gaussian secant's ratio is twice a Beta(2, 2) variable.
    truth, rng = np.diff(beta(2, 2).cdf([0.3, 0.7]))[0], np.random.default_rng(3)
    found = [
        cssim.coverage(2**0.5 * np.eye(4, 8), rng.standard_normal((80, 8)), 0.4) for _ in range(300)
    ]
    assert 0.93 <= np.mean([c.low <= truth <= c.high for c in found]) <= 0.995


def test_full_coverage_does_not_claim_certainty():
    found = cssim.coverage(np.eye(3), np.random.default_rng(4).random((100, 3)), 0.1)
    assert (found.share, found.high) == (1, 1)
    assert found.low == pytest.approx(0.025 ** (1 / 50))


@pytest.mark.parametrize("unit", [1e-290, 1e-170, 1e170, 1e300])
def test_a_close_pair_is_measured_in_any_units(unit):
    rng = np.random.default_rng(0)
    X, Phi, step = rng.random((5, 70)), rng.standard_normal((3, 70)), rng.standard_normal(70)
    X[1] = X[0] + 1e-8 * step
    expected = abs(np.sum((Phi @ step) ** 2) / np.sum(step**2) - 1)
    assert cssim.distortion(Phi, X * unit, [[0, 1]]).worst == pytest.approx(expected, rel=1e-6)
    rows = cssim.PCA(1, pairs=[[0, 1]]).fit(X * unit).components_
    assert abs(rows[0] @ step) == pytest.approx(np.linalg.norm(step))


def test_a_pipeline_is_measured_on_the_signals_that_reach_its_design():
    rng = np.random.default_rng(5)
    X = rng.standard_normal((40, 6)) * np.logspace(0, 3, 6)
    steps = StandardScaler(), "passthrough", cssim.NuMax(0.3), KNeighborsClassifier(1)
    pipeline = make_pipeline(*steps).fit(X, np.arange(40) % 2)
    errors = plain_errors(pipeline[2].components_, X / X.std(axis=0))
    assert cssim.distortion(pipeline, X).mean == pytest.approx(errors.mean())
    assert cssim.coverage(pipeline, X, 0.3).share == 1
    assert cssim.coverage(pipeline, X, 0.1).share == pytest.approx((errors <= 0.1).mean())


def test_matrices_in_a_row_of_a_pipeline_are_multiplied():
    X = np.random.default_rng(6).standard_normal((20, 8))
    pipeline = make_pipeline(cssim.PCA(5), cssim.Gaussian(3)).fit(X)
    expected = plain_errors(pipeline.transform(np.eye(8)).T, X).max()
    assert cssim.distortion(pipeline, X).worst == pytest.approx(expected)
    with pytest.raises(cssim.InputError, match="StandardScaler between two matrices"):
        cssim.distortion(make_pipeline(cssim.PCA(5), StandardScaler(), cssim.PCA(3)).fit(X), X)
    with pytest.raises(cssim.InputError, match="has not been fitted"):
        cssim.distortion(make_pipeline(cssim.PCA(5)), X)
