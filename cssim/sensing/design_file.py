"""The files that hold a design, with no pickle.

A design file is a NumPy archive. In it ``components`` is the matrix, ``cssim_format`` the version
of the format, and ``design`` a JSON text with the designer's kind, its parameters and its fitted
attributes, written by `cssim.core.codec`. The other arrays are those to which that text refers.
A new fitted attribute needs no new version, as a reader takes whichever ones it finds. For the same
reason the file may also hold a decoder: see `cssim.tasks.decoder_file`.
"""

import json
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cssim.acquisition.hardware.base import Hardware
from cssim.core.bounds import signature_of
from cssim.core.codec import decode, encode
from cssim.core.errors import InputError
from cssim.core.registry import kind_of
from cssim.core.validation import Array, as_rows
from cssim.files.contents import Contents
from cssim.files.formats import opened
from cssim.files.read import read_stored
from cssim.files.write import AnyPath, atomic_write
from cssim.sensing.export import (
    ARRAY_SUFFIXES,
    MATRIX_KEY,
    PICTURE_SUFFIXES,
    export_arrays,
    export_pictures,
)

FORMAT_VERSION = 1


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
    if suffix not in (".npz", *ARRAY_SUFFIXES, *PICTURE_SUFFIXES):
        raise InputError(
            f"cannot save a design as {path}: use one of .npz, .npy, .mat, .csv, .tif, "
            "or a name with no suffix for a folder of PNG files"
        )
    return suffix


def save_design(design: Any, path: AnyPath, shape: tuple[int, ...] | None) -> None:
    """Write a fitted design in the format that the suffix names, as `Designer.save` describes."""
    suffix = check_suffix(path)
    if suffix in ARRAY_SUFFIXES:
        export_arrays(design, path)
    elif suffix in PICTURE_SUFFIXES:
        export_pictures(design, path, shape)
    else:
        write_archive(path, design_entries(design))


def design_entries(design: Any) -> dict[str, Any]:
    """Return the entries of a fitted design's archive, by name."""
    arrays: dict[str, Any] = {MATRIX_KEY: design.components_}
    text = json.dumps(_describe(design, arrays, MATRIX_KEY))
    return {"cssim_format": FORMAT_VERSION, "design": text, **arrays}


def write_archive(path: AnyPath, entries: dict[str, Any]) -> None:
    """Write a NumPy archive, wholly or not at all."""
    with atomic_write(path) as temporary:
        np.savez(temporary, **entries)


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

    def own_tag(value: Any) -> dict[str, Any] | None:
        if isinstance(value, Hardware):
            return encode(hardware_options(value), arrays)
        if not isinstance(value, Savable) or isinstance(value, type):
            return None
        matrix = getattr(value, "components_", None)
        name = None if matrix is None else encode(matrix, arrays)["array"]
        return {"design": _describe(value, arrays, name)}

    def encode_each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(value, arrays, own_tag) for name, value in values.items()}

    fitted = {name: value for name, value in vars(design).items() if is_fitted_attribute(name)}
    return {
        "kind": kind_of(type(design), "designer"),
        "matrix": matrix_name,
        "parameters": encode_each(design.get_params(deep=False)),
        "fitted": encode_each(fitted),
    }


def hardware_options(hardware: Hardware) -> dict[str, Any]:
    """Return the kind and the parameters from which `as_hardware` builds this hardware again."""
    names = signature_of(type(hardware)).parameters
    options = {name: getattr(hardware, name) for name in names if hasattr(hardware, name)}
    return {"kind": kind_of(type(hardware), "hardware")} | options
