"""What the sparse solvers share as components of a study, which supplies dictionary and noise."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.sparse.linalg import LinearOperator

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.row_operator import RowOperator
from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.reconstruction.base import Kept, Prior, Recover, Recovery, Solver
from cssim.reconstruction.sparse._support_kernels import ROUNDING
from cssim.reconstruction.sparse.batch import SparseResult
from cssim.reconstruction.sparse.matrices import PreparedMatrix, prepare_matrix
from cssim.reconstruction.sparse.training import SparseModel
from cssim.signals.base import Samples
from cssim.signals.dictionaries.base import Dictionary
from cssim.signals.file import DataFile


class SparseSolver(Solver):
    """A solver that finds few coefficients in the signal model's dictionary."""

    needs_matrix: ClassVar[bool] = False

    @abstractmethod
    def solve(
        self, A: PreparedMatrix, Y: Array, noise_power: float, model: Any, truth: Samples
    ) -> SparseResult:
        """Solve for (n, M) measurements, whose noise has the expected energy `noise_power`."""

    def learn_data_set(
        self, X: Array, dictionary: Dictionary, Phi: Array | LinearOperator
    ) -> SparseModel | None:
        """Describe the training signals of a data set, or return None to learn nothing."""
        return None

    def regularise(self, A: PreparedMatrix, ridge: Array) -> PreparedMatrix:
        """Return the matrix for signals that are not exactly sparse, given their ridge."""
        return A

    def check(self, model: Any) -> None:
        """Refuse a model without a dictionary."""
        if getattr(model, "dictionary", None) is None:
            hint = ": give it a dictionary" if isinstance(model, DataFile) else ""
            raise InputError(
                "a sparse solver needs signals with a dictionary, such as sparse, compressible "
                f"or patches, and {type(model).__name__} has none{hint}"
            )

    def prepare(self, acquisition: Acquisition, model: Any, train: Samples) -> Recover:
        """Learn from the signals of a data set, and multiply the sensor by the dictionary."""
        return self.restore(acquisition, model, self.keep(acquisition, model, train, {}))

    def keep(self, acquisition: Acquisition, model: Any, train: Samples, prior: Prior) -> Kept:
        """Learn from the signals of a data set."""
        learned = None
        if model.population is not None:
            learned = self.learn_data_set(train.X, model.dictionary, acquisition.Phi)
        return {"learned": learned and vars(learned), "is_complex": np.iscomplexobj(train.X)}

    def restore(self, acquisition: Acquisition, model: Any, kept: Kept) -> Recover:
        """Multiply the sensor by the dictionary."""
        Phi = acquisition.Phi
        M = Phi.shape[0]
        A = prepare_matrix(_measured_atoms(Phi, model.dictionary))
        if kept["is_complex"] and A.dtype.kind != "c":
            A = A.as_complex()
        noise_power = acquisition.noise_power
        learned = kept["learned"] and SparseModel(**kept["learned"])
        if learned is not None:
            if learned.remainder_power > 0:
                A = self.regularise(A, learned.ridge(noise_power, M))
            noise_power += learned.remainder_power
            measured_centre = Phi @ learned.centre
        synthesis = model.dictionary.operator()

        def recover(Y: Array, truth: Samples) -> Recovery:
            if learned is not None:
                Y = Y - measured_centre
            result = self.solve(A, Y, noise_power, model, truth)
            X = synthesis.forward(result.coef)
            if learned is not None:
                X = X + learned.centre
            note = f"the solver's sparsity was limited to M = {M}" if result.limited else ""
            return Recovery(X, result.converged, note)

        return recover


def _measured_atoms(Phi: Array | LinearOperator, dictionary: Dictionary) -> Array | LinearOperator:
    """Return ``Phi @ atoms.T``, which is an operator if Phi is one."""
    if isinstance(Phi, np.ndarray):
        A = dictionary.measured_by(Phi)
        # An atom that the sensor misses leaves rounding error, which must not pass for a column.
        energies = np.einsum("mk,mk->k", A.conj(), A).real
        A[:, energies < ROUNDING**2 * energies.max()] = 0
        return A
    synthesis = dictionary.operator()
    if not isinstance(Phi, RowOperator):
        return Phi @ synthesis
    return RowOperator(
        (Phi.shape[0], dictionary.n_atoms),
        np.result_type(Phi.dtype, synthesis.dtype),
        lambda coef: Phi.forward(synthesis.forward(coef)),
        lambda Y: synthesis.backward(Phi.backward(Y)),
    )
