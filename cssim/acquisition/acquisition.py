"""Measuring signals fairly: one power budget, and the same noise for every design."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import Hardware, Shape, as_hardware, as_shape, nearest_patterns
from cssim.acquisition.noise import NoiseCovariance
from cssim.acquisition.operators import Operator, as_operator, dense, frobenius_norm, project
from cssim.acquisition.settings import Noise
from cssim.core.bounds import NonNegative, check
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.linalg import squared_norms
from cssim.core.parallel import blocks
from cssim.core.validation import Array, as_rows, make_rng


def signal_power(X: Array, offset: complex = 0) -> float:
    """Return ``mean(|x - offset|^2)`` over all entries of (n, N) signals."""
    parts = blocks(len(X), 2**16 // X.shape[1])
    return math.fsum(squared_norms(X[part] - offset).sum() for part in parts) / X.size


class Acquisition:
    """A sensor: ``y = Q(Phi (x + e) + w)``, with noise e and w and a quantiser Q.

    Parameters
    ----------
    Phi : array_like of shape (M, N), a fitted design, or a SciPy or PyLops operator
        Without `hardware` it is scaled to ``||Phi||_F^2 = M``, so that none wins by amplifying.
    X : array_like of shape (n, N)
        Training signals. They set the noise levels and the quantiser's ranges.
    snr_db : float, optional
        Each entry of w has variance ``power / 10^(snr_db / 10)``, whatever the design.
        Complex noise is circular, with that total variance.
    signal_snr_db : float, optional
        The same for e, the noise on the signal before it is measured.
    bits : int, optional
        Q rounds each reading to the middle of one of ``2^bits`` equal cells, which span that
        row's training readings. Real and imaginary parts get `bits` each.
    power : float, optional
        The signals' power; by default ``mean(|x - offset|^2)`` over X.
    offset : float
        The level about which the power is taken. For data with an arbitrary zero, give
        ``X.mean()``, as a study does.
    hardware : str, dict or Hardware, optional
        The device. It shows the ``patterns_`` of a design that was built for it, or else the
        nearest patterns to the rows of `Phi`. They keep their physical values, times the constant
        that gives a full pattern unit length. The measurements are the patterns' own readings.
    shape : tuple of int, optional
        The shape of one signal, which the rows of a transform need; by default the design's.
    serial_number : int
        The seed of the flaws that are drawn once for a sensor, such as its gain errors.
    **noise
        The other keys of a scenario's ``noise``: ``photons``, ``read_noise``, ``gain_error``,
        ``model`` and ``quantiser``.

    Attributes
    ----------
    Phi : ndarray of shape (M, N), or LinearOperator
        The matrix that measures: the scaled design, or the scaled patterns.
    mixing : ndarray of shape (M, M), or None
        With hardware, ``Y @ mixing.T`` turns the patterns' readings into those of the design.
    covariance : NoiseCovariance
        All the noise, the quantiser's error included. Give it to a decoder as ``noise_variance``.

    Examples
    --------
    >>> X = np.array([[3.0, 4.0], [0.0, 5.0]])
    >>> sensor = Acquisition(10 * np.eye(2), X, snr_db=10)
    >>> sensor.Phi.round(3).tolist(), sensor.covariance
    ([[1.0, 0.0], [0.0, 1.0]], NoiseCovariance(readings=1.25, signal=0.0))
    """

    def __init__(
        self,
        Phi: Any,
        X: ArrayLike,
        snr_db: float | None = None,
        signal_snr_db: float | None = None,
        bits: int | None = None,
        power: float | None = None,
        *,
        offset: complex = 0.0,
        hardware: Any = None,
        shape: Shape | None = None,
        serial_number: int = 0,
        **noise: Any,
    ) -> None:
        self.noise = Noise(snr_db, signal_snr_db, bits, **noise)
        self.hardware = None if hardware is None else as_hardware(hardware)
        self.serial_number = serial_number
        self.mixing = None
        if self.hardware is None:
            self.Phi = _scale_to_budget(as_operator(Phi))
        else:
            patterns, mixing, self._scale = _show_on(self.hardware, Phi, shape, np.iscomplexobj(X))
            self.Phi = self._scale * patterns
            self.mixing = mixing / self._scale
        self.X = as_rows(X, width=self.Phi.shape[1], check=False)
        self.offset = offset
        if power is not None:
            self.power = check(power, "power", NonNegative)
        self._models = self.noise.models()
        parts = [model.covariance(self) for model in self._models]
        self.covariance = NoiseCovariance(
            readings=sum((part.readings for part in parts), 0.0),
            signal=sum((part.signal for part in parts), 0.0),
        )
        self._quantise = None
        quantiser = self.noise.converter()
        if quantiser is not None:
            readings = project(self.X, self.Phi)
            deviation = np.sqrt(self._reading_variances())
            self._quantise = quantiser.calibrate(readings, deviation)
            total = self.covariance.readings + quantiser.variance(readings, deviation)
            self.covariance = self.covariance._replace(readings=total)

    @cached_property
    def power(self) -> float:
        """The training signals' mean power about their offset."""
        return check(signal_power(as_rows(self.X), self.offset), "the signals' power", NonNegative)

    @cached_property
    def mean_signal(self) -> Array:
        """The (N,) mean of the training signals."""
        return as_rows(self.X).mean(axis=0)

    @property
    def full_scale(self) -> float:
        """The entry of `Phi` that stands for a mirror that is fully on."""
        return self._scale if self.hardware else abs(self.Phi).max()

    @property
    def frames_per_row(self) -> int:
        """The exposures that one reading takes: two for signed rows, and otherwise one."""
        if self.hardware:
            return self.hardware.frames_per_row
        return 2 if self.Phi.min() < 0 else 1

    @property
    def variances(self) -> NoiseCovariance:
        """The `covariance`, as the pair of `noise_variance` and `signal_noise_variance`."""
        return self.covariance

    @property
    def noise_variance(self) -> Any:
        """The variance of w and of the quantiser's error: one number, or one for each reading."""
        return self.covariance.readings

    @property
    def signal_noise_variance(self) -> float:
        """The variance of an entry of e."""
        return self.covariance.signal

    @property
    def noise_power(self) -> float:
        """The expected ``||y - Phi x||^2`` of one signal."""
        return float(self._reading_variances().sum())

    def measure(self, X: ArrayLike, random_state: Any = 0) -> Array:
        """Return the (n, M) measurements of (n, N) signals.

        `random_state` is a seed or a generator. With one seed, all designs of M rows meet the
        same noise.
        """
        is_generator = hasattr(random_state, "standard_normal")
        rng = random_state if is_generator else make_rng(random_state, "noise")
        signals = as_rows(X, width=self.Phi.shape[1], check=False)
        if np.iscomplexobj(self.X):
            signals = signals.astype(complex, copy=False)
        for model in self._models:
            model.check(signals)
        for model in self._models:
            signals = model.perturb_signals(signals, self, rng)
        Y = project(signals, self.Phi)
        for model in self._models:
            noisy = model.add_noise(Y, signals, self, rng)
            if np.shape(noisy) != Y.shape:
                name = type(model).__name__
                raise InputError(f"{name}.add_noise gave shape {np.shape(noisy)}, not {Y.shape}")
            Y = np.ascontiguousarray(noisy, Y.dtype)
        return Y if self._quantise is None else self._quantise(Y)

    def _reading_variances(self) -> Array:
        """Return the (M,) total variance of each reading, the signal's own noise included."""
        row_energy = np.ones(self.Phi.shape[0])  # An operator's rows are taken to be alike.
        if self.covariance.signal and isinstance(self.Phi, np.ndarray):
            row_energy = squared_norms(self.Phi)
        return self.covariance.readings + self.covariance.signal * row_energy


def _scale_to_budget(Phi: Operator) -> Operator:
    size = frobenius_norm(Phi)
    if not size:
        raise InputError("Phi is all zeros, so it cannot be scaled to the power budget")
    return Phi * (math.sqrt(Phi.shape[0]) / size)


def _show_on(
    hardware: Hardware, design: Any, shape: Shape | None, complex_signals: bool
) -> tuple[Array, Array, float]:
    """Return a design's patterns, the mixing that leads from them to its rows, and their scale."""
    rows = dense(as_operator(design))
    if shape is None and hasattr(design, "fit"):
        shape = getattr(design, "shape_", getattr(design, "shape", None))
    shape = as_shape(shape, rows.shape[1])
    if getattr(design, "hardware_", None) == hardware:
        patterns = design.patterns_
        mixing = design.mixing_
    else:
        patterns, mixing = nearest_patterns(
            hardware, getattr(design, "patterns_", rows), shape, complex_signals
        )
        if hasattr(design, "mixing_"):
            mixing = design.mixing_ @ mixing
    return patterns, mixing, hardware.scale(len(patterns), shape, complex_signals)
