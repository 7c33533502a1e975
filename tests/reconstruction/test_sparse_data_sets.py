"""The sparse solvers on measured signals, which are not exactly sparse and have no true zero."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dct

import cssim
from cssim.reconstruction.sparse import matrices
from cssim.signals.base import Samples
from cssim.signals.dictionaries.base import MatrixDictionary
from cssim.signals.patches import Patches
from cssim.signals.sparse import Sparse
from cssim.study.scenario.catalogue import load_catalogue

CLASSES = load_catalogue()["solver"]
NAMES = ["omp", "cosamp", "subspace_pursuit", "iht", "basis_pursuit", "lasso"]
SOLVERS = [CLASSES[name]() for name in NAMES] + [CLASSES["basis_pursuit"](normalize=True)]
GIVEN_PENALTY = CLASSES["lasso"](0.01, normalize=True)
TWO_BASES = MatrixDictionary(np.vstack([np.eye(128), cssim.DCT(128).atoms]))


def recover(solver, Phi, dictionary, train, test, **noise):
    model = cssim.Dataset(train)
    model.dictionary = dictionary
    acquisition = cssim.Acquisition(Phi, train, **noise)
    return solver.prepare(acquisition, model, Samples(train))(acquisition.measure(test), None).X


def error_over_the_means(solver, Phi, dictionary, train, test):
    found = recover(solver, Phi, dictionary, train, test)
    return np.sum((found - test) ** 2) / np.sum((train.mean(axis=0) - test) ** 2)


@pytest.fixture(scope="module")
def patches():
    X = np.random.default_rng(0).permutation(Patches().population.X)
    return X[:300], X[300:500]


@pytest.mark.parametrize("designer", [cssim.PCA, cssim.NuMax])
def test_learned_rows_on_patches_beat_the_mean_by_far(designer, patches):
    Phi = designer(n_components=8).fit(patches[0]).components_
    for solver in [*SOLVERS, GIVEN_PENALTY]:
        assert error_over_the_means(solver, Phi, cssim.DCT((8, 8)), *patches) < 0.15, solver


def test_the_textbook_solver_is_there_on_request(patches):
    train, test = patches
    Phi = cssim.PCA(n_components=8).fit(train).components_
    dictionary = cssim.DCT((8, 8))
    expected = cssim.omp(dictionary.measured_by(Phi), test @ Phi.T, 2).coef @ dictionary.atoms
    found = recover(CLASSES["omp"](adapt=False), Phi, dictionary, train, test)
    assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("designer", [cssim.PCA, cssim.NuMax])
def test_learned_rows_on_ecg_beat_the_mean(designer, data_dir):
    windows = cssim.Recording(data_dir / "ecg" / "100.hea", window=256).population.X
    train, test = windows[:300], windows[-60:]
    Phi = designer(n_components=16).fit(train).components_
    redundant = cssim.Wavelet(256, levels=2, undecimated=True)
    for dictionary in cssim.DCT(256), cssim.Wavelet(256), redundant:
        for solver in SOLVERS:
            assert error_over_the_means(solver, Phi, dictionary, train, test) < 0.95, solver


@pytest.mark.parametrize("solver", SOLVERS)
def test_units_and_offset_change_nothing(solver, patches):
    train, test = (X - 3 for X in patches)
    Phi = cssim.Gaussian(16).draw(64)
    dictionary = cssim.Identity(64)
    plain = recover(solver, Phi, dictionary, train, test)
    moved = recover(solver, Phi, dictionary, 200 * train + 2048, 200 * test + 2048)
    assert_allclose((moved - 2048) / 200, plain, atol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dictionary", [cssim.Identity(128), TWO_BASES])
def test_a_data_set_that_is_exactly_sparse_is_recovered_exactly(solver, dictionary):
    """The training signals leave most atoms unused, and their mean is not sparse."""
    X = Sparse(dictionary, 2).sample(50)
    found = recover(solver, cssim.Gaussian(64).draw(128), dictionary, X[:30], X[30:])
    assert np.mean(np.abs(found - X[30:]).max(axis=1) < 1e-5) >= 0.9


@pytest.mark.parametrize("solver", SOLVERS)
def test_constant_signals(solver):
    X = np.full((10, 16), 3.0)
    assert_allclose(recover(solver, cssim.Gaussian(4).draw(16), cssim.DCT(16), X, X), X)


@pytest.mark.parametrize("name", NAMES)
def test_atoms_that_the_sensor_misses_are_never_chosen(name):
    """Their columns hold rounding error, which at unit norm would look like any other column."""
    model = Sparse(cssim.DCT(64), 3)
    signals = model.draw(20, np.random.default_rng(0))
    acquisition = cssim.Acquisition(dct(np.eye(64), norm="ortho", axis=0)[:16], signals.X)
    decode = CLASSES[name]().prepare(acquisition, model, signals)
    found = decode(acquisition.measure(signals.X) + 1e-3, signals).X
    assert np.abs(model.dictionary.analyze(found)[:, 16:]).max() < 1e-12


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dense_entries", [0, 2**22])
def test_a_sensor_that_is_an_operator_does_as_well_as_its_matrix(
    name, dense_entries, patches, monkeypatch
):
    monkeypatch.setattr(matrices, "DENSE_ENTRIES", dense_entries)
    data = cssim.DCT((8, 8)), patches[0], patches[1][:12]
    design = cssim.Hadamard(32)
    expected = error_over_the_means(CLASSES[name](), design.draw(64), *data)
    found = error_over_the_means(CLASSES[name](), design.operator(64), *data)
    assert found == pytest.approx(expected, rel=1e-6 if dense_entries else 0.3)
