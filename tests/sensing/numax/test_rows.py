"""Designs with a given number of rows, with the fewest, and boosted ones."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.neighbors import KNeighborsClassifier

import cssim
from cssim import NuMax
from cssim.secants.points import Points
from cssim.sensing.optim._vote_kernels import log_votes, vote_derivatives
from cssim.sensing.optim.vote import CandidateList

pytestmark = pytest.mark.filterwarnings("error::cssim.DesignWarning")


@pytest.fixture(scope="module")
def squares():
    return cssim.Square(side=8, grid=True).population.X


def test_beats_pca_on_held_out_disks():
    train, test, rows = cssim.Disk().sample(1800), cssim.Disk().sample(500, 1), [4, 20]
    designers = NuMax(), cssim.PCA(), cssim.PCA(rescale=True)
    ours, plain, rescaled = (
        np.array([cssim.distortion(d, test).mean for d in designer.sweep(train, rows=rows)])
        for designer in designers
    )
    assert (ours <= 0.55 * plain).all()
    assert (ours < rescaled).all()


@pytest.mark.parametrize(
    "options", [{}, {"delta": 0.3}, {"pairs": "directional"}, {"objective": "worst"}]
)
def test_a_design_is_the_same_alone_or_in_a_sweep(digits, options):
    X, y = digits[0][:250], digits[1][:250]
    for design in NuMax(**options).sweep(X, y, rows=[9, 3]):
        alone = NuMax(n_components=design.n_components, **options).fit(X, y)
        np.testing.assert_array_equal(design.components_, alone.components_)
        assert design.certificate_ == alone.certificate_


@pytest.mark.parametrize("unit", [0, 1j])
def test_reaches_the_least_squares_of_scipy(unit, ratios):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((40, 5)) + unit * rng.standard_normal((40, 5))) * [3, 2, 1, 0.5, 0.3]
    design = NuMax(n_components=2).fit(X)
    ours, found = np.mean((ratios(design, X) - 1) ** 2), design.certificate_
    assert found.distortion == pytest.approx(np.abs(ratios(design, X) - 1).max())
    assert (found.lower_bound, found.n_secants) == (None, 780)

    def loss(w):
        design.components_ = w.view(X.dtype).reshape(2, 5)
        return np.mean((ratios(design, X) - 1) ** 2)

    assert ours <= 1.01 * minimize(loss, rng.standard_normal(20 if unit else 10)).fun


def test_more_rows_than_the_data_spans():
    X = np.random.default_rng(0).standard_normal((5, 12))
    design = NuMax(n_components=9).fit(X)
    assert np.linalg.matrix_rank(design.components_) == 9
    assert design.certificate_.distortion < 1e-9


def test_weights_and_bounds_steer_a_fit(ratios):
    X, pairs = np.vstack([np.zeros(2), [[1, 0], [0, 1], [1, 1], [1, -1]]]), np.c_[[0] * 4, 1:5]
    heavy = NuMax(n_components=1, pairs=pairs, weights=[100, 1, 1, 1]).fit(X)
    assert ratios(heavy, X, pairs)[0] == pytest.approx(1, abs=0.02)
    bounded = NuMax(n_components=2, pairs=pairs[:2], bounds=[[4, 4], [0.25, 0.25]]).fit(X)
    np.testing.assert_allclose(ratios(bounded, X, pairs[:2]), [4, 0.25], atol=0.02)


@pytest.mark.parametrize("max_gain", [None, np.inf, 4, 1.05])
def test_fewest_rows(squares, max_gain, ratios):
    design = NuMax(0.1, objective="rank", max_gain=max_gain).fit(squares)
    found = design.certificate_
    assert np.abs(ratios(design, squares) - 1).max() <= 0.1
    assert len(design.components_) <= (17 if max_gain == 1.05 else 13)
    assert found.gain == pytest.approx(found.trace / 27.58, rel=0.003)
    assert found.gain <= (max_gain or np.inf)
    assert found.lower_bound is None


def test_fewest_rows_of_complex_labelled_data(ratios):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((220, 40)).view(complex) * 0.8 ** np.arange(20), np.arange(220) % 2
    convex, fewest = (
        NuMax(0.3, pairs="inter-class", objective=o).fit(X, y) for o in ("trace", "rank")
    )
    assert len(fewest.components_) < len(convex.components_)
    assert np.abs(ratios(fewest, X, np.argwhere(y[:, None] > y)) - 1).max() <= 0.3


def test_worst_case_objective(squares, ratios):
    design = NuMax(n_components=14, objective="worst").fit(squares)
    assert np.abs(ratios(design, squares) - 1).max() < 0.1  # 13 rows are known to reach it
    assert (
        design.certificate_.distortion
        < 0.6 * NuMax(n_components=14).fit(squares).certificate_.distortion
    )
    assert design.certificate_.gain <= 4


@pytest.mark.parametrize("each", [False, True])
def test_the_vote_kernel_matches_its_loss(each):
    rng = np.random.default_rng(0)
    (q, b, c), right, out = rng.random((3, 12)), rng.random(12), np.empty(12)

    def loss(t):
        d, r = (q + 2 * t * b + t * t * c).reshape(3, 4), right.reshape(3, 4)
        wanted = (r * d).sum(1) / r.sum(1) if each else -logsumexp(-d, 1, r)
        return (wanted + logsumexp(-d, 1)).sum()

    starts = np.arange(0, 13, 4)
    votes = np.exp(log_votes(q, b, c, 0.5, starts))
    first, second = vote_derivatives(votes, b, c, 0.5, starts, right, each, out)
    assert first == pytest.approx((loss(0.501) - loss(0.499)) / 0.002, rel=1e-4)
    assert second == pytest.approx((loss(0.501) - 2 * loss(0.5) + loss(0.499)) / 1e-6, rel=1e-4)
    assert first == pytest.approx(out @ (2 * b + c))


def test_candidates_have_their_own_distances_however_many_were_known():
    rng = np.random.default_rng(0)
    points = Points(rng.standard_normal((8, 3))[[*range(8), 0]])
    candidates = CandidateList()
    for size in (10, 60, 5, 200):
        pairs = rng.integers(9, size=(size, 2))
        candidates = candidates.replaced_by(points, pairs[:3], pairs[1:])
        wanted = np.unique(pairs[pairs[:, 0] % 8 != pairs[:, 1] % 8], axis=0)
        assert candidates.pairs.tolist() == wanted.tolist()
        steps = points.Z[wanted[:, 0]] - points.Z[wanted[:, 1]]
        assert candidates.distances == pytest.approx((steps**2).sum(axis=1))


def test_labels_and_boosting_lower_the_error(digits):
    X, y = digits

    def error(designer):
        Y = designer.fit(X[::2], y[::2]).transform(X)
        return 1 - KNeighborsClassifier(1).fit(Y[::2], y[::2]).score(Y[1::2], y[1::2])

    plain, boosted = error(NuMax(n_components=4)), error(NuMax(n_components=4, pairs="directional"))
    assert boosted < 0.7 * plain
    assert boosted < error(NuMax(n_components=4, pairs="directional", boost=0))


def test_boosting_within_delta_tightens_the_mistakes(digits, ratios):
    X, y = digits[0][:300], digits[1][:300]
    plain, boosted = (NuMax(0.5, pairs="inter-class", boost=b).fit(X, y) for b in (0, 1))
    Y = plain.transform(X)
    near = np.linalg.norm(Y[:, None] - Y, axis=2).argsort(1)[:, 1:6]
    pairs = np.c_[np.repeat(range(300), 5), near.ravel()]
    wrong = pairs[y[pairs[:, 0]] != y[pairs[:, 1]]]
    assert (
        np.abs(ratios(boosted, X, wrong) - 1).max()
        <= 0.25
        < np.abs(ratios(plain, X, wrong) - 1).max()
    )
    assert np.abs(ratios(boosted, X, np.argwhere(y[:, None] > y)) - 1).max() <= 0.5


def test_boosting_improves_retrieval(digits):
    base, queries = digits[0][::2], digits[0][1::2]
    true = cssim.nearest(base, queries, 5)[0]

    def recall(boost):
        design = NuMax(n_components=8, pairs="neighbors", boost=boost).fit(base)
        found = cssim.nearest(design.transform(base), design.transform(queries), 5)[0]
        return (found[:, :, None] == true[:, None]).sum() / true.size

    assert recall(None) > recall(0) + 0.02


@pytest.mark.parametrize("objective", ["trace", "worst"])
@pytest.mark.parametrize("pairs", ["directional", "neighbors"])
@pytest.mark.parametrize("n", [2, 5, 8])
def test_a_handful_of_points_gets_a_usable_design(n, pairs, objective):
    X = np.random.default_rng(n).standard_normal((n, 30))
    design = NuMax(n_components=min(n - 1, 4), pairs=pairs, objective=objective)
    assert 0.1 < design.fit(X, np.arange(n) % 2).certificate_.trace < 1e3


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_worst_case_fit_that_can_be_exact(seed):
    X = np.random.default_rng(seed).standard_normal((6, 30))
    X = np.vstack([X[:5], X[:2], X[0] + 1e-7 * X[5]])
    design = NuMax(n_components=4, objective="worst", pairs="neighbors").fit(X)
    assert design.certificate_.distortion < 0.05


@pytest.mark.parametrize("N", [32, 1000])
def test_a_worst_case_fit_on_noise_does_not_cycle(N):
    """L-BFGS-B on a 128-norm of all the distortions reaches 0.42, and least squares about 0.8."""
    X = np.random.default_rng(0).standard_normal((150, N))
    assert NuMax(n_components=12, objective="worst").fit(X).certificate_.distortion < 0.44


@pytest.mark.parametrize("M", [32, 48, 64])
def test_more_rows_keep_helping_retrieval(digits, M):
    X = digits[0] + np.random.default_rng(0).random(digits[0].shape) / 10
    base, queries = X[:700], X[700:1100]
    true = cssim.nearest(base, queries, 5)[0]

    def recall(design):
        found = cssim.nearest(design.transform(base), design.transform(queries), 5)[0]
        return (found[:, :, None] == true[:, None]).sum() / true.size

    ours = recall(NuMax(n_components=M, pairs="neighbors").fit(base))
    assert ours >= recall(cssim.PCA(M, on="points").fit(base)) - 0.003
    assert M < 64 or ours == 1


def test_boosting_stops_where_it_would_only_learn_noise():
    rng = np.random.default_rng(0)
    y = np.arange(1150) % 2
    X = rng.standard_normal((1150, 300))
    X[:, 0] = 4 * rng.standard_normal(1150)
    X[:, 1] = 3 * (2 * y - 1) * np.sign(X[:, 0]) + rng.standard_normal(1150)

    def accuracy(designer):
        Y = designer.fit(X[:150], y[:150]).transform(X)
        return KNeighborsClassifier(1).fit(Y[:150], y[:150]).score(Y[150:], y[150:])

    assert accuracy(NuMax(n_components=2, pairs="directional")) >= (
        accuracy(cssim.PCA(2, on="points")) - 0.01
    )


def test_more_rows_keep_lowering_the_distortion():
    train, test, rows = cssim.Disk().sample(600), cssim.Disk().sample(300, 1), [60, 100]
    ours, pca = (
        [cssim.distortion(design, test).mean for design in designer.sweep(train, rows=rows)]
        for designer in (NuMax(), cssim.PCA(rescale=True))
    )
    assert ours[1] < 0.4 * ours[0]
    assert ours[1] < 0.6 * pca[1]
