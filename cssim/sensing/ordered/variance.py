"""The rows of a transform under which the training signals vary most."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.transforms import TRANSFORMS, TransformName
from cssim.core.bounds import Count
from cssim.core.parallel import blocks, thread_map
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.secants.points import Points
from cssim.sensing.base import PreparedDesigner, Rows
from cssim.sensing.ordered.base import signal_shape

#: The signals are transformed about this many values at a time.
_BLOCK_ENTRIES = 2**18


@register("designer", "variance_order")
class VarianceOrder(PreparedDesigner):
    """The M rows of a transform whose readings of the training signals have the most variance.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N, or the number of training signals if that is less.
    basis : {"hadamard", "dct", "fourier"}
        The transform. Hadamard needs signals whose sides are powers of two.
    shape : tuple of int, optional
        The shape of one signal, such as (height, width). A study supplies it; else it is (N,).

    Notes
    -----
    Of all choices of M rows, this one keeps the most of the centred signals' energy. It is PCA
    confined to the rows that the hardware has.

    References
    ----------
    Baldassarre, Li, Scarlett, Gozcu, Bogunovic and Cevher, "Learning-based compressive
    subsampling", IEEE Journal of Selected Topics in Signal Processing 10(4), 2016.

    Examples
    --------
    >>> X = np.outer([1, 2, 4], [1, -1, -1, 1]) + 7
    >>> VarianceOrder(n_components=1).fit(X).components_
    array([[ 0.5, -0.5, -0.5,  0.5]])
    """

    needs_context: ClassVar[bool] = True

    def __init__(
        self,
        n_components: Count | None = None,
        basis: TransformName = "hadamard",
        shape: tuple[Count, ...] | None = None,
    ) -> None:
        self.n_components = n_components
        self.basis = basis
        self.shape = shape

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit devices that show the rows of a transform."""
        is_transform = problem.hardware in ("hadamard", "dct", "fourier")
        return [{"basis": problem.hardware}] if is_transform else []

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        TRANSFORMS[self.basis](signal_shape(self, N))

    def _prepare(self, X: Array, y: ArrayLike | None) -> Rows:
        n, N = X.shape
        transform = TRANSFORMS[self.basis](signal_shape(self, N), X.dtype.kind == "c")
        points = Points(X)
        points.require_secants()
        lowest = transform.lowest_first()
        every_row = transform.operator(lowest)

        def energies(part: slice) -> Array:
            return (np.abs(every_row.forward(points.centred(part))) ** 2).sum(axis=0)

        variances = np.sum(thread_map(energies, blocks(n, _BLOCK_ENTRIES // N)), axis=0)
        # Where variances differ only by rounding, the lower frequency goes first.
        order = lowest[np.argsort(-(variances / variances.max()).round(12), kind="stable")]
        return lambda design: transform.rows(order[: design._n_rows_for(X)])
