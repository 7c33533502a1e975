"""The task of recovering signals from their measurements."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.settings import Noise
from cssim.core.bounds import Positive, checked
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.registry import kind_of, register
from cssim.core.validation import Array
from cssim.reconstruction.base import Kept, LearningSolver, Prior, Recover, Solver
from cssim.reconstruction.manifold_search import ManifoldSolver
from cssim.reconstruction.mixture import MixtureSolver
from cssim.reconstruction.quality import EXACT_DB, SSIM_WINDOW, psnr, ssim
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.greedy.omp import OMPSolver
from cssim.sensing.base import Designer
from cssim.sensing.coherence.measure import coherence
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.base import Decode, Metric, Task, Trials
from cssim.tasks.pictures import Curve, Histogram, Montage, Picture
from cssim.tasks.sensor import Sensor

PICTURE_METRICS = (
    Metric("psnr", "mean", "PSNR (dB)", higher_is_better=True),
    Metric("ssim", "mean", "SSIM", higher_is_better=True),
)
CONVERGED = Metric("converged", "rate", "Share converged", higher_is_better=True)

#: The most signals that are shown beside their reconstructions, and the most numbers in them.
_SHOWN_SIGNALS = 8
_SHOWN_NUMBERS = 2**20
#: The histogram of a Gram matrix takes all pairs of atoms, so larger dictionaries get none.
_MOST_ATOMS = 8192


class SolverTask(Task):
    """A task that recovers signals with a solver, and so learns whatever the solver learns."""

    uses_labels = False
    decoder_key = "solver"

    @abstractmethod
    def solver_for(self, model: SignalModel) -> Solver:
        """Return the solver that was named, or else the default for this model."""

    def decoder_name(self, model: SignalModel) -> str:
        """Return the solver's kind."""
        solver = type(self.solver_for(model))
        return kind_of(solver, "solver") or solver.__name__

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator if the solver does."""
        return self.solver_for(model).needs_matrix

    def learns(self, model: SignalModel) -> bool:
        """Return whether the solver learns."""
        return isinstance(self.solver_for(model), LearningSolver)

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Return what the solver learns."""
        solver = self.solver_for(model)
        return solver.learn(model, train) if isinstance(solver, LearningSolver) else {}

    def prepare(self, sensor: Sensor) -> Recover:
        """Prepare the solver for this matrix."""
        solver = self.solver_for(sensor.model)
        if isinstance(solver, LearningSolver):
            prior = self.learned(sensor)
            return solver.decoder(sensor.acquisition, sensor.model, sensor.train, prior)
        return solver.prepare(sensor.acquisition, sensor.model, sensor.train)


