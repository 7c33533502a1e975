"""Reading signals, and their labels, from users' files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array, as_labels, as_numbers
from cssim.files import images
from cssim.files.axes import signal_axis
from cssim.files.contents import Contents, Entry, describe, shape_text, shortlist
from cssim.files.formats import opened
from cssim.files.labels import locate, own_labels, per_signal, read_beside
from cssim.files.write import AnyPath, as_path


@dataclass(frozen=True)
class FileSignals:
    """Signals as they were read.

    Attributes
    ----------
    array : ndarray of shape (n, ...)
        The signals, in the file's number type.
    labels : ndarray of shape (n,), or None
    parameters : ndarray of shape (n, d), or None
    remarks : str
        What the reader decided, such as " (3 classes from species; left out: id)"; or "".
    files : tuple of Path
        The files or folders that were read.
    """

    array: Array
    labels: Array | None
    parameters: Array | None
    remarks: str
    files: tuple[Path, ...]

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


def read_array(path: AnyPath, key: str | None = None, samples_axis: int | None = None) -> Array:
    """Read an array of signals from a file or a folder of images.

    Parameters
    ----------
    path : path-like
        A .npy, .npz, .mat, HDF5, IDX, CSV, TSV or image file, or a folder of images.
    key : str, optional
        Which array, if the file holds several; "data.hh" is a field of a struct or group.
    samples_axis : int, optional
        The axis that counts the signals. Without it, labels in the file or an evident image
        stack decide, and then the first axis, except in a .mat file, where nothing is guessed.

    Returns
    -------
    ndarray of shape (n, ...)
        The signals along the first axis, in the file's number type. A vector is 1-D.
    """
    with opened(path) as contents:
        entry = contents.select(key)
        if samples_axis is None and _is_flat(entry, contents):
            return _numbers(entry).ravel()
        _, labels = own_labels(contents, key) or ("", None)
        return _orient(entry, contents, samples_axis, labels)


def read_stored(path: AnyPath, key: str | None = None) -> Array:
    """Read one array of numbers with its axes as stored, such as a matrix."""
    with opened(path) as contents:
        return _numbers(contents.select(key))


def read_several(path: AnyPath, *keys: str) -> list[Array]:
    """Read several arrays as `read_stored` does, opening the file once."""
    with opened(path) as contents:
        return [_numbers(contents.select(key)) for key in keys]


def read_image(path: AnyPath, key: str | None = None) -> Array:
    """Read one image as grey float64 values, (h, w); 8 and 16 bits are scaled to [0, 1]."""
    array = read_stored(path, key).squeeze()
    image = as_numbers(array, str(path))
    if array.dtype in (np.uint8, np.uint16):
        image = image / np.iinfo(array.dtype).max
    if image.ndim == 3 and image.shape[2] in (3, 4):
        image = image[..., :3] @ [0.2125, 0.7154, 0.0721]  # the luminance of Rec. 709
    if image.ndim != 2:
        raise InputError(f"{path}: it holds an array of {shape_text(array.shape)}, not one image")
    return image


def read_signals(
    path: AnyPath,
    key: str | None = None,
    samples_axis: int | None = None,
    labels: AnyPath | None = None,
    parameters: AnyPath | Sequence[str] | None = None,
) -> FileSignals:
    """Read signals as `read_array` does, with their labels and parameters.

    Parameters
    ----------
    path, key, samples_axis
        As for `read_array`. A vector is one signal.
    labels : str or path-like, optional
        A key or column of the same file, or else another file, looked for beside the first.
        By default: the sub-folders, a table's label column, or a vector named like labels.
    parameters : str, path-like or list of str, optional
        Each signal's place on a manifold, given in the same way; a list names several columns.
    """
    file = as_path(path)
    places = [parameters] if isinstance(parameters, str | os.PathLike) else parameters or []
    with opened(file) as contents:
        sources = [locate(source, file, contents) for source in (labels, *places) if source]
        keys = [source for source in sources if isinstance(source, str)]
        entry = contents.select(key, keys)
        values = [
            contents.entries[source].read()
            if isinstance(source, str)
            else read_beside(source, file, entry.shape, classes=bool(labels) and k == 0)
            for k, source in enumerate(sources)
        ]
        y: Array | None
        if labels:
            label_name, y = str(labels), values.pop(0)
        else:
            label_name, y = own_labels(contents, key, keys) or ("", None)
        if samples_axis is None and _is_flat(entry, contents):
            array = _numbers(entry).reshape(1, -1)
        else:
            vectors = (v for v in (y, *values) if v is not None and v.squeeze().ndim == 1)
            array = _orient(entry, contents, samples_axis, next(vectors, None))
        n = len(array)
        if labels or (y is not None and y.size == n):
            classes, index = as_labels(y, n, f"labels ({label_name})")
            y, keys = classes[index], [*keys, label_name]
            remarks = [f"{len(classes):,} class{'es' * (len(classes) > 1)} from {label_name}"]
        else:
            y, remarks = None, []
        positions = np.hstack([per_signal(value, n) for value in values]) if values else None
    unused = [name for name in contents.left_out if name not in keys and key is None]
    remarks += [f"left out: {shortlist(unused)}"] * bool(unused)
    text = f" ({'; '.join(remarks)})" * bool(remarks)
    files = (file, *(source for source in sources if isinstance(source, Path)))
    return FileSignals(array, y, positions, text, files)


def source_files(path: AnyPath) -> list[Path]:
    """Return the files behind a path: itself, or a folder's images."""
    file = as_path(path)
    return images.image_files(file) if file.is_dir() else [file]


def _is_flat(entry: Entry, contents: Contents) -> bool:
    """Say whether an entry is 1-D, or as near to it as MATLAB gets."""
    if contents.convention == "matlab":
        return entry.is_vector and not entry.stacked
    return len(entry.shape) < 2


def _numbers(entry: Entry) -> Array:
    array = entry.read()
    if array.dtype.kind not in "biufc":
        raise InputError(f"the array holds {'text' if array.dtype.kind in 'SU' else array.dtype}")
    if not array.size:
        raise InputError(f"the array is empty ({shape_text(array.shape)})")
    return array


def _orient(entry: Entry, contents: Contents, axis: int | None, labels: Array | None) -> Array:
    """Return an entry's numbers with the signals first."""
    array = _numbers(entry)
    convention = "stacked" if entry.stacked else contents.convention
    axis = signal_axis(array.shape, axis, None if labels is None else labels.size, convention)
    return np.moveaxis(array, axis, 0)
