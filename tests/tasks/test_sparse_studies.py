"""The sparse solvers and the image task, through whole scenarios."""

import numpy as np
import pytest
from skimage.io import imsave

import cssim
from cssim.signals.image import load_picture

SPARSE = {"kind": "sparse", "sparsity": 3, "dictionary": {"kind": "dct", "size": 64}}
SOLVERS = ["omp", "cosamp", "subspace_pursuit", "iht", "basis_pursuit", "lasso", "oracle"]


def means(results, metric):
    return results.table.query("metric == @metric")["mean"].to_numpy()


@pytest.fixture
def run(tmp_path):
    def run(**scenario):
        base = {"name": "test", "signal": SPARSE, "sensing": ["gaussian"], "measurements": [32]}
        return cssim.run(base | {"trials": 40, "draws": 2} | scenario, out=tmp_path / "out")

    return run


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "picture.png"
    imsave(path, np.uint8(np.round(255 * load_picture("camera")[::8, :500:8])))
    return str(path)


def test_every_solver_takes_its_settings_from_the_study(run):
    results = run(task="reconstruct", sweep={"task.solver": SOLVERS})
    assert list(means(results, "success")) == [1] * 7 == list(means(results, "converged"))
    noisy = run(task="reconstruct", sweep={"task.solver": SOLVERS}, noise={"snr_db": 30})
    errors = means(noisy, "nmse")
    assert errors.max() < 0.02 and errors.min() == pytest.approx(errors[-1], rel=0.2)


def test_sparsity_above_m_is_reported_and_above_the_atoms_refused(run, tmp_path):
    with pytest.raises(cssim.InputError, match="sparsity 65 is above the number of atoms"):
        run(task={"kind": "reconstruct", "solver": {"kind": "omp", "sparsity": 65}})
    assert not (tmp_path / "out").exists()
    results = run(task="reconstruct", signal=SPARSE | {"sparsity": 10}, measurements=[4, 8, 16])
    assert len(means(results, "nmse")) == 3
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "limited to M = 4" in report and "limited to M = 8" in report
    assert "limited to M = 16" not in report


def test_an_operator_and_its_matrix_meet_the_same_noise_level(run, picture):
    signal = {"kind": "image", "path": picture}  # 64 x 63, and all of it measured
    results = run(
        signal=signal,
        sensing=["fourier"],
        measurements=[4032],
        task={"kind": "image", "solver": {"kind": "lasso", "penalty": 0}},
        noise={"snr_db": 20, "signal_snr_db": 20},
        trials=2,
    )
    power = np.var(load_picture("camera")[::8, :500:8])
    assert means(results, "psnr") == pytest.approx(-10 * np.log10(2 * power / 100), abs=0.3)


def test_blocks_are_scored_on_a_picture_that_training_never_saw(run, picture):
    blocks = {"signal": "patches", "sensing": ["pca", "hadamard"], "trials": 2}
    results = run(**blocks, task={"kind": "image", "path": picture}, measurements=[16, 64])
    psnr = results.table.query("metric == 'psnr'").set_index(["sensing", "M"])["mean"]
    assert 15 < psnr["hadamard", 16] < 30 and psnr["hadamard", 64] > 200
    with pytest.raises(cssim.InputError, match="would learn from the picture"):
        run(**blocks, task={"kind": "image", "name": "camera"})
    with pytest.raises(cssim.InputError, match="would learn from the picture"):
        run(signal="image", sensing=["pca"], task="image")


def test_named_solvers_beat_the_mean_with_learned_rows(run):
    results = run(
        signal="patches",
        sensing=["numax", "pca"],
        measurements=[8],
        task="reconstruct",
        sweep={"task.solver": SOLVERS[:-1]},
        train=300,
        trials=300,
        draws=1,
    )
    errors = means(results, "nmse")
    assert len(errors) == 12 and errors.max() < 0.15


def test_a_solver_does_not_adapt_to_the_picture_that_it_is_scored_on(run):
    task = {"kind": "image", "name": "camera", "solver": "basis_pursuit"}
    with pytest.raises(cssim.InputError, match="would learn from the picture"):
        run(signal="patches", task=task)
    textbook = {"solver": {"kind": "omp", "adapt": False}}
    assert means(run(signal="patches", task=task | textbook, trials=2), "psnr") > 20
