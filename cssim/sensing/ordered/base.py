"""What the designers that take rows of a transform share."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from cssim.acquisition.hardware.base import as_shape
from cssim.acquisition.row_operator import RowOperator
from cssim.acquisition.transforms import Transform
from cssim.core.validation import Array
from cssim.sensing.random.base import FastDesigner


def signal_shape(designer: Any, N: int) -> tuple[int, ...]:
    """Return the shape of one signal: the designer's ``shape``, the study's, or else (N,)."""
    if designer.shape is None and designer.context is not None:
        return as_shape(designer.context.model.shape, N)
    return as_shape(designer.shape, N)


class OrderedDesigner(FastDesigner):
    """The first M orthonormal rows of a transform, in an order that needs no training signals."""

    is_random: ClassVar[bool] = False
    needs_context: ClassVar[bool] = True

    random_state: int | None = 0
    shape: tuple[int, ...] | None

    @abstractmethod
    def _transform(self, shape: tuple[int, ...], complex_data: bool) -> Transform:
        """Return the transform for signals of this shape."""

    @abstractmethod
    def _choose(self, transform: Any, M: int, rng: np.random.Generator) -> Array:
        """Return the indices of M rows of the transform."""

    def check(self, N: int, labels: ArrayLike | None = None) -> None:
        """Refuse, without fitting, parameters that cannot work on signals of length N."""
        super().check(N)
        self._transform(signal_shape(self, N), complex_data=False)

    def _operator(
        self, M: int, N: int, complex_data: bool, rng: np.random.Generator
    ) -> RowOperator:
        transform = self._transform(signal_shape(self, N), complex_data)
        return transform.operator(self._choose(transform, M, rng))
