"""MATLAB's .mat files and HDF5, with arrays in the axis order that their author saw."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.files.contents import Contents, StoredArray, shape_text
from cssim.files.netcdf import open_netcdf

#: The NumPy type of each MATLAB class that holds numbers.
_DTYPES = {"double": "f8", "sparse": "f8", "single": "f4", "logical": "?"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
#: The major version that SciPy reports for a v7.3 file, which is HDF5 inside.
_HDF5_VERSION = 2


def open_mat(path: Path, stack: ExitStack) -> Contents:
    """List the variables of a .mat file of any version; a struct's fields are "name.field"."""
    from scipy.io import matlab

    file = stack.enter_context(path.open("rb"))
    try:
        version, _ = matlab.matfile_version(file)
    except (ValueError, matlab.MatReadError):
        raise InputError(
            "it is not a binary MATLAB file. Save it with -v7, which Octave does only when asked; "
            "or if it was saved with -ascii, rename it to .txt"
        ) from None
    if version == _HDF5_VERSION:
        return Contents(open_hdf5(path, stack).entries, "matlab")

    def load(name: str, matlab_types: bool = False) -> Any:
        return matlab.loadmat(file, variable_names=[name], mat_dtype=matlab_types)[name]

    def load_array(name: str, matlab_class: str) -> Array:
        return _as_class(_dense(load(name)), matlab_class)

    def load_member(name: str, key: str, stored: StoredArray) -> Array:
        values = stored.load()
        if values.dtype.kind not in "iu":
            return values
        # These may be doubles, which MATLAB stores as integers when they are whole. SciPy can
        # restore their class, but it then drops the imaginary parts of other fields, and warns.
        with warnings.catch_warnings(action="ignore"):
            return dict(_members(name, load(name, matlab_types=True)))[key].load()

    entries = {}
    for name, shape, matlab_class in _variables(file):
        if matlab_class in _DTYPES and not name.startswith("__"):
            itemsize = np.dtype(_DTYPES[matlab_class]).itemsize
            entries[name] = StoredArray(shape, partial(load_array, name, matlab_class), itemsize)
        elif matlab_class in ("struct", "cell", "char"):
            for key, stored in _members(name, load(name)):
                entries[key] = replace(stored, load=partial(load_member, name, key, stored))
    return Contents(entries, "matlab")


def _variables(file: IO[bytes]) -> list[tuple[str, tuple[int, ...], str]]:
    """Return the name, shape and class of each variable, except objects such as tables."""
    from scipy.io import matlab

    with suppress(TypeError):
        return matlab.whosmat(file)
    # One object stops SciPy from listing any variable, so list them one at a time.
    found = []
    for _, one_variable in matlab.varmats_from_mat(file):
        with suppress(TypeError):
            found += matlab.whosmat(one_variable)
    return found


def _members(name: str, value: Any) -> Iterator[tuple[str, StoredArray]]:
    """Yield the key and array of everything inside a struct, struct array or cell array."""
    if type(value).__name__ in ("MatlabOpaque", "MatlabFunction", "NoneType"):
        return
    if value.dtype.names:
        for field in value.dtype.names:
            inner = value[field]
            yield from _members(f"{name}.{field}", inner.item() if inner.size == 1 else inner)
    elif value.dtype.hasobject:
        cells = value.ravel(order="F")
        if any(cell is not None for cell in cells):  # SciPy loads an empty struct as None.
            yield name, StoredArray(cells.shape, partial(_stack_cells, cells), stacked=True)
    else:
        yield name, StoredArray(value.shape, partial(_dense, value), value.dtype.itemsize)


def _as_class(values: Array, matlab_class: str) -> Array:
    """Return values in their MATLAB class, which may not be the type that they are stored in."""
    if values.dtype.kind == "c":
        return values
    return values.astype(_DTYPES[matlab_class], copy=False)


def _dense(value: Any) -> Array:
    """Return a sparse matrix as an array, and text without the spaces that pad it."""
    if hasattr(value, "toarray"):
        return np.asarray(value.toarray())
    return np.char.rstrip(value) if value.dtype.kind == "U" else value


