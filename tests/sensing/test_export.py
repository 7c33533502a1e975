import shlex

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence

import cssim
from cssim.acquisition.hardware.base import Hardware
from cssim.cli.main import main
from cssim.core import registry
from cssim.sensing.load import load
from cssim.study.scenario.catalogue import import_own

SHAPE = (4, 3)
RNG = np.random.default_rng(0)
BASIS = RNG.normal(size=(3, 12))
X = RNG.normal(size=(20, 3)) @ BASIS


class Device(Hardware):
    def __init__(self, bits=None, signed=False):
        self.bits = bits
        self.signed = signed

    @property
    def frames_per_row(self):
        return 2 if self.signed else 1

    def project(self, matrix, shape):
        top = 2 ** (self.bits or 1) - 1
        levels = np.rint((np.tanh(matrix) + 1) / 2 * top) / top
        return 2 * levels - 1 if self.signed else levels


class Built(cssim.Designer):
    def __init__(self, hardware):
        self.hardware = hardware

    def _design(self, X, y):
        self.hardware_ = self.hardware
        self.shape_ = SHAPE
        self.patterns_ = self.hardware.project(BASIS, SHAPE)
        self.mixing_ = np.cos(np.arange(9.0) ** 2).reshape(3, 3)
        return self.mixing_ @ self.patterns_


def read_export(path):
    """Read patterns and their mixing as another program would, without cssim."""
    if path.suffix == ".mat":
        stored = scipy.io.loadmat(path)
        return stored["patterns"], stored["mixing"]
    if path.suffix == ".npy":
        return np.load(path), np.load(f"{path}.mixing.npy")
    mixing = np.loadtxt(f"{path}.mixing.csv", delimiter=",", ndmin=2)
    if path.suffix == ".csv":
        return np.loadtxt(path, int, delimiter=","), mixing
    frames = []
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        with Image.open(file) as picture:
            frames += [np.array(frame) for frame in ImageSequence.Iterator(picture)]
    return np.array(frames), mixing


@pytest.mark.parametrize("name", ["a.tif", "frames", "a.npy", "a.mat", "a.csv"])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("bits", [None, 4, 8, 16])
def test_signals_are_decoded_from_the_exported_files_alone(tmp_path, name, bits, signed):
    design = Built(Device(bits, signed)).fit(X)
    design.save(tmp_path / name)
    patterns, mixing = read_export(tmp_path / name)
    assert patterns.dtype.kind in "biu"
    if name in ("a.tif", "frames"):
        assert patterns.shape == (6 if signed else 3, *SHAPE)
        assert patterns.dtype == {None: bool, 16: np.uint16}.get(bits, np.uint8)
    patterns = patterns.reshape(len(patterns), -1)
    Y = X @ patterns.T @ mixing.T
    assert_allclose(Y, design.transform(X), atol=1e-10)
    decoded = np.linalg.solve(mixing @ patterns @ BASIS.T, Y.T).T @ BASIS
    assert_allclose(decoded, X, atol=1e-8)


@pytest.mark.parametrize("kind", [cssim.Rademacher, cssim.SparseBinary, cssim.QRPivots])
def test_rows_of_signs_and_zeros_need_no_hardware(tmp_path, kind):
    design = kind(3).fit(X)
    design.save(tmp_path / "a.tif", shape=SHAPE)
    frames, mixing = read_export(tmp_path / "a.tif")
    assert_allclose(mixing @ frames.reshape(-1, 12), design.components_)
    assert_array_equal(cssim.read_array(tmp_path / "a.tif"), frames)


@pytest.mark.parametrize(
    ("design", "shape", "message"),
    [
        (cssim.PCA(2), SHAPE, "fit it for some hardware"),
        (cssim.Rademacher(2), None, "give shape"),
        (cssim.Rademacher(2), (5, 5), "product is N = 12"),
    ],
)
def test_what_cannot_be_a_picture_is_refused_and_writes_nothing(tmp_path, design, shape, message):
    with pytest.raises(cssim.InputError, match=message):
        design.fit(X).save(tmp_path / "a.tif", shape)
    assert not list(tmp_path.iterdir())


def test_a_folder_loses_only_the_frames_of_an_earlier_export(tmp_path):
    folder = tmp_path / "frames"
    cssim.Rademacher(6).fit(X).save(folder, SHAPE)
    cssim.Rademacher(1).fit(X).save(folder, SHAPE)
    assert sorted(file.name for file in folder.iterdir()) == ["frame-0.png", "frame-1.png"]
    (folder / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    with pytest.raises(cssim.InputError, match="new or empty folder"):
        cssim.Rademacher(2).fit(X).save(folder, SHAPE)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_a_design_file_keeps_the_hardware(tmp_path):
    import_own()  # Otherwise cssim's own components would be forgotten with the temporary one.
    with registry.temporary():
        cssim.register("hardware", "device")(Device)
        Built(Device(4, signed=True)).fit(X).save(tmp_path / "a.npz")
        hardware = load(tmp_path / "a.npz").hardware_
    assert isinstance(hardware, Device) and vars(hardware) == {"bits": 4, "signed": True}
    assert load(tmp_path / "a.npz").hardware_ == {"kind": "device"} | vars(hardware)


@pytest.fixture
def design_command(tmp_path, monkeypatch, capsys):
    """Run ``cssim design`` beside a file of pictures; return its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", cssim.Disk().sample(40).reshape(-1, 16, 16))

    def call(options, data="data.npy"):
        with pytest.raises(SystemExit) as stop:
            main(["design", data, *shlex.split(options)])
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_the_command_exports_in_the_shape_of_its_data(tmp_path, design_command):
    status, text = design_command("--rows 5 --method ordered_hadamard --hardware signs --out a.tif")
    assert status == 0 and "Saved a.tif and a.tif.mixing.csv" in text
    frames, mixing = read_export(tmp_path / "a.tif")
    assert frames.shape == (10, 16, 16)
    expected = cssim.OrderedHadamard(5, shape=(16, 16)).draw(256)
    assert_allclose(mixing @ frames.reshape(10, -1), expected)


def test_the_command_replaces_no_file_unasked_and_no_input(tmp_path, design_command):
    options = "--rows 2 --method rademacher --hardware signs --out frames"
    (tmp_path / "frames.mixing.csv").write_text("mine")
    assert "frames.mixing.csv exists" in design_command(options)[1]
    assert design_command(f"{options} --force")[0] == 0
    assert "frames exists" in design_command(options)[1]
    assert "would replace the input" in design_command(f"{options} --force", "frames")[1]


@pytest.mark.parametrize(
    "hardware", ["binary", "signs", "sparse", "pixels", "hadamard", "'{kind: grey, bits: 4}'"]
)
def test_the_files_of_any_device_give_the_saved_design(tmp_path, design_command, hardware):
    for name in ("a.npz", "a.tif", "a.csv"):
        assert design_command(f"--rows 6 --method pca --hardware {hardware} --out {name}")[0] == 0
    design = load(tmp_path / "a.npz")
    assert design.hardware_.allows(design.patterns_, (16, 16))
    for name in ("a.tif", "a.csv"):
        patterns, mixing = read_export(tmp_path / name)
        assert_allclose(mixing @ patterns.reshape(-1, 256), design.components_, atol=1e-12)


def test_the_command_asks_for_a_device_before_it_fits(tmp_path, design_command):
    assert "--hardware binary" in design_command("--rows 5 --out a.tif")[1]
    assert "did you mean 'binary'" in design_command("--rows 5 --hardware binnary --out a.tif")[1]
    assert [file.name for file in tmp_path.iterdir()] == ["data.npy"]
