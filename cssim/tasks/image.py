"""The task of measuring and recovering whole pictures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from cssim.acquisition.settings import Noise
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.files.read import read_image, source_files
from cssim.priors.pictures.patch_prior import PatchPrior
from cssim.reconstruction.base import Prior, Recover, Recovery, Solver
from cssim.reconstruction.images import ImageSensor, PicturePrior
from cssim.reconstruction.quality import EXACT_DB, SSIM_WINDOW, image_quality
from cssim.reconstruction.sparse.base import SparseSolver
from cssim.reconstruction.sparse.l1.basis_pursuit import BasisPursuitSolver
from cssim.reconstruction.sparse.oracle import OracleSolver
from cssim.signals.base import Samples, SignalModel
from cssim.signals.image import Image, Photograph, load_picture
from cssim.signals.patches import Patches, are_cut_from
from cssim.tasks.base import Metric, Trials
from cssim.tasks.pictures import Montage
from cssim.tasks.reconstruct import CONVERGED, PICTURE_METRICS, SolverTask
from cssim.tasks.sensor import Sensor

#: Takes a camera, its measurements, and the true picture, which only an oracle may look at. The
#: answer's ``X`` is the (h, w) estimate.
RecoverPicture = Callable[[ImageSensor, Array, Array], Recovery]

_LEAK = (
    "the design, the prior or the solver would learn from the picture that it is scored on: "
    "train on patches of other pictures"
)


@register("task", "image")
@dataclass(frozen=True)
class ImageTask(SolverTask):
    """Measure and recover whole pictures, scored by ``psnr`` and ``ssim``.

    With the signal ``image`` the picture is measured at once, by a fast transform with no matrix.
    With any other 2-D signals, such as ``patches``, the designs are fitted to those and applied to
    each block of a test picture; M then counts the measurements of one block. A trial is one pass
    over one picture, with its own noise.

    Parameters
    ----------
    solver : solver, optional
        Recovers each block by itself, in place of a `prior`. If the signal was given a dictionary,
        the default is ``basis_pursuit``.
    name : str, optional
        For block-wise sensing, one of scikit-image's pictures; by default ``motorcycle_left``.
    path : Path, optional
        An image file or a folder of them, in place of `name`. So is the scenario's ``test``.
    prior : "tv", "patches" or Path, optional
        Recovers the picture as a whole: by total variation, which is the default; by a patch prior
        that is learned from the training pictures; or by a `PatchPrior` in a file.
    """

    solver: Solver | None = None
    name: Photograph | None = None
    path: Path | None = None
    prior: Literal["tv", "patches"] | Path | PatchPrior | None = None

    batch_size: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if self.solver is not None and self.prior is not None:
            raise InputError("give a prior or a solver, not both")

    def solver_for(self, model: SignalModel) -> Solver:
        """Return the solver that was named, or else basis pursuit."""
        return self.solver or BasisPursuitSolver()

    def _uses_solver(self, model: SignalModel) -> bool:
        has_dictionary = getattr(model, "has_own_dictionary", model.prefers_sparse_recovery)
        return self.prior is None and (self.solver is not None or has_dictionary)

    def _given_prior(self) -> PatchPrior | None:
        if self.prior in (None, "tv", "patches"):
            return None
        return self.prior if isinstance(self.prior, PatchPrior) else PatchPrior.load(self.prior)

    def own_tests(self, model: SignalModel, test: SignalModel | None) -> list[Array] | None:
        """Return the pictures to score, unless they are ordinary test signals of one block each."""
        if len(model.shape) != 2:
            raise InputError("the image task needs 2-D signals, such as image or patches")
        if test is not None and (self.name or self.path):
            raise InputError("test gives the pictures already: leave out the task's name and path")
        is_ordinary = test is not None and test.n_features == model.n_features
        pictures = self._pictures(model) if test is None else _pictures_of(test, is_ordinary)
        if min((min(picture.shape) for picture in pictures), default=SSIM_WINDOW) < SSIM_WINDOW:
            raise InputError(f"the pictures must be at least {SSIM_WINDOW} x {SSIM_WINDOW}")
        given = self._given_prior()
        if given is not None and any(given.has_seen(picture) for picture in pictures):
            raise InputError(
                "the prior was learned from a picture that it would be scored on: "
                "fit it on other pictures"
            )
        if not is_ordinary:
            return pictures
        # The study keeps such signals out of the training set, but not out of whole pictures.
        whole = model.pictures if isinstance(model, Patches | Image) else []
        if self.prior == "patches" and pictures and are_cut_from(np.array(pictures), whole):
            raise InputError(_LEAK)
        return None

    def _pictures(self, model: SignalModel) -> list[Array]:
        if isinstance(model, Image):
            if self.name or self.path:
                raise InputError("the signal is already a picture: give name or path there only")
            return model.pictures
        if self.path is None:
            return [load_picture(self.name or "motorcycle_left")]
        pictures = [read_image(file) for file in source_files(self.path)]
        if not pictures:
            raise InputError(f"{self.path} holds no pictures")
        return pictures

    def check(self, model: SignalModel, designer: Any, noise: Noise) -> None:
        """Refuse a solver that does not suit."""
        if isinstance(self.solver, OracleSolver):
            raise InputError("a picture has no true support for the oracle")
        if self._uses_solver(model):
            self.solver_for(model).check(model)

    def check_tests(self, model: SignalModel, designer: Any, cases: list[Array]) -> None:
        """Refuse whatever would be fitted on a picture that it is scored on."""
        design_learns = designer.is_learned and designer.learns_from == "signals"
        solver = self.solver_for(model)
        adapts = getattr(solver, "adapt", False) and model.population is not None
        solver_learns = self._uses_solver(model) and (
            adapts or not isinstance(solver, SparseSolver)
        )
        if (design_learns or solver_learns or self.prior == "patches") and _trains_on(model, cases):
            raise InputError(_LEAK)

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return PSNR, SSIM and the share of blocks on which the recovery converged."""
        return [*PICTURE_METRICS, CONVERGED]

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator, unless a solver needs the matrix."""
        return self._uses_solver(model) and super().needs_matrix(model)

    def learns(self, model: SignalModel) -> bool:
        """Return whether the prior or the solver learns."""
        return self.prior == "patches" or super().learns(model)

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Return the patch prior of the training pictures, or what the solver learns."""
        if self.prior != "patches":
            return super().learn(model, train)
        if isinstance(model, Patches | Image):
            return PatchPrior().fit(model.pictures).to_arrays()
        return PatchPrior().fit(train.X.reshape(-1, *model.shape)).to_arrays()

    def prepare(self, sensor: Sensor) -> RecoverPicture:  # type: ignore[override]
        """Return the function that recovers a picture, block by block or under the prior."""
        if self._uses_solver(sensor.model):
            return partial(_recover_blocks, super().prepare(sensor))
        if self.prior == "patches":
            return partial(_recover_whole, PatchPrior.from_arrays(self.learned(sensor)))
        return partial(_recover_whole, self._given_prior() or "tv")

    def score(self, sensor: Sensor, prepared: RecoverPicture, trials: Trials) -> dict[str, Array]:
        """Measure, recover and compare, once a trial."""
        scores = []
        for picture, seed in _passes(sensor, trials):
            recovery = _one_pass(sensor, prepared, picture, seed)
            if recovery.note:
                trials.notes.add(recovery.note)
            quality = image_quality(picture, recovery.X)
            converged = np.nan if recovery.converged is None else recovery.converged.mean()
            scores.append((min(quality.psnr, EXACT_DB), quality.ssim, converged))
        return dict(zip(("psnr", "ssim", "converged"), np.transpose(scores), strict=True))

    def pictures(self, sensor: Sensor, prepared: RecoverPicture, trials: Trials) -> list[Montage]:
        """Show the first picture above its reconstruction."""
        picture, seed = _passes(sensor, trials)[0]
        estimate = _one_pass(sensor, prepared, picture, seed).X
        shown = (
            estimate
            if np.iscomplexobj(picture)
            else estimate.real.clip(picture.min(), picture.max())
        )
        return [Montage("Picture", {"original": picture[None], "reconstructed": shown[None]})]