@register("task", "reconstruct")
@checked
@dataclass(frozen=True)
class Reconstruct(SolverTask):
    """Recover each signal, and compare it with the original.

    ``nmse`` is the total squared error over the total energy, taken about the signals' offset.
    ``prdn`` is 100 times its root, and ``snr_db`` is its inverse in decibels. ``median_error`` is
    the median of a signal's error over its length, and ``success`` the share of signals on which
    that is below `tolerance`. An iterative solver adds the share that ``converged``. A data set of
    pictures adds the mean ``psnr`` and ``ssim``, where the training pixels span black to white.

    Parameters
    ----------
    solver : solver, optional
        By default ``omp`` for signals that were given a dictionary, ``manifold_search`` for a
        continuous model, and ``mixture`` for data sets and all else.
    tolerance : float
        The relative error under which a trial is a success.
    """

    solver: Solver | None = None
    tolerance: Positive = 1e-4

    answers = "signals"

    def solver_for(self, model: SignalModel) -> Solver:
        """Return the solver that was named, or else the default for this model."""
        if self.solver is not None:
            return self.solver
        if model.prefers_sparse_recovery:
            return OMPSolver()
        return ManifoldSolver() if model.manifolds else MixtureSolver()

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse a solver that does not suit the model."""
        self.solver_for(model).check(model)

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Put success first where recovery can be exact."""
        # Where recovery can be exact, the error is ruled by rare trials that fail outright.
        is_search = isinstance(self.solver_for(model), SparseSolver | ManifoldSolver)
        can_be_exact = is_search and (hasattr(model, "sparsity") or bool(model.manifolds))
        pooled = partial(Metric, kind="ratio", failure=1.0 if can_be_exact else None)
        nmse = pooled("nmse", label="Normalised squared error", log=True)
        restated = partial(pooled, restates="nmse")
        success = Metric("success", "rate", "Success rate", higher_is_better=True)
        return [
            *([success, nmse] if hasattr(model, "sparsity") else [nmse, success]),
            CONVERGED,
            restated("prdn", label="PRDN (%)", log=True, shown_as="percent_root"),
            restated("snr_db", label="SNR (dB)", higher_is_better=True, shown_as="decibels"),
            Metric("median_error", "quantile", "Median relative error", log=True),
            *(PICTURE_METRICS if _holds_pictures(model) else ()),
        ]

    def score(self, sensor: Sensor, prepared: Recover, trials: Trials) -> dict[str, Array]:
        """Measure, recover and compare."""
        X = trials.signals.X
        recovery = prepared(sensor.measure(X, trials.rng), trials.signals)
        if np.shape(recovery.X) != X.shape:
            shape = np.shape(recovery.X)
            raise InputError(f"the solver gave signals of shape {shape}, not {X.shape}")
        trials.notes.add(recovery.note)
        trials.notes.discard("")
        error = squared_norms(recovery.X - X)
        energy = squared_norms(X - sensor.offset if sensor.offset else X)
        missing = np.full(len(X), np.nan)
        values = {
            "nmse": np.column_stack([error, energy]),
            "median_error": np.sqrt(np.divide(error, energy, out=missing.copy(), where=energy > 0)),
            "success": error <= self.tolerance**2 * energy,
            "converged": missing if recovery.converged is None else recovery.converged,
        }
        if _holds_pictures(sensor.model):
            values |= picture_scores(sensor, X, recovery.X)
        return values

    def keep(self, sensor: Sensor) -> Kept:
        """Keep what the solver needs."""
        solver = self.solver_for(sensor.model)
        return solver.keep(sensor.acquisition, sensor.model, sensor.train, self.learned(sensor))

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Decode:
        """Return the function from readings to (n, N) signals."""
        recover = self.solver_for(model).restore(acquisition, model, kept)
        unknown: Any = _Unknown()
        return lambda Y: recover(Y, unknown).X

    def pictures(self, sensor: Sensor, prepared: Recover, trials: Trials) -> list[Picture]:
        """Show originals above their reconstructions, and a dictionary's coherence."""
        model = sensor.model
        count = max(1, min(_SHOWN_SIGNALS, _SHOWN_NUMBERS // model.n_features))
        truth = trials.signals[:count]
        found = prepared(sensor.measure(trials.signals.X, trials.rng)[:count], truth).X
        shape = (-1, *model.shape)
        strips = {"original": truth.X.reshape(shape), "reconstructed": found.reshape(shape)}
        pictures: list[Picture] = [Montage("Reconstructions", strips)]
        dictionary = getattr(model, "dictionary", None)
        if dictionary and 1 < dictionary.n_atoms <= _MOST_ATOMS and not sensor.matrix_free:
            gram = coherence(dictionary.analyze(sensor.Phi.conj()))
            label = "|inner product| of two projected atoms"
            pictures.append(Histogram("Gram matrix", label, gram.histogram, gram.edges))
        return pictures

    def boundary(self, model: SignalModel, key: str, rows: Array) -> Curve | None:
        """Return the solver's phase transition, for a sweep over the sparsity."""
        if key != "signal.sparsity":
            return None
        sparsity = self.solver_for(model).transition(model, rows)
        return None if sparsity is None else Curve("Donoho-Tanner", rows, sparsity)


class _Unknown:
    """Stands for the true signals, which nobody knows outside a study."""

    def __getattr__(self, name: str) -> None:
        raise InputError("this solver looks at the true signals, so it works only in a study")


def _holds_pictures(model: SignalModel) -> bool:
    is_data_set = model.population is not None
    return is_data_set and len(model.shape) == 2 and min(model.shape) >= SSIM_WINDOW


def picture_scores(sensor: Sensor, originals: Array, estimates: Array) -> dict[str, Array]:
    """Return the PSNR and SSIM of (n, N) flattened pictures; complex ones count by modulus."""
    brightness = np.abs if sensor.is_complex else np.real
    training = brightness(sensor.train.X)
    black = training.min()
    span = training.max() - black or 1.0
    shape = (-1, *sensor.model.shape)
    pair = [(brightness(X).reshape(shape) - black) / span for X in (originals, estimates)]
    return {"psnr": np.minimum(psnr(*pair), EXACT_DB), "ssim": ssim(*pair)}
