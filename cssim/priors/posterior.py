"""The posterior of a mixture of Gaussians, given linear measurements with white noise.

A signal of component k is ``z = m_k + W_k' c + f``, with standard normal c and with f drawn from
the floor. Measurements are first whitened against the floor and the noise together, which gives
``y = A m_k + B_k' c + (standard normal)`` with ``B_k = W_k A'``. So

- y has the covariance ``I + B_k' B_k`` in component k, which gives the component's probability;
- the mean of c is ``(I + B_k B_k')^-1 B_k (y - A m_k)``;
- the mean of f is one Wiener gain, the same for all k, times what ``m_k + W_k' c`` leaves of y.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from cssim.core.forking import cached_property
from cssim.core.linalg import product, squared_norms
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, read_only
from cssim.priors._kernels import add_estimates
from cssim.priors.frame import Frame
from cssim.priors.mixture import Mixture

#: Components less probable than this share of the most probable one are left out of an estimate.
_NEGLIGIBLE = 1e-3
#: The relative error to expect in a measurement that was computed in double precision.
_ROUNDING = 1e-15
#: A log likelihood is a difference of terms as large as the whitened measurements' energy. Up to
#: this mean energy, single precision gives it to about 0.01, and is twice as fast.
_SINGLE_PRECISION_ENERGY = 1e5
#: Measurements with more energy than this could overflow in single precision.
_HUGE_ENERGY = 1e30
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


class Estimate(NamedTuple):
    """n signals as ``along_axes @ frame.axes + along_rows @ space.rows``, in the frame's units.

    The second term holds what the measurements add outside the span of the training signals.
    `evidence` is the log density of each signal's measurements under its most likely component,
    up to a constant that depends on the frame and the matrix alone.
    """

    along_axes: Array
    along_rows: Array
    evidence: Array


class MeasuredFrame:
    """A frame as one matrix sees it: what the posteriors of all its mixtures share.

    Attributes
    ----------
    rows : ndarray of shape (m, d)
        The matrix's orthonormal rows, in the frame's coordinates.
    noise : ndarray of shape (m,)
        The noise's standard deviations along them, in the frame's units.
    """

    def __init__(self, frame: Frame, space: RowSpace) -> None:
        self.frame = frame
        self.space = space
        self.rows = product(space.rows, frame.axes.T)
        length = float(np.linalg.norm(frame.mean / frame.scale)) + 1
        self.noise = space.noise(length * frame.scale) / frame.scale
        self.offset = space.matrix @ frame.mean

    @cached_property
    def rows_outside(self) -> Array:
        """The (m, N) parts of the rows that the frame's axes do not span."""
        return self.space.rows - product(self.rows, self.frame.axes)

    def signals(self, estimates: list[Estimate], weights: Array) -> Array:
        """Return the (n, N) sum of J estimates with (J,) or (J, n, 1) weights, as signals."""
        pairs = list(zip(weights * self.frame.scale, estimates, strict=True))
        X = sum(weight * each.along_axes for weight, each in pairs) @ self.frame.axes
        X += sum(weight * each.along_rows for weight, each in pairs) @ self.space.rows
        X += self.frame.mean
        return X

    def errors(self, estimates: list[Estimate], X: Array) -> Array:
        """Return the (J, n, width) errors of J estimates of (n, N) signals, in the frame's units.

        They are in coordinates that keep lengths and angles, and are quicker to find than signals.
        """
        centred = (X - self.frame.mean) / self.frame.scale
        inside = product(centred, self.frame.axes.T)
        outside = centred - product(inside, self.frame.axes)
        # Outside the frame the estimates differ along m directions only. The rest of the error is
        # the same for all, so its length is enough.
        basis, triangle = np.linalg.qr(self.rows_outside.T)
        reachable = outside @ basis
        rest = np.sqrt(squared_norms(outside - reachable @ basis.T))
        d = inside.shape[1]
        errors = np.empty((len(estimates), len(X), d + len(triangle) + 1))
        for error, (Z, C, _) in zip(errors, estimates, strict=True):
            error[:, :d] = Z + C @ self.rows - inside
            error[:, d:-1] = C @ triangle.T - reachable
            error[:, -1] = rest
        return errors


