"""The posterior of a mixture of Gaussians, given linear measurements with white noise.

A signal of component k is ``z = m_k + W_k' c + f``, with standard normal c and with f drawn from
the floor. Measurements are first whitened against the floor and the noise together, which gives
``y = A m_k + B_k' c + (standard normal)`` with ``B_k = W_k A'``. So

- y has the covariance ``I + B_k' B_k`` in component k, which gives the component's probability;
- the mean of c is ``(I + B_k B_k')^-1 B_k (y - A m_k)``;
- the mean of f is one Wiener gain, the same for all k, times what ``m_k + W_k' c`` leaves of y.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from cssim.core.forking import cached_property
from cssim.core.linalg import product, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array
from cssim.priors._kernels import add_estimates
from cssim.priors.frame import Frame
from cssim.priors.mixture import Mixture

#: Components less probable than this share of the most probable one are left out of an estimate.
_NEGLIGIBLE = 1e-3
#: The relative error to expect in a measurement that was computed in double precision.
_ROUNDING = 1e-15
#: Signals are decoded this many at a time, so that their scores and estimates stay in the cache.
BLOCK = 256


class RowSpace:
    """A real sensing matrix, reduced to orthonormal rows with independent noise.

    Rows that depend on others only lower the noise.

    Parameters
    ----------
    matrix : ndarray of shape (M, N)
    is_noisy : bool
        Whether each measurement has noise of unit variance, or none.

    Attributes
    ----------
    rows : ndarray of shape (m, N)
        An orthonormal basis of the matrix's rows.
    reduction : ndarray of shape (M, m)
        ``X @ matrix.T @ reduction`` equals ``X @ rows.T``.
    """

    def __init__(self, matrix: Array, is_noisy: bool) -> None:
        self.matrix = matrix
        self.is_noisy = is_noisy
        right, gains, left = np.linalg.svd(matrix.T, full_matrices=False)
        kept = gains > _ROUNDING * max(matrix.shape) * gains[0]
        self.rows = np.ascontiguousarray(right[:, kept].T)
        self.reduction = left[kept].T / gains[kept]
        self._gains = gains[kept]
        self._largest_gain = gains[0]

    def noise(self, signal_length: float) -> Array:
        """Return the (m,) standard deviations of the noise along `rows`, rounding included."""
        return (self.is_noisy + _ROUNDING * signal_length * self._largest_gain) / self._gains

    def measure(self, X: Array, rng: np.random.Generator) -> Array:
        """Return (n, M) measurements of (n, N) signals, with noise if there is any."""
        Y = product(X, self.matrix.T)
        return Y + rng.standard_normal(Y.shape) if self.is_noisy else Y


class Posterior:
    """What measurements by one matrix tell about the signals of one mixture.

    Parameters
    ----------
    frame : Frame
    mixture : Mixture
    space : RowSpace
        The matrix and its noise. Every method takes (n, M) real measurements Y by that matrix.
    """

    def __init__(self, frame: Frame, mixture: Mixture, space: RowSpace) -> None:
        self.frame = frame
        self.mixture = mixture
        self._floor = mixture.floor
        self._whiten_against_floor(space)
        K, r, d = mixture.factors.shape
        m = len(self._matrix)
        q = min(r, m)
        self._centres = product(mixture.means, self._matrix.T)
        self._log_peaks = np.log(mixture.weights) - squared_norms(self._centres) / 2
        # For a reading y with a 1 appended, `analysis[k] @ y` are q numbers. Their squares add up
        # to the part of |y - A m_k|^2 that the factors explain, and times `lift[k]` they are c.
        self._analysis = np.empty((K, q, m + 1))
        self._lift = np.empty((K, q, r), np.float32)
        if q:
            thread_map(self._factorise, blocks(K, 1 + 2**20 // (r * d)))

    def _whiten_against_floor(self, space: RowSpace) -> None:
        frame = self.frame
        inside = product(space.rows, frame.axes.T)
        length = np.linalg.norm(frame.mean / frame.scale) + 1
        noise = space.noise(length * frame.scale) / frame.scale
        # QR of the covariance's square root loses half as many digits as its Cholesky factor would.
        root = np.vstack(
            [(inside * self._floor**0.5).T, np.diag((frame.outside + noise**2) ** 0.5)]
        )
        triangle = np.linalg.qr(root, mode="r")
        whitening = solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)
        self._offset = space.matrix @ frame.mean
        self._whitening = space.reduction @ whitening / frame.scale
        self._matrix = whitening.T @ inside
        # The floor has the variance `frame.outside` in all N directions, on top of its own.
        self._gain = product(self._matrix * self._floor, frame.axes)
        self._gain += frame.outside * whitening.T @ space.rows

    def _factorise(self, part: slice) -> None:
        factors = self.mixture.factors[part]
        K, r, d = factors.shape
        m = len(self._matrix)
        B = factors.reshape(-1, d) @ self._matrix.T.astype(np.float32)
        B = B.reshape(K, r, m).astype(float)
        visible = np.eye(r)
        if m < r:  # The measurements see only m combinations of the factors.
            visible, B = np.linalg.qr(B)
        # The tiny share of the diagonal keeps the matrix definite when the floor is nearly zero.
        precision = B @ B.mT
        diagonal = np.einsum("kii->ki", precision)
        diagonal += 1 + 1e-14 * diagonal
        inverse_root = np.linalg.inv(np.linalg.cholesky(precision))
        analysis = inverse_root @ B
        self._analysis[part, :, :m] = analysis
        self._analysis[part, :, m:] = -analysis @ self._centres[part, :, None]
        self._lift[part] = inverse_root @ visible.mT
        self._log_peaks[part] += np.log(np.einsum("kii->ki", inverse_root)).sum(axis=1)

    @cached_property
    def _synthesis(self) -> Array:
        """The (K, q, d) steps from a component's mean for each of the numbers of `_analysis`."""
        return self._lift @ self.mixture.factors

    def _readings(self, Y: Array) -> Array:
        """Return the whitened measurements, with a column of ones appended."""
        return np.column_stack([(Y - self._offset) @ self._whitening, np.ones(len(Y))])

    def log_probabilities(self, Y: Array) -> Array:
        """Return the (K, n) log probabilities of the components, less each signal's largest."""
        readings = np.ascontiguousarray(self._readings(Y).T)
        K, q, width = self._analysis.shape
        n = len(Y)
        scores = np.column_stack([self._centres, self._log_peaks]) @ readings
        if q:
            for part in blocks(K, 1 + 2**16 // (q * n)):  # Each product stays in the cache.
                explained = (self._analysis[part].reshape(-1, width) @ readings).reshape(-1, q, n)
                scores[part] += np.einsum("kqn,kqn->kn", explained, explained) / 2
        scores -= scores.max(axis=0)
        return scores

    def class_probabilities(self, Y: Array, n_classes: int, temperatures: Array) -> Array:
        """Return the (T, n, n_classes) probabilities of the classes, at each of T temperatures."""
        membership = np.equal.outer(self.mixture.classes, np.arange(n_classes)).astype(np.float32)

        def classify(Y: Array) -> Array:
            scores = self.log_probabilities(Y)
            return np.stack([_tempered(scores, t, 0).T @ membership for t in temperatures], axis=1)

        return _in_blocks(classify, Y).swapaxes(0, 1)

    def mean(self, Y: Array, temperature: float = 1.0) -> Array:
        """Return the (n, N) posterior means.

        The components' probabilities are raised to the power ``1 / temperature``. Above 1, that
        allows for a mixture which fits its training signals better than it fits new ones.
        """
        return _in_blocks(lambda Y: blended_mean([self], np.ones(1), Y, temperature), Y)

    def _mean_on_pieces(self, Y: Array, temperature: float) -> tuple[Array, Array]:
        """Return the (n, d) mean of ``m_k + W_k' c``, and what it leaves of the whitened Y."""
        readings = self._readings(Y)
        probabilities = _tempered(self.log_probabilities(Y), temperature, _NEGLIGIBLE)
        Z = add_estimates(
            readings, probabilities, self._analysis, self.mixture.means, self._synthesis
        ).astype(float)
        return Z, readings[:, :-1] - Z @ self._matrix.T

    def expected_errors(self, Y: Array, temperature: float = 1.0) -> Array:
        """Return the (n,) expected squared distances of the signals from `mean`."""
        within = self._errors_within_components

        def add_up(Y: Array) -> Array:
            readings = self._readings(Y)
            probabilities = _tempered(self.log_probabilities(Y), temperature, _NEGLIGIBLE)
            centre = self._mean_on_pieces(Y, temperature)[0]
            errors = within @ probabilities
            for k in np.flatnonzero(probabilities.any(axis=1)):
                rows = np.flatnonzero(probabilities[k])
                steps = readings[rows] @ self._analysis[k].T @ self._synthesis[k]
                apart = self._unseen_squares(self.mixture.means[k] + steps - centre[rows])
                errors[rows] += probabilities[k, rows] * apart
            return errors

        return self.frame.scale**2 * _in_blocks(add_up, Y)

    @cached_property
    def _errors_within_components(self) -> Array:
        """The (K,) traces of the posterior covariances, in the frame's units."""
        N = self._gain.shape[1]
        floor_error = self._floor.sum() + N * self.frame.outside - (self._gain**2).sum()

        def factor_error(k: int) -> float:
            factors = self.mixture.factors[k].astype(float)
            B = factors @ self._matrix.T
            # The posterior covariance of c is (I + B B')^-1.
            strengths, directions = np.linalg.eigh(B @ B.T)
            return float(self._unseen_squares(directions.T @ factors) @ (1 / (1 + abs(strengths))))

        return max(floor_error, 0) + np.array(thread_map(factor_error, range(len(self._centres))))

    def _unseen_squares(self, Z: Array) -> Array:
        """Return the squared lengths of errors Z once the floor's gain has corrected them."""
        inside, outside = self._split_gain
        seen = Z @ self._matrix.T
        return squared_norms(Z - seen @ inside) + squared_norms(seen @ outside)

    @cached_property
    def _split_gain(self) -> tuple[Array, Array]:
        """The gain in the frame's coordinates, and an (m, m) root of its part outside them."""
        inside = self._gain @ self.frame.axes.T
        outside = self._gain - inside @ self.frame.axes
        return inside, np.transpose(np.linalg.qr(outside.T, mode="r"))


def blended_mean(
    posteriors: list[Posterior], weights: Array, Y: Array, temperature: float
) -> Array:
    """Return the (n, N) weighted average of the means of posteriors that share a frame."""
    frame = posteriors[0].frame
    Z = np.zeros((len(Y), len(frame.axes)))
    residuals = []
    for posterior, weight in zip(posteriors, weights, strict=True):
        on_pieces, residual = posterior._mean_on_pieces(Y, temperature)
        Z += weight * on_pieces
        residuals.append(weight * residual)
    X = Z @ frame.axes
    X += np.hstack(residuals) @ np.vstack([posterior._gain for posterior in posteriors])
    X *= frame.scale
    X += frame.mean
    return X


def _in_blocks(function: Callable[[Array], Array], Y: Array) -> Array:
    return np.concatenate(thread_map(lambda part: function(Y[part]), blocks(len(Y), BLOCK)))


def _tempered(scores: Array, temperature: float, negligible: float) -> Array:
    """Return (K, n) probabilities from log probabilities whose largest in each column is 0."""
    # Below -60, products of the probabilities would be subnormal numbers, which are very slow.
    probabilities = np.maximum(scores / temperature, -60).astype(np.float32)
    np.exp(probabilities, out=probabilities)
    probabilities *= probabilities >= negligible
    probabilities /= probabilities.sum(axis=0)
    return probabilities
