"""Estimating a signal's parameters from its measurements, and the bound on doing so."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.inference.matcher import Matcher
from cssim.inference.whitener import Whitener
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dataset import Dataset
from cssim.signals.manifolds.base import Manifold

#: The entries of signals that a thread differentiates at a time.
_BLOCK_ENTRIES = 2**17
#: An eigenvalue of the scaled Fisher information below this is rounding error, not information.
_NEGLIGIBLE = 1e-12


class ParameterEstimator(Matcher):
    """The maximum-likelihood parameters, ``argmin_theta ||y - Phi x(theta)||`` after whitening.

    On a manifold the estimate is continuous. On samples it is the nearest one's parameters. The
    arguments are those of `cssim.ManifoldSearch`.

    Examples
    --------
    >>> from cssim import Gaussian, Pulse
    >>> Phi = Gaussian(4).draw(128)
    >>> Y = Pulse().render([[50.25]]) @ Phi.T
    >>> ParameterEstimator(Phi).fit(Pulse()).predict(Y).round(3)
    array([[50.25]])
    """

    def fit(self, X: ArrayLike | Samples | SignalModel, y: ArrayLike | None = None) -> Self:
        """Index a model, or (n, N) signals X with their (n, d) parameters y."""
        self._fit(X if isinstance(X, Samples | SignalModel) else Dataset(X, parameters=y))
        if not self._manifolds and self._samples.parameters is None:
            raise InputError("these signals have no parameters to estimate")
        return self

    def predict(self, Y: ArrayLike) -> Array:
        """Return the (n, d) parameters for (n, M) measurements."""
        return np.asarray(self.match(Y).parameters)


def cramer_rao(
    Phi: Any,
    manifold: Manifold,
    parameters: ArrayLike,
    noise_variance: Any,
    signal_noise_variance: float = 0.0,
) -> Array:
    """Return the Cramer-Rao bound: the least variance of an unbiased estimate of each parameter.

    This is the diagonal of ``(J J^T)^-1``, where the rows of J are the derivatives of the
    whitened measurements. Near the end of a parameter's range, an estimate that stays within the
    range is biased, and can do better.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
    manifold : Manifold
    parameters : array_like of shape (n, d)
        The true values, within the bounds.
    noise_variance, signal_noise_variance : float
        The variances of an entry of w and of e in ``y = Phi (x + e) + w``. The first may also be
        one variance for each row.

    Returns
    -------
    ndarray of shape (n, d)
        Infinite for a parameter that the measurements do not determine.

    References
    ----------
    S. M. Kay, "Fundamentals of Statistical Signal Processing: Estimation Theory", Prentice Hall,
    1993, chapter 3.

    Examples
    --------
    >>> from cssim import Pulse
    >>> cramer_rao(np.eye(128), Pulse(), [[64]], noise_variance=0.01).round(3)
    array([[0.045]])
    """
    if not isinstance(manifold, Manifold):
        raise InputError(f"the bound needs one Manifold, not a {type(manifold).__name__}")
    whitener = Whitener(Phi, noise_variance, signal_noise_variance, manifold.dtype is complex)
    places = manifold.as_parameters(parameters)
    for name, values, (low, high) in zip(
        manifold.parameter_names, places.T, manifold.bounds, strict=True
    ):
        outside = values[(values < low) | (values > high)]
        if outside.size:
            raise InputError(f"{name} = {outside[0]:g} is outside its range, {low:g} to {high:g}")

    def information(part: slice) -> Array:
        J = whitener.signals(manifold.jacobian(places[part]))
        return np.einsum("ndm,nem->nde", J, J)

    parts = blocks(len(places), _BLOCK_ENTRIES // manifold.n_features)
    variance = _diagonal_of_inverse(np.vstack(thread_map(information, parts)))
    if not whitener.is_noisy:
        variance[np.isfinite(variance)] = 0
    return variance


def _diagonal_of_inverse(fisher: Array) -> Array:
    """Return the (n, d) diagonals of the inverses of (n, d, d) semidefinite matrices.

    An entry is infinite if its parameter has a part in a direction with no information.
    """
    # Scale to a unit diagonal, so that the parameters' units do not decide what is negligible.
    units = np.sqrt(np.einsum("ndd->nd", fisher))
    units[units == 0] = 1
    values, axes = np.linalg.eigh(fisher / units[:, None] / units[:, :, None])
    shares = axes**2
    informative = (values > _NEGLIGIBLE)[:, None]
    variance = (shares * informative / values.clip(_NEGLIGIBLE)[:, None]).sum(axis=2) / units**2
    undetermined = (shares * ~informative).sum(axis=2) > _NEGLIGIBLE
    return np.where(undetermined, np.inf, variance)
