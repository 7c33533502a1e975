"""Signals that are a continuous function of a few parameters."""

import math
from abc import abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.forking import cached_property
from cssim.core.memory import require_memory
from cssim.core.parallel import blocks, thread_map
from cssim.core.validation import Array, as_numbers, as_rows, make_rng
from cssim.signals.base import Samples, SignalModel

#: The entries of signals that a thread renders at a time, which fit its cache.
_BLOCK_ENTRIES = 2**18
#: A default grid has this many steps for each length of the signals' spread that a parameter
#: moves them, so that a descent starts close to its minimum.
_STEPS_PER_SPREAD = 11
#: The limits on the size of a default grid. Fewer points save no time, and more take too much.
_FEWEST_GRID_POINTS = 2**10
_MOST_GRID_POINTS = 2**15
#: The random places at which a parameter's speed is measured.
_PROBES = 16


class Manifold(SignalModel):
    """A family of signals ``x(theta)``, with theta uniform in a box.

    A subclass calls ``__init__`` and implements `_render`.

    Parameters
    ----------
    shape : tuple of int
        The shape of one signal.
    bounds : dict
        Each parameter's name, with its lowest and highest value.
    angle : str, optional
        A parameter in degrees, which is periodic if its range is a full turn.
    dtype : {float, complex}
        The signals' type.

    Attributes
    ----------
    parameter_names : tuple of str
    bounds : ndarray of shape (d, 2)
    periodic : ndarray of shape (d,), bool
        Whether a parameter's two bounds give the same signal.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        bounds: dict[str, tuple[float, float]],
        angle: str | None = None,
        dtype: type = float,
    ) -> None:
        if not isinstance(bounds, Mapping) or not bounds:
            raise InputError("a manifold needs at least one parameter, as {name: (low, high)}")
        for name, limits in bounds.items():
            pair = as_numbers(limits, f"the range of {name}")
            if pair.shape != (2,) or pair.dtype.kind == "c" or not pair[0] < pair[1]:
                raise InputError(f"the range of {name} must be (low, high), not {limits}")
        self.shape = shape
        self.dtype = dtype
        self.parameter_names = tuple(bounds)
        self.bounds = np.array(list(bounds.values()), float)
        self.periodic = np.array(
            [name == angle and high - low == 360 for name, (low, high) in bounds.items()]
        )

    @abstractmethod
    def _render(self, parameters: Array, out: Array) -> None:
        """Write the signals of (n, d) parameters to the (n, N) array `out`."""

    @property
    def manifolds(self) -> tuple["Manifold", ...]:
        """The model itself, unless it is confined to a finite set."""
        return (self,) if self.population is None else ()

    def as_parameters(self, parameters: ArrayLike) -> Array:
        """Return checked (n, d) parameters. A flat array is one point, or n points if d is 1."""
        d = len(self.bounds)
        values = as_numbers(parameters, "parameters")
        if values.ndim < 2 and d in (1, values.size):
            values = values.reshape(-1, d)
        values = as_rows(values, f"parameters ({', '.join(self.parameter_names)})", width=d)
        if np.iscomplexobj(values):
            raise InputError("parameters must be real")
        return values

    def render(self, parameters: ArrayLike) -> Array:
        """Return the (n, N) signals of (n, d) parameters, or the (N,) signal of (d,) ones."""
        values = self.as_parameters(parameters)
        self._require_memory(len(values))
        X = self._signals(values)
        return X[0] if len(X) == 1 and np.ndim(parameters) < 2 else X

    def _signals(self, parameters: Array) -> Array:
        """Return the signals of checked parameters, rendered on all cores."""
        X: Array = np.empty((len(parameters), self.n_features), self.dtype)
        parts = blocks(len(X), _BLOCK_ENTRIES // X.shape[1])
        thread_map(lambda part: self._render(parameters[part], X[part]), parts)
        return X

    def jacobian(self, parameters: Array) -> Array:
        """Return ``dx / dtheta`` at (n, d) parameters, (n, d, N), by central differences."""
        low, high = self.bounds.T
        steps = np.diag(1e-6 * (high - low))
        ahead = (parameters[:, None] + steps).clip(low, high)
        behind = (parameters[:, None] - steps).clip(low, high)
        n, d = parameters.shape
        rise = self.render(ahead.reshape(-1, d)) - self.render(behind.reshape(-1, d))
        return rise.reshape(n, d, -1) / (ahead - behind).sum(axis=2, keepdims=True)

    def lattice(self, n: int | None = None) -> Array:
        """Return parameters on a regular grid, finer along those that move the signal faster.

        There are at least n, at the centres of equal cells. By default neighbours differ by about
        a tenth of the signals' spread, within limits of 1,024 and about 32,768 points.
        """
        low, high = self.bounds.T
        d = len(low)
        if n is None:
            wanted = np.prod(np.maximum(_STEPS_PER_SPREAD * self.lengths, 1))
            n = int(np.clip(wanted, _FEWEST_GRID_POINTS, _MOST_GRID_POINTS))
        check(n, "n_samples", Count)
        require_memory(32 * n * d, f"a grid of {n:,} parameters")
        counts = [1] * d
        while math.prod(counts) < n:
            # Refine the coarsest axis by about 4%, so that the grid hardly overshoots n.
            coarsest = (self.lengths / counts).argmax()
            counts[coarsest] += 1 + counts[coarsest] // 25
        axes = [(np.arange(count) + 0.5) / count for count in counts]
        cells = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, d)
        return low + (high - low) * cells

    @cached_property
    def lengths(self) -> Array:
        """How far the signal travels over each parameter's range, in units of its spread."""
        probes = self._random_parameters(_PROBES, make_rng(0, "probe"))
        spread = np.sqrt(self.render(probes).var(axis=0).sum())
        speeds = np.linalg.norm(self.jacobian(probes), axis=2).mean(axis=0)
        lengths = speeds * np.ptp(self.bounds, axis=1) / (spread or 1)
        return np.where(lengths > 0, lengths, 1)  # A signal that moves in jumps shows no speed.

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Draw n signals, with their parameters."""
        if self.population is not None:
            return self.population.choose(n, rng)
        self._require_memory(n)
        parameters = self._random_parameters(n, rng)
        return Samples(self._signals(parameters), parameters=parameters)

    def _random_parameters(self, n: int, rng: np.random.Generator) -> Array:
        low, high = self.bounds.T
        return rng.uniform(low, high, (n, len(low)))

    def _require_memory(self, n: int) -> None:
        N = self.n_features
        size = n * N * np.dtype(self.dtype).itemsize
        require_memory(size, f"rendering {n:,} signals of length {N:,}")
