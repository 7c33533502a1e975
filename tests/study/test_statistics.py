import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cssim
from cssim.signals.base import Samples, SignalModel
from cssim.study.estimates import intervals as statistics
from cssim.study.estimates.intervals import Chunk
from cssim.tasks.base import Metric
from cssim.tasks.distortion import SecantDistortion, _squared_lengths


def share_covered(estimates, truth):
    return np.mean([low <= truth <= high for _, low, high, _ in estimates])


def test_independent_trials_get_students_interval():
    values = np.random.default_rng(0).standard_normal(30)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.mean([Chunk(values)])[1:3] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("errors", [0, 7, 500, 1000])
def test_rates_get_wilsons_interval_which_never_has_zero_width(errors):
    _, low, high, _ = statistics.rate([Chunk(np.arange(1000) < errors)])
    expected = stats.binomtest(errors, 1000).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(expected), rel=2e-3) and high > low


def test_repeating_a_finite_test_set_adds_no_precision():
    items = np.arange(5000)[:, None] % 50
    for values in (items[:, 0] < 10, items[:, 0] < 0):
        once = statistics.rate([Chunk(values[:50])])
        again = statistics.rate([Chunk(values, items=items)])
        assert again[:3] == pytest.approx(once[:3], rel=0.01)


@given(st.integers(1, 199), st.floats(-1e6, 1e6), st.integers(0, 99))
def test_cuts_offsets_and_missing_values_change_nothing(cut, offset, seed):
    rng = np.random.default_rng(seed)
    values, groups, items = (
        rng.standard_normal(200),
        np.arange(200) % 7,
        rng.integers(30, size=(200, 2)),
    )
    whole = statistics.mean([Chunk(values, groups, items)], signed=True)
    parts = [Chunk(values[p] + offset, groups[p], items[p]) for p in (slice(cut), slice(cut, None))]
    parts.append(Chunk(np.full(3, np.nan), groups[:3], items[:3]))
    assert np.subtract(statistics.mean(parts, signed=True), [offset] * 3 + [0]) == pytest.approx(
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
        means.append(statistics.mean([Chunk(values, groups, items)]))
        rates.append(statistics.rate([Chunk(values > 1, groups, items)]))
        quantiles.append(statistics.quantile(lambda v=values, i=items: [Chunk(v, groups, i)], 0.9))
    assert 0.92 <= share_covered(means, 0) <= 0.98
    assert 0.92 <= share_covered(rates, stats.norm.sf(1)) <= 0.98
    assert 0.92 <= share_covered(quantiles, stats.norm.ppf(0.9)) <= 0.98


class White(SignalModel):
    shape = (4,)

    def draw(self, n, rng):
        return Samples(rng.standard_normal((n, 4)))


class Stretch(SecantDistortion):
    def metrics(self, model):
        return [Metric("distortion"), Metric("stretched", "rate")]

    def score(self, sensor, prepared, trials):
        lengths = _squared_lengths(sensor.matrix, trials)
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


def test_rows_needed():
    rows, mean = np.array([10, 20, 30, 40]), np.array([1, 0.1, 0.01, 0.001])
    curve = np.stack([mean, mean / 2, mean * 2], axis=1)
    assert statistics.rows_needed(rows, curve, 10**-1.5, False) == (25, 21, 30)
    assert statistics.rows_needed(rows, curve, 0.01, False) == (30, 21, 40)
    assert statistics.rows_needed(rows, curve, 5, False) == (10, 1, 10)
    assert statistics.rows_needed(rows, 1 - curve[:, [0, 2, 1]], 0.55, True) == (17, 11, 20)
    M, low, high = statistics.rows_needed(rows, curve, 1e-5, False)
    assert np.isnan(M) and (low, high) == (41, np.inf)


def test_one_trial_no_trial_and_infinite_values_claim_no_interval():
    for values in ([3.0], [np.nan], [1.0, np.inf]):
        found = statistics.estimate("mean", lambda values=values: [Chunk(np.array(values))])
        assert np.isnan([found.low, found.high]).all()
