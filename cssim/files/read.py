"""Reading signals, and their labels, from users' files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.memory import require_memory
from cssim.core.validation import Array, as_labels, as_numbers
from cssim.files import images, waveforms
from cssim.files.axes import refuse_recording, signal_axis
from cssim.files.contents import Contents, StoredArray, describe, shape_text, shortlist
from cssim.files.formats import opened
from cssim.files.labels import (
    labelled_key,
    locate,
    merge_spellings,
    own_labels,
    per_signal,
    read_beside,
)
from cssim.files.tables.table import ColumnNames, TableOptions
from cssim.files.write import AnyPath, as_path

#: The weights of red, green and blue in the luminance of Rec. 709, as scikit-image has them.
_LUMINANCE = [0.2125, 0.7154, 0.0721]


@dataclass(frozen=True)
class FileSignals:
    """Signals as they were read.

    Attributes
    ----------
    array : ndarray of shape (n, ...)
        The signals, in the file's number type.
    labels : ndarray of shape (n,), or None
        Their classes.
    parameters : ndarray of shape (n, d), or None
        Their places on a manifold.
    remarks : str
        What the reader decided, such as " (3 classes from species; left out: id)"; or "".
    files : tuple of Path
        The files or folders that were read.
    feature_names : tuple of str, or None
        The name of each of a signal's N entries, if a table gives them.
    """

    array: Array
    labels: Array | None
    parameters: Array | None
    remarks: str
    files: tuple[Path, ...]
    feature_names: tuple[str, ...] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one signal."""
        return self.array.shape[1:] or (1,)

    @property
    def description(self) -> str:
        """What was read, such as "10,000 signals of 28 x 28", with the remarks."""
        return describe(len(self.array), self.shape) + self.remarks

    @cached_property
    def X(self) -> Array:
        """The signals as finite float64 or complex128 rows, (n, N)."""
        itemsize = 16 if self.array.dtype.kind == "c" else 8
        require_memory(
            self.array.size * itemsize,
            f"{self.files[0]}, as {describe(len(self.array), self.shape)},",
        )
        return as_numbers(self.array, str(self.files[0])).reshape(len(self.array), -1)


def read_array(
    path: AnyPath,
    key: str | None = None,
    samples_axis: int | None = None,
    *,
    columns: ColumnNames | None = None,
    drop: ColumnNames | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
) -> Array:
    """Read an array of signals from a file or a folder of images.

    Parameters
    ----------
    path : path-like
        A NumPy, MATLAB, HDF5, netCDF, IDX, CSV, Excel, Parquet, sound, WFDB or image file, or a
        folder of images.
    key : str, optional
        Which array, if the file holds several; "data.hh" is a field of a struct or group.
    samples_axis : int, optional
        The axis that counts the signals. Without it, labels in the file or an evident image
        stack decide, and then the first axis, except in a .mat file, where nothing is guessed.
    columns : str or list of str, optional
        The columns of a table that make up the signals, in this order. "400:700" stands for the
        columns named 400 and 700 and all between them.
    drop : str or list of str, optional
        Columns to leave out, given in the same way.
    header : bool, optional
        Whether a table's first row of numbers names its columns, where that is in doubt.
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 0.

    Returns
    -------
    ndarray of shape (n, ...)
        The signals along the first axis, in the file's number type. A vector is 1-D, and a
        recording is (samples, channels). A value that a binary file marks as missing is NaN.
    """
    options = TableOptions(columns, drop, header, sheet, samples_axis not in (1, -1))
    with opened(path, options) as contents:
        key = key or labelled_key(contents)
        entry = contents.select(key)
        if samples_axis is None and _is_vector(entry, contents):
            return entry.read_numbers().ravel()
        array = entry.read_numbers()
        found = own_labels(contents, key)
        n_labels = found[1].size if found else None
        axis = signal_axis(array.shape, entry.stacked, contents.convention, samples_axis, n_labels)
        return np.moveaxis(array, axis, 0)


