"""A design together with the decoder that was fitted for it."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.operators import frobenius_norm, project
from cssim.core.errors import DesignWarning, InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_numbers, as_rows
from cssim.files.formats import opened
from cssim.files.write import AnyPath, as_path
from cssim.sensing.base import Designer
from cssim.sensing.design_file import design_entries, write_archive
from cssim.sensing.export import exported_patterns
from cssim.sensing.load import load
from cssim.tasks.base import Decode, Task
from cssim.tasks.decoder_file import Catalogue, Fitted, Named, add_decoder, build, read_decoder
from cssim.tasks.sensor import Sensor

#: The name of the design file in the folder of a recommendation.
FILE_NAME = "design.npz"

#: Readings are taken to be in other units if they are this many times too large or too small.
_UNITS_MARGIN = 2
#: A mixing has lost the directions whose singular values are below this share of its largest.
_LOST = 1e-10
_NO_DECODER = "its task gives no signals, labels or neighbours that could be decoded"


class Decoder:
    """A design with its fitted decoder, which gives the answers that a study scored.

    `cssim.recommend` makes one, and `load` reads one from a file.

    Attributes
    ----------
    design : Designer
        The fitted design.
    answers : str
        What decoding gives: "signals" as (n, N) rows, (n,) "labels", or (n, k) "neighbours".
        Those are the nearest training signals, nearest first, as rows of the data counted from 0.
    shape : tuple of int
        The shape of one signal.
    """

    def __init__(
        self, design: Designer, task: Task, fitted: Fitted | None, decode: Decode | None
    ) -> None:
        self.design = design
        self.answers = task.answers
        self.shape = getattr(design, "shape_", design.components_.shape[1:])
        self._task = task
        self._fitted = fitted
        self._decode = decode

    @classmethod
    def load(cls, path: AnyPath, catalogue: Catalogue | None = None) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path-like
            The .npz file, or the folder of a recommendation.
        catalogue : dict, optional
            Plug-ins that are not registered, by role and kind.
        """
        file = design_path(path)
        design = load(file)
        with opened(file) as contents, serial_blas():
            fitted = read_decoder(contents)
            task = build(fitted.task, catalogue)
            decode = task.restore(fitted.acquisition(), fitted.model(catalogue), fitted.kept)
        return cls(design, task, fitted, decode)

    def save(self, path: AnyPath) -> None:
        """Write a .npz file, which `cssim.load` also opens as a plain design.

        A decoder that could not be built again from the file is left out, with a warning.
        """
        if Path(path).suffix.lower() != ".npz":
            raise InputError(
                f"cannot save a decoder as {path}: use .npz. Its design's save writes the patterns"
            )
        write_archive(path, self.entries())

    def entries(self) -> dict[str, Any]:
        """Return the arrays, numbers and texts that `save` writes, by name."""
        obstacle = self._obstacle()
        if obstacle and self._fitted:
            warnings.warn(f"the file will hold only the design, as {obstacle}", DesignWarning, 3)
        entries = design_entries(self.design)
        add_decoder(entries, obstacle or self._parts())
        return entries

    def decode(self, Y: ArrayLike) -> Array:
        """Return the `answers` for (n, M) measurements ``Y = X @ design.components_.T``."""
        unmixing = self._parts().unmixing
        rows = self._checked(Y, "Y", [self.design.n_components_])
        return self._answer(rows if unmixing is None else rows @ unmixing[:-1] + unmixing[-1])

    def decode_readings(self, readings: ArrayLike, frames: bool = False) -> Array:
        """Return the `answers` for a device's readings of the exported patterns.

        Parameters
        ----------
        readings : array_like of shape (n, M) or (n, 2 M)
            ``X @ patterns.T`` in the signals' units, for the numbers that ``design.save`` writes
            to a .npy, .mat or .csv file. Twice as many are the readings of frames: each signed
            pattern's positive part, and then its negative part.
        frames : bool
            Whether the device showed the frames of a .tif file or a folder. That needs saying only
            for M grey ones, whose white is 255 or 65,535 and not the hardware's top level.
        """
        mixings = self._mixings(frames)
        rows = self._checked(readings, "the readings", list(mixings))
        return self._answer(rows @ mixings[rows.shape[1]].T)

    def widths(self, frames: bool = False) -> list[int]:
        """Return the numbers of readings a signal that `decode_readings` takes."""
        return list(self._mixings(frames))

    def _mixings(self, frames: bool) -> dict[int, Array]:
        """Return the (M, F) matrices that undo each way to export the patterns, by F."""
        M = self.design.n_components_
        design: Any = self.design
        if self._parts().mixing is not None:  # The decoder takes the patterns' own readings.
            hardware = design.hardware_
            design = SimpleNamespace(
                patterns_=design.patterns_,
                mixing_=np.eye(M),
                hardware_=SimpleNamespace(**hardware) if isinstance(hardware, dict) else hardware,
            )
        mixings = {}
        try:
            of_frames = exported_patterns(design, as_pictures=True).mixing
            mixings[of_frames.shape[1]] = of_frames
        except InputError:  # These rows cannot be shown as pictures.
            if frames:
                raise
        if not frames:
            mixings[M] = exported_patterns(design, as_pictures=False).mixing
        return dict(sorted(mixings.items()))

    def _checked(self, values: ArrayLike, name: str, widths: list[int]) -> Array:
        """Return rows of one of these widths, in the number type of the measurements."""
        rows = as_rows(np.atleast_2d(as_numbers(values, name)), name)
        n, width = rows.shape
        if width not in widths:
            hint = ". They look transposed: give one signal a row" if n in widths else ""
            raise InputError(
                f"{name}: {n:,} rows of {width:,} numbers, but this design gives "
                f"{' or '.join(map(str, widths))} for each signal{hint}"
            )
        is_complex = self._parts().is_complex
        if np.iscomplexobj(rows) and not is_complex:
            raise InputError(f"{name}: complex numbers, but the design and its signals are real")
        return rows.astype(complex) if is_complex else rows

    @serial_blas()
    def _answer(self, readings: Array) -> Array:
        """Decode the readings of the patterns at their physical values, or of the bare design."""
        fitted = self._parts()
        Y = fitted.scale * readings
        least, greatest = fitted.lengths
        typical = math.sqrt(np.median(squared_norms(Y)))
        if not least / _UNITS_MARGIN <= typical <= greatest * _UNITS_MARGIN:
            size = "smaller" if typical < least else "larger"
            message = f"the readings are much {size} than any training signal's: check their units"
            warnings.warn(message, stacklevel=4)
        if self._decode is None:  # This is a copy from another process.
            self._decode = self._restore(fitted)
        return self._decode(Y)

    def _restore(self, fitted: Fitted) -> Decode:
        return self._task.restore(fitted.acquisition(), fitted.model(), fitted.kept)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_decode": None}  # A function that was made on the spot cannot travel.

    def _parts(self) -> Fitted:
        if self._fitted is None:
            raise InputError(f"there is only a design here, as {_NO_DECODER}")
        return self._fitted

    def _obstacle(self) -> str | None:
        """Return the reason why a file cannot hold this decoder, if there is one."""
        fitted = self._fitted
        if fitted is None:
            return _NO_DECODER
        if fitted.task is None:
            return "its task or solver has no registered kind with plain options"
        try:
            self._restore(fitted)
        except (InputError, AttributeError) as error:
            return f"its decoder needs more of the study than a file can hold: {error}"
        return None


