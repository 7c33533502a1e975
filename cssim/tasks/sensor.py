"""A sensor as a task meets it: one design, its training signals and the noise."""

from dataclasses import dataclass
from typing import Any

from cssim.core.validation import Array, as_matrix
from cssim.signals.base import Samples, SignalModel


@dataclass(frozen=True)
class Noise:
    """What spoils the measurements.

    Parameters
    ----------
    snr_db : float, optional
        Signal-to-noise ratio of the measurements.
    signal_snr_db : float, optional
        Signal-to-noise ratio before measuring.
    bits : int, optional
        Bits of the quantiser.
    """

    snr_db: float | None = None
    signal_snr_db: float | None = None
    bits: int | None = None

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())


class Sensor:
    """One sensing matrix in use. Whatever a task does not ask for is never computed.

    Parameters
    ----------
    model : SignalModel
    train : Samples
        The training signals. Read-only.
    design : designer, or ndarray of shape (M, N)
        A fitted design, or an unfitted random one with its ``n_components`` and
        ``random_state`` set.
    noise : Noise, optional
    """

    def __init__(
        self,
        model: SignalModel,
        train: Samples,
        design: Any,
        noise: Noise | None = None,
        prior: Any = None,
        matrix_free: bool = False,
    ) -> None:
        self.model, self.train, self.design = model, train, design
        self.noise = Noise() if noise is None else noise
        self.prior = prior
        self.matrix_free = matrix_free
        self._matrix: Array | None = None
        self._acquisition: Any = None

    @property
    def matrix(self) -> Array:
        """The (M, N) matrix as it was fitted or drawn, on which distortion is measured."""
        if self._matrix is None:
            if hasattr(self.design, "fit") and not hasattr(self.design, "components_"):
                self._matrix = self.design.draw(self.model.n_features, self.is_complex)
            else:
                self._matrix = as_matrix(self.design)
        return self._matrix

    @property
    def is_complex(self) -> bool:
        """Whether the signals are complex."""
        return self.train.X.dtype.kind == "c"

    @property
    def acquisition(self) -> Any:
        """The `Acquisition` of this matrix under this noise."""
        if self._acquisition is None:
            from cssim.acquisition.acquisition import Acquisition

            self._acquisition = Acquisition(self.matrix, self.train.X, **vars(self.noise))
        return self._acquisition

    @property
    def Phi(self) -> Array:
        """The (M, N) matrix that measures: scaled to ``||Phi||_F^2 = M``."""
        return self.acquisition.Phi

    def measure(self, X: Array, rng: Any) -> Array:
        """Return the noisy, quantised (n, M) measurements of (n, N) signals."""
        return self.acquisition.measure(X, rng)
