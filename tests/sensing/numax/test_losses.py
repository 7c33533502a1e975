"""The losses on a matrix, against plain NumPy and finite differences."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from cssim.secants.points import Points
from cssim.sensing.optim.class_loss import ClassLoss
from cssim.sensing.optim.matrix_loss import DistortionLoss
from cssim.sensing.optim.ranking_loss import RankingLoss

LOSSES = {
    "distortion": DistortionLoss.of_points,
    "ranking": RankingLoss,
    "classes": lambda points: ClassLoss(points, np.arange(len(points)) % 3),
}


def draw(shape, unit, seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(shape) + unit * rng.standard_normal(shape)


@pytest.mark.parametrize("unit", [0, 1j])
@pytest.mark.parametrize("name", LOSSES)
def test_gradients_match_finite_differences(name, unit):
    X, Phi, D = draw((80, 6), unit, 0), draw((3, 6), unit, 1) / 2, draw((3, 6), unit, 2)
    loss = LOSSES[name](Points(5 * X + 100))
    for _ in range(2):
        loss.refresh(Phi)
        slope = (loss(Phi + 1e-3 * D)[0] - loss(Phi - 1e-3 * D)[0]) / 2e-3
        assert np.vdot(loss(Phi)[1], D).real == pytest.approx(slope, rel=5e-3)


def test_the_distortion_loss_is_half_the_mean_square():
    X, Phi = draw((30, 5), 0, 0), draw((2, 5), 0, 1)
    i, j = np.triu_indices(30, 1)
    ratios = ((X[i] - X[j]) @ Phi.T) ** 2 @ [1, 1] / ((X[i] - X[j]) ** 2).sum(1)
    expected = np.mean((ratios - 1) ** 2) / 2
    assert DistortionLoss.of_points(Points(X))(Phi)[0] == pytest.approx(expected, rel=1e-5)


def test_the_ranking_loss_is_a_cross_entropy_that_an_isometry_minimises():
    X, Phi = draw((15, 5), 0, 0), draw((2, 5), 0, 1)
    loss = RankingLoss(Points(X))
    loss.refresh(Phi)
    others = ~np.eye(15, dtype=bool)
    true, measured = (cdist(A, A, "sqeuclidean")[others].reshape(15, 14) for A in (X, X @ Phi.T))
    temperature = np.ptp(true, axis=1, keepdims=True)
    terms = softmax(-true / temperature, 1) * np.log(softmax(-measured / temperature, 1))
    assert loss(Phi)[0] == pytest.approx(-terms.sum(1).mean(), rel=1e-5)
    assert np.abs(loss(np.linalg.qr(draw((5, 5), 0, 2))[0])[1]).max() < 1e-5
