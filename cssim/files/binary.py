"""NumPy's .npy and .npz, and the IDX format of MNIST."""

import gzip
import struct
import zipfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.contents import Contents, StoredArray, shape_text

#: The number type that the third byte of an IDX file stands for.
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
#: gzip copies whatever it is asked for, so IDX files are read this many bytes at a time.
_BYTES_AT_ONCE = 2**20


def _npy_entry(file: IO[bytes]) -> StoredArray:
    """Describe the array in an open .npy file from its header alone."""
    if npy.read_magic(file) == (1, 0):
        shape, _, dtype = npy.read_array_header_1_0(file)
    else:
        shape, _, dtype = npy.read_array_header_2_0(file)

    def load() -> Array:
        if dtype.hasobject:
            raise InputError(
                "it holds pickled Python objects, which are not safe to load. "
                "Save a rectangular array of numbers, or of str for labels"
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)

    return StoredArray(shape, load, dtype.itemsize)


def open_npy(path: Path, stack: ExitStack) -> Contents:
    """List the one array of a .npy file."""
    return Contents({path.stem: _npy_entry(stack.enter_context(path.open("rb")))})


def open_npz(path: Path, stack: ExitStack) -> Contents:
    """List the arrays of a .npz archive, or the one sparse matrix that SciPy saved in it."""
    archive = stack.enter_context(zipfile.ZipFile(path))
    entries = {
        name.removesuffix(".npy"): _npy_entry(stack.enter_context(archive.open(name)))
        for name in archive.namelist()
        if name.endswith(".npy")
    }
    if entries.keys() >= {"format", "shape", "data"} and entries["format"].shape == ():
        from scipy.sparse import load_npz

        shape = tuple(entries["shape"].read().tolist())
        return Contents({path.stem: StoredArray(shape, lambda: load_npz(path).toarray())})
    return Contents(entries)


def _idx_values(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Read the values that follow an IDX header, which must be all that the file holds."""
    array = np.empty(shape, dtype)
    buffer = array.reshape(-1).view(np.uint8)
    n_read = 0
    for start in range(0, len(buffer), _BYTES_AT_ONCE):
        n_read += file.readinto(buffer[start : start + _BYTES_AT_ONCE])
    if n_read < len(buffer) or file.read(1):
        raise InputError(f"its length does not match its header, which says {shape_text(shape)}")
    return array


def open_idx(path: Path, stack: ExitStack) -> Contents:
    """List the one array of an IDX file, plain or gzipped."""
    file: Any = stack.enter_context(path.open("rb"))
    if file.peek(2)[:2] == b"\x1f\x8b":
        file = stack.enter_context(gzip.GzipFile(fileobj=file))
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise InputError(
            "its format is not known. cssim reads .npy, .npz, .mat, .h5, .nc, .csv, .tsv, .txt, "
            ".xlsx, .parquet, .wav, WFDB's .hea, IDX, TIFF and other images, and folders of images"
        )
    n_axes = magic[3]
    shape = struct.unpack(f">{n_axes}I", file.read(4 * n_axes))
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    load = partial(_idx_values, file, shape, dtype)
    return Contents({path.stem: StoredArray(shape, load, dtype.itemsize, stacked=True)})