def read_signals(
    path: AnyPath,
    key: str | None = None,
    samples_axis: int | None = None,
    labels: AnyPath | None = None,
    parameters: AnyPath | Sequence[str] | None = None,
    *,
    columns: ColumnNames | None = None,
    drop: ColumnNames | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
) -> FileSignals:
    """Read signals as `read_array` does, with their labels and parameters.

    Parameters
    ----------
    path, key, samples_axis, columns, drop, header, sheet
        As for `read_array`. A vector is one signal.
    labels : str or path-like, optional
        A key or column of the same file, or else another file, looked for beside the first.
        By default: the sub-folders, a table's label column, or a vector named like labels.
    parameters : str, path-like or list of str, optional
        Each signal's place on a manifold, given in the same way; a list names several columns.
    """
    file = as_path(path)
    options = TableOptions(columns, drop, header, sheet, samples_axis not in (1, -1))
    places = [parameters] if isinstance(parameters, str | os.PathLike) else parameters or []
    with opened(file, options) as contents:
        key = key or labelled_key(contents)
        label_source = locate(labels, file, contents) if labels else None
        parameter_sources = [locate(place, file, contents) for place in places]
        sources = [label_source, *parameter_sources]
        used_keys = [source for source in sources if isinstance(source, str)]
        entry = contents.select(key, used_keys)
        array = entry.read_numbers()

        def read_source(source: str | Path, are_labels: bool) -> Array:
            if isinstance(source, str):
                return contents.entries[source].read()
            return read_beside(source, file, entry.shape, are_labels)

        y: Array | None
        if label_source:
            label_name = str(labels)
            y = read_source(label_source, are_labels=True)
        else:
            label_name, y = own_labels(contents, key, used_keys) or ("", None)
        coordinates = [read_source(source, are_labels=False) for source in parameter_sources]

        n_labels = _first_length(y, *coordinates)
        array, names, remarks = _signals_first(array, entry, contents, samples_axis, n_labels)
        n = len(array)
        _refuse_missing(array)
        if y is not None and (labels or y.size == n):
            y, label_remarks = _checked_labels(y, n, label_name)
            remarks += label_remarks
            used_keys.append(label_name)
        else:
            y = None
        positions = np.hstack([per_signal(c, n) for c in coordinates]) if coordinates else None

    left_out = [name for name in contents.left_out if name not in used_keys]
    if left_out and key is None:
        remarks.append(f"left out: {shortlist(left_out)}")
    text = f" ({'; '.join(remarks)})" if remarks else ""
    files = (file, *(source for source in sources if isinstance(source, Path)))
    return FileSignals(array, y, positions, text, files, names)


def read_stored(path: AnyPath, key: str | None = None) -> Array:
    """Read one array of numbers with its axes as stored, such as a matrix."""
    with opened(path) as contents:
        return contents.select(key).read_numbers()


def read_several(path: AnyPath, *keys: str) -> list[Array]:
    """Read several arrays as `read_stored` does, opening the file once."""
    with opened(path) as contents:
        return [contents.select(key).read_numbers() for key in keys]


def read_image(path: AnyPath, key: str | None = None) -> Array:
    """Read one image as grey float64 values, (h, w); 8 and 16 bits are scaled to [0, 1]."""
    with opened(path) as contents:
        array = contents.select(key).read_numbers().squeeze()
    image = as_numbers(array, str(path))
    if array.dtype in (np.uint8, np.uint16):
        image = image / (contents.white or np.iinfo(array.dtype).max)
    if image.ndim == 3 and image.shape[2] in (3, 4):
        image = image[..., :3] @ _LUMINANCE
    if image.ndim != 2:
        raise InputError(f"{path}: it holds an array of {shape_text(array.shape)}, not one image")
    return image


def source_files(path: AnyPath) -> list[Path]:
    """Return the files behind a path: itself, a folder's images, or those of a WFDB record."""
    file = as_path(path)
    if file.is_dir():
        return images.image_files(file)
    return waveforms.wfdb_files(file) if waveforms.is_wfdb(file) else [file]


def _is_vector(entry: StoredArray, contents: Contents) -> bool:
    """Say whether an array is 1-D, or as near to it as MATLAB gets."""
    if contents.convention == "matlab":
        return entry.is_vector and not entry.stacked
    return len(entry.shape) < 2


def _first_length(*arrays: Array | None) -> int | None:
    """Return the length of the first of the arrays that is a vector."""
    vectors = (array for array in arrays if array is not None and array.squeeze().ndim == 1)
    return next((vector.size for vector in vectors), None)


def _signals_first(
    array: Array,
    entry: StoredArray,
    contents: Contents,
    samples_axis: int | None,
    n_labels: int | None,
) -> tuple[Array, tuple[str, ...] | None, list[str]]:
    """Return an array with its signals first, the names of their entries, and any remarks."""
    if samples_axis is None and _is_vector(entry, contents):
        return array.reshape(1, -1), None, []
    if samples_axis is None and n_labels is None:
        refuse_recording(array.shape, contents.convention)
    axis = signal_axis(array.shape, entry.stacked, contents.convention, samples_axis, n_labels)
    if axis == 0:
        return array, entry.column_names, []
    remarks = ["one signal a column"] if contents.convention == "columns" else []
    return np.moveaxis(array, axis, 0), entry.row_names, remarks


def _refuse_missing(array: Array) -> None:
    """Refuse signals in which any value is NaN."""
    if array.dtype.kind in "fc" and np.isnan(array.min()):
        place = np.unravel_index(np.isnan(array).argmax(), array.shape)
        raise InputError(
            f"signal {place[0] + 1:,} has a missing value (NaN), at index {list(map(int, place))}"
        )


def _checked_labels(labels: Array, n: int, name: str) -> tuple[Array, list[str]]:
    """Return (n,) labels with one spelling for each class, and remarks on them."""
    labels, changes = merge_spellings(labels)
    classes, index = as_labels(labels, n, f"labels ({name})")
    noun = "class" if len(classes) == 1 else "classes"
    remarks = [f"{len(classes):,} {noun} from {name}"]
    if changes:
        remarks.append(shortlist(changes))
    return classes[index], remarks
