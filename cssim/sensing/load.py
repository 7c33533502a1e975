"""Saving and loading designs.

A design file is a NumPy archive without pickles: ``components`` is the matrix, ``cssim_format``
the version, ``design`` a JSON text with the kind, the parameters and the fitted attributes, and
``array_0``, ``array_1``, ... the arrays to which that text refers.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.files.formats import opened
from cssim.files.write import AnyPath, as_path, atomic_write
from cssim.sensing.base import Designer
from cssim.sensing.fixed import MATRIX_KEY, FixedMatrix, read_matrix
from cssim.sensing.record import describe, restore, with_matrix

FORMAT_VERSION = 1


def check_suffix(path: AnyPath) -> str:
    """Return the suffix of a file that `save` can write, or refuse it."""
    if (suffix := Path(path).suffix.lower()) not in _WRITERS:
        raise InputError(f"cannot save a design as {path}: use one of {', '.join(_WRITERS)}")
    return suffix


def save(design: Designer, path: AnyPath) -> None:
    """Write a fitted design atomically: whole to .npz, or its matrix to .npy, .mat or .csv."""
    write = _WRITERS[check_suffix(path)]
    with atomic_write(path) as temporary:
        write(temporary, design)


def load(path: AnyPath) -> Designer:
    """Read a design back.

    Parameters
    ----------
    path : path-like
        A file written by a designer's ``save``, or any file that holds one (M, N) matrix.

    Returns
    -------
    Designer
        The fitted designer, with its parameters and certificate. A bare matrix, or the design of
        a plug-in that is not present, comes back as a ``FixedMatrix``, which measures alike.
    """
    file = as_path(path)
    if file.suffix.lower() == ".npz":
        with opened(file) as contents:
            if "cssim_format" in contents.entries:
                if (version := contents.select("cssim_format").read().item()) != FORMAT_VERSION:
                    raise InputError(
                        f"it is in design format {version}, but this cssim reads "
                        f"format {FORMAT_VERSION}: upgrade cssim"
                    )
                record = json.loads(contents.select("design").read().item())
                return restore(record, contents.entries, file)
    return with_matrix(FixedMatrix(file), read_matrix(file))


def _write_archive(path: Path, design: Designer) -> None:
    arrays: dict[str, Any] = {MATRIX_KEY: design.components_}
    text = json.dumps(describe(design, arrays, MATRIX_KEY))
    np.savez(path, cssim_format=FORMAT_VERSION, design=text, **arrays)


def _write_mat(path: Path, design: Designer) -> None:
    from scipy.io import savemat

    savemat(path, {MATRIX_KEY: design.components_})


def _write_csv(path: Path, design: Designer) -> None:
    spell = "{0.real}{0.imag:+}j".format if design.components_.dtype.kind == "c" else repr
    with path.open("w", encoding="ascii") as file:
        file.writelines(",".join(map(spell, row.tolist())) + "\n" for row in design.components_)


_WRITERS: dict[str, Callable[[Path, Designer], None]] = {
    ".npz": _write_archive,
    ".npy": lambda path, design: np.save(path, design.components_),
    ".mat": _write_mat,
    ".csv": _write_csv,
}
