"""Random masks of k-space that are densest at its centre, as in compressed-sensing MRI."""

from typing import Annotated, ClassVar

import numpy as np

from cssim.acquisition.transforms import FourierTransform
from cssim.core.bounds import Bounds, Count, NonNegative
from cssim.core.errors import InputError
from cssim.core.problem import Candidates, Problem
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.sensing.ordered.base import OrderedDesigner


@register("designer", "variable_density")
class VariableDensity(OrderedDesigner):
    """The centre of k-space, and random frequencies or lines that thin out away from it.

    Parameters
    ----------
    n_components : int, optional
        The number of rows M; by default N.
    random_state : int or None
        The seed.
    lines : bool
        Take whole lines along the last axis, as a Cartesian scan does, and not single points. A
        line of width w is w rows. For real signals the lines at k and -k go together, so take an
        odd multiple of w for M. If the last line does not fit, it loses its outer ends.
    power : float
        Outside the centre, a frequency k is drawn with a weight of ``|k|^-power``. The default is
        Krahmer and Ward's, and 0 gives the uniform masks of fastMRI.
    centre : float
        The share of the rows that go to the lowest frequencies. The default is that of fastMRI's
        random masks.
    shape : tuple of int, optional
        The shape of one signal, such as (height, width). A study supplies it; else it is (N,).

    References
    ----------
    Lustig, Donoho and Pauly, "Sparse MRI: the application of compressed sensing for rapid MR
    imaging", Magnetic Resonance in Medicine 58(6), 2007.

    Krahmer and Ward, "Stable and robust sampling strategies for compressive imaging", IEEE
    Transactions on Image Processing 23(2), 2014.

    Examples
    --------
    >>> design = VariableDensity(n_components=24, lines=True, shape=(8, 8))
    >>> spectra = np.fft.ifft2(design.draw(64, complex_data=True).reshape(24, 8, 8))
    >>> mask = np.abs(spectra).sum(axis=0) > 1e-9
    >>> int(mask.all(axis=1).sum())
    3
    """

    is_random: ClassVar[bool] = True

    def __init__(
        self,
        n_components: Count | None = None,
        random_state: int | None = 0,
        lines: bool = False,
        power: NonNegative = 2.0,
        centre: Annotated[float, Bounds(ge=0, le=1)] = 0.32,
        shape: tuple[Count, ...] | None = None,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.lines = lines
        self.power = power
        self.centre = centre
        self.shape = shape

    @classmethod
    def candidates(cls, problem: Problem) -> Candidates:
        """Suit k-space."""
        return [{}] if problem.hardware == "fourier" else []

    def _transform(self, shape: tuple[int, ...], complex_data: bool) -> FourierTransform:
        if self.lines and len(shape) < 2:
            raise InputError("lines need signals with two axes or more: give their shape")
        return FourierTransform(shape, complex_data)

    def _choose(self, transform: FourierTransform, M: int, rng: np.random.Generator) -> Array:
        # A group is a point or a line. Its rows are taken together, and its radius is their least.
        lowest = transform.lowest_first()
        labels = (transform.lines() if self.lines else transform.points())[lowest]
        _, first_place, group_of = np.unique(labels, return_index=True, return_inverse=True)
        radii = transform.radii()[lowest[first_place]]

        # Sorting exponential numbers over the weights draws by weight, without replacement.
        waits = np.log(rng.standard_exponential(len(radii))) + self.power * np.log(radii.clip(1))
        by_radius = np.argsort(first_place)
        sizes = np.bincount(group_of)[by_radius]
        rows_before = np.cumsum(sizes) - sizes
        waits[by_radius[rows_before < self.centre * M]] = -np.inf
        return lowest[np.lexsort((first_place[group_of], waits[group_of]))[:M]]
