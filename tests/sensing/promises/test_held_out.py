import numpy as np
import pytest
from scipy.spatial.distance import pdist

import cssim
from cssim import NuMax


def noise(n, N=40, seed=0, decay=1.0):
    return np.random.default_rng(seed).standard_normal((n, N)) * decay ** np.arange(N)


def distortions(design, X):
    return abs(pdist(design.transform(X), "sqeuclidean") / pdist(X, "sqeuclidean") - 1)


@pytest.mark.parametrize(
    ("n", "N", "decay", "options"),
    [
        (190, 60, 1.0, {}),
        (400, 80, 1.0, {}),
        (400, 40, 0.85, {}),
        (300, 400, 0.97, {}),
        (300, 60, 0.97, {"objective": "rank"}),
    ],
)
def test_the_estimate_is_near_the_share_of_new_secants(n, N, decay, options):
    X = noise(n, N, decay=decay)
    design = NuMax(0.3, **options).fit(X)
    truth = np.mean(distortions(design, noise(500, N, 1, decay)) <= 0.3)
    assert design.certificate_.held_out == pytest.approx(truth, abs=0.03 + 0.3 * (1 - truth))
    # The points that were held back are covered too.
    assert design.certificate_.converged
    assert design.certificate_.n_secants == n * (n - 1) // 2
    assert distortions(design, X).max() <= 0.3


def test_a_poor_share_points_to_coverage_and_a_good_one_does_not():
    poor = NuMax(0.3).fit(noise(100, 80)).certificate_
    good = NuMax(0.3).fit(noise(300, 6)).certificate_
    assert poor.held_out < 0.5
    assert "coverage" in str(poor)
    assert good.held_out > 0.95
    assert "% of held-out secants within delta" in str(good)
    assert "coverage" not in str(good)


def test_copies_of_the_training_signals_do_not_count_as_new():
    X = np.repeat(noise(100, 80), 2, axis=0)
    assert NuMax(0.3).fit(X).certificate_.held_out < 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"n_pairs": 300},
        {"pairs": "neighbors"},
        {"pairs": "inter-class"},
        {"boost": 1},
        {"solver": "admm", "n_pairs": 200},
    ],
)
def test_every_kind_of_pairs_has_an_estimate_that_shows_overfitting(options):
    X = noise(100, 150)
    certificate = NuMax(0.2, **options).fit(X, np.arange(100) % 2).certificate_
    assert certificate.converged
    assert certificate.held_out < 0.5


def test_given_secants_have_an_estimate():
    assert NuMax(0.2).fit_secants(noise(100, 150)).certificate_.held_out < 0.5
    assert NuMax(0.2).fit_secants(noise(400, 4)).certificate_.held_out > 0.9


def test_there_is_no_estimate_where_it_would_mean_nothing():
    X = noise(100, 20)
    design = NuMax(0.3).fit(X)
    for other in (NuMax(0.3, init=design), NuMax(n_components=5), NuMax(0.3, 5)):
        assert other.fit(X).certificate_.held_out is None
    assert NuMax(0.3).fit(X[:20]).certificate_.held_out is None


def test_the_estimate_is_saved(tmp_path):
    design = NuMax(0.3).fit(noise(100, 20))
    design.save(tmp_path / "design.npz")
    assert cssim.load(tmp_path / "design.npz").certificate_.held_out == design.certificate_.held_out
