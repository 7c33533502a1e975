import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA, FactorAnalysis, KernelPCA
from sklearn.random_projection import GaussianRandomProjection

import cssim
from cssim.signals.dataset import Dataset
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.report.write import redraw
from cssim.study.scenario.adapters import Transformer
from cssim.study.storage.database import Database
from cssim.study.storage.store import Store
from cssim.study.trials import fit_job as fits
from cssim.study.trials.data import Source

pytestmark = pytest.mark.usefixtures("no_figures")
DATA = np.random.default_rng(0).standard_normal((60, 6)) * np.arange(1, 7)
SECANTS = {"signal": DATA, "measurements": [2, 3], "task": "distortion", "trials": 100, "draws": 4}


def means(results, metric):
    return results.table.query("metric == @metric").set_index(["sensing", "M"])["mean"]


def test_all_designs_meet_the_same_signals_and_noise(study):
    results = cssim.run(study)
    assert " ".join(results.table) == "sensing M metric mean low high trials draws"
    assert means(results, "first").nunique() == 1
    noise = means(results, "noise")
    assert noise["axes"].tolist() == pytest.approx(noise["gaussian"].tolist()) and noise.all()
    assert results.table.groupby("sensing").draws.max().to_dict() == {"axes": 1, "gaussian": 5}
    row = results.table.query("metric == 'energy' and sensing == 'gaussian'").iloc[0]
    assert row.low < 1.1 < row.high


def test_more_trials_and_points_compute_only_what_is_new(study, tmp_path):
    more = {"trials": 450, "measurements": [2, 3, 4]}
    assert cssim.run(study, tmp_path, overrides={"trials": 130}).record["computed"] == 4 * 130
    grown = cssim.run(study | more, tmp_path)
    assert grown.record["computed"] == 6 * 450 - 4 * 130
    pd.testing.assert_frame_equal(grown.table, cssim.run(study | more).table, rtol=1e-12)
    fewer = cssim.run(study | {"sensing": ["gaussian", "axes"]}, tmp_path)
    assert fewer.record["computed"] == 0
    assert means(fewer, "energy").to_dict() == pytest.approx(
        means(cssim.run(study), "energy").to_dict()
    )


def test_a_design_is_fitted_once_for_all_points_that_share_it(study, tmp_path, monkeypatch):
    fitted, fit = [], fits.Fit.run
    monkeypatch.setattr(
        fits.Fit, "run", lambda job, source: fitted.append(job.rows) or fit(job, source)
    )
    cssim.run(study | {"sweep": {"noise.snr_db": [0, 10, 20]}}, tmp_path)
    cssim.run(study | {"task": "distortion", "noise": None, "measurements": [2, 4, 5]}, tmp_path)
    assert fitted == [[2, 4], [5]]
    assert cssim.run(study | {"repeats": 3}, tmp_path).table.draws.unique().tolist() == [3, 6]
    assert len(fitted) == 4  # the first training set is the one already fitted


def test_changes_never_mix_with_old_results_nor_destroy_them(study, plugin, tmp_path):
    out, data = tmp_path / "out", tmp_path / "data.npy"
    study |= {"signal": {"kind": "file", "path": str(data)}}
    np.save(data, DATA)
    first, text = cssim.run(study, out), (out / "results.csv").read_bytes()
    np.save(data, 2 * DATA)
    assert means(cssim.run(study, out), "energy").tolist() == pytest.approx(
        (4 * means(first, "energy")).tolist()
    )
    assert (out / "earlier/1/results.csv").read_bytes() == text
    np.save(data, DATA)
    assert cssim.run(study, out).record["computed"] == 0
    plugin.write_text(plugin.read_text().replace("(Y**2).mean", "(Y**2).sum"))
    assert means(cssim.run(study, out), "energy")["axes", 2] == pytest.approx(
        2 * means(first, "energy")["axes", 2]
    )
    redraw(out, run=1)
    assert (out / "results.csv").read_bytes() == text


def test_a_fingerprint_follows_code_closures_and_data_but_not_identity():
    def make(gain, power=1):
        return lambda x: gain * x**power

    text = "some text"
    assert fingerprint(make(DATA), [text, text]) == fingerprint(
        make(DATA.copy()), [text, text[:4] + text[4:]]
    )
    variants = make(DATA), make(DATA + 1), make(DATA, 2), lambda x: x + 1, lambda x: x + 2
    assert len(set(map(fingerprint, variants))) == 5
    spaces = [{}, {}]
    for k, space in enumerate(spaces):
        exec(f"class Part:\n def gain(self): return {k}", space)
    assert fingerprint(spaces[0]["Part"]) != fingerprint(spaces[1]["Part"])
    loop = [1]
    loop.append(loop)
    assert fingerprint(loop) != fingerprint([1])


