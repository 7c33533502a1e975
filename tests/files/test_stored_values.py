"""Images and netCDF files give the values that they stand for, at their full depth."""

import imagecodecs
import netCDF4
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cssim import InputError, read_array, read_signals
from cssim.files.read import read_image

RNG = np.random.default_rng(0)
DEEP = RNG.integers(0, 4096, (12, 16, 3), np.uint16)
RGBA = RNG.integers(0, 256, (12, 16, 4), np.uint8)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits"])
@pytest.mark.parametrize(
    ("pages", "options"),
    [
        (RNG.normal(size=(3, 12, 16)).astype("f4"), {"byteorder": ">"}),
        (RNG.integers(-128, 128, (3, 12, 16), np.int8), {}),
        (DEEP[None], {"photometric": "rgb"}),
        (RGBA[None], {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (RGBA[None, ..., 0], {"photometric": "miniswhite"}),
    ],
)
def test_compression_changes_no_value_of_a_tiff(tmp_path, pages, options, compression):
    options = {"photometric": "minisblack", "compression": compression} | options
    tifffile.imwrite(tmp_path / "a.tif", pages, **options)
    assert_array_equal(read_array(tmp_path / "a.tif"), pages, strict=True)


def test_sixteen_bit_colour_and_twelve_bit_grey_keep_their_values(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    (tmp_path / "a.ppm").write_bytes(b"P6 16 12 4095\n" + DEEP.astype(">u2").tobytes())
    (tmp_path / "a.pgm").write_bytes(b"P5 16 12 4095\n" + DEEP[..., 0].astype(">u2").tobytes())
    for name in ("a.png", "a.ppm"):
        assert_array_equal(read_array(tmp_path / name), DEEP[None], strict=True)
    assert_array_equal(read_array(tmp_path / "a.pgm"), DEEP[None, ..., 0], strict=True)
    assert_allclose(read_image(tmp_path / "a.pgm"), DEEP[..., 0] / 4095)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [("png", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("tif", "P"), ("gif", "P"), ("bmp", "RGB"), ("jpg", "CMYK"), ("pbm", "1"), ("jp2", "RGB")],
)
@pytest.mark.parametrize("width", [3, 16])
def test_an_image_looks_as_pillow_shows_it_on_white(tmp_path, suffix, mode, width):
    path = tmp_path / f"a.{suffix}"
    source = Image.fromarray(RGBA[:, :width] if "A" in mode else RGBA[:, :width, :3])
    source.convert(mode).save(path)
    with Image.open(path) as image:
        white = Image.new("RGBA", image.size, "white")
        shown = np.asarray(Image.alpha_composite(white, image.convert("RGBA")))[..., :3]
    expected = shown[..., 0] if mode in ("1", "L", "LA") else shown
    assert_allclose(read_array(path)[0].astype(int), expected, atol=1)


@pytest.mark.parametrize("suffix", ["png", "gif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_each_frame_of_an_animation_is_a_signal(tmp_path, suffix, mode):
    frames = np.moveaxis(RGBA, -1, 0)
    first, *others = (Image.fromarray(frame).convert(mode) for frame in frames)
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    assert_array_equal(read_array(tmp_path / f"a.{suffix}"), frames)


def test_inks_are_not_taken_for_light(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGBA, photometric="separated")
    with pytest.raises(InputError, match="CMYK"):
        read_array(tmp_path / "a.tif")


KELVIN = RNG.uniform(280, 290, (60, 5))


def save_netcdf(path, values, dtype, version="NETCDF4", **attributes):
    with netCDF4.Dataset(path, "w", format=version) as file:
        for name, size in zip(("time", "x"), values.shape, strict=True):
            file.createDimension(name, size)
            file.createVariable(name, "f8", (name,))[:] = np.arange(size)
        variable = file.createVariable("t", dtype, ("time", "x"))
        variable.setncatts(attributes)
        variable[:] = values


@pytest.mark.parametrize(
    ("name", "version"), [("a.nc", "NETCDF4"), ("a.nc", "NETCDF3_CLASSIC"), ("a.h5", "NETCDF4")]
)
def test_netcdf_is_unpacked_and_its_missing_values_are_refused(tmp_path, name, version):
    path = tmp_path / name
    save_netcdf(path, KELVIN, "i2", version, scale_factor=0.001, add_offset=285.0)
    assert_allclose(read_signals(path).X, KELVIN, atol=0.0005)
    save_netcdf(path, np.ma.array(KELVIN, mask=KELVIN[2, 1] == KELVIN), "f4", version)
    assert np.argwhere(np.isnan(read_array(path))).tolist() == [[2, 1]]
    with pytest.raises(InputError, match="signal 3 has a missing value"):
        read_signals(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        read_array(path)


def test_netcdf_keeps_white_pixels_and_text_labels(tmp_path):
    pixels = np.full((4, 6), 255, np.uint8)
    save_netcdf(tmp_path / "a.nc", pixels, "u1")
    with netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        file.createDimension("letters", 3)
        letters = np.array([list("oak"), list("elm")] * 2, "S1")
        file.createVariable("labels", "S1", ("time", "letters"))[:] = letters
    found = read_signals(tmp_path / "a.nc", "t")
    assert_array_equal(found.array, pixels, strict=True)
    assert found.labels.tolist() == ["oak", "elm"] * 2
