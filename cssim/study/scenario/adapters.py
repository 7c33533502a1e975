"""Arrays, fitted designs and scikit-learn's transformers as components of a study."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from cssim.core.errors import InputError
from cssim.core.parallel import blocks
from cssim.core.registry import Role, register
from cssim.core.validation import Array, as_matrix, as_rows, make_rng
from cssim.sensing.base import Designer
from cssim.signals.dataset import Dataset

#: A transformer's matrix is checked on this many of the training signals.
_CHECKED_SIGNALS = 32


def adapt(role: Role, component: Any) -> Any:
    """Return a component in the form that its role takes."""
    if role == "signal" and hasattr(component, "__array__"):
        return Dataset(component)
    if role != "designer":
        return component
    if isinstance(component, np.ndarray) or hasattr(component, "components_"):
        return Ready(component)
    if hasattr(component, "transform") and not isinstance(component, Designer):
        kind = type(component).__module__
        return (RandomTransformer if "random_projection" in kind else Transformer)(component)
    return component


class Ready(Designer):
    """A matrix, or a design that was fitted outside the study."""

    is_learned = False
    is_from_outside = True

    def __init__(self, design: Any) -> None:
        self.design = design

    def __sklearn_clone__(self) -> "Ready":
        return Ready(self.design)  # A plain clone would forget the fit.

    def known_digests(self) -> Array | None:
        """Return those of the design, if it is one of cssim's."""
        return self.design.known_digests() if isinstance(self.design, Designer) else None

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        return as_rows(as_matrix(self.design), "the matrix", width=X.shape[1])


class Transformer(Designer):
    """The matrix of a linear scikit-learn transformer. Any offset, such as a mean, is dropped."""

    def __init__(
        self, estimator: Any, n_components: int | None = None, random_state: int | None = None
    ) -> None:
        self.estimator = estimator
        self.n_components = n_components
        self.random_state = random_state

    def _design(self, X: Array, y: ArrayLike | None) -> Array:
        estimator = clone(self.estimator)
        known = estimator.get_params()
        for name, value in known.items():
            if name.endswith("random_state") and (value is None or self.is_random):
                estimator.set_params(**{name: self.random_state})
        if self.n_components is not None:
            names = [name for name in known if name.endswith("n_components")]
            if not names:
                raise InputError(f"{type(estimator).__name__} has no n_components to set to M")
            estimator.set_params(**{names[-1]: self.n_components})
        estimator.fit(X, y)
        return _matrix_of(estimator, X[:: math.ceil(len(X) / _CHECKED_SIGNALS)])


def _matrix_of(estimator: Any, X: Array) -> Array:
    """Return the matrix of a fitted transformer, checked on the signals X and in random directions.

    That is its ``components_`` if they pass, and else its response to each axis, at N^2 M steps.
    """
    # Steps of the data's own size, from a point of the data, keep the differences exact.
    N = X.shape[1]
    origin = X[:1]
    step = float(np.ptp(X)) or 1.0

    def respond(steps: Array) -> Array:
        signals = np.vstack([origin, origin + steps])
        found = as_rows(estimator.transform(signals), "the transformer's output")
        return found[1:] - found[0]

    def candidates() -> Iterator[Any]:
        yield getattr(estimator, "components_", None)
        axes = (np.eye(b.stop - b.start, N, b.start) for b in blocks(N, 2**20 // N))
        yield np.vstack([respond(step * some) for some in axes]).T / step

    steps = np.vstack([X - origin, step * make_rng(0, "probe").random((4, N))])
    found = respond(steps)
    for Phi in candidates():
        if np.shape(Phi) == (found.shape[1], N):
            Phi = as_rows(Phi, "the transformer's matrix")
            if np.allclose(found, steps @ Phi.T, atol=1e-6 * abs(found).max()):
                return Phi
    raise InputError(f"{type(estimator).__name__} is not linear, so it has no matrix")


class RandomTransformer(Transformer):
    """One of scikit-learn's random projections, drawn afresh like cssim's own."""

    is_random = True
    is_learned = False


@register("designer", "sklearn")
def sklearn_transformer(
    name: str, options: dict[str, Any] | None = None, n_components: int | None = None
) -> Any:
    """Use a linear transformer of scikit-learn.

    Parameters
    ----------
    name : str
        Its class, such as ``TruncatedSVD`` or ``NeighborhoodComponentsAnalysis``.
    options : dict, optional
        Its parameters; the study sets ``n_components``.
    n_components : int, optional
        The number of rows M, where no study sets it.
    """
    known = _transformers()
    if name not in known:
        raise InputError(f"scikit-learn has no transformer {name!r}")
    designer = adapt("designer", known[name](**options or {}))
    return designer.set_params(n_components=n_components)


@cache
def _transformers() -> dict[str, Any]:
    from sklearn.utils.discovery import all_estimators

    return dict(all_estimators("transformer"))
