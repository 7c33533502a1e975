"""The lowest frequencies of the cosine or Fourier transform."""

from typing import Literal

import numpy as np

from cssim.acquisition.transforms import TRANSFORMS, Transform
from cssim.core.bounds import Count
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.ordered.base import OrderedDesigner


@register("designer", "low_frequency")
class LowFrequency(OrderedDesigner):
    """The M waves nearest to frequency zero, which for pictures fill a disc of the spectrum.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    basis : {"dct", "fourier"}
        The transform. Real signals get a cosine and a sine for each Fourier frequency.
    shape : tuple of int, optional
        The shape of one signal, such as (height, width). A study supplies it; else it is (N,).

    References
    ----------
    Zhang, Ma and Zhong, "Single-pixel imaging by means of Fourier spectrum acquisition", Nature
    Communications 6, 2015.

    Examples
    --------
    >>> LowFrequency(n_components=2).fit_transform([[3, 3, 3, 3]]).round(6) + 0.0
    array([[6., 0.]])
    """

    def __init__(
        self,
        n_components: Count | None = None,
        basis: Literal["dct", "fourier"] = "dct",
        shape: tuple[Count, ...] | None = None,
    ) -> None:
        self.n_components = n_components
        self.basis = basis
        self.shape = shape

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit any device that can show waves, or at least their signs."""
        if problem.hardware == "fourier":
            return [{"basis": "fourier"}]
        return [{}] if problem.hardware in (None, "dct", "grey", "signs", "binary") else []

    def _transform(self, shape: tuple[int, ...], complex_data: bool) -> Transform:
        return TRANSFORMS[self.basis](shape, complex_data)

    def _choose(self, transform: Transform, M: int, rng: np.random.Generator) -> Array:
        return transform.lowest_first()[:M]