def _pictures_of(test: SignalModel, is_ordinary: bool) -> list[Array]:
    """Return the pictures of a scenario's ``test``. An endless model of blocks has none to list."""
    if isinstance(test, Image):
        return test.pictures
    known = test.test_population or test.population
    if known is not None and len(test.shape) == 2:
        return list(known.X.reshape(-1, *test.shape))
    if is_ordinary:
        return []
    raise InputError("test must be an image, or a set of 2-D pictures")


def _trains_on(model: SignalModel, pictures: list[Array]) -> bool:
    if isinstance(model, Image):
        return any(picture is model.picture for picture in pictures)
    if model.population is None:
        return False
    return are_cut_from(model.population.X.reshape(-1, *model.shape), pictures)


def _passes(sensor: Sensor, trials: Trials) -> list[tuple[Array, int]]:
    """Return each trial's picture, and a seed for its noise, which has a row for each block."""
    pictures = trials.cases or trials.signals.X.reshape(-1, *sensor.model.shape)
    seeds = (trials.rng.random((len(trials), 1))[:, 0] * 2**53).astype(np.int64)
    return list(zip(pictures, seeds.tolist(), strict=True))


def _one_pass(sensor: Sensor, recover: RecoverPicture, picture: Array, seed: int) -> Recovery:
    height, width = sensor.model.shape
    camera = ImageSensor(sensor.acquisition, picture.shape, (height, width))
    return recover(camera, camera.measure(picture, seed), picture)


def _recover_blocks(recover: Recover, camera: ImageSensor, Y: Array, picture: Array) -> Recovery:
    recovery = recover(Y, Samples(camera.to_blocks(picture)))
    return replace(recovery, X=camera.from_blocks(recovery.X))


def _recover_whole(prior: PicturePrior, camera: ImageSensor, Y: Array, picture: Array) -> Recovery:
    recovered = camera.recover(Y, prior=prior)
    return Recovery(recovered.image, recovered.result.converged)
