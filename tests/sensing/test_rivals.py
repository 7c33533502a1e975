"""PCA, Adagio, secant avoidance, the search for the smallest M, and the bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.random_projection import johnson_lindenstrauss_min_dim

import cssim
from cssim.sensing.bisection import least_passing


def cloud(n, N, unit=0):
    rng = np.random.default_rng(0)
    return (rng.standard_normal((n, N)) + unit * rng.standard_normal((n, N))) * 0.85 ** np.arange(N)


def unit_secants(X):
    i, j = np.triu_indices(len(X), 1)
    return (X[i] - X[j]) / np.linalg.norm(X[i] - X[j], axis=1, keepdims=True)


def projector(Phi):
    return Phi.conj().T @ Phi


@pytest.mark.parametrize("shape", [(50, 12), (12, 50)])
def test_pca_on_points_is_scikit_learns(shape):
    X = cloud(*shape) + 5
    ours, theirs = cssim.PCA(4, on="points").fit(X), decomposition.PCA(4).fit(X)
    np.testing.assert_allclose(np.abs(ours.components_), np.abs(theirs.components_), atol=1e-8)


@pytest.mark.parametrize("unit", [0, 1j])
@pytest.mark.parametrize("shape", [(50, 12), (12, 50)])
def test_pca_on_secants_is_their_svd(shape, unit):
    X = cloud(*shape, unit)
    V = unit_secants(X)
    expected = projector(np.linalg.svd(V, full_matrices=False)[2][:4].conj())
    np.testing.assert_allclose(projector(cssim.PCA(4).fit(X).components_), expected, atol=1e-8)
    measured = cssim.PCA(4, rescale=True).fit(X).transform(V)
    assert (np.abs(measured) ** 2).sum(1).mean() == pytest.approx(1)


def test_pca_gives_every_row_asked_for():
    Phi = cssim.PCA(20).fit(cloud(10, 30)).components_
    np.testing.assert_allclose(Phi @ Phi.T, np.eye(20), atol=1e-8)


def test_adagio_is_pca_then_unbiased_signs():
    X = cloud(60, 10, 1j)
    draws = [cssim.Adagio(6, random_state=seed).fit(X).components_ for seed in range(400)]
    np.testing.assert_allclose(draws[0][:3], cssim.PCA(3, on="points").fit(X).components_)
    np.testing.assert_allclose(draws[0][3:] @ draws[0][:3].conj().T, 0, atol=1e-10)
    np.testing.assert_allclose(np.mean([projector(d) for d in draws], 0), np.eye(10), atol=0.1)


@pytest.mark.parametrize("unit", [0, 1j])
def test_secant_avoidance_lengthens_the_shortest_secant(unit):
    X = cloud(220, 20, unit)
    plain, pca = cssim.SecantAvoidance(8, rescale=False).fit(X), cssim.PCA(8).fit(X)
    np.testing.assert_allclose(plain.components_ @ plain.components_.conj().T, np.eye(8), atol=1e-6)
    ours, theirs = ((np.abs(d.transform(unit_secants(X))) ** 2).sum(1) for d in (plain, pca))
    assert ours.min() > 1.3 * theirs.min()
    worst = cssim.distortion(cssim.SecantAvoidance(8).fit(X), X).worst
    assert worst == pytest.approx(np.ptp(ours) / (ours.max() + ours.min()), rel=1e-5)


@pytest.mark.parametrize("designer", [cssim.PCA(), cssim.Orthonormal(), decomposition.PCA()])
def test_smallest_design(designer):
    X = cloud(250, 40)
    M = cssim.smallest_design(designer, X, 0.5).n_components
    assert designer.n_components is None
    fits = [type(designer)(n_components=rows).fit(X) for rows in (M, M - 1)]
    assert cssim.distortion(fits[0], X).worst <= 0.5 < cssim.distortion(fits[1], X).worst


def test_smallest_design_says_when_there_is_none():
    with pytest.raises(cssim.InputError, match="even with all N = 12 rows"):
        cssim.smallest_design(cssim.Gaussian(), cloud(50, 12), 0.05)


def test_smallest_design_stays_within_the_rows_that_a_designer_can_give(tmp_path):
    X = np.random.default_rng(0).standard_normal((20, 300))
    assert cssim.smallest_design(decomposition.PCA(), X, 0.01).n_components == 19
    rows = cssim.PCA(10).fit(X).components_
    np.save(tmp_path / "a.npy", rows[::2] + 1j * rows[1::2])
    with pytest.raises(cssim.InputError, match="even with 10 rows, and gives no more"):
        cssim.smallest_design(cssim.FixedMatrix(tmp_path / "a.npy"), X, 0.01)
    with pytest.raises(cssim.InputError, match=r"^pca_share must be"):
        cssim.smallest_design(cssim.Adagio(pca_share=2), X, 0.01)


@given(st.integers(1, 40), st.integers(0, 90), st.integers(1, 99), st.none() | st.integers(1, 20))
def test_bisection_finds_the_threshold_in_few_tests(low, high, threshold, first):
    tried = []
    found = least_passing(lambda M: tried.append(M) or threshold <= M, low, high, first)
    assert found == next((M for M in range(low, high + 1) if threshold <= M), None)
    assert len(tried) == len(set(tried)) <= 14
    assert all(low <= M <= high for M in tried)


def test_bounds_survive_extreme_numbers():
    with pytest.raises(cssim.InputError, match="delta = 1e-200 is too small"):
        cssim.jl_rows(100, 1e-200)
    assert cssim.jl_rows(100, 1e-150) == pytest.approx(8e300 * np.log(100))
    assert cssim.cover_bound(np.eye(2), 1e300, 0.1) == 1
    assert cssim.cover_bound(1e200 * np.eye(2), 0.1, 0.1) == np.inf


def test_cover_bound_refuses_a_one_sided_certificate():
    design = cssim.NuMax(0.2, pairs="directional").fit(cloud(12, 5), np.arange(12) % 2)
    with pytest.raises(cssim.InputError, match="both sides"):
        cssim.cover_bound(design, 0.1)


def test_johnson_lindenstrauss_rows():
    assert cssim.jl_rows(800, 0.4) == johnson_lindenstrauss_min_dim(800, eps=0.4) + 1
    assert cssim.jl_rows(100, 1e-4) > 2**31


@given(st.integers(1, 10**12))
def test_rank_bound_is_the_least_triangular_root(S):
    r = cssim.rank_bound(S, 10**9)
    assert r * (r + 1) // 2 >= S > r * (r - 1) // 2
    assert cssim.rank_bound(S, 1) == 1


@pytest.mark.parametrize("epsilon", [0.0, 0.02, 0.3])
def test_cover_bound_holds_near_training_secants(epsilon):
    X = cloud(30, 12)
    design, V = cssim.NuMax(0.2).fit(X), unit_secants(X)
    step = np.random.default_rng(1).standard_normal(V.shape)
    step -= V * (step * V).sum(1, keepdims=True)
    angle = 2 * np.arcsin(epsilon / 2)
    moved = np.cos(angle) * V + np.sin(angle) * step / np.linalg.norm(step, axis=1, keepdims=True)
    worst = np.abs((design.transform(moved) ** 2).sum(1) - 1).max()
    assert worst - 1e-9 <= cssim.cover_bound(design, epsilon) <= worst + 4 * epsilon + 1e-9


@pytest.mark.parametrize("unit", [0, 1j])
def test_secant_avoidance_follows_a_plain_version(unit):
    X = cloud(60, 20, unit)
    V = unit_secants(X)
    W = np.linalg.eigh(V.conj().T @ V)[1][:, -4:]
    for alpha in 0.1 * np.geomspace(1, 0.1, 10):
        v = V[np.linalg.norm(V @ W, axis=1).argmin()].conj()
        p = W @ (W.conj().T @ v)
        new = (1 - alpha) * p + alpha * (v - p)
        old = p / np.linalg.norm(p)
        W = W + np.outer(new / np.linalg.norm(new) - old, old.conj() @ W)
    Phi = cssim.SecantAvoidance(4, n_steps=10, rescale=False).fit(X).components_
    np.testing.assert_allclose(Phi.T @ Phi.conj(), W @ W.conj().T, atol=1e-4)


def test_pca_rows_are_orthonormal_down_to_rounding_level_directions():
    X = np.random.default_rng(0).standard_normal((200, 500)) * 0.9 ** np.arange(500)
    Phi = cssim.PCA(203).fit(X).components_
    np.testing.assert_allclose(Phi @ Phi.T, np.eye(203), atol=1e-12)


@pytest.mark.parametrize("unit", [0, 1j])
def test_pca_on_wide_points_matches_the_svd_and_spans_a_close_pair(unit):
    X = cloud(12, 50, unit)
    X[1] = X[0] + 1e-7 * X[1]
    V = np.linalg.svd(X - X.mean(axis=0))[2][:5].conj()
    Phi = cssim.PCA(5, on="points").fit(X).components_
    np.testing.assert_allclose(abs(Phi @ V.conj().T), np.eye(5), atol=1e-9)
    assert cssim.distortion(cssim.PCA(11, on="points").fit(X), X).worst < 1e-9
