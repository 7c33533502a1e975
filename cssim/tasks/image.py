"""The task of measuring and recovering a whole picture."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cssim.acquisition.acquisition import Acquisition, signal_power
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.reconstruction.images import from_blocks, image_quality, to_blocks
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.l1.basis_pursuit import BasisPursuitSolver
from cssim.reconstruction.sparse.matrices import as_system
from cssim.reconstruction.sparse.oracle import OracleSolver
from cssim.sensing.random.base import FastDesigner
from cssim.signals.base import Samples, SignalModel
from cssim.signals.image import Image, Photograph, load_picture
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.pictures import Montage
from cssim.tasks.sensor import Noise, Sensor

#: Takes (n, N) blocks and a generator, and returns their (n, M) measurements.
Measure = Callable[[Array, np.random.Generator], Array]
#: The picture, and the functions that measure and recover its blocks.
Prepared = tuple[Array, Measure, Recover]

_EXACT_DB = 320.0  # the PSNR of rounding error, which stands for an infinite one in a mean


@register("task", "image")
@dataclass(frozen=True)
class ImageTask(Task):
    """Measure and recover a whole picture, scored by ``psnr`` and ``ssim``.

    With the signal ``image`` the picture is measured at once, by ``hadamard`` or ``fourier`` with
    no matrix. With any other 2-D signals, such as ``patches``, the designs are fitted to those and
    applied to each block of the task's own picture; M then counts the measurements of one block.
    A trial is one pass over the picture, with its own noise.

    Parameters
    ----------
    solver : solver, optional
        By default ``basis_pursuit``.
    name : str, optional
        For block-wise sensing, one of scikit-image's pictures; by default ``motorcycle_left``.
    path : Path, optional
        An image file, in place of `name`.
    """

    solver: Solver | None = None
    name: Photograph | None = None
    path: Path | None = None

    batch_size: ClassVar[int] = 1

    @property
    def _solver(self) -> Solver:
        return self.solver or BasisPursuitSolver()

    def _picture(self, model: SignalModel) -> Array:
        if isinstance(model, Image):
            return model.picture
        return load_picture(self.name or "motorcycle_left", self.path)

    def check(self, model: SignalModel, designer: Any, noise: Noise) -> None:
        """Refuse whatever would be fitted on the picture that it is scored on."""
        if len(model.shape) != 2 or isinstance(self._solver, OracleSolver):
            raise InputError(
                "the image task needs 2-D signals, such as image or patches, and no oracle"
            )
        self._solver.check(model)
        picture = self._picture(model)
        image_quality(picture[:7, :7], picture[:7, :7], 1)
        learns = designer.is_learned and designer.learns_from == "signals"
        learns = learns or not isinstance(self._solver, SparseSolver)
        if isinstance(model, Image):
            if self.name or self.path:
                raise InputError("the signal is already a picture: give name or path there only")
            seen = learns
        else:
            blocks, pool = to_blocks(picture, _block(model)), model.population
            seen = learns and pool is not None and _overlap(blocks, pool.X) > 0.5
        if seen:
            raise InputError(
                "the design or the solver would learn from the picture that it is scored on: "
                "train on patches of other pictures"
            )

    def needs_matrix(self, designer: Any) -> bool:
        """Leave the matrix of a fast design until it is known to be for small blocks."""
        return not isinstance(designer, FastDesigner)

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return PSNR, SSIM and the share of blocks on which the solver converged."""
        return [
            Metric("psnr", "mean", "PSNR (dB)", higher_is_better=True),
            Metric("ssim", "mean", "SSIM", higher_is_better=True),
            Metric("converged", "rate", "Share converged", higher_is_better=True),
        ]

    def prepare(self, sensor: Sensor) -> Prepared:
        """Return the picture, and the functions that measure and recover its blocks."""
        model, solver = sensor.model, self._solver
        picture = self._picture(model)
        if isinstance(model, Image) and isinstance(sensor.design, FastDesigner):
            assert isinstance(solver, SparseSolver)
            Phi: Any = sensor.design.operator(model.n_features)
            Phi *= math.sqrt(Phi.shape[0] / Phi.shape[1])  # the power budget of `Acquisition`
            measure, noise_power = _noisy(Phi, picture, sensor.noise)
            A = as_system(Phi @ model.dictionary.operator())
            return picture, measure, solver.bind(A, noise_power, model)
        return picture, sensor.measure, solver.prepare(sensor.acquisition, model, sensor.train)

    def score(self, sensor: Sensor, prepared: Prepared, trials: Trials) -> dict[str, Array]:
        """Measure, recover and compare, once a trial."""
        scores = []
        for seed in _seeds(trials):
            image, recovery = _one_pass(sensor.model, prepared, seed)
            trials.notes.update(filter(None, [recovery.note]))
            quality = image_quality(prepared[0], image)
            converged = np.nan if recovery.converged is None else recovery.converged.mean()
            scores.append((min(quality.psnr, _EXACT_DB), quality.ssim, converged))
        return dict(zip(("psnr", "ssim", "converged"), np.transpose(scores), strict=True))

    def pictures(self, sensor: Sensor, prepared: Prepared, trials: Trials) -> list[Montage]:
        """Show the picture above its first reconstruction."""
        picture, (image, _) = prepared[0], _one_pass(sensor.model, prepared, _seeds(trials)[0])
        shown = image.real.clip(picture.min(), picture.max())
        return [Montage("Picture", {"original": picture[None], "reconstructed": shown[None]})]


def _block(model: SignalModel) -> tuple[int, int]:
    return model.shape[0], model.shape[1]


def _seeds(trials: Trials) -> Array:
    """Return one seed a trial: its noise has a row for each block, not one for the trial."""
    return (trials.rng.random((len(trials), 1))[:, 0] * 2**53).astype(np.int64)


def _one_pass(model: SignalModel, prepared: Prepared, seed: int) -> tuple[Array, Recovery]:
    picture, measure, recover = prepared
    blocks = to_blocks(picture, _block(model))
    recovery = recover(measure(blocks, np.random.default_rng(seed)), Samples(blocks))
    return from_blocks(recovery.X, _block(model), picture.shape), recovery


def _noisy(Phi: Any, picture: Array, noise: Noise) -> tuple[Measure, float]:
    """Return noisy measurement by an operator, and the expected energy of its noise.

    Noise and quantiser act on each number alone, so a sensor of one pixel applies them.
    """
    pixels, one, power = picture.reshape(-1, 1), np.ones((1, 1)), signal_power(picture)
    before = Acquisition(one, pixels, signal_snr_db=noise.signal_snr_db, power=power)
    after = Acquisition(one, Phi @ pixels, noise.snr_db, bits=noise.bits, power=power)

    def measure(X: Array, rng: np.random.Generator) -> Array:
        return after.measure(Phi @ before.measure(X.T, rng), rng).T

    return measure, Phi.shape[0] * (before.noise_power + after.noise_power)


def _overlap(blocks: Array, patches: Array) -> float:
    """Return the share of the blocks that are among the patches, whatever their brightness."""
    probe = np.random.default_rng(0).standard_normal(blocks.shape[1])
    marks, known = (np.round(rows @ (probe - np.mean(probe)), 9) for rows in (blocks, patches))
    return float(np.mean(np.isin(np.unique(marks), known)))
