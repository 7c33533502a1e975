"""The sparse solvers as components of a study, which supplies the dictionary and the noise."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, check_count, check_range
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.reconstruction.images import IMAGE_TOL
from cssim.reconstruction.sparse.batch import SparseResult, check_sparsity
from cssim.reconstruction.sparse.greedy.cosamp import cosamp, subspace_pursuit
from cssim.reconstruction.sparse.greedy.iht import iht
from cssim.reconstruction.sparse.greedy.omp import omp
from cssim.reconstruction.sparse.l1.basis_pursuit import basis_pursuit
from cssim.reconstruction.sparse.l1.lasso import lasso
from cssim.reconstruction.sparse.l1.transition import l1_transition
from cssim.reconstruction.sparse.matrices import DenseSystem, System, as_system
from cssim.reconstruction.sparse.oracle import oracle
from cssim.signals.base import Samples, SignalModel
from cssim.signals.file import DataFile
from cssim.signals.sparse import Sparse


class SparseSolver(Solver):
    """A solver that finds few coefficients in the signal model's dictionary."""

    @abstractmethod
    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Solve for (n, M) measurements, whose noise has the expected energy `noise_power`."""

    def check(self, model: Any) -> None:
        """Refuse a model without a dictionary, and settings out of range."""
        if getattr(model, "dictionary", None) is None:
            raise InputError(
                f"a sparse solver needs signals with a dictionary, such as sparse, compressible "
                f"or patches, and {type(model).__name__} has none"
                + ": give it a dictionary"
                * isinstance(model, DataFile)
            )
        for name, value in vars(self).items():
            if value is not None and name in ("tol", "sigma", "penalty"):
                check_range(value, name, closed=True)
            elif value is not None and name == "max_iter":
                check_count(value, name)
            elif value is not None and name == "sparsity":
                check_sparsity(value, model.dictionary.n_atoms)

    def prepare(self, acquisition: Acquisition, model: Any, train: Samples) -> Recover:
        """Multiply the matrix by the dictionary."""
        A = model.dictionary.measured_by(acquisition.Phi)
        return self.bind(as_system(A, np.iscomplexobj(train.X)), acquisition.noise_power, model)

    def bind(self, A: System, noise_power: float, model: Any) -> Recover:
        """Return the function that recovers signals, for A the sensor times the dictionary."""
        synthesis = model.dictionary.operator()

        def recover(Y: Array, truth: Samples) -> Recovery:
            result = self.solve(A, Y, noise_power, model, truth)
            note = f"the solver's sparsity was limited to M = {A.shape[0]}" * result.limited
            return Recovery(synthesis.forward(result.coef), result.converged, note)

        return recover


@dataclass(frozen=True)
class _Greedy(SparseSolver):
    function: ClassVar[Callable[..., SparseResult]]
    sparsity: int | None = None
    tol: float | None = None
    max_iter: int | None = None

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Pursue to the given rule, or else to the model's sparsity, or else to M / 4 atoms."""
        sparsity = self.sparsity
        if sparsity is None and self.tol is None:
            sparsity = getattr(model, "sparsity", max(1, min(A.shape) // 4))
        return type(self).function(A, Y, sparsity, self.tol, self.max_iter)


_GREEDY_PARAMETERS = """

    Parameters
    ----------
    sparsity : int, optional
        The most atoms to use. Without it and `tol`: the signal model's sparsity, or else M / 4.
    tol : float, optional
        The residual norm at which to stop.
    max_iter : int, optional
        The most iterations for a signal.
    """


@register("solver", "omp")
class OMPSolver(_Greedy):  # noqa: D101
    __doc__ = "Orthogonal matching pursuit." + _GREEDY_PARAMETERS
    function = omp


@register("solver", "cosamp")
class CoSaMPSolver(_Greedy):  # noqa: D101
    __doc__ = "Compressive sampling matching pursuit." + _GREEDY_PARAMETERS
    function = cosamp


@register("solver", "subspace_pursuit")
class SubspacePursuitSolver(_Greedy):  # noqa: D101
    __doc__ = "Subspace pursuit." + _GREEDY_PARAMETERS
    function = subspace_pursuit


@register("solver", "iht")
class IHTSolver(_Greedy):  # noqa: D101
    __doc__ = "Normalised iterative hard thresholding." + _GREEDY_PARAMETERS
    function = iht


@dataclass(frozen=True, kw_only=True)
class _L1(SparseSolver):
    refit: bool = False
    normalize: bool = False
    tol: float | None = None
    max_iter: int | None = None

    def check(self, model: SignalModel) -> None:
        """Refuse a gap that cannot be asked for, too."""
        super().check(model)
        if self.tol is not None:
            check_range(self.tol, "tol", high=1)

    def _options(self, A: System) -> dict[str, Any]:
        tol = self.tol or (1e-6 if isinstance(A, DenseSystem) else IMAGE_TOL)
        return {
            "tol": tol,
            "max_iter": self.max_iter,
            "refit": self.refit,
            "normalize": self.normalize,
        }


_L1_PARAMETERS = """refit : bool
        Whether to refit by least squares on the support found.
    normalize : bool
        Whether to weight the l1 norm by the column norms, as designs of low coherence assume.
    tol : float, optional
        The relative duality gap to reach: by default 1e-6, or 1e-3 for an image with no matrix.
    max_iter : int, optional
        The most iterations for a signal.
    """


@register("solver", "basis_pursuit")
@dataclass(frozen=True)
class BasisPursuitSolver(_L1):  # noqa: D101
    __doc__ = f"""The coefficients of least l1 norm that explain the measurements.

    Parameters
    ----------
    sigma : float, optional
        The residual norm allowed; by default the root of the noise's expected energy.
    {_L1_PARAMETERS}"""

    sigma: float | None = None

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Allow the residual that the noise explains."""
        sigma = math.sqrt(noise_power) if self.sigma is None else self.sigma
        return basis_pursuit(A, Y, sigma, **self._options(A))

    def transition(self, model: SignalModel, rows: Array) -> Array | None:
        """Return the Donoho-Tanner curve."""
        if not isinstance(model, Sparse):
            return None
        return rows * l1_transition(rows / model.dictionary.n_atoms, model.dtype is complex)


@register("solver", "lasso")
@dataclass(frozen=True)
class LassoSolver(_L1):  # noqa: D101
    __doc__ = f"""Least squares with an l1 penalty.

    Parameters
    ----------
    penalty : float, optional
        By default the noise's standard deviation times ``sqrt(2 ln K)`` and the typical column
        norm. Without noise that is the lasso's limit, basis pursuit.
    {_L1_PARAMETERS}"""

    penalty: float | None = None

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Set the penalty just above the noise's correlations with the columns."""
        options = self._options(A)
        if self.penalty is not None:
            return lasso(A, Y, self.penalty, **options)
        if not noise_power:
            return basis_pursuit(A, Y, 0.0, **options)
        M, K = A.shape
        column = 1.0 if self.normalize else float(np.median(A.norms))
        penalty = math.sqrt(2 * math.log(K) * noise_power / M) * column
        return lasso(A, Y, penalty, **options)


@register("solver", "oracle")
@dataclass(frozen=True)
class OracleSolver(SparseSolver):
    """Least squares on each signal's true support, a yardstick for the other solvers."""

    def check(self, model: SignalModel) -> None:
        """Refuse signals that have no true support."""
        super().check(model)
        if not hasattr(model, "sparsity"):
            raise InputError(f"the oracle needs exactly sparse signals, not {type(model).__name__}")

    def solve(
        self, A: System, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Look up the supports."""
        return oracle(A, Y, np.asarray(truth.coef) != 0)
