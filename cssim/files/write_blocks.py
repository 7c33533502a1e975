"""Writing an array that arrives a block of rows at a time, so that it need not fit in memory."""

import csv
import itertools
import math
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.files.write import AnyPath, atomic_write, spreadsheet_text

#: Takes the path, the array's name, its shape, its number type and its blocks.
_Writer = Callable[[Path, str, tuple[int, ...], np.dtype, Iterator[Array]], None]


def write_blocks(path: AnyPath, name: str, n_rows: int, blocks: Iterable[Array]) -> None:
    """Write blocks of one type as one array, wholly or not at all, in the format of the suffix.

    `name` is the array's key in a .npz or .mat file, and the header above a column of labels.
    """
    write = writer_for(path)
    rest = iter(blocks)
    first = next(rest)
    with atomic_write(path) as temporary:
        shape = (n_rows, *first.shape[1:])
        write(temporary, name, shape, first.dtype, itertools.chain([first], rest))


def writer_for(path: AnyPath) -> _Writer:
    """Return the writer that a suffix names, or refuse it."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"cannot write {path}: end its name in one of {', '.join(_WRITERS)}")
    return _WRITERS[suffix]


def _write_text(
    path: Path,
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype,
    blocks: Iterator[Array],
    gap: str,
) -> None:
    """Write one row a line. The mark at the start tells a spreadsheet that labels are UTF-8."""
    is_text = dtype.kind == "U"
    as_cell = "{0.real}{0.imag:+}j".format if dtype.kind == "c" else spreadsheet_text
    with path.open("w", encoding="utf-8-sig" if is_text else "ascii", newline="") as file:
        table = csv.writer(file, delimiter=gap)
        if len(shape) == 1:
            table.writerow([name])
        for block in blocks:
            rows = (row.tolist() for row in block.reshape(len(block), -1))
            table.writerows((map(as_cell, row) for row in rows) if dtype.kind in "Uc" else rows)


def _stream_npy(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, blocks: Iterator[Array]
) -> None:
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)
    for block in blocks:
        file.write(block.astype(dtype, casting="equiv", copy=False).tobytes())


def _write_npy(
    path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype, blocks: Iterator[Array]
) -> None:
    with path.open("wb") as file:
        _stream_npy(file, shape, dtype, blocks)


def _write_npz(
    path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype, blocks: Iterator[Array]
) -> None:
    with (
        zipfile.ZipFile(path, "w") as archive,
        archive.open(f"{name}.npy", "w", force_zip64=True) as file,
    ):
        _stream_npy(file, shape, dtype, blocks)


def _write_mat(
    path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype, blocks: Iterator[Array]
) -> None:
    """Write a MATLAB file, which is made in memory. Text becomes a cell array, with no padding."""
    from scipy.io import savemat

    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes >= 2**31:
        raise InputError(f"a .mat file holds arrays of under 2 GB, not {n_bytes / 1e9:.1f} GB")
    require_memory(2 * n_bytes, "a .mat file")
    array = np.concatenate(list(blocks))
    savemat(path, {name: array.astype(object) if dtype.kind == "U" else array}, oned_as="column")


def _write_tiff(
    path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype, blocks: Iterator[Array]
) -> None:
    """Write one picture a page, in single precision."""
    import tifffile

    if len(shape) != 3 or dtype.kind != "f":
        raise InputError("a .tif file holds real pictures, which these are not: use .npy or .csv")
    pages = (page.astype(np.float32) for block in blocks for page in block)
    is_large = 4 * math.prod(shape) >= 2**31
    tifffile.imwrite(
        path, pages, shape=shape, dtype=np.float32, photometric="minisblack", bigtiff=is_large
    )


_WRITERS: dict[str, _Writer] = {
    ".csv": partial(_write_text, gap=","),
    ".tsv": partial(_write_text, gap="\t"),
    ".txt": partial(_write_text, gap="\t"),
    ".npy": _write_npy,
    ".npz": _write_npz,
    ".mat": _write_mat,
    ".tif": _write_tiff,
    ".tiff": _write_tiff,
}