def _stack_cells(cells: Sequence[Any]) -> Array:
    """Return cells, each a signal or a label, as one array."""
    kinds = {"O" if cell is None else cell.dtype.kind for cell in cells}
    if not (kinds <= set("biufc") or kinds == {"U"}):
        raise InputError("its cells must each hold one array of numbers, or each one text")
    shapes = sorted({np.shape(cell) for cell in cells}, key=str)
    if len(shapes) != 1:
        sizes = " and ".join(map(shape_text, shapes[:2])) or "none"
        raise InputError(f"its cells must all have one size, but they have {sizes}")
    require_memory(8 * len(cells) * np.prod(shapes[0], dtype=float), "the cell array")
    return np.stack([_dense(cell).squeeze() for cell in cells])


def open_hdf5(path: Path, stack: ExitStack) -> Contents:
    """List the datasets of an HDF5 file, as "group.name". Links to other files are not followed."""
    import h5py

    file = stack.enter_context(h5py.File(path, "r"))
    if "_NCProperties" in file.attrs:  # netCDF wrote it, so its values may be packed or missing.
        file.close()
        return open_netcdf(path, stack)
    entries = {}
    matlab_variables = []

    def visit(name: str, node: Any) -> None:
        if "MATLAB_class" in node.attrs:
            matlab_variables.append(name)
        # MATLAB keeps the contents of cells under "#refs#", and a sparse matrix as three arrays.
        if name.startswith("#") or "MATLAB_sparse" in node.parent.attrs:
            return
        entry = _hdf5_entry(node)
        if entry is not None:
            entries[name.replace("/", ".")] = entry

    file.visititems(visit)
    return Contents(entries, "matlab" if matlab_variables else "rows")


def _hdf5_entry(node: Any) -> StoredArray | None:
    """Describe the array at a node of an HDF5 file; None for a group, an object or nothing."""
    import h5py

    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        return StoredArray(shape, partial(_read_sparse, node, shape))
    if not isinstance(node, h5py.Dataset) or node.shape is None or "MATLAB_empty" in node.attrs:
        return None
    if h5py.check_ref_dtype(node.dtype):
        return StoredArray((node.size,), partial(_read_cells, node), stacked=True)
    matlab_class = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
    if not matlab_class:
        return StoredArray(node.shape, partial(_read_dataset, node), node.dtype.itemsize)
    if matlab_class == "char":
        return StoredArray(node.shape[-1:], partial(_read_characters, node))
    if matlab_class not in _DTYPES:  # The dataset of an object, such as a table, is only a handle.
        return None
    # MATLAB writes column-major data under the reversed shape.
    return StoredArray(
        node.shape[::-1],
        lambda: _as_class(_read_dataset(node).T, matlab_class),
        node.dtype.itemsize,
    )


def _read_dataset(dataset: Any) -> Array:
    """Read a dataset of text or numbers; pairs named "real" and "imag" are complex numbers."""
    import h5py

    if dataset.external:
        raise InputError(f"{dataset.name} keeps its values in other files, which are not read")
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8")[()], str)
    values = np.asarray(dataset[()])
    fields = values.dtype.names or ()
    if [field.lower() for field in fields] == ["real", "imag"]:
        real, imaginary = (values[field] for field in fields)
        values = real.astype(np.result_type(real, np.complex64))
        values.imag = imaginary
    return values


def _read_characters(dataset: Any) -> Array:
    """Read a MATLAB char array, which is UTF-16, as one string a row."""
    rows = _read_dataset(dataset).T.astype("<u2")
    return np.array([row.tobytes().decode("utf-16-le").rstrip() for row in rows])


def _read_cells(dataset: Any) -> Array:
    """Read a MATLAB cell array, which holds a reference to each cell's dataset."""
    entries = [_hdf5_entry(dataset.file[reference]) for reference in dataset[()].ravel()]
    # A cell that holds more cells is not followed, since it could refer to itself.
    return _stack_cells([cell.read() if cell and not cell.stacked else None for cell in entries])


def _read_sparse(group: Any, shape: tuple[int, int]) -> Array:
    """Read a MATLAB sparse matrix, stored by compressed columns, as a dense array."""
    from scipy.sparse import csc_array

    if "data" not in group:  # MATLAB stores no values for a matrix of zeros.
        return np.zeros(shape)
    matrix = csc_array((_read_dataset(group["data"]), group["ir"][()], group["jc"][()]), shape)
    matrix.check_format()
    return _dense(matrix)
