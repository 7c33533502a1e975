"""Writing a design's patterns for a device, or its bare matrix for another program.

Patterns are written as the whole numbers that a device takes. With them goes the mixing matrix
that turns their readings into the design's measurements, so that in every format::

    components_ == mixing @ patterns.reshape(len(patterns), N)

Pictures cannot be negative, so there a signed pattern is two frames, first its positive part and
then its negative part, and the mixing subtracts their readings.
"""

import math
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.write import AnyPath, as_path, atomic_write, check_output

ARRAY_SUFFIXES = (".npy", ".mat", ".csv")
#: A path with no suffix is a folder of PNG files.
PICTURE_SUFFIXES = (".tif", ".tiff", "")
MATRIX_KEY = "components"

_FRAME_NAME = re.compile(r"frame-\d+\.png")


class Patterns(NamedTuple):
    """The (F, N) `values` that a device is given, and the (M, F) `mixing` of their readings."""

    values: Array
    mixing: Array


def mixing_path(path: AnyPath) -> Path | None:
    """Return the file for the mixing matrix of the patterns in `path`, unless that holds both."""
    file = as_path(path).absolute()
    suffix = file.suffix.lower()
    if suffix in (".mat", ".npz"):
        return None
    return file.with_name(f"{file.name}.mixing{'.npy' if suffix == '.npy' else '.csv'}")


def check_folder(path: AnyPath, inputs: Iterable[AnyPath] = (), force: bool = True) -> Path:
    """Return a folder for PNG frames, or refuse one that holds anything but an earlier export."""
    folder = as_path(path)
    if folder.exists():
        if not folder.is_dir() or not all(_is_frame(file) for file in folder.iterdir()):
            raise InputError(f"cannot write frames into {folder}: choose a new or empty folder")
        for source in map(as_path, inputs):
            if folder.resolve() in (source.resolve(), source.resolve().parent):
                raise InputError(f"the output {folder} would replace the input {source}")
        if any(folder.iterdir()) and not force:
            raise InputError(f"{folder} exists: choose another name, or replace it with --force")
    check_output(folder / "frame-0.png")
    return folder


def export_arrays(design: Any, path: AnyPath) -> None:
    """Write a built design's patterns and mixing, or any other's matrix, to .npy, .mat or .csv."""
    patterns = _whole_numbers(design) if getattr(design, "hardware_", None) is not None else None
    beside = mixing_path(path)
    with atomic_write(path) as temporary:
        if beside is None:
            from scipy.io import savemat

            arrays = {MATRIX_KEY: design.components_}
            if patterns:
                arrays |= {"patterns": patterns.values, "mixing": patterns.mixing}
            savemat(temporary, arrays)
        elif patterns:
            _write_array(temporary, patterns.values)
            with atomic_write(beside) as temporary_beside:
                _write_array(temporary_beside, patterns.mixing)
        else:
            _write_array(temporary, design.components_)


def export_pictures(design: Any, path: AnyPath, shape: tuple[int, ...] | None) -> None:
    """Write a design's frames as a TIFF stack or a folder of PNG files, with the mixing beside."""
    frames = _frames(design)
    stack = frames.values.reshape(-1, *picture_shape(shape, frames.values.shape[1]))
    beside = mixing_path(path)
    assert beside is not None
    with atomic_write(beside) as temporary_beside:
        _write_array(temporary_beside, frames.mixing)
        if Path(path).suffix:
            import tifffile

            with atomic_write(path) as temporary:
                tifffile.imwrite(temporary, stack, photometric="minisblack")
        else:
            _write_folder(check_folder(path), stack)


def picture_shape(shape: tuple[int, ...] | None, N: int) -> tuple[int, ...]:
    """Return the height and width of a frame; a signal with one axis is a picture of one line."""
    if shape is None:
        raise InputError("pictures need the signals' shape: give shape=(height, width)")
    if math.prod(shape) != N or len(shape) > 2:
        raise InputError(
            f"a picture needs a height and a width whose product is N = {N}, not the shape {shape}"
        )
    return (1, *shape)[-2:]


def exported_patterns(design: Any, as_pictures: bool) -> Patterns:
    """Return the numbers that an export of pictures or of arrays holds, and their mixing."""
    if as_pictures:
        return _frames(design)
    if getattr(design, "hardware_", None) is not None:
        return _whole_numbers(design)
    return Patterns(design.components_, np.eye(len(design.components_)))


def _whole_numbers(design: Any) -> Patterns:
    """Return a built design's patterns in the hardware's levels; waves stay as they are."""
    values = design.patterns_
    bits = getattr(design.hardware_, "bits", None)
    # Signed levels may be spread from -1 to 1 with or without a level at zero.
    for top in (2**bits - 1, max(2 ** (bits - 1) - 1, 1)) if bits else (1,):
        if _are_whole(values * top):
            return Patterns(np.rint(values * top).astype(np.int32), design.mixing_ / top)
    return Patterns(values, design.mixing_)


def _frames(design: Any) -> Patterns:
    """Return a design's patterns as frames of 1, 8 or 16 bits, in which white is fully on."""
    values, mixing = _physical_patterns(design)
    hardware = getattr(design, "hardware_", None)
    if values.dtype.kind == "c":
        raise InputError("complex patterns cannot be pictures: save them as .npy, .mat or .csv")
    if getattr(hardware, "frames_per_row", 1) == 2 or (values < 0).any():
        values = np.stack([values, -values], axis=1).clip(0).reshape(-1, values.shape[1])
        mixing = np.stack([mixing, -mixing], axis=2).reshape(len(mixing), -1)
    bits = getattr(hardware, "bits", None) or (1 if _are_whole(values) else 8)
    if bits == 1:
        return Patterns(values > 0.5, mixing)
    dtype = np.uint8 if bits <= 8 else np.uint16
    white = np.iinfo(dtype).max
    return Patterns(np.rint(values * white).astype(dtype), mixing / white)


def _physical_patterns(design: Any) -> Patterns:
    """Return a built design's patterns, or the rows of one that has only signs and zeros."""
    if getattr(design, "hardware_", None) is not None:
        return Patterns(design.patterns_, design.mixing_)
    peaks = np.abs(design.components_).max(axis=1)
    values = design.components_ / np.where(peaks > 0, peaks, 1)[:, None]
    if not _are_whole(values):
        raise InputError(
            "no device can show this design's rows as they are: fit it for some hardware "
            "(cssim.Buildable, or --hardware), or save it as .npz, .npy, .mat or .csv"
        )
    return Patterns(np.rint(values), np.diag(peaks))


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "c" and np.allclose(values, np.rint(values), rtol=0, atol=1e-6)


def _is_frame(file: Path) -> bool:
    return file.is_file() and bool(_FRAME_NAME.fullmatch(file.name))


def _write_array(path: Path, array: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, array)
        return
    as_text = "{0.real}{0.imag:+}j".format if array.dtype.kind == "c" else repr
    with path.open("w", encoding="ascii") as file:
        for row in array:
            file.write(",".join(map(as_text, row.tolist())) + "\n")


def _write_folder(folder: Path, stack: Array) -> None:
    """Write numbered PNG files. Those of an earlier export go only once all the new ones exist."""
    from PIL import Image

    folder.mkdir(parents=True, exist_ok=True)
    digits = len(str(len(stack)))
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        for number, frame in enumerate(stack):
            Image.fromarray(frame).save(Path(staging, f"frame-{number:0{digits}}.png"))
        for old in filter(_is_frame, list(folder.iterdir())):
            old.unlink()
        for new in list(Path(staging).iterdir()):
            shutil.move(new, folder / new.name)
