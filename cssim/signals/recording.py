"""One long signal, such as an ECG or speech, cut into windows."""

import os
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, Finite, Share, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_numbers
from cssim.files.recording import array_channel, read_channel
from cssim.files.tables.table import TableOptions
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dictionaries.base import Dictionary, as_dictionary

#: By default a study trains on as many windows as hold this many numbers, 270 MB of float64.
_TRAINING_NUMBERS = 2**25


@register("signal", "recording")
@checked
class Recording(SignalModel):
    """Windows of one long signal: an earlier stretch to train on, and a later one to test.

    The training signals are the windows at every shift within the earlier stretch. The test signals
    are the consecutive windows of the later stretch, as a sensor would meet them. So no sample is
    on both sides, or in two test signals.

    Parameters
    ----------
    path : path or array_like, optional
        A file in any format that `cssim.read_array` takes, or the samples themselves. By default,
        the ECG of 1,024 samples that comes with PyWavelets.
    window : int
        The signal length N.
    channel : str or int, optional
        The channel or column, by name or by position from 0; by default the first.
    split : float
        The share of the recording, from its start, that is for training.
    key : str, optional
        The array, in a file that holds several.
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 0.
    header : bool, optional
        Whether a table's first row of numbers names its columns, where that is in doubt.
    dictionary : Dictionary, optional
        The atoms in which sparse solvers recover the windows.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.

    Attributes
    ----------
    samples : ndarray of shape (T,)
        The whole channel. The windows are read-only views of it, and take no memory of their own.
    test_start : int
        The index of the first sample of the later stretch.

    Examples
    --------
    >>> recording = Recording(range(12), window=3)
    >>> recording.population.X[:, 0]
    array([0., 1., 2., 3.])
    >>> recording.test_population.X
    array([[ 6.,  7.,  8.],
           [ 9., 10., 11.]])
    """

    def __init__(
        self,
        path: Path | ArrayLike | None = None,
        window: Count = 256,
        channel: str | int | None = None,
        split: Share = 0.5,
        key: str | None = None,
        sheet: str | int | None = None,
        header: bool | None = None,
        dictionary: Dictionary | None = None,
        offset: Finite | None = None,
    ) -> None:
        if isinstance(path, str | os.PathLike):
            options = TableOptions(header=header, sheet=sheet)
            samples, remark = read_channel(path, channel, key, options)
        elif (key, sheet, header) != (None, None, None):
            raise InputError("key, sheet and header describe a file, but no path is given")
        else:
            given = _bundled_ecg() if path is None else path
            samples, remark = array_channel(as_numbers(given, "path", check=False), channel)
        self.samples = np.array(samples, np.result_type(samples, float))
        self.shape = (window,)
        self.test_start = round(split * len(self.samples))
        self._check_length(split)
        self.offset = offset
        self.default_train = max(self.default_train, _TRAINING_NUMBERS // window)
        source = f"windows of {len(self.samples):,} samples"
        self.remarks = f" ({source}; {remark})" if remark else f" ({source})"
        if dictionary is not None:
            self.dictionary = as_dictionary(dictionary, self.shape)

    def _check_length(self, split: float) -> None:
        """Refuse a recording that has fewer than two windows on either side."""
        window = self.n_features
        length = len(self.samples)
        longest_window = min(self.test_start - 1, (length - self.test_start) // 2)
        if window <= longest_window:
            return
        if window > length:
            problem = f"the window of {window:,} is longer than the recording of {length:,} samples"
        else:
            problem = (
                f"the recording of {length:,} samples is too short for a window of {window:,}: "
                f"split at {split:g}, it must give two windows to train on and two to test"
            )
        advice = f"; use a window of at most {longest_window:,}" if longest_window > 0 else ""
        raise InputError(problem + advice)

    @property
    def population(self) -> Samples:
        """The windows at every shift within the earlier stretch, in order of time."""
        return self._windows(0, self.test_start, step=1)

    @property
    def test_population(self) -> Samples:
        """The consecutive windows of the later stretch; samples that fill no window are unused."""
        return self._windows(self.test_start, len(self.samples), step=self.n_features)

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n different windows of the earlier stretch."""
        return self.population.choose(n, rng)

    def _windows(self, start: int, stop: int, step: int) -> Samples:
        # The views are made on each call: if they were kept, pickling the model would copy them.
        X = sliding_window_view(self.samples[start:stop], self.n_features)[::step]
        return Samples(X, starts=start + step * np.arange(len(X)))


def _bundled_ecg() -> Array:
    import pywt.data

    return np.asarray(pywt.data.ecg())
