import numpy as np
import pytest
from scipy.io import savemat
from sklearn.datasets import load_digits

import cssim
from cssim import InputError
from cssim.signals.coil import Coil20
from cssim.signals.dataset import Dataset, Digits
from cssim.signals.descriptors import GradientHistograms, gradient_histograms
from cssim.signals.file import DataFile
from cssim.signals.manifolds.pulses import Chirp, Pulse
from cssim.signals.manifolds.radar import CVDomes
from cssim.signals.manifolds.shapes import Disk, Square
from cssim.signals.union import Union


def test_a_draw_keeps_signals_labels_and_parameters_together():
    values = np.arange(200, 250, dtype=np.uint8)
    model = Dataset(np.tile(values[:, None, None], (2, 3)), values.astype(str), values)
    drawn = model.draw(50, np.random.default_rng(0))
    assert model.shape == (2, 3)
    assert sorted(drawn.X[:, 5]) == list(values)
    assert drawn.X[:, 0].tolist() == drawn.labels.astype(int).tolist()
    np.testing.assert_array_equal(drawn.X[:, :1], drawn.parameters)


def test_digits():
    digits, expected = Digits(), load_digits()
    assert digits.shape == (8, 8) and digits.population.X.max() == 1
    np.testing.assert_array_equal(digits.population.X, expected.data / 16)
    np.testing.assert_array_equal(digits.population.labels, expected.target)


def test_a_file_with_its_samples_last(tmp_path):
    images = np.random.default_rng(0).random((4, 5, 7))
    savemat(tmp_path / "set.mat", {"images": images, "y": np.arange(7) % 2, "pose": np.arange(7)})
    model = DataFile(tmp_path / "set.mat", "images", -1, labels="y", parameters="pose")
    assert model.shape == (4, 5)
    third = model.population[3:4]
    np.testing.assert_array_equal(third.X[0], images[..., 3].ravel())
    assert (third.labels[0], third.parameters[0, 0]) == (1, 3)


def test_a_union_labels_each_signal_by_its_member():
    members = {"square": Square(), "disk": Disk()}
    drawn = Union(list(members.values()), list(members)).draw(400, np.random.default_rng(0))
    for label, member in members.items():
        part = drawn[drawn.labels == label]
        assert 160 < len(part) < 240
        np.testing.assert_array_equal(member.render(part.parameters), part.X)


def test_a_union_has_one_type_and_is_finite_if_its_members_are():
    mixed = Union([Pulse(), Chirp(analytic=True)])
    assert all(np.iscomplexobj(mixed.sample(1, seed)) for seed in range(6))
    finite = Union([Disk(grid=True), Square(8, grid=True)])
    assert np.bincount(finite.population.labels).tolist() == [81, 81]
    assert not finite.manifolds


def test_cvdomes_layout(tmp_path):
    returns = np.random.default_rng(0).normal(size=(10, 12)).view(complex)
    data = {
        "azim": np.arange(6) / 16,
        "elev": 30,
        "FGHz": np.arange(10),
        "hh": returns,
        "vv": -returns,
    }
    savemat(tmp_path / "car.mat", {"data": data})
    car = CVDomes(tmp_path / "car.mat", "vv", size=4).population
    np.testing.assert_array_equal(car.X, -returns[3:7].T)
    np.testing.assert_array_equal(car.parameters[:, 0], data["azim"])
    with pytest.raises(InputError, match="only 10 frequencies"):
        CVDomes(tmp_path / "car.mat")


def test_coil_layout(tmp_path):
    images = np.random.default_rng(0).random((144, 32, 32))
    X = np.array([image.ravel("F") for image in images])
    savemat(tmp_path / "coil.mat", {"X": X, "Y": np.repeat([1, 2], 72)})
    coil = Coil20(tmp_path / "coil.mat").population
    np.testing.assert_array_equal(coil.X, images.reshape(144, -1))
    assert (coil.labels[75], coil.parameters[75, 0]) == (2, 15)
    savemat(tmp_path / "coil.mat", {"X": X, "Y": np.tile([1, 2], 72)})
    with pytest.raises(InputError, match="not COIL-20"):
        Coil20(tmp_path / "coil.mat")


def test_a_ramp_falls_in_its_two_nearest_directions():
    down, right = np.mgrid[:16, :24]
    angle = 2.25 * 2 * np.pi / 8
    ramp = np.sin(angle) * down + np.cos(angle) * right
    tilted, brighter, flat = gradient_histograms(np.array([ramp, 5 * ramp + 1, 0 * ramp]))
    shares = tilted.reshape(64, 8) / tilted.reshape(64, 8).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares, np.tile([0, 0, 0.75, 0.25, 0, 0, 0, 0], (64, 1)), atol=1e-12)
    np.testing.assert_allclose(tilted, brighter, atol=1e-12)
    assert not flat.any()
    assert GradientHistograms(Disk(), count=5).population.X.shape == (5, 512)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Dataset(np.ones(4)), "first axis"),
        (lambda: Dataset(np.ones((4, 2)), labels=[1, 2]), "4 labels"),
        (lambda: Dataset(np.ones((4, 2)), parameters=np.ones((2, 4))), "4 rows"),
        (lambda: Union([Disk(), Pulse(256)]), "one shape"),
        (lambda: Union([Disk(), Disk(grid=True)]), "all finite"),
        (lambda: Union([Disk(), Square()], ["a"]), "1 labels"),
        (lambda: GradientHistograms(Disk()), "count is needed"),
        (lambda: GradientHistograms(Pulse(), 3), "real images"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_signals_from_a_file_are_recovered_in_a_dictionary(tmp_path):
    np.save(tmp_path / "x.npy", cssim.Sparse(cssim.DCT(32), 2).sample(60))
    signal = {"kind": "file", "path": tmp_path / "x.npy", "dictionary": {"kind": "dct", "size": 32}}
    scenario = {"signal": signal, "train": 10, "sensing": ["gaussian"], "measurements": [24]}
    task = {"kind": "reconstruct", "solver": "basis_pursuit"}
    table = cssim.run(scenario | {"task": task, "trials": 50}, out=tmp_path / "out").table
    assert table.query("metric == 'success'")["mean"].item() == 1
