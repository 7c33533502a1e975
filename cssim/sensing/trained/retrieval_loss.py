"""The ranking loss of retrieval, with the sensor's noise and a mixing of the readings."""

import numpy as np

from cssim.core.linalg import product, trace_of
from cssim.core.validation import Array, make_rng
from cssim.search.nearest import nearest
from cssim.secants.pairs import neighbor_pairs
from cssim.secants.points import Points
from cssim.sensing.optim.patterns.linear_estimate import LinearEstimate
from cssim.sensing.optim.patterns.loss import Extras, Loss
from cssim.sensing.optim.ranking_loss import TRUE_PER_NEIGHBOR, RankingLoss
from cssim.sensing.random.base import random_normal
from cssim.sensing.trained.sensor import TrainingSensor, reading_variances

#: A reading's noise is kept as one more feature of each signal, at this share of the signals'
#: spread, so that it does not change which neighbours are true.
_FAINT = 1e-4
#: More rows than this start nearer their best, so their rates shrink with the root of their number.
_FULL_RATES_UP_TO = 16


class Collection:
    """Signals to search among, and spare queries with their true neighbours.

    Parameters
    ----------
    X, queries : ndarray of shape (n, N) and (q, N)
    k : int
        How many neighbours are to be retrieved.
    """

    def __init__(self, X: Array, queries: Array, k: int) -> None:
        centre = X.mean(axis=0)
        self.unit = float(np.abs(X - centre).max()) or 1.0
        self.X = (X - centre) / self.unit
        self.queries = (queries - centre) / self.unit
        self.k = min(k, len(X) // 2)
        self.neighbors = nearest(self.X, self.queries, self.k)[0]
        self.n_ranked = max(1, self.k // 2)
        everyone = np.arange(len(X))
        self.true_pairs = neighbor_pairs(
            self.X, TRUE_PER_NEIGHBOR * self.n_ranked, everyone, everyone
        )


class RetrievalLoss(Loss):
    """`RankingLoss` on mixed, noisy readings. Its spare value is the share of neighbours missed.

    The extra ``mixing`` is trained too. Without hardware it is a multiple of the identity, as the
    rows themselves then have to give the distances.

    Parameters
    ----------
    collection : Collection
    rows : ndarray of shape (M, N)
        Good free rows, which the first mixing imitates.
    estimate : LinearEstimate
        It finds that mixing.
    sensor : TrainingSensor
    """

    refresh_every = 15

    def __init__(
        self, collection: Collection, rows: Array, estimate: LinearEstimate, sensor: TrainingSensor
    ) -> None:
        self._collection = collection
        self._rows = rows
        self._estimate = estimate
        self._sensor = sensor
        rng = make_rng(0, "probe")
        X = collection.X
        M = len(rows)
        # These were chosen on MNIST, COIL-20 and spectra. Patterns settle more slowly than rows.
        self.steps = 60 if sensor.hardware is None else 90
        share = min(1, (_FULL_RATES_UP_TO / M) ** 0.5)
        self.rate = 0.35 * share
        self.free_rate = 0.35 * share
        self.extra_rates = {"mixing": 0.03 * share}
        draws = random_normal(len(X) + len(collection.queries), M, np.iscomplexobj(X), rng)
        draws *= np.sqrt(draws.size / trace_of(draws))
        self._query_draws = draws[len(X) :]
        # Only a query has noise, so each signal of a pair gets half of its variance.
        faint_noise = _FAINT * draws[: len(X)] / 2**0.5
        points = Points(np.hstack([X, faint_noise]))
        self._ranking = RankingLoss(points, collection.n_ranked, true_pairs=collection.true_pairs)

    def refit(self, Phi: Array, extras: Extras) -> Extras:
        """Return the noise for this matrix, and the trained mixing or else a first one."""
        mixing = extras["mixing"] if "mixing" in extras else self._first_mixing(Phi)
        return self._noise(Phi) | {"mixing": mixing}

    def refresh(self, Phi: Array, extras: Extras) -> Extras:
        """Renew the noise, and each signal's candidate neighbours."""
        extras = self.refit(Phi, extras)
        self._ranking.refresh(extras["mixing"] @ np.hstack([Phi, extras["root"] / _FAINT]))
        return extras

    def gradient(
        self, Phi: Array, extras: Extras, rng: np.random.Generator
    ) -> tuple[float, Array, Extras]:
        """Return the ranking loss, and its gradients in Phi and in the mixing."""
        mixing = extras["mixing"]
        with_noise = np.hstack([Phi, extras["root"] / _FAINT])
        value, gradient = self._ranking(mixing @ with_noise)
        in_mixing = gradient @ with_noise.conj().T
        if self._sensor.hardware is None:
            in_mixing = np.eye(len(mixing)) * in_mixing.diagonal().real.mean()
        return value, mixing.conj().T @ gradient[:, : Phi.shape[1]], {"mixing": in_mixing}

    def spare_value(self, Phi: Array, extras: Extras) -> float:
        """Return one minus the recall of the spare queries."""
        collection = self._collection
        rows = extras["mixing"] @ Phi
        noise = self._query_draws @ (extras["mixing"] @ extras["root"]).T
        queries = product(collection.queries, rows.T) + noise
        found = nearest(product(collection.X, rows.T), queries, collection.k)[0]
        return 1 - float((found[:, :, None] == collection.neighbors[:, None]).any(axis=2).mean())

    def _noise(self, Phi: Array) -> Extras:
        """Return a square root of the noise's covariance, in the collection's units."""
        noise = self._sensor.noise_near(Phi)
        covariance = np.diag(reading_variances(Phi, noise)) + noise["signal"] * Phi @ Phi.conj().T
        return {"root": np.linalg.cholesky(covariance / self._collection.unit**2)}

    def _first_mixing(self, Phi: Array) -> Array:
        """Return a mixing that keeps the mean squared distance between true neighbours."""
        collection = self._collection
        mixing = np.eye(len(Phi))
        if self._sensor.hardware is not None:
            mixing = self._estimate.mixing(Phi, self._rows)
        steps = collection.queries - collection.X[collection.neighbors[:, -1]]
        measured = trace_of(product(steps, (mixing @ Phi).T))
        return mixing * np.sqrt(trace_of(steps) / measured) if measured else mixing
