"""Hadamard patterns from coarse to fine, as single-pixel cameras show them."""

import math
from typing import Literal

import numpy as np

from cssim.acquisition.transforms import HadamardTransform, Transform
from cssim.core.bounds import Count
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.ordered.base import OrderedDesigner


@register("designer", "ordered_hadamard")
class OrderedHadamard(OrderedDesigner):
    """The M coarsest Hadamard patterns. The signals' sides must be powers of two.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    order : {"zigzag", "cake-cutting", "sequency"}
        Take first the patterns with the fewest sign changes across and down together, in JPEG's
        order; with the fewest connected pieces of one sign; or with the fewest sign changes in
        reading order. On signals with one axis the three agree.
    shape : tuple of int, optional
        The shape of one signal, such as (height, width). A study supplies it; else it is (N,).

    References
    ----------
    Yu, "Super sub-Nyquist single-pixel imaging by means of cake-cutting Hadamard basis sort",
    Sensors 19(19), 2019.

    Examples
    --------
    >>> Phi = OrderedHadamard(n_components=3, shape=(2, 2)).draw(4)
    >>> np.sign(Phi[1]).reshape(2, 2)
    array([[ 1., -1.],
           [ 1., -1.]])
    """

    def __init__(
        self,
        n_components: Count | None = None,
        order: Literal["zigzag", "cake-cutting", "sequency"] = "zigzag",
        shape: tuple[Count, ...] | None = None,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.shape = shape

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit devices of two levels, if the signals' sides are powers of two."""
        has_patterns = all(side.bit_count() == 1 for side in problem.shape)
        return [{}] if has_patterns and problem.hardware in ("signs", "binary", "hadamard") else []

    def _transform(self, shape: tuple[int, ...], complex_data: bool) -> Transform:
        transform = HadamardTransform(shape)
        return HadamardTransform((math.prod(shape),)) if self.order == "sequency" else transform

    def _choose(self, transform: Transform, M: int, rng: np.random.Generator) -> Array:
        changes = transform.frequencies()
        if self.order == "cake-cutting":
            pieces = np.prod(changes + 1, axis=0)
            return np.lexsort((transform.radii(), pieces))[:M]
        # A change along a short axis is as fine as several along a long one.
        diagonals = (max(transform.shape) // np.array(transform.shape)) @ changes
        along_diagonal = np.where(diagonals % 2 == 1, changes[0], -changes[0])
        return np.lexsort((along_diagonal, diagonals))[:M]