def test_a_failed_point_is_reported_and_the_others_finish(study):
    with pytest.warns(UserWarning, match="axes, M = 4: RuntimeError: no design today"):
        results = cssim.run(study, overrides={"sensing.axes.fail_at": 4})
    assert means(results, "energy").index.tolist() == [
        ("axes", 2),
        ("gaussian", 2),
        ("gaussian", 4),
    ]


def test_a_full_disk_keeps_finished_batches(study, tmp_path, monkeypatch):
    study |= {"trials": 2000}
    connect = Database._connect

    def connect_to_a_small_disk(database):
        connect(database)
        database._connection.execute("PRAGMA max_page_count = 40")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_connect", connect_to_a_small_disk)
        with pytest.raises(OSError, match=r"disk is full\. Finished batches are kept"):
            cssim.run(study, tmp_path)
    resumed = cssim.run(study, tmp_path)
    assert 0 < resumed.record["computed"] < 8000
    assert resumed.table.equals(cssim.run(study).table)


def test_a_store_in_use_or_of_another_format_is_refused(study, tmp_path):
    with Store(tmp_path), pytest.raises(cssim.InputError, match="another run is using"):
        cssim.run(study, tmp_path)
    for pragma, message in (
        ("user_version", "format version 3"),
        ("application_id", "another program"),
    ):
        database = sqlite3.connect(tmp_path / "results.sqlite")
        database.execute(f"PRAGMA {pragma} = 3")
        database.close()
        with pytest.raises(cssim.InputError, match=message):
            cssim.run(study, tmp_path)
    (tmp_path / "results.sqlite").write_text("notes " * 100)
    with pytest.raises(cssim.InputError, match="cannot use"):
        cssim.run(study, tmp_path)
    assert (tmp_path / "results.sqlite").read_text() == "notes " * 100


def test_an_output_never_replaces_an_input_or_a_strangers_file(study, tmp_path):
    np.savetxt(table := tmp_path / "results.csv", DATA, delimiter=",")
    text = table.read_bytes()
    with pytest.raises(cssim.InputError, match="would replace the input"):
        cssim.run(study | {"signal": {"kind": "file", "path": table}}, tmp_path)
    cssim.run(study, tmp_path)
    assert (tmp_path / "earlier/0/results.csv").read_bytes() == text


def test_adaptive_trials_stop_at_the_precision_or_say_that_they_did_not(study):
    results = cssim.run(study | {"trials": {"min": 50, "max": 3000, "precision": 0.04}})
    rows = results.table.query("metric == 'energy'")
    met = (rows.high - rows.low) / 2 <= 0.04 * rows["mean"]
    assert met.any() and (met | (rows.trials == 3000)).all() and rows.trials.min() < 3000
    assert bool(results.notes) == (not met.all())


def test_pairing_resolves_a_difference_that_the_bands_hide(study):
    sensing = [{"kind": "axes", "gain": 1.01}, {"kind": "axes", "label": "plain"}]
    study |= {"sensing": sensing, "task": "distortion", "noise": None, "trials": 1000}
    results = cssim.run(study)
    a, b = (row for _, row in results.table.query("metric == 'distortion' and M == 2").iterrows())
    row = results.comparisons.iloc[0]
    assert a.high > b.low and row.low < row.high < 0 and row.better == "axes"
    assert row.difference == pytest.approx(a["mean"] - b["mean"])


def test_the_rows_needed_match_the_closed_form(study):
    # M of N coordinates keep M / N of a white secant's energy on average.
    change = {"task": "distortion", "noise": None, "sensing": "axes", "trials": 2000}
    change |= {"measurements": [2, 8, 14, 20], "target": {"distortion": 0.31}}
    [row] = cssim.run(study | change, overrides={"signal.size": 20}).needed.itertuples()
    assert (row.M, row.low, row.high) == (14, 9, 14)


