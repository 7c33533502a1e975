"""`Results.design` gives the very matrix that a study scored."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.random_projection import GaussianRandomProjection

import cssim
from cssim.study.storage.store import Store

pytestmark = pytest.mark.usefixtures("no_figures")

X = cssim.Digits().population.X
STUDY = {"signal": "digits", "train": 100, "trials": 12, "draws": 4, "pictures": []}


class Spy(cssim.Task):
    """Scores each trial by a weighted sum of the entries of the matrix that it meets."""

    def metrics(self, model):
        return [cssim.Metric("sum")]

    def score(self, sensor, prepared, trials):
        rows = sensor.mixed_Phi if sensor.hardware else sensor.matrix
        return {"sum": np.full(len(trials), weighted_sum(rows))}


def weighted_sum(matrix):
    return (matrix.ravel() @ np.cos(np.arange(matrix.size))).real


@pytest.mark.parametrize("hardware", [None, "signs"])
def test_every_draw_is_the_matrix_that_its_trials_met(tmp_path, hardware):
    sensing = ["pca", "rakeness", "gaussian", "variable_density", "low_frequency"]
    study = STUDY | {"task": Spy(), "sensing": sensing, "measurements": [3, 5], "repeats": 2}
    in_memory = pickle.loads(pickle.dumps(cssim.run(study | {"hardware": hardware})))
    cssim.run(study | {"hardware": hardware}, tmp_path)
    loaded = cssim.Results.load(tmp_path)
    with Store(tmp_path) as store:
        scored = [store.scores(point["key"], "sum", 0, 4) for point in loaded.record["points"]]
    for point, sums in zip(loaded.record["points"], scored, strict=True):
        for draw in range(2 if point["sensing"] in ("pca", "low_frequency") else 4):
            for results in (in_memory, loaded):
                design = results.design(point["sensing"], point["M"], draw=draw)
                assert weighted_sum(design.components_) == pytest.approx(sums[draw], rel=1e-10)
        if hardware:
            assert set(np.unique(design.patterns_)) <= {-1, 1}
            assert np.allclose(design.mixing_ @ design.patterns_, design.components_)


def test_the_design_is_an_ordinary_one_that_knows_its_training_signals(tmp_path):
    study = STUDY | {"task": "classify", "sensing": "pca", "measurements": 6, "hardware": "binary"}
    results = cssim.run(study)
    design = results.design("pca")
    assert np.allclose(design.transform(X), X @ design.components_.T)
    assert design.has_seen(X).sum() == 100
    design.save(tmp_path / "patterns.tif")
    assert cssim.read_array(tmp_path / "patterns.tif").shape == (6, 8, 8)
    again = study | {"sensing": [design], "measurements": None}
    assert cssim.run(again).table["mean"].tolist() == results.table["mean"].tolist()
    with pytest.raises(cssim.InputError, match="fitted on some of the test signals"):
        cssim.run(again | {"seed": 1})
    design.components_[:] = 0
    assert results.design("pca").components_.any()


def test_a_design_that_chose_its_rows_and_a_random_plug_in():
    chosen = cssim.run(STUDY | {"task": "distortion", "sensing": {"kind": "pca", "delta": 0.5}})
    assert chosen.design("pca").n_components_ == chosen.record["points"][0]["M"]

    study = STUDY | {"task": Spy(), "sensing": [GaussianRandomProjection()], "measurements": 3}
    results = cssim.run(study | {"draws": 1})
    label = results.record["labels"][0]
    assert weighted_sum(results.design(label).components_) == pytest.approx(
        results.table["mean"][0]
    )
    with pytest.raises(cssim.InputError, match="at most its first matrix"):
        cssim.run(study).design(label, draw=1)


def test_errors_list_what_there_is():
    sweep = {"noise.snr_db": [10, 20], "seed": [0, 1]}
    study = {"task": "classify", "sensing": ["pca", "gaussian"], "measurements": [2, 4]}
    results = cssim.run(STUDY | study | {"sweep": sweep})
    for arguments, message in [
        (("pcb",), "'pcb', only 'pca', 'gaussian'"),
        (("pca", 3), "M = 3, only 2, 4"),
        (("pca", None, {"seed": 0}), r"choose M.*\(pca, M = 4"),
        (("gaussian", 2), r"choose .*settings.*seed = 1"),
        (("pca", 2, {"seed": 5}), "seed = 5, only 0, 1"),
        (("pca", 2, {"snr": 10}), "the study has noise.snr_db, seed"),
        (("gaussian", 2, {"seed": 0}, 4), "draws 0 to 3, not 4"),
    ]:
        with pytest.raises(cssim.InputError, match=message):
            results.design(*arguments)
    for label in ("pca", "gaussian"):  # The noise changes neither, so it need not be chosen.
        first, second = (results.design(label, 2, {"seed": seed}).components_ for seed in (0, 1))
        assert not np.allclose(first, second)


def test_a_store_of_the_first_format_gives_its_fitted_designs(tmp_path):
    shutil.copy(Path(__file__).parent / "format_1" / "results.sqlite", tmp_path)
    results = cssim.Results.load(tmp_path)
    design = results.design("numax", 2)
    # The run's certificate of this matrix states its trace.
    assert (design.components_**2).sum() == pytest.approx(5.5218, abs=1e-4)
    assert design.known_digests() is None
    with pytest.raises(cssim.InputError, match="another release"):
        results.design("gaussian", 2)
