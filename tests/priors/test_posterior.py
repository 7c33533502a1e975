from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import multivariate_normal

from cssim.priors.frame import Frame
from cssim.priors.mixture import Mixture
from cssim.priors.posterior import MeasuredFrame, Posterior, RowSpace

N, D, K = 9, 7, 4


def random_model(rng, rank):
    axes = np.linalg.qr(rng.standard_normal((N, D)))[0].T
    frame = Frame(rng.standard_normal(N), np.zeros(N), np.zeros(N), 3.0, axes, outside=0.02)
    floor = rng.uniform(0.05, 0.3, D)
    mixture = Mixture(
        weights=rng.dirichlet(np.full(K, 3)),
        classes=np.array([0, 1, 1, 2]),
        means=rng.standard_normal((K, D)).astype(np.float32) / 2,
        factors=rng.standard_normal((K, rank, D)).astype(np.float32) / 2,
        floor=floor,
        spread=floor,
    )
    return frame, mixture


def dense_component(frame, mixture, mean, factors):
    inside = factors.T.astype(float) @ factors + np.diag(mixture.floor)
    C = frame.scale**2 * (frame.axes.T @ inside @ frame.axes + frame.outside * np.eye(N))
    centre = frame.mean + frame.scale * (mean @ frame.axes)
    return centre, C


def textbook(frame, mixture, Phi, noise_variance, Y):
    """Return the probabilities, means and variances, from dense N x N covariances."""
    scores, estimates, traces = [], [], []
    for weight, mean, factors in zip(mixture.weights, mixture.means, mixture.factors, strict=True):
        centre, C = dense_component(frame, mixture, mean, factors)
        seen = Phi @ C @ Phi.T + noise_variance * np.eye(len(Phi))
        gain = np.linalg.solve(seen, Phi @ C)
        scores.append(np.log(weight) + multivariate_normal(Phi @ centre, seen).logpdf(Y))
        estimates.append(centre + (Y - Phi @ centre) @ gain)
        traces.append(np.trace(C - C @ Phi.T @ gain))
    p = softmax(scores, axis=0)
    means = np.einsum("kn,knf->nf", p, estimates)
    between = (p * ((estimates - means) ** 2).sum(axis=2)).sum(axis=0)
    return p, means, traces @ p + between


@given(st.integers(0, 999), st.integers(0, 6), st.integers(1, N), st.booleans())
def test_posterior_is_the_textbook_one(seed, rank, M, is_noisy):
    rng = np.random.default_rng(seed)
    frame, mixture = random_model(rng, rank)
    Phi = rng.standard_normal((M, N))
    X = frame.mean + 2 * rng.standard_normal((20, D)) @ frame.axes
    Y = X @ Phi.T
    p, means, variances = textbook(frame, mixture, Phi, float(is_noisy), Y)
    measured = MeasuredFrame(frame, RowSpace(Phi, is_noisy))
    posterior = Posterior(measured, mixture)

    by_class = np.stack([p[0], p[1] + p[2], p[3]], axis=1)
    assert posterior.class_probabilities(Y, 3, [1.0])[0] == pytest.approx(by_class, abs=1e-4)
    # Components under a thousandth of the most probable one are left out of these.
    estimate = posterior.estimate(Y)
    assert measured.signals([estimate], np.ones(1)) == pytest.approx(means, abs=0.02)
    assert posterior.expected_errors(Y) == pytest.approx(variances, rel=0.03, abs=1e-9)

    errors = measured.errors([estimate], X)[0] * frame.scale
    direct = measured.signals([estimate], np.ones(1)) - X
    assert (errors**2).sum(axis=1) == pytest.approx((direct**2).sum(axis=1))


def test_repeated_rows_average_their_noise():
    rng = np.random.default_rng(0)
    frame, mixture = random_model(rng, 3)
    Phi = np.tile(rng.standard_normal((2, N)), (3, 1))
    Y = frame.mean @ Phi.T + 3 * rng.standard_normal((10, 6))
    measured = MeasuredFrame(frame, RowSpace(Phi, is_noisy=True))
    ours = measured.signals([Posterior(measured, mixture).estimate(Y)], np.ones(1))
    assert ours == pytest.approx(textbook(frame, mixture, Phi, 1.0, Y)[1], abs=0.02)


def test_evidence_compares_mixtures_as_their_densities_do():
    rng = np.random.default_rng(1)
    frame, _ = random_model(rng, 0)
    Phi = rng.standard_normal((4, N))
    Y = 5 * rng.standard_normal((6, 4))
    measured = MeasuredFrame(frame, RowSpace(Phi, is_noisy=True))
    constants = []
    for _, mixture in (random_model(rng, 0), random_model(rng, 3)):
        densities = []
        for mean, factors in zip(mixture.means, mixture.factors, strict=True):
            centre, C = dense_component(frame, mixture, mean, factors)
            seen = multivariate_normal(Phi @ centre, Phi @ C @ Phi.T + np.eye(4))
            densities.append(seen.logpdf(Y))
        constants.append(Posterior(measured, mixture).estimate(Y).evidence - np.max(densities, 0))
    assert np.ptp(constants) < 1e-4


@pytest.mark.parametrize("thinning", [1e-2, 1e-4, 1e-6, 1e-9])
def test_thin_components_keep_their_probabilities(thinning):
    """As the floor shrinks, the likelihoods need more digits than single precision has."""
    rng = np.random.default_rng(2)
    frame, mixture = random_model(rng, 5)
    frame = replace(frame, outside=thinning * frame.outside)
    mixture = replace(mixture, floor=thinning * mixture.floor)
    Phi = rng.standard_normal((4, N))
    Y = (frame.mean + 2 * rng.standard_normal((50, D)) @ frame.axes) @ Phi.T
    p = textbook(frame, mixture, Phi, 0.0, Y)[0]
    posterior = Posterior(MeasuredFrame(frame, RowSpace(Phi, is_noisy=False)), mixture)
    assert posterior.class_probabilities(Y, 3, [1.0])[0, :, 0] == pytest.approx(p[0], abs=0.005)


def test_huge_measurements_do_not_overflow():
    rng = np.random.default_rng(3)
    frame, mixture = random_model(rng, 2)
    Phi = rng.standard_normal((4, N))
    Y = 1e22 * rng.standard_normal((5, 4))
    p = textbook(frame, mixture, Phi, 0.0, Y)[0]
    posterior = Posterior(MeasuredFrame(frame, RowSpace(Phi, is_noisy=False)), mixture)
    assert posterior.class_probabilities(Y, 3, [1.0])[0, :, 0] == pytest.approx(p[0])
