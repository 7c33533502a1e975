"""Reading a saved design back as a fitted designer."""

import importlib
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import cssim.sensing
from cssim.acquisition.hardware.base import as_hardware
from cssim.core.codec import decode
from cssim.core.errors import InputError
from cssim.core.registry import registered
from cssim.core.validation import Array, as_rows
from cssim.files.formats import opened
from cssim.files.write import AnyPath, as_path
from cssim.secants.certificate import Certificate
from cssim.sensing.base import Designer
from cssim.sensing.design_file import is_fitted_attribute, read_description, read_matrix
from cssim.sensing.fixed import FixedMatrix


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
            description = read_description(contents)
            if description is not None:
                return _restore(description, lambda name: contents.select(name).read(), file)
    return _with_matrix(FixedMatrix(file), read_matrix(file))


def _restore(
    description: dict[str, Any], read_array: Callable[[str], Array], file: Path
) -> Designer:
    """Return the designer that `file` describes."""
    inner_design = {"design": lambda inner: _restore(inner, read_array, file)}

    def decode_each(values: dict[str, Any]) -> dict[str, Any]:
        return {
            name: decode(value, read_array, [Certificate], inner_design)
            for name, value in values.items()
        }

    parameters = decode_each(description["parameters"])
    fitted = decode_each(description["fitted"])
    if "hardware_" in fitted:
        with suppress(InputError):  # The hardware of an absent plug-in stays a dict of its options.
            fitted["hardware_"] = as_hardware(fitted["hardware_"])
    try:
        design = _designer_class(description["kind"])(**parameters)
    except (KeyError, TypeError):  # It came from a plug-in that is absent, or that has changed.
        design = FixedMatrix(file)
        fitted |= {"kind_": description["kind"], "parameters_": parameters}
    for name in filter(is_fitted_attribute, fitted):
        setattr(design, name, fitted[name])
    if description["matrix"] is None:
        return design
    return _with_matrix(design, as_rows(read_array(description["matrix"]), "the matrix"))


def _designer_class(kind: Any) -> Callable[..., Designer]:
    """Return a registered designer. Only cssim's own modules are imported to look for it."""
    for module in pkgutil.walk_packages(cssim.sensing.__path__, "cssim.sensing."):
        if kind is None or kind in registered("designer"):
            break
        importlib.import_module(module.name)
    return registered("designer")[kind]


def _with_matrix(design: Designer, Phi: Array) -> Designer:
    """Return the designer, fitted with this matrix."""
    design.components_ = Phi
    design.n_features_in_ = Phi.shape[1]
    return design
