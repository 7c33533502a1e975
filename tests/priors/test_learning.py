import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import cssim
from cssim.priors import clustering, frame, learning
from cssim.priors.blend import blend_weights
from cssim.priors.learning import MixturePrior, learn_prior
from cssim.priors.mixture import fit_mixture


def planes(rng, n, offset):
    """Return points near three planes in 8 dimensions, and the plane of each."""
    labels = rng.integers(3, size=n)
    bases = rng.standard_normal((3, 2, 8))
    centres = offset * rng.standard_normal((3, 8))
    Z = centres[labels] + np.einsum("nr,nrd->nd", rng.standard_normal((n, 2)), bases[labels])
    return (Z + 0.05 * rng.standard_normal((n, 8))).astype(np.float32), labels


def test_learned_components_are_scikit_learns():
    rng = np.random.default_rng(0)
    Z, _ = planes(rng, 900, offset=2)
    ours = fit_mixture(Z, np.zeros(900, int), group_size=300, rank=8, rng=rng)
    peer = GaussianMixture(3, reg_covar=0, n_init=3, random_state=0).fit(Z.astype(float))
    match = [np.linalg.norm(peer.means_ - mean, axis=1).argmin() for mean in ours.means]
    assert sorted(match) == [0, 1, 2]
    assert ours.weights == pytest.approx(peer.weights_[match], abs=1e-3)
    assert ours.means == pytest.approx(peer.means_[match], abs=0.01)
    assert ours.factors.mT @ ours.factors == pytest.approx(peer.covariances_[match], abs=0.03)


def test_hard_em_separates_subspaces_that_share_their_mean():
    rng = np.random.default_rng(1)
    Z, truth = planes(rng, 1500, offset=0)
    start = np.where(rng.random(1500) < 0.3, truth, rng.integers(3, size=1500))
    ranking = clustering.hard_em(Z, start, max_rounds=20, zero_mean=True)
    assert adjusted_rand_score(truth, ranking.groups[:, 0]) > 0.9
    assert (np.diff(ranking.scores, axis=1) <= 0).all()


@pytest.mark.parametrize("zero_mean", [False, True])
def test_own_group_is_scored_as_if_fitted_without_the_point(zero_mean):
    Z = np.random.default_rng(2).standard_normal((12, 3))
    scores = clustering.hard_em(Z, np.zeros(12, int), 1, zero_mean).scores[:, 0]
    pseudo = clustering._PSEUDO_POINTS
    pooled = np.diag((Z**2).mean(axis=0) if zero_mean else Z.var(axis=0))
    for i in range(12):
        others = np.delete(Z, i, axis=0)
        mean = np.zeros(3) if zero_mean else others.mean(axis=0)
        covariance = ((others - mean).T @ (others - mean) + pseudo * pooled) / (11 + pseudo)
        expected = multivariate_normal(mean, covariance).logpdf(Z[i])
        assert scores[i] - np.log(12) - 1.5 * np.log(2 * np.pi) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "N"), [(60, 20), (20, 60), (90, 80)])
def test_frame_has_the_principal_axes(n, N, monkeypatch):
    monkeypatch.setattr(frame, "_EXACT_SIZE", 70)
    monkeypatch.setattr(frame, "_SKETCHED_AXES", 15)
    X = 5 + np.random.default_rng(3).standard_normal((n, N)) * 0.7 ** np.arange(N)
    found = frame.principal_frame(X, np.arange(n))
    cosines = np.vecdot(found.axes[:5], PCA(5, svd_solver="full").fit(X).components_)
    assert abs(cosines) == pytest.approx(1)
    assert found.axes @ found.axes.T == pytest.approx(np.eye(len(found.axes)), abs=1e-12)
    assert found.scale**2 == pytest.approx(X.var(axis=0).sum())


@given(st.integers(0, 999), st.integers(1, 5))
def test_blend_is_within_its_tolerance_of_the_best_average(seed, J):
    rng = np.random.default_rng(seed)
    errors = rng.standard_normal(30) + rng.uniform(0.1, 2, (J, 1)) * rng.standard_normal((J, 30))

    def loss(weights):
        return ((weights @ errors) ** 2).mean()

    adds_up = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(loss, np.full(J, 1 / J), bounds=[(0, 1)] * J, constraints=adds_up)
    weights = blend_weights(errors)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert loss(weights) <= 1.0051 * best.fun


def test_blend_keeps_an_exact_estimate_exact():
    errors = np.random.default_rng(0).standard_normal((3, 50)) * [[1], [1e-14], [1e-3]]
    assert np.abs(blend_weights(errors) @ errors).max() < 1e-13


def test_rank_follows_the_signals():
    rng = np.random.default_rng(4)
    labels = rng.integers(2, size=1000)
    bases = rng.standard_normal((2, 3, 40))
    X = np.einsum("nr,nrd->nd", rng.standard_normal((1000, 3)), bases[labels])
    prior = learn_prior(X + 0.3 * rng.standard_normal(X.shape), labels, max_components=1)
    assert 3 <= prior.family.mixtures[1].rank <= 10


def test_spare_signals_are_new():
    rng = np.random.default_rng(5)
    copies = np.repeat(rng.standard_normal((40, 100)), 2, axis=0)
    for family, spare, _ in learn_prior(copies).splits:
        assert family.frame.variance_outside(spare[:1]) > 1e-3
    windows = np.ascontiguousarray(sliding_window_view(rng.standard_normal(900), 16))
    [(fit, spare)] = learning._spare_splits(windows, None, rng)
    assert np.abs(fit[:, None] - spare).min() >= 16


@pytest.mark.parametrize("plenty", [100, 10_000])
def test_prior_survives_a_file_without_pickles(plenty, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_PLENTY", plenty)
    rng = np.random.default_rng(6)
    X, planes_of = planes(rng, 200, offset=1)
    labels = np.array(["a", "bb", "c"], object)[planes_of]
    prior = learn_prior(X, labels)
    assert (prior.splits[0].family is prior.family) == (plenty == 100)
    np.savez(tmp_path / "prior.npz", **prior.to_arrays())
    Phi = rng.standard_normal((3, 8))
    with np.load(tmp_path / "prior.npz", allow_pickle=False) as arrays:
        for kind in (cssim.MixtureDecoder, cssim.MixtureClassifier):
            loaded = kind(Phi).fit_prior(arrays).predict(X @ Phi.T)
            assert np.array_equal(loaded, kind(Phi).fit_prior(prior).predict(X @ Phi.T))
    with pytest.raises(cssim.InputError, match="not a mixture prior"):
        MixturePrior.from_arrays({"atoms": X})


def test_learning_shows_progress(caplog):
    with caplog.at_level(logging.INFO, "cssim.progress"):
        learn_prior(np.random.default_rng(7).standard_normal((50, 4)))
    assert "Gaussians from 50 signals" in caplog.text
