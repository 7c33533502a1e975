"""The files that hold a design, with no pickle.

A design file is a NumPy archive. In it ``components`` is the matrix, ``cssim_format`` the version
of the format, and ``design`` a JSON text with the designer's kind, its parameters and its fitted
attributes, written by `cssim.core.codec`. The other arrays are those to which that text refers.
A new fitted attribute needs no new version, as a reader takes whichever ones it finds.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cssim.core.codec import decode, encode
from cssim.core.errors import InputError
from cssim.core.registry import registered
from cssim.core.validation import Array, as_rows
from cssim.files.contents import Contents
from cssim.files.formats import opened
from cssim.files.read import read_stored
from cssim.files.write import AnyPath, atomic_write

FORMAT_VERSION = 1
MATRIX_KEY = "components"


@runtime_checkable
class Savable(Protocol):
    """The methods by which a designer is known, also among another designer's parameters."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""

    def save(self, path: AnyPath) -> None:
        """Write the design to a file."""


def check_suffix(path: AnyPath) -> str:
    """Return the suffix of a file that `save_design` can write, or refuse it."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"cannot save a design as {path}: use one of {', '.join(_WRITERS)}")
    return suffix


def save_design(design: Any, path: AnyPath) -> None:
    """Write a fitted design atomically: whole to .npz, or its matrix to .npy, .mat or .csv."""
    write = _WRITERS[check_suffix(path)]
    with atomic_write(path) as temporary:
        write(temporary, design)


def is_fitted_attribute(name: str) -> bool:
    """Say whether a name is that of a fitted attribute other than the matrix."""
    return name.endswith("_") and not name.startswith("_") and name != "components_"


def read_description(contents: Contents) -> Any:
    """Return the parsed ``design`` text of an open archive, or None if it is no design file."""
    if "cssim_format" not in contents.entries:
        return None
    version = contents.select("cssim_format").read().item()
    if version != FORMAT_VERSION:
        raise InputError(
            f"it is in design format {version}, but this cssim reads "
            f"format {FORMAT_VERSION}: upgrade cssim"
        )
    return json.loads(contents.select("design").read().item())


def read_matrix(path: AnyPath, key: str | None = None) -> Array:
    """Return the (M, N) matrix in a saved design, or in any file of one array."""
    if key is None and Path(path).suffix.lower() in (".npz", ".mat"):
        with opened(path) as contents:
            key = contents.find(MATRIX_KEY)
    return as_rows(read_stored(path, key), f"the matrix in {path}")


def read_training_digests(path: AnyPath) -> Array | None:
    """Return the digests of a saved design's training signals, or None if the file has none."""
    if Path(path).suffix.lower() != ".npz":
        return None
    with opened(path) as contents:
        description = read_description(contents)
        if description is None:
            return None
        digests = description["fitted"].get("training_digests_")
        return decode(digests, lambda name: contents.select(name).read())


def _describe(design: Any, arrays: dict[str, Any], matrix_name: str | None) -> dict[str, Any]:
    """Return a design as JSON data, and add the arrays in it to `arrays`."""

    def inner_design(value: Any) -> dict[str, Any] | None:
        if not isinstance(value, Savable) or isinstance(value, type):
            return None
        matrix = getattr(value, "components_", None)
        name = None if matrix is None else encode(matrix, arrays)["array"]
        return {"design": _describe(value, arrays, name)}

    def encode_each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(value, arrays, inner_design) for name, value in values.items()}

    kinds = {component: kind for kind, component in registered("designer").items()}
    fitted = {name: value for name, value in vars(design).items() if is_fitted_attribute(name)}
    return {
        "kind": kinds.get(type(design)),
        "matrix": matrix_name,
        "parameters": encode_each(design.get_params(deep=False)),
        "fitted": encode_each(fitted),
    }


def _write_archive(path: Path, design: Any) -> None:
    arrays: dict[str, Any] = {MATRIX_KEY: design.components_}
    text = json.dumps(_describe(design, arrays, MATRIX_KEY))
    np.savez(path, cssim_format=FORMAT_VERSION, design=text, **arrays)


def _write_mat(path: Path, design: Any) -> None:
    from scipy.io import savemat

    savemat(path, {MATRIX_KEY: design.components_})


def _write_csv(path: Path, design: Any) -> None:
    Phi = design.components_
    as_text = "{0.real}{0.imag:+}j".format if Phi.dtype.kind == "c" else repr
    with path.open("w", encoding="ascii") as file:
        for row in Phi:
            file.write(",".join(map(as_text, row.tolist())) + "\n")


_WRITERS: dict[str, Callable[[Path, Any], None]] = {
    ".npz": _write_archive,
    ".npy": lambda path, design: np.save(path, design.components_),
    ".mat": _write_mat,
    ".csv": _write_csv,
}
