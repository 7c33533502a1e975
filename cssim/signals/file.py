"""Signals read from a user's own file."""

from pathlib import Path

from cssim.core.registry import register
from cssim.files.read import read_signals
from cssim.signals.dataset import Dataset
from cssim.signals.dictionaries.base import Dictionary, as_dictionary


@register("signal", "file")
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
    """

    def __init__(
        self,
        path: Path,
        key: str | None = None,
        samples_axis: int | None = None,
        labels: str | Path | None = None,
        parameters: str | Path | list[str] | None = None,
        dictionary: Dictionary | None = None,
    ) -> None:
        read = read_signals(path, key, samples_axis, labels, parameters)
        self._keep(read.X.reshape(-1, *read.shape), read.labels, read.parameters)
        self.remarks = read.remarks
        if dictionary is not None:
            self.dictionary = as_dictionary(dictionary, self.shape)
