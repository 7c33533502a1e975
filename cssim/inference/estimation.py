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


class ParameterEstimator(Matcher):
    """The maximum-likelihood parameters, ``argmin_theta ||y - Phi x(theta)||`` after whitening.

    On a manifold the estimate is continuous; on samples it is the nearest one's parameters. The
    arguments are those of `cssim.ManifoldSearch`.
    """

    def fit(self, X: ArrayLike | Samples | SignalModel, y: ArrayLike | None = None) -> Self:
        """Take in a model, or (n, N) signals X with their (n, d) parameters y."""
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
    noise_variance: float,
    signal_noise_variance: float = 0.0,
) -> Array:
    """Return the least variance of any unbiased estimate of each parameter.

    This is the diagonal of ``(J J^T)^-1``, where the rows of J are the derivatives of the
    whitened measurements. It knows nothing of the bounds, near which an estimate that keeps
    within them can do better.

    Parameters
    ----------
    Phi : array_like of shape (M, N), or a fitted design
    manifold : Manifold
    parameters : array_like of shape (n, d)
        The true values, within the bounds.
    noise_variance, signal_noise_variance : float
        Of an entry of w and of e in ``y = Phi (x + e) + w``.

    Returns
    -------
    ndarray of shape (n, d)
        Infinite for a parameter that the measurements do not determine.
    """
    if not isinstance(manifold, Manifold):
        raise InputError(f"the bound needs one Manifold, not a {type(manifold).__name__}")
    whitener = Whitener(Phi, noise_variance, signal_noise_variance, manifold.dtype is complex)
    places = manifold.as_parameters(parameters)
    for name, values, (low, high) in zip(
        manifold.parameter_names, places.T, manifold.bounds, strict=True
    ):
        if len(outside := values[(values < low) | (values > high)]):
            raise InputError(f"{name} = {outside[0]:g} is outside its range, {low:g} to {high:g}")

    def information(part: slice) -> Array:
        J = whitener.signals(manifold.jacobian(places[part]))
        return np.einsum("ndm,nem->nde", J, J)

    fisher = np.vstack(
        thread_map(information, blocks(len(places), (1 << 17) // manifold.n_features))
    )
    units = np.sqrt(np.einsum("ndd->nd", fisher))
    units[units == 0] = 1
    values, axes = np.linalg.eigh(fisher / units[:, None] / units[:, :, None])
    shares, seen = axes**2, (values > 1e-12)[:, None]
    variance = (shares * seen / values.clip(1e-12)[:, None]).sum(axis=2) / units**2
    variance *= bool(noise_variance or signal_noise_variance)
    return np.where((shares * ~seen).sum(axis=2) > 1e-12, np.inf, variance)
