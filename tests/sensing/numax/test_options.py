"""How NuMax reads its parameters, and what every kind of fit owes to awkward data."""

import warnings

import numpy as np
import pytest

import cssim
from cssim import NuMax

pytestmark = pytest.mark.filterwarnings("error::cssim.DesignWarning")

X = np.random.default_rng(0).standard_normal((24, 8)) * 0.7 ** np.arange(8)
y = np.arange(24) % 2
PAIRS = np.c_[0:12, 12:24]
FITS = {
    "convex": {"delta": 0.3},
    "truncated convex": {"delta": 0.3, "n_components": 2},
    "fewest rows": {"delta": 0.3, "objective": "rank"},
    "rank-limited": {"n_components": 3, "boost": 0},
    "worst-case": {"n_components": 3, "objective": "worst"},
    "rank-limited, boosted": {"n_components": 3, "boost": 2},
}


def fit_and_warnings(options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        design = NuMax(**options).fit(X, y)
    return design, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("pairs", ["all", "inter-class", "neighbors", PAIRS])
@pytest.mark.parametrize(
    ("name", "value"),
    [("solver", "admm"), ("tol", 0.1), ("max_iter", 1), ("max_gain", 1.0), ("n_neighbors", 1)],
)
def test_a_parameter_that_is_named_as_unused_changes_nothing(kind, pairs, name, value):
    options = FITS[kind] | {"pairs": pairs}
    plain, quiet = fit_and_warnings(options)
    changed, messages = fit_and_warnings(options | {name: value})
    assert plain.description == kind
    assert not quiet
    named = any(f": {name} has no effect" in message for message in messages)
    same = np.array_equal(plain.components_, changed.components_)
    # A limit on the gain can be in force and yet never be reached.
    idle_limit = name == "max_gain" and kind in ("fewest rows", "worst-case") and not named
    assert named == same or idle_limit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 2, "objective": "rank"}, "0.2 was assumed"),
        ({"pairs": PAIRS, "sampling": "nearest"}, "sampling has no effect"),
        ({"pairs": "neighbors", "sampling": "uniform"}, "sampling has no effect"),
        ({"sampling": "nearest", "n_pairs": 30, "n_neighbors": 2}, "n_neighbors has no effect"),
        ({"n_components": 3, "pairs": "directional", "n_pairs": 30}, "n_pairs has no effect"),
        ({"delta": 0.3, "pairs": PAIRS, "bounds": [0.5, 1.5]}, "delta has no effect"),
    ],
)
def test_what_is_unused_or_assumed_is_named(options, message):
    with pytest.warns(cssim.DesignWarning, match=message):
        NuMax(**options).fit(X, y)


def test_a_sweep_warns_once():
    with pytest.warns(cssim.DesignWarning, match="tol has no effect") as caught:
        NuMax(tol=0.1).sweep(X, rows=[2, 3, 4])
    assert len(caught) == 1


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("pairs", ["inter-class", "directional"])
@pytest.mark.parametrize("n", [30, 230])
def test_equal_signals_in_two_classes_are_skipped_and_counted(kind, pairs, n, ratios):
    signals = np.random.default_rng(1).random((n, 4))
    signals[:6] = 0
    labels = np.arange(n) % 2
    design = NuMax(pairs=pairs, **FITS[kind]).fit(signals, labels)
    found = design.certificate_
    assert found.converged
    assert found.n_skipped == 9
    assert "skipped 9 pairs" in str(found)
    if kind in ("convex", "fewest rows"):
        between = ratios(design, signals, np.argwhere(labels[:, None] > labels))
        within = ratios(design, signals, np.argwhere(np.triu(labels[:, None] == labels, 1)))
        limited_above = within if pairs == "directional" else between
        assert between.min() >= 0.7
        assert limited_above.max() <= 1.3
        assert found.n_secants == len(between) + (len(within) if pairs == "directional" else 0)


@pytest.mark.parametrize("pairs", ["all", "inter-class", "directional"])
def test_boosting_within_delta_skips_equal_signals_too(pairs):
    signals = np.vstack([np.zeros((4, 8)), X[4:] / 3])
    assert NuMax(0.4, pairs=pairs, boost=2).fit(signals, y).certificate_.converged


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("pairs", ["all", "directional", "neighbors"])
def test_units_and_offset_change_no_fit(kind, pairs):
    def distortion(signals):
        return cssim.distortion(NuMax(pairs=pairs, **FITS[kind]).fit(signals, y), X).mean

    expected = distortion(X)
    for changed in (1e-9 * X, 200 * X + 1024, 1e12 * (X - 50 * np.arange(8))):
        assert distortion(changed) == pytest.approx(expected, rel=0.02)


def test_a_boosted_fit_does_not_amplify_rounding():
    rng = np.random.default_rng(2)
    labels = np.arange(400) % 40
    signals = rng.standard_normal((400, 12)) + 2 * rng.standard_normal((40, 12))[labels]
    designer = NuMax(n_components=3, pairs="directional", boost=1)
    expected = designer.fit(signals, labels).components_
    found = designer.fit(signals / 1e4 - 0.3, labels).components_
    np.testing.assert_allclose(found, expected, atol=1e-3)
