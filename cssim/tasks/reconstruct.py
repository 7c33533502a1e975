"""The task of recovering signals from their measurements."""

from dataclasses import dataclass

import numpy as np

from cssim.core.errors import InputError
from cssim.core.linalg import as_real, pieces
from cssim.core.parallel import thread_map
from cssim.core.registry import register
from cssim.core.validation import Array, check_range
from cssim.reconstruction.base import Recover, Solver
from cssim.reconstruction.manifold_search import ManifoldSolver
from cssim.reconstruction.sparse.greedy.omp import OMPSolver
from cssim.sensing.base import Designer
from cssim.sensing.coherence.measure import coherence
from cssim.signals.base import SignalModel
from cssim.tasks._kernels import compare
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Curve, Histogram, Montage, Picture
from cssim.tasks.sensor import Noise, Sensor

_SHOWN = 8
_MOST_ATOMS = 8192  # for a histogram, which takes all their pairs


@register("task", "reconstruct")
@dataclass(frozen=True)
class Reconstruct(Task):
    """Recover each signal, and compare it with the original.

    The metrics are ``nmse``, the mean of ``||x - estimate||^2 / ||x||^2`` over the signals that
    are not zero; ``success``; and for an iterative solver the share that ``converged``.

    Parameters
    ----------
    solver : solver, optional
        By default ``omp`` for a model with a dictionary, and otherwise ``manifold_search``.
    tolerance : float
        The relative error ``||x - estimate|| / ||x||`` under which a trial is a success.
    """

    solver: Solver | None = None
    tolerance: float = 1e-4

    def _solver(self, model: SignalModel) -> Solver:
        if self.solver is not None:
            return self.solver
        if hasattr(model, "dictionary"):
            return OMPSolver()
        return ManifoldSolver()

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse a solver that does not suit the model."""
        check_range(self.tolerance, "tolerance")
        self._solver(model).check(model)

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Put success first where recovery can be exact."""
        nmse = Metric("nmse", "mean", "Normalised squared error", log=True)
        success = Metric("success", "rate", "Success rate", higher_is_better=True)
        converged = Metric("converged", "rate", "Share converged", higher_is_better=True)
        first = [success, nmse] if hasattr(model, "sparsity") else [nmse, success]
        return [*first, converged]

    def prepare(self, sensor: Sensor) -> Recover:
        """Prepare the solver for this matrix."""
        return self._solver(sensor.model).prepare(sensor.acquisition, sensor.model, sensor.train)

    def score(self, sensor: Sensor, prepared: Recover, trials: Trials) -> dict[str, Array]:
        """Measure, recover and compare."""
        X = trials.signals.X
        recovery = prepared(sensor.measure(X, trials.rng), trials.signals)
        if recovery.note:
            trials.notes.add(recovery.note)
        error, energy = _squared_errors(recovery.X, X)
        missing = np.full(len(X), np.nan)
        return {
            "nmse": np.divide(error, energy, out=missing.copy(), where=energy > 0),
            "success": error <= self.tolerance**2 * energy,
            "converged": missing if recovery.converged is None else recovery.converged,
        }

    def pictures(self, sensor: Sensor, prepared: Recover, trials: Trials) -> list[Picture]:
        """Show originals above their reconstructions, and a dictionary's coherence."""
        truth = trials.signals[:_SHOWN]
        X = prepared(sensor.measure(trials.signals.X, trials.rng)[:_SHOWN], truth).X
        shape = (-1, *sensor.model.shape)
        strips = {"original": truth.X.reshape(shape), "reconstructed": X.reshape(shape)}
        pictures: list[Picture] = [Montage("Reconstructions", strips)]
        dictionary = getattr(sensor.model, "dictionary", None)
        if dictionary is not None and 1 < dictionary.n_atoms <= _MOST_ATOMS:
            gram = coherence(dictionary.analyze(sensor.Phi.conj()))
            label = "|inner product| of two projected atoms"
            pictures.append(Histogram("Gram matrix", label, gram.histogram, gram.edges))
        return pictures

    def boundary(self, model: SignalModel, key: str, rows: Array) -> Curve | None:
        """Return the solver's phase transition, for a sweep over the sparsity."""
        sparsity = self._solver(model).transition(model, rows) if key == "signal.sparsity" else None
        return None if sparsity is None else Curve("Donoho-Tanner", rows, sparsity)


def _squared_errors(found: Array, X: Array) -> tuple[Array, Array]:
    """Return ``||found - x||^2`` and ``||x||^2`` for each signal."""
    if np.shape(found) != X.shape:
        raise InputError(f"the solver gave signals of shape {np.shape(found)}, not {X.shape}")
    kind = complex if np.iscomplexobj(found) or np.iscomplexobj(X) else float
    A, B = (as_real(np.ascontiguousarray(rows, kind)) for rows in (found, X))
    error, energy = np.empty(len(X)), np.empty(len(X))
    thread_map(lambda k: compare(A[k], B[k], error[k], energy[k]), pieces(len(X), 12 * B.size))
    return error, energy
