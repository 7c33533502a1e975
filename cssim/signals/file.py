"""Signals read from a user's own file."""

import math
from pathlib import Path

from cssim.core.bounds import Count, Finite, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.files.axes import ASK_FOR_WINDOW
from cssim.files.contents import shape_text
from cssim.files.read import read_signals
from cssim.signals.dataset import Dataset
from cssim.signals.dictionaries.base import Dictionary, as_dictionary

#: A file with one vector of at least this length is taken for a recording, not for one signal.
_RECORDING_LENGTH = 10_000


@register("signal", "file")
@checked
class DataFile(Dataset):
    """Signals read from a file, or from a folder of images.

    Parameters
    ----------
    path : path
        Any format that `cssim.read_array` takes.
    key : str, optional
        The array, in a file that holds several.
    samples_axis : int, optional
        The axis that runs over the signals.
    labels : str or path, optional
        A key or column of the same file, or another file.
    parameters : str, path or list of str, optional
        Each signal's place on a manifold, given in the same way; a list names several columns.
    dictionary : Dictionary, optional
        The atoms in which sparse solvers recover the signals.
    columns : str or list of str, optional
        The columns of a table that make up the signals; "400:700" is a range of names.
    drop : str or list of str, optional
        Columns to leave out, given in the same way.
    header : bool, optional
        Whether a table's first row of numbers names its columns, where that is in doubt.
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 0.
    shape : list of int, optional
        The shape of one signal, filled row by row, so that flat rows are treated as pictures.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.

    Attributes
    ----------
    feature_names : tuple of str, or None
        The name of each of a signal's N entries, if a table gives them.
    """

    def __init__(
        self,
        path: Path,
        key: str | None = None,
        samples_axis: int | None = None,
        labels: str | Path | None = None,
        parameters: str | Path | list[str] | None = None,
        dictionary: Dictionary | None = None,
        columns: str | float | list[str | float] | None = None,
        drop: str | float | list[str | float] | None = None,
        header: bool | None = None,
        sheet: str | int | None = None,
        shape: tuple[Count, ...] | None = None,
        offset: Finite | None = None,
    ) -> None:
        read = read_signals(
            path,
            key,
            samples_axis,
            labels,
            parameters,
            columns=columns,
            drop=drop,
            header=header,
            sheet=sheet,
        )
        n, N = read.X.shape
        if shape is None:
            shape = read.shape
            if n == 1 and len(shape) == 1 and N >= _RECORDING_LENGTH:
                raise InputError(
                    f"{path}: it looks like a recording of {N:,} samples; {ASK_FOR_WINDOW}. "
                    f"If it really is one signal, say shape: [{N}]"
                )
        elif not isinstance(shape, list | tuple) or not shape:
            raise InputError(f"shape must be a list of sizes, such as [28, 28], not {shape!r}")
        elif math.prod(shape) != N:
            raise InputError(
                f"{path}: shape {shape_text(shape)} has {math.prod(shape):,} entries, "
                f"but it holds {read.description}"
            )
        self._keep(read.X.reshape(n, *shape), read.labels, read.parameters, offset)
        self.remarks = read.remarks
        self.feature_names = read.feature_names
        if dictionary is not None:
            self.dictionary = as_dictionary(dictionary, self.shape)
