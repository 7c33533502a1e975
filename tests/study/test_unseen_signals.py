"""Nothing that a study fits has seen its test signals, whatever form the data takes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage.io import imsave
from sklearn.decomposition import PCA

import cssim
from cssim.signals.image import load_picture
from cssim.signals.patches import are_cut_from
from cssim.signals.spare import spare_split
from cssim.study.run import plan_study

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 16))
LABELS = RNG.integers(2, size=400)
STUDY = {"sensing": "gaussian", "measurements": [8], "task": "classify", "trials": 600, "draws": 4}


def mean_of(results, metric):
    return results.table.query("metric == @metric")["mean"].item()


def source_of(**scenario):
    return plan_study(STUDY | scenario).points[0].source


def test_copies_stay_on_one_side_and_none_is_wasted():
    source = source_of(signal=cssim.Dataset(np.tile(X, (4, 1)), np.tile(LABELS, 4)))
    held_out = source.pool.X[source.held_out(0)]
    assert len(held_out) == 800 and not np.isin(held_out[:, 0], source.train(0).X[:, 0]).any()
    assert len(np.unique(source.identities(0, 800, False))) == 200


def test_a_very_common_signal_does_not_fill_the_training_set():
    silences = np.vstack([X, np.zeros((1600, 16))])
    for seed in range(5):
        train = source_of(signal=silences, task="reconstruct", seed=seed).train(0).X
        assert np.mean(train.any(axis=1)) == pytest.approx(0.2, abs=0.05)


def test_a_float32_copy_under_test_is_dropped():
    test = cssim.Dataset(X.astype(np.float32), LABELS)
    source = source_of(signal=cssim.Dataset(X[:300], LABELS[:300]), test=test)
    assert source.held_out(0).tolist() == list(range(300, 400))


def test_a_large_offset_does_not_make_all_signals_copies():
    assert len(source_of(signal=cssim.Dataset(X + 1e10, LABELS)).held_out(0)) == 200


@pytest.mark.parametrize("in_union", [False, True])
def test_a_dictionary_learns_from_the_training_part_alone(tmp_path, in_union):
    np.save(tmp_path / "data.npy", X[:60])
    file = {"kind": "file", "path": str(tmp_path / "data.npy")}
    dictionary = {"kind": "learned", "signal": file, "n_atoms": 60}
    if in_union:
        dictionary = {"kind": "union", "parts": [dictionary]}
    task = {"kind": "reconstruct", "solver": {"kind": "omp", "sparsity": 1}}
    study = STUDY | {"signal": file | {"dictionary": dictionary}, "task": task, "trials": 60}
    assert mean_of(cssim.run(study | {"measurements": [16]}), "nmse") > 0.6


@pytest.mark.parametrize("saved", [False, True])
def test_a_design_that_has_seen_the_test_signals_is_refused(tmp_path, saved):
    design = cssim.PCA(4).fit(X[:200])
    if saved:
        design.save(tmp_path / "design.npz")
        design = {"kind": "file", "path": str(tmp_path / "design.npz")}
    study = {"signal": X, "sensing": [design], "task": "distortion", "trials": 50}
    with pytest.raises(cssim.InputError, match="fitted on some of the test signals"):
        cssim.run(study)
    [note] = cssim.run(study | {"signal": X[:200], "test": X[200:]}).notes
    assert note.endswith("made outside the study")


@pytest.mark.parametrize("design", [X[:4], PCA(4).fit(X)])
def test_other_outside_matrices_are_marked(design):
    results = cssim.run({"signal": X, "sensing": [design], "task": "distortion", "trials": 50})
    assert "cannot tell whether it has seen the test signals" in results.notes[0]


def test_a_complex_row_on_real_signals_counts_as_two():
    G = RNG.normal(size=(8, 16))
    sensing = [{"kind": G[:4] + 1j * G[4:], "label": "complex"}, {"kind": G, "label": "real"}]
    task = {"kind": "reconstruct", "solver": "lmmse"}
    table = cssim.run({"signal": X, "sensing": sensing, "task": task, "trials": 50}).table
    assert set(table.M) == {8}
    assert np.ptp(table.query("metric == 'nmse'")["mean"]) < 1e-10


def test_test_columns_and_classes_are_matched(tmp_path):
    frame = pd.DataFrame(X[:, :3] + np.outer(LABELS, [20, -20, 0]), columns=["a", "b", "c"])
    frame["label"] = LABELS
    frame[:200].to_csv(tmp_path / "train.csv", index=False)
    frame[200:][["b", "label", "a", "c"]].to_csv(tmp_path / "test.csv", index=False)
    signal, test = (
        {"kind": "file", "path": str(tmp_path / name), "labels": "label"}
        for name in ("train.csv", "test.csv")
    )
    results = cssim.run(STUDY | {"signal": signal, "test": test, "measurements": [3]})
    assert mean_of(results, "error_rate") < 0.02


@pytest.mark.parametrize("side", [8, 20])
def test_the_image_task_scores_the_test_pictures(tmp_path, side):
    np.save(tmp_path / "noise.npy", RNG.random((6, side, side)))
    test = {"kind": "file", "path": str(tmp_path / "noise.npy"), "samples_axis": 0}
    task = {"kind": "image", "solver": "lmmse"}
    results = cssim.run(STUDY | {"signal": "patches", "test": test, "task": task, "trials": 6})
    assert mean_of(results, "psnr") < 13  # A photograph would score above 20 dB.


def test_the_image_task_scores_a_folder_of_pictures_of_any_sizes(tmp_path):
    for name, shape in {"a.png": (20, 31), "b.png": (9, 8)}.items():
        imsave(tmp_path / name, RNG.integers(256, size=shape, dtype=np.uint8))
    task = {"kind": "image", "solver": "lmmse", "path": str(tmp_path)}
    source = source_of(signal="patches", task=task)
    assert sorted(case.shape for case in source.test_cases(0, 2)) == [(9, 8), (20, 31)]


def test_a_cropped_and_brightened_training_picture_is_recognised():
    patches = cssim.Patches().population.X.reshape(-1, 8, 8)
    assert are_cut_from(patches, [0.1 + 0.5 * load_picture("camera")[103:400, 5:]])
    assert not are_cut_from(patches, [load_picture(name) for name in ("coins", "moon", "phantom")])


def test_overlapping_patches_share_no_pixel_with_the_test_patches(tmp_path):
    imsave(tmp_path / "a.png", np.arange(1, 1601, dtype=np.uint16).reshape(40, 40) * 40)
    patches = {"kind": "patches", "path": str(tmp_path / "a.png"), "stride": 1}
    source = source_of(signal=patches, task="reconstruct")
    assert len(source.pool) and not np.isin(source.pool.X, source.train(0).X).any()


@given(st.integers(1, 5), st.integers(200, 3000), st.booleans())
def test_spare_windows_share_no_sample_with_the_others(step, length, told):
    windows = sliding_window_view(np.arange(float(length)), 12)[::step]
    starts = windows[:, 0].astype(int) if told else None
    fit, spare = spare_split(windows, len(windows) // 5, np.random.default_rng(0), starts)
    assert len(spare) > len(windows) // 10 and len(fit) > len(windows) // 2
    assert not np.isin(windows[spare], windows[fit]).any()


@pytest.mark.parametrize("step", [1, 8, 13])
def test_windows_that_the_user_cut_are_split_by_time(step):
    windows = sliding_window_view(RNG.normal(size=4000), 16)[::step]
    source = source_of(signal=windows, task="reconstruct")
    held_out = source.pool.X[source.held_out(0)]
    assert len(held_out) > 0.45 * len(windows) and not np.isin(held_out, source.train(0).X).any()


def test_pictures_with_blank_margins_are_not_taken_for_windows():
    assert cssim.Dataset(np.pad(X, ((0, 0), (5, 5)))).population.starts is None