class Posterior:
    """What measurements by one matrix tell about the signals of one mixture.

    Parameters
    ----------
    measured : MeasuredFrame
        The mixture's frame, and the matrix whose (n, M) real measurements Y every method takes.
    mixture : Mixture
    """

    def __init__(self, measured: MeasuredFrame, mixture: Mixture) -> None:
        self.measured = measured
        self.mixture = mixture
        self._whiten_against_floor()
        K, r, d = mixture.factors.shape
        m = len(self._matrix)
        q = min(r, m)
        self._centres = product(mixture.means, self._matrix.T)
        self._log_peaks = -squared_norms(self._centres) / 2
        energy = -2 * mixture.weights @ self._log_peaks + (self._matrix**2 @ mixture.spread).sum()
        self._dtype = np.float32 if energy < _SINGLE_PRECISION_ENERGY else np.float64
        # For a reading y with a 1 appended, `analysis[k] @ y` are q numbers. Their squares add up
        # to the part of |y - A m_k|^2 that the factors explain, and times `lift[k]` they are c.
        self._analysis = np.empty((K, q, m + 1), self._dtype)
        self._lift = np.empty((K, q, r), np.float32)
        if q:
            thread_map(self._factorise, blocks(K, 1 + 2**20 // (r * d)))
        self._linear_terms = np.column_stack([self._centres, self._log_peaks]).astype(self._dtype)

    def _whiten_against_floor(self) -> None:
        measured = self.measured
        deviations = np.sqrt(self.mixture.floor)
        # The floor has this variance in all N directions, on top of its own along the axes.
        outside = measured.frame.outside
        # QR of the covariance's square root loses half as many digits as its Cholesky factor would.
        diagonal = np.diag(np.sqrt(outside + measured.noise**2))
        orthonormal, triangle = np.linalg.qr(np.vstack([(measured.rows * deviations).T, diagonal]))
        whitening = solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)
        self._whitening = measured.space.reduction @ whitening / measured.frame.scale
        self._matrix = whitening.T @ measured.rows
        self._log_volume = np.log(np.abs(triangle.diagonal())).sum()
        self._gain_to_axes = orthonormal[: len(deviations)].T * deviations
        self._gain_to_rows = outside * whitening.T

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
    def _steps(self) -> tuple[Array, Array]:
        """Two arrays for which ``first[k] @ y @ second[k]`` is the step from mean k, ``W_k' c``."""
        _, q, r = self._lift.shape
        if q < r:  # Combining the factors now makes every signal's sum shorter.
            return self._analysis, self._lift @ self.mixture.factors
        return self._lift.mT @ self._analysis, self.mixture.factors

    def _readings(self, Y: Array) -> Array:
        """Return the whitened measurements, with a column of ones appended."""
        return np.column_stack([(Y - self.measured.offset) @ self._whitening, np.ones(len(Y))])

    def _log_likelihoods(self, readings: Array) -> tuple[Array, Array]:
        """Return the (K, n) log likelihoods less each signal's largest, and the (n,) largest."""
        half_squares = (squared_norms(readings) - 1) / 2
        dtype = self._dtype if half_squares.max() < _HUGE_ENERGY else np.float64
        readings = np.ascontiguousarray(readings.T, dtype)
        K, q, width = self._analysis.shape
        n = len(half_squares)
        scores = self._linear_terms @ readings
        if q:
            for part in blocks(K, 1 + 2**17 // (q * n)):  # Each product stays in the cache.
                explained = (self._analysis[part].reshape(-1, width) @ readings).reshape(-1, q, n)
                scores[part] += np.einsum("kqn,kqn->kn", explained, explained) / 2
        largest = scores.max(axis=0)
        scores -= largest
        return scores, largest - half_squares - self._log_volume

    def _probabilities(self, scores: Array, temperature: float) -> Array:
        """Return the (K, n) probabilities of the components, from their `_log_likelihoods`."""
        probabilities = _likelihoods(scores, temperature)
        probabilities *= self.mixture.weights.astype(np.float32)[:, None]
        probabilities *= probabilities >= _NEGLIGIBLE * probabilities.max(axis=0)
        probabilities /= probabilities.sum(axis=0)
        return probabilities

    def class_probabilities(self, Y: Array, n_classes: int, temperatures: Array) -> Array:
        """Return the (T, n, n_classes) probabilities of the classes, at each of T temperatures."""
        membership = np.equal.outer(self.mixture.classes, np.arange(n_classes))
        weights = (membership * self.mixture.weights[:, None]).astype(np.float32)

        def classify(Y: Array) -> Array:
            scores, _ = self._log_likelihoods(self._readings(Y))
            each = np.stack([_likelihoods(scores, t).T @ weights for t in temperatures], axis=1)
            return each / each.sum(axis=2, keepdims=True)

        return _in_blocks(classify, Y).swapaxes(0, 1)

    def estimate(self, Y: Array, temperature: float = 1.0) -> Estimate:
        """Return the posterior means of a block of signals, for `MeasuredFrame.signals`.

        The components' likelihoods are raised to the power ``1 / temperature``. Above 1, that
        allows for a mixture which fits its training signals better than it fits new ones.
        """
        readings = self._readings(Y)
        scores, evidence = self._log_likelihoods(readings)
        Z = self._mean_on_pieces(readings, self._probabilities(scores, temperature))
        residuals = readings[:, :-1] - Z @ self._matrix.T
        Z += residuals @ self._gain_to_axes
        return Estimate(Z, residuals @ self._gain_to_rows, evidence)

    def _mean_on_pieces(self, readings: Array, probabilities: Array) -> Array:
        """Return the (n, d) mean of ``m_k + W_k' c``."""
        analysis, synthesis = map(read_only, self._steps)
        means = read_only(self.mixture.means)
        readings = readings.astype(self._dtype, copy=False)
        return add_estimates(readings, probabilities, analysis, means, synthesis).astype(float)

    def expected_errors(self, Y: Array, temperature: float = 1.0) -> Array:
        """Return the (n,) expected squared distances of the signals from their `estimate`."""
        within = self._errors_within_components
        analysis, synthesis = self._steps

        def add_up(Y: Array) -> Array:
            readings = self._readings(Y)
            scores, _ = self._log_likelihoods(readings)
            probabilities = self._probabilities(scores, temperature)
            centre = self._mean_on_pieces(readings, probabilities)
            errors = within @ probabilities
            for k in np.flatnonzero(probabilities.any(axis=1)):
                rows = np.flatnonzero(probabilities[k])
                steps = readings[rows] @ analysis[k].T @ synthesis[k]
                apart = self._unseen_squares(self.mixture.means[k] + steps - centre[rows])
                errors[rows] += probabilities[k, rows] * apart
            return errors

        return self.measured.frame.scale**2 * _in_blocks(add_up, Y)

    @cached_property
    def _errors_within_components(self) -> Array:
        """The (K,) traces of the posterior covariances, in the frame's units."""
        frame = self.measured.frame
        explained = sum(squared_norms(part).sum() for part in self._split_gain)
        floor_error = self.mixture.floor.sum() + len(frame.mean) * frame.outside - explained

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
        inside = self._gain_to_axes + self._gain_to_rows @ self.measured.rows
        outside = self._gain_to_rows @ self.measured.rows_outside
        return inside, np.transpose(np.linalg.qr(outside.T, mode="r"))


def _likelihoods(scores: Array, temperature: float) -> Array:
    """Return ``exp(scores / temperature)`` in single precision, for scores of at most 0."""
    # Below -50, products of the likelihoods could be subnormal numbers, which are very slow.
    exponents = np.maximum(scores / float(temperature), -50).astype(np.float32, copy=False)
    return np.exp(exponents, out=exponents)


def _in_blocks(function: Callable[[Array], Array], Y: Array) -> Array:
    return np.concatenate(thread_map(lambda part: function(Y[part]), blocks(len(Y), BLOCK)))
