import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cssim
from cssim.signals.base import Samples, SignalModel
from cssim.study.estimates import intervals
from cssim.study.estimates.rows_needed import rows_needed
from cssim.study.estimates.variance import Chunk
from cssim.tasks.base import Metric, Task
from cssim.tasks.distortion import SecantDistortion


def estimate(kind, *arrays, **options):
    chunk = Chunk(*arrays)
    return intervals.estimate(Metric("m", kind, **options), lambda: [chunk])


def difference(kind, first, second, groups=None, **options):
    pair = Chunk(first, groups), Chunk(second, groups)
    return intervals.difference(Metric("m", kind, **options), lambda: [pair])


def share_covered(estimates, truth):
    return np.mean([low <= truth <= high for _, low, high, _ in estimates])


def test_independent_trials_get_students_interval():
    values = np.random.default_rng(0).standard_normal(30)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate("mean", values)[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("errors", [0, 7, 500, 1000])
def test_rates_get_wilsons_interval_which_never_has_zero_width(errors):
    _, low, high, _ = estimate("rate", np.arange(1000) < errors)
    expected = stats.binomtest(errors, 1000).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(expected), rel=2e-3) and high > low


def test_repeating_a_finite_test_set_adds_no_precision():
    items = np.arange(5000)[:, None] % 50
    for values in (items[:, 0] < 10, items[:, 0] < 0):
        once = estimate("rate", values[:50])
        again = estimate("rate", values, None, items)
        assert again[:3] == pytest.approx(once[:3], rel=0.01)


@given(st.integers(1, 199), st.floats(-1e6, 0), st.integers(0, 99))
def test_cuts_offsets_and_missing_values_change_nothing(cut, offset, seed):
    rng = np.random.default_rng(seed)
    values, groups, items = (
        rng.standard_normal(200),
        np.arange(200) % 7,
        rng.integers(30, size=(200, 2)),
    )
    whole = estimate("mean", values, groups, items)
    parts = [Chunk(values[p] + offset, groups[p], items[p]) for p in (slice(cut), slice(cut, None))]
    parts.append(Chunk(np.full(3, np.nan), groups[:3], items[:3]))
    assert np.subtract(intervals.mean(lambda: parts), [offset] * 3 + [0]) == pytest.approx(
        whole, abs=1e-7
    )


def test_coverage_for_secants_that_share_points_and_matrices():
    rng, groups, means, rates, quantiles = (
        np.random.default_rng(0),
        np.arange(2000) % 25,
        [],
        [],
        [],
    )
    for _ in range(400):
        first = rng.integers(100, size=2000)
        items = np.stack([first, (first + rng.integers(1, 100, 2000)) % 100], axis=1)
        values = rng.standard_normal(100)[items].sum(axis=1) + 0.5 * rng.standard_normal(25)[groups]
        values = (values + rng.standard_normal(2000)) / np.sqrt(3.25)
        means.append(estimate("mean", values, groups, items))
        rates.append(estimate("rate", values > 1, groups, items))
        quantiles.append(estimate("quantile", values, groups, items, level=0.9))
    assert 0.92 <= share_covered(means, 0) <= 0.98
    assert 0.92 <= share_covered(rates, stats.norm.sf(1)) <= 0.98
    assert 0.92 <= share_covered(quantiles, stats.norm.ppf(0.9)) <= 0.99


class White(SignalModel):
    shape = (4,)

    def draw(self, n, rng):
        return Samples(rng.standard_normal((n, 4)))


class Stretch(SecantDistortion):
    def metrics(self, model):
        return [Metric("distortion"), Metric("stretched", "rate")]

    def score(self, sensor, prepared, trials):
        secants = trials.signals.X - trials.partners.X
        lengths = ((secants @ sensor.matrix.T) ** 2).sum(axis=1) / (secants**2).sum(axis=1)
        return {"distortion": abs(lengths - 1), "stretched": lengths > 1.5}


def test_coverage_of_whole_studies_with_redrawn_matrices_and_adaptive_stopping():
    table = cssim.run(
        {
            "signal": White(),
            "train": 2,
            "sensing": "gaussian",
            "measurements": 2,
            "task": Stretch(),
            "trials": {"min": 150, "max": 600, "precision": 0.15},
            "draws": 30,
            "sweep": {"seed": range(300)},
            "pictures": [],
        },
        jobs=1,
    ).table
    assert set(table.trials) == {150, 300, 600}
    # Two Gaussian rows give a unit secant an exponential squared length.
    for metric, truth in {"distortion": 2 / np.e, "stretched": np.exp(-1.5)}.items():
        rows = table[table.metric == metric]
        share = ((rows.low <= truth) & (truth <= rows.high)).mean()
        print(metric, share)
        assert 0.92 <= share <= 0.98


