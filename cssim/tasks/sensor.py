"""A sensor as a task meets it: one design, its training signals and the noise."""

from typing import Any

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.hardware.base import Hardware
from cssim.acquisition.operators import Operator, as_counted_rows
from cssim.acquisition.settings import Noise
from cssim.core.forking import cached_property
from cssim.core.validation import Array, as_matrix
from cssim.reconstruction.base import Prior
from cssim.signals.base import Samples, SignalModel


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
    prior : dict of str to ndarray, optional
        What the task has learned from the training signals.
    matrix_free : bool
        Whether to apply the design, which is then a fast transform, as an operator.
    hardware : Hardware, optional
        The device that shows the design's patterns.
    serial_number : int
        The seed of the flaws that are drawn once for a sensor.
    offset, power : float, optional
        The level about which the training signals' power is taken, and that power. A study finds
        them once for all the sensors of a training set.

    Attributes
    ----------
    train_rows : ndarray of shape (n,), or None
        The place of each training signal in the user's data. It is set for `Task.keep`.
    """

    train_rows: Array | None = None

    def __init__(
        self,
        model: SignalModel,
        train: Samples,
        design: Any,
        noise: Noise | None = None,
        prior: Prior | None = None,
        matrix_free: bool = False,
        hardware: Hardware | None = None,
        serial_number: int = 0,
        offset: complex | None = None,
        power: float | None = None,
    ) -> None:
        self.model = model
        self.train = train
        self.design = design
        self.noise = Noise() if noise is None else noise
        self.prior = prior
        self.matrix_free = matrix_free
        self.hardware = hardware
        self.serial_number = serial_number
        self.offset = model.offset_of(train.X) if offset is None else offset
        self._power = power

    @cached_property
    def matrix(self) -> Operator:
        """The (M, N) matrix or operator as it was fitted or drawn, before any scaling."""
        N = self.model.n_features
        if self.matrix_free:
            return self.design.operator(N, self.is_complex)
        if hasattr(self.design, "fit") and not hasattr(self.design, "components_"):
            matrix = self.design.draw(N, self.is_complex)
        else:
            matrix = as_matrix(self.design)
        M = getattr(self.design, "n_components", None)
        return as_counted_rows(matrix, self.is_complex, M)

    @property
    def is_complex(self) -> bool:
        """Whether the signals are complex."""
        return self.train.X.dtype.kind == "c"

    @cached_property
    def acquisition(self) -> Acquisition:
        """The `Acquisition` of this matrix under this noise."""
        return Acquisition(
            self.design if hasattr(self.design, "patterns_") and self.hardware else self.matrix,
            self.train.X,
            power=self._power,
            offset=self.offset,
            hardware=self.hardware,
            shape=self.model.shape,
            serial_number=self.serial_number,
            **vars(self.noise),
        )

    @property
    def Phi(self) -> Operator:
        """The (M, N) matrix or operator that measures: the scaled design, or its patterns."""
        return self.acquisition.Phi

    def measure(self, X: Array, rng: Any) -> Array:
        """Return the noisy, quantised (n, M) measurements of (n, N) signals."""
        return self.acquisition.measure(X, rng)

    def mix(self, Y: Array) -> Array:
        """Turn the (n, M) readings of patterns into those of the design, whose distances count."""
        return mixed(Y, self.acquisition)

    @property
    def mixed_Phi(self) -> Operator:
        """The (M, N) matrix that gives the mixed readings."""
        mixing = self.acquisition.mixing
        return self.Phi if mixing is None else mixing @ self.Phi


def mixed(Y: Array, acquisition: Acquisition) -> Array:
    """Return (n, M) readings after the acquisition's mixing, if it has one."""
    return Y if acquisition.mixing is None else Y @ acquisition.mixing.T
