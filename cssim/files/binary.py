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
from cssim.files.contents import Contents, Entry, shape_text

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_PIECE = 2**20


def _npy_entry(file: IO[bytes]) -> Entry:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)

    def load() -> Array:
        if dtype.hasobject:
            raise InputError(
                "it holds pickled Python objects, which are not safe to load. "
                "Save a rectangular array of numbers, or of str for labels"
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)

    return Entry(shape, load, dtype.itemsize)


def open_npy(path: Path, stack: ExitStack) -> Contents:
    """List the one array of a .npy file."""
    return Contents({path.stem: _npy_entry(stack.enter_context(path.open("rb")))})


def open_npz(path: Path, stack: ExitStack) -> Contents:
    """List the arrays of a .npz archive, or the one sparse matrix that SciPy saved in it."""
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    entries = {name[:-4]: _npy_entry(stack.enter_context(archive.open(name))) for name in names}
    if entries.keys() >= {"format", "shape", "data"} and entries["format"].shape == ():
        from scipy.sparse import load_npz

        shape = tuple(entries["shape"].read().tolist())
        return Contents({path.stem: Entry(shape, lambda: load_npz(path).toarray())})
    return Contents(entries)


def _idx_values(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    array = np.empty(shape, dtype)
    space = array.reshape(-1).view(np.uint8)
    found = sum(file.readinto(space[k : k + _PIECE]) for k in range(0, len(space), _PIECE))
    if found < len(space) or file.read(1):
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
            "its format is not known. cssim reads .npy, .npz, .mat, .h5, .csv, .tsv, .txt, IDX, "
            "TIFF and other images, and folders of images; save a workbook as CSV"
        )
    shape = struct.unpack(f">{magic[3]}I", file.read(4 * magic[3]))
    dtype = np.dtype(_IDX_TYPES[magic[2]])
    load = partial(_idx_values, file, shape, dtype)
    return Contents({path.stem: Entry(shape, load, dtype.itemsize, stacked=True)})