@given(st.integers(1, 3), st.integers(0, 700), st.integers(1, 300), st.booleans())
def test_test_signals_are_held_out_and_do_not_depend_on_the_cut(repeats, start, count, pairs):
    source = Source(f"test {repeats}", Dataset(DATA), None, 45, repeats, 0)
    items = source.items(start, start + count, pairs)
    assert np.array_equal(items, source.items(0, 1000, pairs)[start : start + count])
    assert not pairs or (items[:, 0] != items[:, 1]).all()
    for trial in range(start, start + min(count, 20)):
        train = source.train(trial % repeats).X
        assert not np.isin(DATA[items[trial - start], 0], train[:, 0]).any()


def test_a_separate_test_set_loses_the_training_signals():
    results = cssim.run(SECANTS | {"signal": DATA[:50], "test": DATA, "sensing": "gaussian"})
    assert results.record["signals"] == ["50 signals of 6 to train on, and 10 signals of 6 to test"]


def test_objects_matrices_and_scikit_learn_transformers_are_designs():
    fitted = cssim.Orthonormal(6).fit(DATA)
    named = {"kind": "sklearn", "name": "PCA", "label": "named"}
    sensing = [PCA(), named, GaussianRandomProjection(), cssim.Gaussian(), fitted, np.eye(6)[:1]]
    results = cssim.run(SECANTS | {"sensing": sensing})
    found = means(results, "distortion")
    assert found["pca"].equals(found["named"]) and found["orthonormal", 6] < 1e-12
    assert found["matrix"].index.tolist() == [1]
    assert results.table.groupby("sensing", sort=False).draws.max().tolist() == [1, 1, 4, 4, 1, 1]
    assert Transformer(PCA(), 3).fit(DATA + 1e4).components_ == pytest.approx(
        PCA(3).fit(DATA).components_
    )
    with pytest.raises(cssim.InputError, match="KernelPCA is not linear"):
        cssim.run(SECANTS | {"sensing": KernelPCA(kernel="rbf")})


def test_plugins_neither_leak_nor_spoil_shared_signals(study, plugin):
    clean = means(cssim.run(study | {"sensing": "gaussian"}), "energy")
    text = plugin.read_text().replace(
        "        if self.n_comp", "        X *= 0\n        if self.n_comp"
    )
    plugin.write_text(
        text.replace("        energy, n", "        sensor.train.X[:] = 0\n        energy, n")
    )
    assert means(cssim.run(study), "energy")["gaussian"].equals(clean["gaussian"])
    with pytest.raises(cssim.InputError, match="unknown signal 'white'"):
        cssim.run(study | {"plugins": []})
    plugin.write_text("import numpy\n1 / 0\n")
    with pytest.raises(
        cssim.InputError, match=r"parts.py:2: the plug-in failed: ZeroDivisionError"
    ):
        cssim.run(study)


def test_an_interrupted_fit_stops_the_study_and_only_finished_ones_are_kept(
    study, plugin, tmp_path
):
    mark = "self.certificate_ = type('C', (), {'interrupted': self.n_components == 4})"
    plugin.write_text(plugin.read_text().replace("return self.gain", f"{mark}; return self.gain"))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            cssim.run(study, tmp_path)
        with closing(sqlite3.connect(tmp_path / "results.sqlite")) as database:
            names = database.execute("SELECT name FROM items WHERE part = 'info'").fetchall()
        assert [name[-2:] for (name,) in names] == ["/2"]


def test_a_metric_that_never_applies_is_left_out(study, plugin):
    plugin.write_text(plugin.read_text().replace('"loud": energy > 2', '"loud": np.nan'))
    results = cssim.run(study | {"target": {"loud": 0.1}})
    assert set(results.table.metric) == set(results.metrics) == {"energy", "first", "noise", "rows"}
    assert "loud" not in set(results.comparisons.metric) and results.needed.empty


@pytest.mark.parametrize("estimator", [PCA(), PCA(whiten=True), FactorAnalysis()])
def test_a_transformers_matrix_is_its_response_whatever_its_components(estimator):
    design = Transformer(estimator, 3, random_state=0).fit(DATA)
    fitted = clone(estimator).set_params(n_components=3, random_state=0).fit(DATA)
    N = DATA.shape[1]
    expected = fitted.transform(np.eye(N)) - fitted.transform(np.zeros((1, N)))
    assert design.components_ == pytest.approx(expected.T, abs=1e-9)


def test_a_test_signal_is_held_out_unless_it_is_a_training_signal():
    train = np.eye(5)[:3]  # all rows of both sets have one checksum
    source = Source("held out", Dataset(train), Dataset(np.eye(5)[::-1]), 3, 1, 0)
    assert source.held_out(0).tolist() == [0, 1]
