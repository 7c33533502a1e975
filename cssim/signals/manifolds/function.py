"""A user's own function as a manifold."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.forking import ForkSafeLock
from cssim.core.validation import Array, as_numbers
from cssim.signals.manifolds.base import Manifold

#: A user's function need not be safe in threads, so one thread calls it at a time.
_one_caller = ForkSafeLock()


class FunctionManifold(Manifold):
    """The signals that a function makes from its parameters.

    Parameters
    ----------
    function : callable
        Takes the parameters by name and returns one signal: a real or complex array whose shape
        and type do not change.
    bounds : dict of str to (float, float)
        Each parameter's name and range.
    periodic : tuple of str
        The parameters whose two bounds give the same signal.
    vectorized : bool
        Whether `function` takes arrays of shape (n,) and returns n signals, which is faster.

    Examples
    --------
    >>> line = FunctionManifold(lambda slope: slope * np.arange(3), {"slope": (0, 1)})
    >>> line.render(0.5).tolist()
    [0.0, 0.5, 1.0]
    """

    def __init__(
        self,
        function: Callable[..., ArrayLike],
        bounds: dict[str, tuple[float, float]],
        periodic: tuple[str, ...] = (),
        vectorized: bool = False,
    ) -> None:
        super().__init__((), bounds)
        periodic = (periodic,) if isinstance(periodic, str) else periodic
        unknown = set(periodic) - set(bounds)
        if unknown:
            raise InputError(f"periodic names {sorted(unknown)}, which are not among the bounds")
        self.periodic = np.array([name in periodic for name in bounds])
        self.function = function
        self.vectorized = vectorized
        # Three signals from inside the box show the shape and the type.
        probe = self._call(np.linspace(self.bounds[:, 0], self.bounds[:, 1], 5)[1:-1])
        self.shape = probe.shape[1:] or (1,)
        self.dtype = complex if np.iscomplexobj(probe) else float

    def _call(self, parameters: Array) -> Array:
        def call(values: Array) -> Array:
            named = dict(zip(self.parameter_names, values, strict=True))
            return np.array(self.function(**named))  # A copy, as it may reuse its array.

        with _one_caller:
            made = call(parameters.T.copy()) if self.vectorized else list(map(call, parameters))
        signals = as_numbers(made, "the function's result")
        if signals.shape[:1] != (len(parameters),) or not signals.size:
            raise InputError(
                f"the function returned shape {signals.shape} for {len(parameters)} signals"
            )
        return signals

    def _render(self, parameters: Array, out: Array) -> None:
        signals = self._call(parameters)
        if signals.size != out.size or not np.can_cast(signals.dtype, out.dtype):
            raise InputError(
                f"the function returned {signals.dtype} signals of shape {signals.shape[1:]}, "
                f"but earlier {out.dtype} ones of shape {self.shape}"
            )
        out[:] = signals.reshape(out.shape)
