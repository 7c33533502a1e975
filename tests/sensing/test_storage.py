import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import cssim
from cssim.core.registry import registered
from cssim.secants.certificate import Certificate
from cssim.sensing.fixed import FixedMatrix

#: A small design of each kind, as the first release saved it.
FORMAT_1 = Path(__file__).parent / "format_1"
X = np.random.default_rng(0).normal(size=(12, 5))


@dataclass(frozen=True)
class Score:
    value: float


class Unregistered(cssim.Designer):
    def __init__(self, n_components=2, options=None):
        self.n_components, self.options = n_components, options

    def _design(self, X, y):
        self.score_ = Score(np.float32(np.inf))
        return X[: self.n_components]


def test_other_programs_read_the_files(tmp_path):
    design = cssim.Fourier(3).fit(X * 1j)
    readers = {
        "a.npz": lambda path: dict(np.load(path, allow_pickle=False))["components"],
        "b.NPY": np.load,
        "a.mat": lambda path: scipy.io.loadmat(path)["components"],
        "a.csv": lambda path: np.loadtxt(path, complex, delimiter=","),
    }
    for name, read in readers.items():
        design.save(tmp_path / name)
        assert_array_equal(read(tmp_path / name), design.components_)
    assert {path.name for path in tmp_path.iterdir()} == set(readers)


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (3, 1)])
@pytest.mark.parametrize("suffix", [".csv", ".mat"])
def test_a_single_row_or_column_stays_a_matrix(tmp_path, shape, suffix):
    design = Unregistered(3).fit(np.arange(float(np.prod(shape))).reshape(shape))
    design.save(tmp_path / f"a{suffix}")
    assert_array_equal(cssim.load(tmp_path / f"a{suffix}").components_, design.components_)


def test_array_parameters_and_the_certificate_come_back(tmp_path):
    pairs = np.array([[0, 1], [2, 3], [4, 5], [0, 7]])
    design = cssim.NuMax(delta=0.2, pairs=pairs).fit(X)
    design.save(tmp_path / "a.npz")
    loaded = cssim.load(tmp_path / "a.npz")
    assert_array_equal(loaded.pairs, pairs, strict=True)
    assert loaded.certificate_ == design.certificate_
    assert_array_equal(loaded.fit(X).components_, design.components_)


def test_a_design_opens_without_its_plug_in(tmp_path):
    options = {"band": (np.zeros(3), 1 + 2j), "file": Path("a b"), 7: [None, "=1"]}
    inner = cssim.Gaussian(2).fit(X)
    Unregistered(options=[options, inner, print]).fit(X).save(tmp_path / "a.npz")
    loaded = cssim.load(tmp_path / "a.npz")
    assert_array_equal(loaded.transform(X), X @ X[:2].T)
    assert isinstance(loaded, FixedMatrix) and loaded.score_.value == np.inf
    found, nested, function = loaded.parameters_["options"]
    np.testing.assert_equal(found, options)
    assert_array_equal(nested.components_, inner.components_)
    assert function is None
    loaded.save(tmp_path / "b.npz")
    assert cssim.load(tmp_path / "b.npz").score_.value == np.inf


def test_a_saved_matrix_serves_as_a_designer(tmp_path):
    design = cssim.Gaussian(3).fit(X)
    design.save(tmp_path / "a.npz")
    fixed = FixedMatrix(tmp_path / "a.npz", n_components=2)
    assert_array_equal(fixed.fit(X).components_, design.components_[:2])
    with pytest.raises(cssim.InputError, match=r"3 x 5, one measurement a row.*length 4"):
        fixed.fit(X[:, :4])
    with pytest.raises(cssim.InputError, match="above the 3 rows"):
        fixed.set_params(n_components=4).fit(X)


def test_newer_damaged_and_unknown_files_are_refused(tmp_path):
    design, path = cssim.Gaussian(3).fit(X), tmp_path / "a.npz"
    with pytest.raises(cssim.InputError, match=r"use one of \.npz"):
        design.save(tmp_path / "a.pkl")
    design.save(path)
    stored = dict(np.load(path))
    for change, message in [
        ({"cssim_format": 2}, "design format 2.*upgrade"),
        ({"design": json.dumps([])}, "cannot be read"),
        ({"components": np.array([print])}, "not safe to load"),
        ({"components": np.full((2, 2), np.nan)}, "NaN"),
    ]:
        np.savez(path, **stored | change)
        with pytest.raises(cssim.InputError, match=message):
            cssim.load(path)


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.npz")), ids=lambda path: path.stem)
def test_designs_saved_by_the_first_release_open_whole(path):
    stored = dict(np.load(path))
    description = json.loads(stored["design"].item())
    design = cssim.load(path)
    assert_array_equal(design.components_, stored["components"], strict=True)
    assert_array_equal(design.transform(X), X @ stored["components"].T)
    assert not design.has_seen(X).any()
    if description["kind"] is None:  # An adapted scikit-learn transformer keeps its matrix.
        assert isinstance(design, FixedMatrix)
        return
    assert type(design) is registered("designer")[description["kind"]]
    for name, value in (description["parameters"] | description["fitted"]).items():
        found = getattr(design, name)
        match value:
            case {"array": key}:
                assert_array_equal(found, stored[key], strict=True)
            case {"path": text}:
                assert found == Path(text)
            case {"record": ["Certificate", {"dict": fields}]}:
                assert isinstance(found, Certificate)
                assert [[field, getattr(found, field)] for field, _ in fields] == fields
            case _:
                assert found == value


def test_a_saved_design_knows_its_training_signals(tmp_path):
    design = cssim.PCA(2).fit(X[:8])
    design.save(tmp_path / "a.npz")
    fixed = FixedMatrix(tmp_path / "a.npz")
    FixedMatrix(tmp_path / "a.npz").fit(X[8:]).save(tmp_path / "b.npz")
    for each in (design, fixed, cssim.load(tmp_path / "a.npz"), cssim.load(tmp_path / "b.npz")):
        assert each.has_seen(X.astype(np.float32)).tolist() == [True] * 8 + [False] * 4
    design.save(tmp_path / "a.csv")
    for each in (cssim.PCA(2), cssim.Gaussian(2).fit(X), FixedMatrix(tmp_path / "a.csv")):
        assert each.has_seen(X).tolist() == [False] * 12


def test_a_large_training_set_is_known_by_a_sample():
    train, test = np.random.default_rng(0).normal(size=(2, 20_000, 3))
    [design] = cssim.PCA(on="points").sweep(train, rows=[2])
    assert design.has_seen(train).sum() == len(design.training_digests_) == 4096
    assert not design.has_seen(test).any()


def test_a_huge_offset_does_not_make_new_signals_look_seen():
    assert not cssim.PCA(2).fit(X[:8] + 1e10).has_seen(X[8:] + 1e10).any()
    assert cssim.PCA(2).fit(np.vstack([X, X])).has_seen(X).all()


def test_a_complex_row_from_a_file_is_two_measurements_of_a_real_signal(tmp_path):
    Phi = X[:2] + 1j * X[2:4]
    np.save(tmp_path / "a.npy", Phi)
    fixed = FixedMatrix(tmp_path / "a.npy")
    assert_array_equal(fixed.fit(X).components_, X[[0, 2, 1, 3]])
    assert_array_equal(fixed.fit(1j * X).components_, Phi)
    assert_array_equal(fixed.set_params(n_components=2).fit(X).components_, X[[0, 2]])