class Shrink(Task):
    """Answer each signal less a share of it that falls with M, and half of them with silence."""

    def metrics(self, model):
        return [
            Metric("snr_db", "ratio", higher_is_better=True, shown_as="decibels"),
            Metric("nmse", "ratio"),
            Metric("prdn", "ratio", shown_as="percent_root"),
        ]

    def score(self, sensor, prepared, trials):
        X = trials.signals.X
        energy = np.where(X[:, 0] > 0, X[:, 1] ** 2, 0)
        error = X[:, 2] ** 2 / 2 * 10.0 ** (1 - len(sensor.matrix))
        return dict.fromkeys(["nmse", "prdn", "snr_db"], np.c_[error, energy])


def test_a_study_pools_a_ratio_and_shows_it_in_other_units():
    results = cssim.run(
        {
            "signal": White(),
            "train": 2,
            "sensing": ["gaussian", "rademacher"],
            "measurements": [1, 2, 4],
            "task": Shrink(),
            "trials": {"min": 500, "max": 64_000, "precision": 0.1},
            "target": {"snr_db": 15, "nmse": 10**-1.5},
            "pictures": [],
        },
        jobs=1,
    )
    table = results.table.query("sensing == 'gaussian'").set_index("metric")
    nmse, prdn, snr = (
        table.loc[name, ["mean", "low", "high"]].to_numpy() for name in ("nmse", "prdn", "snr_db")
    )
    assert nmse[:, 0] == pytest.approx([1, 0.1, 0.001], rel=0.15)
    assert prdn == pytest.approx(100 * np.sqrt(nmse))
    assert snr == pytest.approx(-10 * np.log10(nmse[:, [0, 2, 1]]))
    assert len(set(table.trials)) == 1 and table.trials.max() < 64_000  # 0 dB stops too.
    assert set(results.needed.M) == {3}
    assert set(results.comparisons.metric) == {"snr_db", "nmse"}
    assert not results.comparisons.difference.any()


def test_a_ratio_is_a_sum_over_a_sum_and_an_exact_recovery_is_finite():
    trials = np.array([[1, 0], [2, 10], [3, 30], [np.nan, 5], [7, np.nan]])
    found = estimate("ratio", trials)
    assert (found.value, found.n) == (0.15, 3)
    perfect = estimate("ratio", np.c_[np.zeros(5), np.ones(5)], shown_as="decibels")
    assert perfect[:3] == pytest.approx([313.07] * 3, abs=0.01)
    assert estimate("ratio", np.zeros((5, 2))).n == 0


def test_equal_rare_failures_get_the_exact_poisson_interval():
    for count in (0, 1, 5):
        _, low, high, n = estimate("mean", 1.0 * (np.arange(100_000) < count), failure=1)
        assert low * n == pytest.approx(stats.gamma.ppf(0.025, count) if count else 0, rel=1e-3)
        assert high * n == pytest.approx(stats.gamma.isf(0.025, count + 1), rel=1e-3)


def test_a_paired_difference_of_means_is_the_paired_t_interval():
    first, second = np.random.default_rng(0).standard_normal((2, 30))
    first[0] = second[1] = np.nan
    expected = stats.ttest_rel(first[2:], second[2:]).confidence_interval()
    assert difference("mean", first, second)[1:] == pytest.approx((*expected, 28))


def test_rounding_errors_of_exact_recoveries_decide_no_comparison():
    errors = np.c_[np.full(200, 1e-31), np.ones(200)]
    _, low, high, _ = difference("ratio", errors, errors * [3, 1], failure=1)
    assert low < -0.01 and high > 0.01


def test_coverage_of_ratios_with_loud_and_silent_signals_tested_again_and_again():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 25
    items = rng.permutation(600)[:, None] % 200
    ratios, gains = [], []
    for _ in range(400):
        energy = (rng.exponential(size=200) ** 2 * (rng.random(200) < 0.5))[items[:, 0]]  # mean 1
        matrices = rng.gamma(4, 1 / 4, 25)[groups]
        first = np.c_[(0.1 * energy + 0.05) * matrices * rng.exponential(size=600), energy]
        second = np.c_[0.05 * energy + 0.01 * rng.exponential(size=600), energy]
        ratios.append(estimate("ratio", first, groups, items))
        pair = Chunk(first, groups, items), Chunk(second, groups, items)
        gains.append(
            intervals.difference(Metric("m", "ratio", shown_as="decibels"), lambda p=pair: [p])
        )
    assert 0.92 <= share_covered(ratios, 0.15) <= 0.995
    assert 0.92 <= share_covered(gains, -10 * np.log10(0.15 / 0.06)) <= 0.995


