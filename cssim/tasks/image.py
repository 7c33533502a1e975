"""The task of measuring and recovering whole pictures."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cssim.acquisition.settings import Noise
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.files.read import read_image, source_files
from cssim.reconstruction.base import Recover, Recovery, Solver
from cssim.reconstruction.images import ImageSensor
from cssim.reconstruction.quality import EXACT_DB, SSIM_WINDOW, image_quality
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.l1.basis_pursuit import BasisPursuitSolver
from cssim.reconstruction.sparse.oracle import OracleSolver
from cssim.signals.base import Samples, SignalModel
from cssim.signals.image import Image, Photograph, load_picture
from cssim.signals.patches import are_cut_from
from cssim.tasks.base import Metric, Trials
from cssim.tasks.pictures import Montage
from cssim.tasks.reconstruct import CONVERGED, PICTURE_METRICS, SolverTask
from cssim.tasks.sensor import Sensor

_LEAK = (
    "the design or the solver would learn from the picture that it is scored on: "
    "train on patches of other pictures"
)


@register("task", "image")
@dataclass(frozen=True)
class ImageTask(SolverTask):
    """Measure and recover whole pictures, scored by ``psnr`` and ``ssim``.

    With the signal ``image`` the picture is measured at once, by ``hadamard`` or ``fourier`` with
    no matrix. With any other 2-D signals, such as ``patches``, the designs are fitted to those and
    applied to each block of a test picture; M then counts the measurements of one block.
    A trial is one pass over one picture, with its own noise.

    Parameters
    ----------
    solver : solver, optional
        By default ``basis_pursuit``.
    name : str, optional
        For block-wise sensing, one of scikit-image's pictures; by default ``motorcycle_left``.
    path : Path, optional
        An image file or a folder of them, in place of `name`. So is the scenario's ``test``.
    """

    solver: Solver | None = None
    name: Photograph | None = None
    path: Path | None = None

    batch_size: ClassVar[int] = 1

    def solver_for(self, model: SignalModel) -> Solver:
        """Return the solver that was named, or else basis pursuit."""
        return self.solver or BasisPursuitSolver()

    def own_tests(self, model: SignalModel, test: SignalModel | None) -> list[Array] | None:
        """Return the pictures to score, unless they are ordinary test signals of one block each."""
        if len(model.shape) != 2:
            raise InputError("the image task needs 2-D signals, such as image or patches")
        if test is None:
            return self._pictures(model)
        if self.name or self.path:
            raise InputError("test gives the pictures already: leave out the task's name and path")
        if test.n_features == model.n_features:
            return None
        known = test.test_population or test.population
        if len(test.shape) != 2 or (known is None and not isinstance(test, Image)):
            raise InputError("test must be an image, or a set of 2-D pictures")
        pictures = list((known.X if known else test.sample(1)).reshape(-1, *test.shape))
        if _trains_on(model, pictures):
            raise InputError(_LEAK)
        return pictures

    def _pictures(self, model: SignalModel) -> list[Array]:
        if isinstance(model, Image):
            if self.name or self.path:
                raise InputError("the signal is already a picture: give name or path there only")
            pictures = [model.picture]
        elif self.path is None:
            pictures = [load_picture(self.name or "motorcycle_left")]
        else:
            pictures = [read_image(file) for file in source_files(self.path)]
        if min((min(picture.shape) for picture in pictures), default=0) < SSIM_WINDOW:
            raise InputError(f"the pictures must be at least {SSIM_WINDOW} x {SSIM_WINDOW}")
        return pictures

    def check(self, model: SignalModel, designer: Any, noise: Noise) -> None:
        """Refuse whatever would be fitted on a picture that it is scored on."""
        solver = self.solver_for(model)
        if isinstance(solver, OracleSolver):
            raise InputError("a picture has no true support for the oracle")
        solver.check(model)
        design_learns = designer.is_learned and designer.learns_from == "signals"
        adapts = getattr(solver, "adapt", False) and model.population is not None
        learns = design_learns or adapts or not isinstance(solver, SparseSolver)
        if learns and (isinstance(model, Image) or _trains_on(model, self._pictures(model))):
            raise InputError(_LEAK)

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return PSNR, SSIM and the share of blocks on which the solver converged."""
        return [*PICTURE_METRICS, CONVERGED]

    def score(self, sensor: Sensor, prepared: Recover, trials: Trials) -> dict[str, Array]:
        """Measure, recover and compare, once a trial."""
        scores = []
        for picture, seed in _passes(sensor, trials):
            estimate, recovery = _one_pass(sensor, prepared, picture, seed)
            if recovery.note:
                trials.notes.add(recovery.note)
            quality = image_quality(picture, estimate)
            converged = np.nan if recovery.converged is None else recovery.converged.mean()
            scores.append((min(quality.psnr, EXACT_DB), quality.ssim, converged))
        return dict(zip(("psnr", "ssim", "converged"), np.transpose(scores), strict=True))

    def pictures(self, sensor: Sensor, prepared: Recover, trials: Trials) -> list[Montage]:
        """Show the first picture above its reconstruction."""
        picture, seed = _passes(sensor, trials)[0]
        estimate, _ = _one_pass(sensor, prepared, picture, seed)
        shown = estimate.real.clip(picture.min(), picture.max())
        return [Montage("Picture", {"original": picture[None], "reconstructed": shown[None]})]


def _trains_on(model: SignalModel, pictures: list[Array]) -> bool:
    if model.population is None:
        return False
    return are_cut_from(model.population.X.reshape(-1, *model.shape), pictures)


def _passes(sensor: Sensor, trials: Trials) -> list[tuple[Array, int]]:
    """Return each trial's picture, and a seed for its noise, which has a row for each block."""
    pictures = trials.cases or trials.signals.X.reshape(-1, *sensor.model.shape)
    seeds = (trials.rng.random((len(trials), 1))[:, 0] * 2**53).astype(np.int64)
    return list(zip(pictures, seeds.tolist(), strict=True))


def _one_pass(
    sensor: Sensor, recover: Recover, picture: Array, seed: int
) -> tuple[Array, Recovery]:
    height, width = sensor.model.shape
    camera = ImageSensor(sensor.acquisition, picture.shape, (height, width))
    recovery = recover(camera.measure(picture, seed), Samples(camera.to_blocks(picture)))
    return camera.from_blocks(recovery.X), recovery
