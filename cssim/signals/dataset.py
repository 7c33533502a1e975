"""Finite sets of signals: an array, or the bundled digits."""

from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Finite, check
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_labels, as_numbers
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dictionaries.base import Dictionary, as_dictionary
from cssim.signals.spare import window_starts


class Dataset(SignalModel):
    """A finite set of signals, such as samples of a manifold.

    Parameters
    ----------
    X : array_like of shape (n, ...)
        The signals, first axis first; the other axes give `shape`.
    labels : array_like of shape (n,), optional
        Their classes.
    parameters : array_like of shape (n,) or (n, d), optional
        Their places on the manifold, such as poses.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.
    """

    def __init__(
        self,
        X: ArrayLike,
        labels: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
        offset: float | None = None,
    ) -> None:
        signals = as_numbers(X, "X")
        if signals.ndim < 2 or not signals.size:
            raise InputError(f"X must hold signals along its first axis, not shape {signals.shape}")
        self._keep(signals, labels, parameters, offset)

    def _keep(
        self,
        signals: Array,
        labels: ArrayLike | None,
        parameters: ArrayLike | None,
        offset: float | None = None,
    ) -> None:
        """Hold checked (n, ...) signals, with their labels and parameters."""
        self.shape = signals.shape[1:]
        self.offset = check(offset, "offset", Finite | None)
        rows = signals.reshape(len(signals), -1)
        names = None
        places = None
        if labels is not None:
            classes, index = as_labels(labels, len(rows), "labels")
            names = classes[index]
        if parameters is not None:
            places = as_numbers(parameters, "parameters")
            if places.ndim not in (1, 2) or len(places) != len(rows) or np.iscomplexobj(places):
                raise InputError(
                    f"parameters has shape {places.shape}, but {len(rows)} signals need "
                    f"{len(rows)} rows of real parameters"
                )
            places = places.reshape(len(rows), -1)
        self._samples = Samples(rows, names, places, starts=window_starts(rows))

    @property
    def population(self) -> Samples:
        """Every signal."""
        return self._samples

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n different signals."""
        return self._samples.choose(n, rng)


def as_model(signals: SignalModel | ArrayLike) -> SignalModel:
    """Return a signal model as it is, and an array of signals as a `Dataset`."""
    return signals if isinstance(signals, SignalModel) else Dataset(signals)


@register("signal", "digits")
class Digits(Dataset):
    """scikit-learn's 1,797 handwritten digits of 8 x 8, with pixels in [0, 1] and labels.

    Parameters
    ----------
    dictionary : Dictionary, optional
        The atoms in which sparse solvers recover the digits.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.
    """

    def __init__(self, dictionary: Dictionary | None = None, offset: float | None = None) -> None:
        # `load_digits` reads the same file, but importing it takes longer than a small study.
        path = files("sklearn") / "datasets" / "data" / "digits.csv.gz"
        table = np.loadtxt(str(path), int, delimiter=",")
        super().__init__(table[:, :-1].reshape(-1, 8, 8) / 16, table[:, -1], offset=offset)
        if dictionary is not None:
            self.dictionary = as_dictionary(dictionary, self.shape)
