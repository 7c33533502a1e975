import json
import time
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cssim import InputError
from cssim.cli import reference
from cssim.cli.json_schema import json_schema
from cssim.study.run import plan_study
from cssim.study.scenario import yaml_tree
from cssim.study.scenario.catalogue import load_catalogue
from cssim.study.scenario.schema import Range
from cssim.study.scenario.shipped import shipped
from cssim.study.scenario.sweep import read_settings

BASE = """\
signal: {kind: file, path: data.npy}
sensing: [gaussian]
measurements: [2, 4]
task: distortion
"""
TINY = {"signal": np.eye(8), "sensing": "gaussian", "measurements": 2, "task": "distortion"}


@pytest.mark.parametrize("name", ["695e0514", "007", "no", "1.10", "2024-01-01", "true", "null"])
def test_a_name_stays_text_and_an_exponent_is_a_number(scenario_file, name):
    text = BASE.replace("[gaussian]", f"[{{kind: NuMax, delta: 1e-1, label: {name}}}]")
    [setting] = read_settings(scenario_file(f"name: {name}\n{text}"))
    assert setting.scenario.name == setting.entries[0].label == name
    assert setting.scenario.sensing[0].given == {"delta": 0.1}


def test_windows_files_letter_case_and_awkward_paths(scenario_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mes données").mkdir()
    (tmp_path / "data.npy").rename(tmp_path / "mes données" / "a b.npy")
    for path in ("~/mes données/a b.npy", "mes données/a b.npy", r"mes données\a b.npy"):
        text = BASE.replace("data.npy", path).replace("gaussian", "Sparse-Random")
        plan = plan_study(scenario_file("\ufeff" + text.replace("\n", "\r\n") + "trials: 1e3"))
        assert plan.signals == ["40 signals of 8: 20 to train on, 20 held out"]
        assert plan.points[0].checkpoints == [1000]


def test_all_errors_come_at_once_with_line_and_nearest_name(scenario_file):
    path = scenario_file("""
        signal: {kind: file, path: absent.npy}
        sensing:
          - gausian
          - kind: pca
            rescal: true
            on: point
        measurments: [2]
        task: distortion
        trials: many
        seed: 1
        seed: 2
        train: true
        draws: 0
    """)
    with pytest.raises(InputError) as error:
        read_settings(path)
    lines = {int(line.split(":")[1]): line for line in str(error.value).splitlines()}
    expected = {
        1: "there is no file",
        3: "did you mean 'gaussian'",
        5: "did you mean 'rescale'",
        6: "did you mean 'points'",
        7: "did you mean 'measurements'",
        9: "expected a whole number",
        11: "'seed' is repeated",
        12: "not True",
        13: "draws must be a whole number in [1, 100000], not 0",
    }
    assert lines.keys() == expected.keys()
    assert all(line.startswith(str(path)) and expected[k] in line for k, line in lines.items())


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12))
WIDE = "{start: 1, stop: 1000}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 300_000, "250,000 bytes"),
        (BOMB, "200,000 values"),
        ("a: " + "[" * 50_000, "32 levels"),
        ("a: &a [*a]", "32 levels"),
        (BASE + f"sweep: {{seed: {WIDE}, train: {WIDE}}}", "1,000,000 points"),
        (BASE.replace("[2, 4]", "{start: 1, stop: 1e12}"), "limit of 50,000"),
        (BASE + "trials: 1e12", "100000000"),
        (BASE.replace("file, path: data.npy", "disk") + "train: 1e8", "204.8 GB"),
        ("signal: !!python/object/apply:os.getcwd []", "not allowed"),
        ("signal: [", "not valid YAML"),
        ("", "a scenario is a mapping"),
    ],
    ids=range(11),
)
def test_limits_are_refused_at_once_with_the_figure(scenario_file, text, message):
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        plan_study(scenario_file(text))
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"measurements": [2, 9]}, "M = 9 is above the signal length N = 8"),
        ({"measurements": None}, "how many rows"),
        ({"sensing": [{"kind": "numax", "delta": 1.5}]}, r"delta must be a number in \(0, 1\)"),
        ({"sensing": [{"kind": "pca", "n_components": 3}]}, "M comes from measurements"),
        ({"sensing": ["gaussian", "Gaussian"]}, "two designs are called"),
        ({"sensing": "elad"}, "this signal model has none"),
        ({"sensing": []}, "at least one design"),
        ({"task": "classify"}, "label"),
        ({"noise": {"snr_db": 3}}, "noise has no effect"),
        ({"task": "reconstruct", "noise": {"bits": 0}}, "bits must be"),
        ({"train": 7}, "leave 1 of 8"),
        ({"train": 9}, "more than the 8"),
        ({"test": np.eye(5)}, "5 values, not 8"),
        ({"signal": np.full((9, 4), np.nan)}, "NaN"),
        ({"target": {"distorsion": 0.1}}, "did you mean 'distortion'"),
        ({"sweep": {"sensing.pca.on": ["points"]}}, "has no 'pca'"),
        ({"sweep": {"trails": [5]}}, "did you mean 'trials'"),
        ({"sweep": {"seed": []}}, "one or more values"),
        ({"sweep": {"measurements": [1, 2]}}, "cannot be swept"),
        ({"trials": {"min": 9, "max": 3}}, "above max"),
        ({"compare": [["gaussian", "pca"]]}, "no design 'pca'"),
        ({"sensing": object()}, "expected a Designer"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_work(change, message):
    with pytest.raises(InputError, match=message):
        plan_study(TINY | change)


def test_sweeps_and_overrides_reach_any_key():
    scenario = TINY | {
        "sensing": [{"kind": "pca", "label": "v1.2"}, "pca"],
        "sweep": {"sensing.v1.2.rescale": [False, True], "sensing.*.n_pairs": [5], "seed": [1, 2]},
    }
    settings = read_settings(scenario, ["seed=7", "trials.max=900", "sensing.1.on=points"])
    assert [[spec.given for spec in setting.scenario.sensing] for setting in settings] == [
        [{"rescale": rescale, "n_pairs": 5}, {"on": "points", "n_pairs": 5}]
        for rescale in (False, True)
    ]
    assert {(s.scenario.seed, s.scenario.trials.max) for s in settings} == {(7, 900)}


def test_merge_keys(scenario_file):
    sensing = "[&a {kind: pca, on: points}, {<<: *a, label: b, rescale: true}]"
    [setting] = read_settings(scenario_file(BASE.replace("[gaussian]", sensing)))
    assert setting.scenario.sensing[1].given == {"on": "points", "rescale": True}


@given(st.integers(-50, 50), st.integers(1, 20), st.integers(0, 30))
def test_a_range_includes_its_stop_without_rounding_errors(start, step, count):
    values = Range(start / 10, (start + count * step) / 10, step / 10).values()
    assert values == [(start + k * step) / 10 for k in range(count + 1)]


KEYS = "signal sensing sensing.0 task measurements noise trials sweep target compare seed test"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | st.sampled_from(["", "pca"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["kind", "label", "start", "stop", "min", "seed"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("key", KEYS.split())
@given(value=VALUES)
def test_any_value_gives_a_plan_or_an_input_error(key, value):
    try:
        assert plan_study(TINY, {key: value}).points
    except InputError as error:
        assert str(error)


def test_the_json_schema_takes_the_shipped_scenarios_and_refuses_faults():
    schema = json.loads(json.dumps(json_schema(load_catalogue())))
    validator = jsonschema.Draft202012Validator(schema)
    for path in shipped().values():
        validator.validate(yaml_tree.read_file(path)[0].plain())
    good = yaml_tree.read_text(BASE, "base")[0].plain()
    for fault in ({"trails": 1}, {"task": "dance"}, {"sensing": [{"kind": "pca", "on": 1}]}):
        assert not validator.is_valid(good | fault)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "reference.md"
    assert page.read_text("utf-8") == reference.reference_page(), (
        "run: cssim schema --markdown > docs/reference.md"
    )


def test_text_from_a_web_page_or_a_mac(scenario_file, tmp_path):
    rest = "sensing: gaussian\nmeasurements: 2\ntask: distortion\n"
    with pytest.raises(InputError, match="no-break spaces"):
        read_settings(scenario_file("seed:\xa01\nsignal: digits\n" + rest))
    (tmp_path / "data.npy").rename(tmp_path / "cafe\u0301.npy")
    [setting] = read_settings(scenario_file("signal: {kind: file, path: caf\xe9.npy}\n" + rest))
    assert setting.scenario.signal.given["path"].is_file()