def resampled_studies(values, n, rng):
    """Yield studies of n trials over 50 matrices, drawn from the trials of many matrices."""
    groups = np.arange(n) % 50
    for _ in range(300):
        matrices = rng.integers(len(values), size=50)[groups]
        yield values[matrices, rng.integers(values.shape[1], size=n)], groups


@pytest.mark.parametrize("M", [16, 24, 32])
def test_coverage_of_the_error_of_omp_at_200_trials(M):
    rng = np.random.default_rng(M)
    signals = cssim.Sparse(cssim.Identity(64), 4).sample(8000, 0).reshape(400, 20, 64)
    errors = np.empty((400, 20, 2))
    for X, error in zip(signals, errors, strict=True):
        Phi = rng.standard_normal((M, 64))
        error[:, 0] = ((cssim.omp(Phi, X @ Phi.T, 4).coef - X) ** 2).sum(axis=1)
        error[:, 1] = (X**2).sum(axis=1)
    studies = resampled_studies(errors, 200, rng)
    found = [estimate("ratio", *study, failure=1) for study in studies]
    share = share_covered(found, errors[..., 0].sum() / errors[..., 1].sum())
    print(f"nmse of OMP, M = {M}: {share:.1%}")
    assert share >= 0.92


@pytest.mark.parametrize("design", ["pca", "gaussian"])
@pytest.mark.parametrize("n", [200, 1000])
def test_coverage_of_distortion_on_a_short_pulse(design, n):
    rng = np.random.default_rng(0)
    pulse = cssim.Pulse(size=32)
    secants = (pulse.sample(50_000, 1) - pulse.sample(50_000, 2)).reshape(500, 100, 32)
    secants /= np.linalg.norm(secants, axis=2, keepdims=True)
    Phi = rng.standard_normal((500, 8, 32)) / np.sqrt(8)
    if design == "pca":
        Phi = cssim.PCA(8).fit(pulse.sample(200, 3)).components_
    values = abs(((secants @ Phi.mT) ** 2).sum(axis=2) - 1)
    means, tails = [], []
    for trials, groups in resampled_studies(values, n, rng):
        if design == "pca":
            trials, groups = rng.choice(values.ravel(), n), None
        means.append(estimate("mean", trials, groups, failure=1))
        tails.append(estimate("quantile", trials, groups, level=0.99))
    shares = share_covered(means, values.mean()), share_covered(tails, np.quantile(values, 0.99))
    open_ended = np.mean([tail.high == np.inf for tail in tails])
    print(f"{design}, {n}: mean {shares[0]:.1%}, q99 {shares[1]:.1%}, open {open_ended:.0%}")
    assert min(shares) >= 0.92
    if design == "pca":  # 200 trials lie below the 99th percentile altogether in 13% of studies.
        assert open_ended == (n == 200)


@given(st.integers(1, 99), st.integers(0, 99))
def test_a_rate_that_equals_its_target_reaches_it(errors, seed):
    wrong = np.random.default_rng(seed).permutation(100) < errors
    tenths = np.full(100, 0.1) * errors / 10
    for kind, values in [("rate", wrong), ("mean", tenths), ("ratio", np.c_[tenths, np.ones(100)])]:
        curve = np.array([estimate(kind, values)[:3]])
        for higher_is_better in (False, True):
            assert rows_needed(np.array([7]), curve, errors / 100, higher_is_better)[0] == 7


def test_rows_needed():
    rows, mean = np.array([10, 20, 30, 40]), np.array([1, 0.1, 0.01, 0.001])
    curve = np.stack([mean, mean / 2, mean * 2], axis=1)
    assert rows_needed(rows, curve, 10**-1.5, False) == (25, 21, 30)
    assert rows_needed(rows, curve, 0.01, False) == (30, 21, 40)
    assert rows_needed(rows, curve, 5, False) == (10, 1, 10)
    assert rows_needed(rows, 1 - curve[:, [0, 2, 1]], 0.55, True) == (17, 11, 20)
    M, low, high = rows_needed(rows, curve, 1e-5, False)
    assert np.isnan(M) and (low, high) == (41, np.inf)


def test_one_trial_no_trial_and_infinite_values_claim_no_interval():
    for values in ([3.0], [np.nan], [1.0, np.inf]):
        found = estimate("mean", np.array(values))
        assert np.isnan([found.low, found.high]).all()
