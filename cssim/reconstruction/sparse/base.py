"""The sparse solvers as components of a study, which supplies the dictionary and the noise."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.core.errors import InputError
from cssim.core.validation import Array, check_count, check_range
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.reconstruction.sparse.batch import SparseResult, check_sparsity
from cssim.reconstruction.sparse.matrices import System, as_system
from cssim.signals.base import Samples
from cssim.signals.file import DataFile


class SparseSolver(Solver):
    """A solver that finds few coefficients in the signal model's dictionary."""

    needs_matrix: ClassVar[bool] = False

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
        """Multiply the sensor by the dictionary; an operator stays an operator."""
        Phi = acquisition.Phi
        if isinstance(Phi, np.ndarray):
            A = model.dictionary.measured_by(Phi)
        else:
            A = Phi @ model.dictionary.operator()
        return self.bind(as_system(A, np.iscomplexobj(train.X)), acquisition.noise_power, model)

    def bind(self, A: System, noise_power: float, model: Any) -> Recover:
        """Return the function that recovers signals, for A the sensor times the dictionary."""
        synthesis = model.dictionary.operator()

        def recover(Y: Array, truth: Samples) -> Recovery:
            result = self.solve(A, Y, noise_power, model, truth)
            note = f"the solver's sparsity was limited to M = {A.shape[0]}" * result.limited
            return Recovery(synthesis.forward(result.coef), result.converged, note)

        return recover
