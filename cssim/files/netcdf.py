"""netCDF files of any version, with packed values unpacked and missing values as NaN."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.contents import Contents, StoredArray


def open_netcdf(path: Path, stack: ExitStack) -> Contents:
    """List the variables of a netCDF file, as "group.name"."""
    import netCDF4

    file = stack.enter_context(netCDF4.Dataset(path.resolve(), auto_complex=True))
    variables = dict(_variables(file))
    if file.data_model.startswith("NETCDF3"):
        # The library reads zeros past the end of a classic file, without a word.
        n_bytes = sum(variable.size * variable.dtype.itemsize for variable in variables.values())
        if n_bytes > path.stat().st_size:
            raise InputError("it is shorter than its header says")
    entries = {
        key: StoredArray(_shape(variable), partial(_read_variable, variable))
        for key, variable in variables.items()
    }
    # By the CF conventions, variables name their coordinates and bounds in attributes.
    describing = {
        name
        for variable in variables.values()
        for attribute in ("coordinates", "bounds", "grid_mapping")
        for name in str(getattr(variable, attribute, "")).split()
    }
    coordinates = tuple(
        key
        for key, variable in variables.items()
        if variable.name in describing or variable.dimensions == (variable.name,)
    )
    return Contents(entries, coordinates=coordinates)


def _variables(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the key and variable of everything in a group and the groups below it."""
    for name, variable in group.variables.items():
        yield prefix + name, variable
    for name, inner in group.groups.items():
        yield from _variables(inner, f"{prefix}{name}.")


def _shape(variable: Any) -> tuple[int, ...]:
    """Return a variable's shape; the last axis of a character array runs along each string."""
    return variable.shape[:-1] if variable.dtype == "S1" else variable.shape


def _read_variable(variable: Any) -> Array:
    """Read a variable's values, or its strings."""
    import netCDF4

    if variable.dtype is str:
        return np.asarray(variable[...], str)
    if variable.dtype == "S1":
        variable.set_auto_chartostring(False)
        return netCDF4.chartostring(variable[...])
    if variable.dtype.itemsize == 1 and not {"_FillValue", "missing_value"} & {*variable.ncattrs()}:
        variable.set_auto_mask(False)  # Otherwise a white pixel, 255, would count as missing.
    values = variable[...]
    if np.ma.is_masked(values):
        return values.astype(np.result_type(values, np.float32)).filled(np.nan)
    return np.asarray(values)
