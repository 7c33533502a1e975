import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA as LibraryPCA

import cssim
from cssim import InputError, smallest_design
from cssim.cli.main import main
from cssim.sensing.promises.calibration import split_for_calibration


def noise(n, N=30, seed=0, decay=0.85):
    return np.random.default_rng(seed).standard_normal((n, N)) * decay ** np.arange(N)


def share(design, X, delta):
    ratios = pdist(design.transform(X), "sqeuclidean") / pdist(X, "sqeuclidean")
    return np.mean(abs(ratios - 1) <= delta)


def test_the_promise_holds_by_the_closed_form_for_white_noise():
    # Under M orthonormal rows, the ratio of a secant of white noise is a beta variable.
    N = 40
    shares = []
    for seed in range(40):
        X = noise(300, N, seed, decay=1)
        Phi = smallest_design(cssim.PCA(), X, 0.3, coverage=0.9).components_
        M = len(Phi)
        gain = (Phi[0] ** 2).sum()
        shares.append(np.diff(stats.beta(M / 2, (N - M) / 2).cdf([0.7 / gain, 1.3 / gain]))[0])
    assert np.mean(np.array(shares) >= 0.9) >= 0.95
    assert np.mean(shares) < 0.95


@pytest.mark.parametrize(
    "designer",
    [
        cssim.NuMax(),
        cssim.PCA(),
        cssim.Orthonormal(),
        cssim.Hadamard(),
        LibraryPCA(),
        cssim.Buildable(cssim.PCA(), "signs"),
    ],
    ids=lambda designer: type(designer).__name__,
)
def test_any_designer_keeps_its_share_of_new_secants(designer):
    design = smallest_design(designer, noise(500, 16), 0.4, coverage=0.9)
    assert share(design, noise(800, 16, seed=1), 0.4) >= 0.9
    assert design.certificate_.held_out >= design.certificate_.coverage == 0.9
    assert "at least 90% of new secants within delta, with 95% conf" in str(design.certificate_)
    if hasattr(design, "patterns_"):
        assert np.allclose(design.mixing_ @ design.patterns_, design.components_)


def test_the_designer_never_sees_a_spare_signal_or_a_copy_of_one():
    X = np.repeat(noise(200), 3, axis=0)
    fit, spare = split_for_calibration(X, 0.9, np.random.default_rng(0))
    assert len(np.unique(spare // 3)) == len(spare) >= 58
    assert not np.isin(spare // 3, fit // 3).any()


def test_spare_windows_overlap_neither_each_other_nor_the_others():
    windows = sliding_window_view(noise(1, 3000, decay=1)[0], 8)[::2].copy()
    fit, spare = split_for_calibration(windows, 0.9, np.random.default_rng(0))
    assert len(spare) >= 58
    assert np.diff(spare).min() >= 4
    assert abs(spare[:, None] - fit).min() >= 4


def test_too_few_signals_are_told_how_many_it_takes():
    with pytest.raises(InputError, match=r"at least 897 signals, of which 598 .* there are 896"):
        smallest_design(cssim.PCA(), noise(896), 0.3, coverage=0.99)
    assert smallest_design(cssim.PCA(), noise(897), 0.3, coverage=0.99).certificate_.converged
    with pytest.raises(InputError, match="only 100 of these 1,000 are neither copies"):
        smallest_design(cssim.PCA(), np.tile(noise(100), (10, 1)), 0.3, coverage=0.99)


def test_what_cannot_be_promised_is_refused():
    with pytest.raises(InputError, match=r"does not reach coverage 0\.99 at delta = 0\.05"):
        smallest_design(cssim.Gaussian(), noise(1000), 0.05, coverage=0.99)
    with pytest.raises(InputError, match="given pairs"):
        smallest_design(cssim.NuMax(pairs=[[0, 1]]), noise(300), 0.3, coverage=0.9)
    with pytest.raises(InputError, match="coverage"):
        smallest_design(cssim.PCA(), noise(300), 0.3, coverage=99)


def test_a_design_keeps_its_columns_its_promise_and_all_that_it_has_seen(tmp_path):
    table = pd.DataFrame(noise(200, 8), columns=list("abcdefgh"))
    smallest_design(cssim.PCA(), table, 0.3, coverage=0.9).save(tmp_path / "design.npz")
    design = cssim.load(tmp_path / "design.npz")
    assert list(design.feature_names_in_) == list("abcdefgh")
    assert design.certificate_.coverage == 0.9
    assert design.has_seen(table).all()


def test_near_neighbours_are_reported_apart():
    # Clusters lie far apart along the measured axes, and differ within along all of them.
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 6))
    X[:, :3] += 100 * rng.standard_normal((30, 3)).repeat(10, axis=0)
    Phi = np.eye(6)[:3]
    found = cssim.coverage(Phi, X, 0.3)
    distances = squareform(pdist(X, "sqeuclidean"))
    near = np.zeros(distances.shape, bool)
    np.put_along_axis(near, distances.argsort(axis=1)[:, 1:6], True, axis=1)
    chosen = squareform(near | near.T)
    errors = abs(pdist(X @ Phi.T, "sqeuclidean") / squareform(distances) - 1)[chosen]
    assert found.share > 0.95
    assert found.neighbor_share == pytest.approx(np.mean(errors <= 0.3))
    assert found.neighbors.worst == pytest.approx(errors.max())
    assert found.neighbors.n_secants == chosen.sum()


@pytest.mark.parametrize("method", ["numax", "pca"])
def test_the_command_line_promises_and_checks(method, tmp_path, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    train, test, out = tmp_path / "train.npy", tmp_path / "test.npy", tmp_path / "phi.npz"
    np.save(train, noise(300))
    np.save(test, noise(200, seed=1))
    design = ["design", train, "--method", method, "--out", out, "--coverage", 0.9]
    for wrong in ([], ["--delta", 0.3, "--rows", 4]):
        status, text = run(*design, *wrong)
        assert status == 2
        assert "--coverage needs --delta" in text
    status, text = run(*design, "--delta", 0.3)
    assert status == 0
    assert "at least 90% of new secants" in text
    designer = cssim.NuMax() if method == "numax" else cssim.PCA()
    expected = smallest_design(designer, noise(300), 0.3, coverage=0.9)
    assert np.allclose(cssim.load(out).components_, expected.components_)
    found = cssim.coverage(expected, noise(200, seed=1), 0.3)
    assert f"{found.neighbor_share:.4%}" in run("check", out, test)[1]
