"""What a designer's rows are for, so that patterns can serve the same end."""

from abc import abstractmethod
from types import MappingProxyType

import numpy as np

from cssim.core.validation import Array
from cssim.secants.certificate import Certificate
from cssim.sensing.optim.patterns.linear_estimate import Covariance, LinearEstimate
from cssim.sensing.optim.patterns.loss import Extras, Loss

#: Patterns span no direction whose energy is below this share of the strongest one's.
_NEGLIGIBLE = 1e-10


class MixedLoss(Loss):
    """A loss on the rows ``mixing @ Phi``, where the (M, M) mixing is trained along with Phi."""

    steps = 30
    rate = 0.2
    extra_rates = MappingProxyType({"mixing": 0.002})

    @abstractmethod
    def of_rows(self, rows: Array) -> tuple[float, Array]:
        """Return the loss of (M, N) rows on the training data, and its gradient."""

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the loss, and its gradients in Phi and in the mixing."""
        mixing = extras["mixing"]
        value, gradient = self.of_rows(mixing @ Phi)
        return value, mixing.conj().T @ gradient, {"mixing": gradient @ Phi.conj().T}


class Goal:
    """What `Buildable` aims at for one designer and its training data.

    This plain goal is to match the design's row space on the signals. A designer that has a loss
    of its own returns a subclass from its method ``goal``.
    """

    def guide(self, covariance: Covariance, rows: Array) -> LinearEstimate:
        """Return the loss by which patterns for the design's rows are found first."""
        return LinearEstimate(covariance, rows)

    def loss(self, rows: Array) -> MixedLoss | None:
        """Return the loss on which those patterns are then improved, if there is one."""
        return None

    def finish(self, Phi: Array, mixing: Array) -> tuple[Array, Certificate | None]:
        """Return the last mixing of scaled patterns, and what the mixed rows are proven to do.

        While a certificate has not converged, `Buildable` tries again with more rows.
        """
        return mixing, None


class EstimateSignals(Goal):
    """The goal of PCA: the least error in a linear estimate of the signals themselves."""

    def guide(self, covariance: Covariance, rows: Array) -> LinearEstimate:
        """Return the share of the signals' variance that their linear estimate misses."""
        return LinearEstimate(covariance)


def orthonormalising(Phi: Array) -> Array:
    """Return the (k, M) mixing that turns M rows into k orthonormal ones with the same span."""
    energies, axes = np.linalg.eigh(Phi @ Phi.conj().T)
    is_spanned = energies > _NEGLIGIBLE * energies[-1]
    return (axes[:, is_spanned] / np.sqrt(energies[is_spanned])).conj().T
