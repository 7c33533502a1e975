import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from cssim import Gaussian, InputError, ManifoldSearch
from cssim.reconstruction.manifold_search import ManifoldSolver
from cssim.signals.manifolds.moving_image import MovingImage
from cssim.signals.manifolds.pulses import Chirp, Pulse
from cssim.signals.manifolds.radar import SimulatedRadar
from cssim.signals.manifolds.shapes import Disk, Square
from cssim.signals.union import Union


def measured(model, M, n=200):
    rng = np.random.default_rng(0)
    Phi, truth = rng.normal(size=(M, model.n_features)), model.draw(n, rng)
    return Phi, truth, truth.X @ Phi.T


BLOB = Disk(2).render([6, 9]).reshape(16, 16) + Square(3).render([9, 6]).reshape(16, 16) / 2


@pytest.mark.parametrize(
    "model",
    [
        Disk(),
        Square(),
        Square(8),
        Pulse(),
        Chirp(analytic=True),
        SimulatedRadar(),
        MovingImage(BLOB, rotation=(0, 360), scale=(0.9, 1.2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_noise_free_parameters_to_a_thousandth(model):
    Phi, truth, Y = measured(model, 10)
    search = ManifoldSearch(Phi).fit(model)
    match = search.match(Y)
    assert abs(match.parameters - truth.parameters).max() < 1e-3
    assert match.converged.all()
    np.testing.assert_allclose(search.predict(Y), truth.X, atol=1e-2)


def test_a_union_of_manifolds_of_different_dimension():
    model = Union([Disk(), MovingImage(BLOB, rotation=(0, 90))])
    Phi, truth, Y = measured(model, 10)
    np.testing.assert_allclose(ManifoldSearch(Phi).fit(model).predict(Y), truth.X, atol=1e-5)


def test_samples_give_the_nearest_in_measurement_space():
    Phi, _, Y = measured(Disk(), 4)
    X = Disk().sample(300, 1)
    best = np.linalg.norm(Y[:, None] - X @ Phi.T, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(ManifoldSearch(Phi).fit(X).predict(Y), X[best])


def test_an_unfinished_search_reports_the_residual_of_its_answer():
    Phi, _, Y = measured(Disk(), 6)
    search = ManifoldSearch(Phi, n_samples=9, max_iter=2).fit(Disk())
    match = search.match(Y)
    assert not match.converged.any()
    residual = np.linalg.norm(search.predict(Y) @ Phi.T - Y, axis=1)
    np.testing.assert_allclose(match.residual, residual, atol=1e-12)


@given(n=st.sampled_from([1, 5, 8]), scale=st.sampled_from([1e-8, 1, 1e8]))
def test_neither_batch_nor_units_matter(n, scale):
    Phi, _, Y = measured(Disk(), 8, 10)
    Y += np.random.default_rng(1).normal(size=Y.shape)
    whole = ManifoldSearch(Phi).fit(Disk()).predict(Y)
    part = ManifoldSearch(scale * Phi).fit(Disk()).predict(scale * Y[:n])
    np.testing.assert_allclose(part, whole[:n], atol=1e-6)


def test_a_clone_keeps_its_fitted_design():
    X = Disk().sample(20)
    design = Gaussian(5).fit(X)
    search = clone(ManifoldSearch(design)).fit(X)
    np.testing.assert_array_equal(search.predict(design.transform(X)), X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda search: search.predict(np.ones((1, 3))), "not been fitted"),
        (lambda search: search.fit(Disk()), "length 256, but Phi has 5"),
        (lambda search: search.fit(np.eye(5)).predict(np.eye(5)), "length 5, but 3"),
        (lambda search: search.fit(np.eye(5)).predict(1j * np.eye(3)), "Y is complex"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call(ManifoldSearch(np.eye(3, 5)))


def test_a_crumpled_manifold_is_searched_until_the_residual_is_explained():
    """Three rows fold a small disk in a large frame, so the nearest grid points often mislead."""
    model = Disk(size=48)
    Phi, truth, Y = measured(model, 3, 60)
    match = ManifoldSearch(Phi).fit(model).match(Y)
    right = abs(match.parameters - truth.parameters).max(axis=1) < 1e-3
    assert right.mean() >= 0.98
    np.testing.assert_array_equal(match.converged, right)


@pytest.mark.parametrize("model", [Disk(), Chirp(analytic=True)], ids=["real", "complex"])
def test_converged_means_that_the_given_noise_explains_the_residual(model):
    Phi, _, Y = measured(model, 10)
    noise = 0.1 * np.random.default_rng(1).normal(size=Y.view(float).shape).view(Y.dtype)
    variance = np.mean(abs(noise) ** 2)
    assert ManifoldSearch(Phi, variance).fit(model).match(Y + noise).converged.mean() > 0.98
    assert not ManifoldSearch(Phi, variance / 400).fit(model).match(Y + noise).converged.any()
    assert not ManifoldSearch(Phi).fit(model).match(Y + noise).converged.any()


def test_a_solver_without_starts_is_refused_when_it_is_made():
    with pytest.raises(InputError, match="n_starts"):
        ManifoldSolver(n_starts=0)
