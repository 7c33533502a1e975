"""Studies that search for M, keep a reserve, and give verdicts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cssim
from cssim.study.run import plan_study

pytestmark = pytest.mark.usefixtures("no_figures")

#: Under these spreads, the best linear estimate from M rows leaves the energy of all but M axes.
SPREADS = 0.8 ** np.arange(24)
BEST_NMSE = 1 - np.cumsum(SPREADS**2) / np.sum(SPREADS**2)


def gaussian_signals(n, spreads=SPREADS):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((len(spreads), len(spreads))))[0]
    return rng.standard_normal((n, len(spreads))) * spreads @ rotation


@pytest.fixture
def linear():
    return {
        "signal": gaussian_signals(3000),
        "sensing": [{"kind": "pca", "on": "points"}, "gaussian"],
        "task": {"kind": "reconstruct", "solver": "lmmse"},
        "measurements": "auto",
        "draws": 10,
        "target": {"nmse": 0.015},
    }


def test_auto_finds_the_closed_form_and_what_a_full_grid_finds(linear):
    found = cssim.run(linear)
    grid = cssim.run(linear | {"measurements": list(range(1, 25))})
    assert found.needed.M[0] == 1 + np.argmax(BEST_NMSE <= 0.015)
    assert found.needed.equals(grid.needed)
    assert len(found.record["points"]) < len(grid.record["points"]) / 3


def test_auto_serves_each_target_and_setting_and_leaves_sized_designs_alone(linear):
    linear["sensing"].append({"kind": "orthonormal", "n_components": 20})
    linear["target"] |= {"median_error": 0.3}
    linear["sweep"] = {"noise.snr_db": [25, 60]}
    found = cssim.run(linear)
    needed = found.needed.set_index(["sensing", "noise.snr_db", "metric"]).M
    assert needed["gaussian", 25, "nmse"] > needed["gaussian", 60, "nmse"]
    assert needed["pca", 60, "nmse"] > needed["pca", 60, "median_error"]
    assert set(found.table.M[found.table.sensing == "orthonormal"]) == {20}
    assert len(found.verdicts) == 4
    assert found.verdicts[0]["sentence"].startswith("With SNR = 25 dB: use the pca design")


def test_auto_finds_the_phase_transition_of_basis_pursuit():
    study = {
        "signal": {
            "kind": "sparse",
            "dictionary": {"kind": "identity", "size": 100},
            "sparsity": 10,
        },
        "sensing": "gaussian",
        "task": {"kind": "reconstruct", "solver": "basis_pursuit"},
        "measurements": "auto",
        "trials": 200,
        "target": {"success": 0.5},
    }
    # The statistical dimension of the l1 descent cone is 32.9 here (Amelunxen and others).
    assert 31 <= cssim.run(study).needed.M[0] <= 35


def test_the_verdict_states_the_saving_over_the_random_design(linear):
    found = cssim.run(linear | {"measurements": "race"})
    pca, gaussian = found.needed.M
    [verdict] = found.verdicts
    assert (verdict["sensing"], verdict["M"]) == ("pca", pca)
    saving = (
        f"{1 - pca / gaussian:.0%} fewer than the best random design (gaussian, {gaussian:.0f})"
    )
    assert saving in verdict["sentence"]


def test_where_nothing_can_be_learned_the_random_design_is_preferred(linear):
    white = {"signal": gaussian_signals(2000, np.ones(16)), "target": {"nmse": 0.47}}
    [verdict] = cssim.run(linear | white | {"measurements": "race"}).verdicts
    assert (verdict["sensing"], verdict["M"]) == ("gaussian", 9)
    assert verdict["remarks"] == ["It ties with pca, and is preferred as the simpler design."]


def test_a_target_below_the_noise_is_reported_with_the_best_that_was_reached(linear):
    found = cssim.run(linear | {"noise": {"snr_db": 5}, "measurements": "race"})
    [verdict] = found.verdicts
    table = found.table[found.table.metric == "nmse"].set_index(["sensing", "M"])
    named = table.loc[verdict["sensing"], verdict["M"]]
    assert not verdict["reached"]
    assert named["mean"] <= table.high[table["mean"].idxmin()]
    assert verdict["sentence"].startswith("No design meets nmse <= 0.015 with up to 24 rows")
    assert f"reaches {named['mean']:.3g}" in verdict["sentence"]


def test_a_search_resumes_and_is_the_same_in_a_pool(linear, tmp_path):
    study = linear | {"measurements": "race", "reserve": 0.5}
    first = cssim.run(study, tmp_path, jobs=1)
    again = cssim.run(study, tmp_path)
    pooled = cssim.run(study, jobs=2)
    assert again.record["computed"] == 0
    assert first.verdicts == again.verdicts == pooled.verdicts
    assert first.table.equals(pooled.table)


def test_a_search_goes_round_a_point_that_fails(linear, plugin):
    study = linear | {"plugins": [str(plugin)], "sensing": [{"kind": "axes", "fail_at": 4}, "pca"]}
    with pytest.warns(UserWarning, match="no design today"):
        found = cssim.run(study)
    assert found.verdicts[0]["sensing"] == "pca"
    assert found.needed.M.notna().all()


def test_a_search_starts_at_the_fewest_rows_that_the_hardware_allows(linear):
    study = linear | {"hardware": {"kind": "sparse", "ones": 6}, "target": {"nmse": 0.9}}
    assert list(cssim.run(study).needed.M) == [6, 6]


def test_the_reserve_plays_no_part_in_the_choice():
    digits = cssim.Digits().population
    study = {
        "signal": cssim.Dataset(digits.X, digits.labels),
        "sensing": ["pca", "gaussian"],
        "task": "classify",
        "measurements": "race",
        "reserve": 0.5,
        "target": {"error_rate": 0.1},
    }
    reserved = plan_study(study).points[0].source.test_parts(0)[1]
    wrong = digits.labels.copy()
    wrong[reserved] = (wrong[reserved] + 1) % 10
    true = cssim.run(study)
    misled = cssim.run(study | {"signal": cssim.Dataset(digits.X, wrong)})
    assert misled.table.equals(true.table)
    assert misled.verdicts[0]["score"]["value"] > 0.9
    assert "misses the target" in misled.verdicts[0]["remarks"][0]
    found = true.winner.decode(true.winner.design.transform(digits.X[reserved]))
    score = true.verdicts[0]["score"]
    assert (score["value"], score["n"]) == (
        np.mean(found != digits.labels[reserved]),
        len(reserved),
    )


def parts_of(signal, reserve):
    study = {"signal": signal, "sensing": "gaussian", "measurements": 1, "task": "reconstruct"}
    source = plan_study(study | {"reserve": reserve, "target": {"nmse": 1}}).points[0].source
    return source.train(0), *(source.pool[part] for part in source.test_parts(0))


@given(st.integers(0, 99), st.floats(0.1, 0.9))
def test_no_copy_of_a_signal_is_in_two_parts(seed, reserve):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((100, 4))[rng.integers(100, size=200)]
    train, chosen, reserved = ({tuple(x) for x in part.X} for part in parts_of(X, reserve))
    assert chosen and reserved
    assert not (train & chosen or train & reserved or chosen & reserved)


@pytest.mark.parametrize("as_rows", [False, True])
def test_no_window_reaches_into_the_reserved_stretch(as_rows):
    samples = np.random.default_rng(0).standard_normal(1000)
    windows = np.lib.stride_tricks.sliding_window_view(samples, 8)
    train, chosen, reserved = parts_of(windows if as_rows else cssim.Recording(samples, 8), 0.5)
    assert train.starts.max() + 8 <= chosen.starts.min()
    assert chosen.starts.max() + 8 <= reserved.starts.min()


def test_an_endless_model_reserves_other_signals_and_other_noise(study):
    study |= {"sensing": "axes", "measurements": 2, "reserve": 0.5, "target": {"noise": 10}}
    found = cssim.run(study)
    chosen = found.table.set_index("metric")["mean"]
    assert found.verdicts[0]["score"]["value"] != chosen["noise"]
    first = cssim.run(study | {"target": {"first": 10}})
    assert first.verdicts[0]["score"]["value"] != chosen["first"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": None}, "auto needs a target"),
        ({"target": None, "measurements": 4, "reserve": 0.5}, "reserve: 0.5 needs a target"),
        ({"reserve": 0.5, "repeats": 2}, "repeats would train on the reserved signals"),
        ({"reserve": 0.5, "train": 2999}, "too few to reserve"),
        ({"measurements": "atuo"}, "auto"),
    ],
)
def test_a_search_or_reserve_that_cannot_work_is_refused(linear, change, message):
    with pytest.raises(cssim.InputError, match=message):
        cssim.run(linear | change)