def design_path(path: AnyPath) -> Path:
    """Return the design file that is meant by a path to it, or to its folder."""
    file = as_path(path)
    return file / FILE_NAME if file.is_dir() else file


@serial_blas()
def fit_decoder(
    design: Designer, task: Task, sensor: Sensor, names: Mapping[str, Named | None]
) -> Decoder:
    """Return the decoder that a task fits for a sensor, which measures with `design`.

    `names` holds the "task", the "signal" and its "dictionary", where a file can name them.
    """
    kept = task.keep(sensor)
    if kept is None:
        return Decoder(design, task, None, None)
    acquisition = sensor.acquisition
    model = sensor.model
    if acquisition.mixing is None:
        scale = math.sqrt(design.n_components_) / frobenius_norm(design.components_)
    else:
        scale = acquisition.full_scale
    measured = project(sensor.train.X, acquisition.Phi)
    lengths = np.sqrt(squared_norms(measured))
    noise_length = math.sqrt(acquisition.noise_power)
    dictionary = getattr(model, "dictionary", None)
    fitted = Fitted(
        task=names["task"],
        kept=kept,
        signals={
            "shape": model.shape,
            "offset": model.offset,
            "prefers_sparse_recovery": model.prefers_sparse_recovery,
            "dictionary": dictionary and (names["dictionary"] or dictionary.atoms),
            "sparsity": getattr(model, "sparsity", None),
            "continuous": bool(model.manifolds) and (names["signal"] or True),
        },
        Phi=acquisition.Phi,
        mixing=acquisition.mixing,
        covariance=acquisition.covariance,
        offset=acquisition.offset,
        is_complex=sensor.is_complex,
        scale=scale,
        unmixing=None if acquisition.mixing is None else _unmixing(design, measured / scale),
        lengths=(lengths.min() - noise_length, lengths.max() + noise_length),
    )
    return Decoder(design, task, fitted, task.restore(acquisition, model, kept))


def _unmixing(design: Any, readings: Array) -> Array:
    """Return the affine map from a design's measurements back to the readings of its patterns.

    A mixing may drop a direction, such as that of a pixel that never changes. What it drops is
    estimated by least squares from the (n, M) `readings` of the training signals.
    """
    mixing = design.mixing_.T
    inverse = np.linalg.pinv(mixing, _LOST)
    unmixing = np.vstack([inverse, np.zeros(len(inverse))])
    if np.linalg.matrix_rank(mixing, _LOST * np.linalg.norm(mixing, 2)) == len(mixing):
        return unmixing
    Y = readings @ mixing
    with_constant = np.column_stack([Y, np.ones(len(Y))])
    return unmixing + np.linalg.lstsq(with_constant, readings - Y @ inverse, _LOST)[0]
