"""A prior of whole pictures, learned from the small patches of other pictures."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, Positive, checked
from cssim.core.errors import InputError
from cssim.core.linalg import squared_norms
from cssim.core.parallel import serial_blas
from cssim.core.validation import Array, as_numbers, make_rng
from cssim.files.formats import opened
from cssim.files.write import AnyPath, as_path, atomic_write
from cssim.priors.pictures._kernels import SIDE
from cssim.priors.pictures.denoisers import MixtureFilter, SimilarPatches
from cssim.priors.pictures.shapes import Shapes, ShapeTree, learn_tree
from cssim.signals.patches import holds_texture, texture_digests

_FORMAT = 1
_FORMAT_KEY = "cssim_patch_prior"
#: Shapes are learned for noise of this share of a picture's deviation, where a recovery ends.
_NOISE = 0.1
#: A patch with a lower variance, in units of that noise's, tells little about its shape.
_LEAST_CONTRAST = 0.5
#: Fewer patches, counted with their turns and mirror images, would not determine one covariance.
_FEWEST_PATCHES = 8 * SIDE**2
#: A training picture is remembered by the digests of its tiles of this size.
_TILE = (12, 12)
#: Groups of similar patches are sought again after this many steps of a recovery.
_STEPS_A_SEARCH = 4


class PatchPrior:
    """What the patches of pictures look like: a prior for `ImageSensor.recover`.

    It is a mixture of Gaussians on patches of 8 x 8, in which each of several hundred covariances
    comes at any contrast. So it has no units, and serves pictures in any.

    Parameters
    ----------
    n_patches : int
        The most patches to learn from. There is about one covariance for each 1,300, up to 768.
    random_state : int or None
        The seed for the choice of patches.

    Notes
    -----
    To denoise a picture, each patch gets the Wiener filter of its likeliest Gaussian, and the
    overlapping estimates are averaged. In the second half of a recovery that is averaged with a
    second estimate, which needs no training: groups of similar patches in the picture itself lose
    their weak singular values.

    References
    ----------
    D. Zoran and Y. Weiss, "From learning models of natural image patches to whole image
    restoration", ICCV 2011.

    W. Dong, G. Shi, X. Li, Y. Ma and F. Huang, "Compressive sensing via nonlocal low-rank
    regularization", IEEE Transactions on Image Processing 23, 2014.

    Examples
    --------
    >>> from skimage.data import camera, coins
    >>> prior = PatchPrior(n_patches=5000).fit([camera()])
    >>> picture = coins()[:64, :64]
    >>> noisy = picture + np.random.default_rng(0).normal(scale=20, size=picture.shape)
    >>> bool(np.std(prior.denoise(noisy, sigma=20) - picture) < 8)
    True
    """

    @checked
    def __init__(self, n_patches: Count = 1_000_000, random_state: int | None = 0) -> None:
        self.n_patches = n_patches
        self.random_state = random_state

    @serial_blas()
    def fit(self, pictures: Iterable[ArrayLike]) -> "PatchPrior":
        """Learn from grey pictures: 2-D arrays of any sizes, each in any units."""
        planes = _as_pictures(pictures)
        rng = make_rng(self.random_state, "patches")
        patches = _sample_patches(planes, self.n_patches, rng)
        if len(patches) < _FEWEST_PATCHES:
            raise InputError(
                f"a patch prior needs {_FEWEST_PATCHES} patches of {SIDE} x {SIDE} that are not "
                f"flat, but got {len(patches)}: give more pictures or larger ones"
            )
        self.tree_ = learn_tree(patches, rng)
        self.digests_ = np.unique(np.concatenate([_tile_digests(plane) for plane in planes]))
        return self

    def has_seen(self, picture: ArrayLike) -> bool:
        """Return whether a part of this picture was learned from, at any brightness and contrast.

        A copy that was resized, turned or compressed again is not recognised.
        """
        self._check_fitted()
        return holds_texture(as_numbers(picture, "picture").real, self.digests_, _TILE)

    @checked
    def denoise(self, image: ArrayLike, sigma: Positive) -> Array:
        """Return an (h, w) picture without its white noise of deviation `sigma`, by the mixture."""
        self._check_fitted()
        (noisy,) = _as_pictures([image])
        level = noisy.mean()
        scaled = ((noisy - level) / sigma).astype(np.float32)
        mixture = MixtureFilter(self.tree_)
        estimates = (mixture(scaled, turn).astype(float) for turn in range(4))
        return level + sigma * sum(estimates) / 4

    def denoiser(self, n_steps: int) -> "RecoveryDenoiser":
        """Return the denoiser for one recovery of `n_steps` steps."""
        self._check_fitted()
        return RecoveryDenoiser(self.tree_, n_steps)

    def to_arrays(self) -> dict[str, Array]:
        """Return the prior as named arrays of numbers."""
        self._check_fitted()
        arrays = {_FORMAT_KEY: np.array(_FORMAT), "starts": self.tree_.starts}
        for name, shapes in {"family": self.tree_.families, "shape": self.tree_.shapes}.items():
            arrays[f"{name}_variances"] = shapes.variances
            arrays[f"{name}_axes"] = shapes.axes
            arrays[f"{name}_counts"] = shapes.counts
        return arrays | {"digests": self.digests_}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "PatchPrior":
        """Rebuild a prior from what `to_arrays` gave."""
        if _FORMAT_KEY not in arrays:
            raise InputError("it is not a patch prior, as PatchPrior.save writes it")
        if not np.array_equal(arrays[_FORMAT_KEY], _FORMAT):
            raise InputError(
                f"it is a patch prior of format {arrays[_FORMAT_KEY]}, but this cssim reads "
                f"format {_FORMAT}: upgrade cssim"
            )
        prior = cls()
        try:
            families, shapes = (
                Shapes(*(arrays[f"{name}_{part}"] for part in ("variances", "axes", "counts")))
                for name in ("family", "shape")
            )
            prior.tree_ = ShapeTree(families, shapes, arrays["starts"])
            prior.digests_ = arrays["digests"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the patch prior is damaged: {error}") from None
        return prior

    def save(self, path: AnyPath) -> None:
        """Write the prior to an ``.npz`` file of plain arrays."""
        if as_path(path).suffix.lower() != ".npz":
            raise InputError(f"cannot save a patch prior as {path}: use .npz")
        arrays: dict[str, Any] = self.to_arrays()
        with atomic_write(path) as temporary:
            np.savez(temporary, **arrays)

    @classmethod
    def load(cls, path: AnyPath) -> "PatchPrior":
        """Read a prior that `save` wrote."""
        with opened(path) as contents:
            return cls.from_arrays({name: each.read() for name, each in contents.entries.items()})

    def _check_fitted(self) -> None:
        if not hasattr(self, "tree_"):
            raise InputError("this PatchPrior has not been fitted: call fit(pictures) first")


class RecoveryDenoiser:
    """Denoises the iterates of one recovery in turn, and finds similar patches in the last one."""

    def __init__(self, tree: ShapeTree, n_steps: int) -> None:
        self._mixture = MixtureFilter(tree)
        # Before this step the picture is too rough to show which patches are alike.
        self._first_search = max(1, n_steps // 2)
        self._groups: SimilarPatches | None = None
        self._step = 0
        self._last: Array = np.empty((0, 0), np.float32)

    def __call__(self, noisy: Array, sigma: float) -> Array:
        """Return the next estimate, from a float32 picture with noise of deviation `sigma`."""
        search, rest = divmod(self._step - self._first_search, _STEPS_A_SEARCH)
        if search >= 0 and rest == 0 and min(noisy.shape) >= SimilarPatches.least_side:
            self._groups = SimilarPatches(self._last, search)
        scaled = noisy / sigma
        estimate = self._mixture(scaled, self._step)
        if self._groups is not None:
            estimate = (estimate + self._groups(scaled)) / 2
        self._step += 1
        self._last = estimate * sigma
        return self._last


def _as_pictures(pictures: Any) -> list[Array]:
    """Return real 2-D arrays. One such array alone counts as one picture."""
    if isinstance(pictures, str) or not isinstance(pictures, Iterable):
        raise InputError(f"pictures must be arrays, not {pictures!r}; cssim.read_image reads one")
    listed: list[Any] = [pictures] if getattr(pictures, "ndim", 0) == 2 else list(pictures)
    planes = []
    for k, picture in enumerate(listed):
        plane = as_numbers(picture, f"picture {k}")
        if plane.ndim != 2 or not plane.size or np.iscomplexobj(plane):
            raise InputError(
                f"picture {k} must be grey, with real values in a 2-D array, but has "
                f"{plane.dtype} values in the shape {plane.shape}"
            )
        planes.append(plane)
    return planes


def _sample_patches(pictures: list[Array], n: int, rng: np.random.Generator) -> Array:
    """Return up to n patches less their means, in units of the noise, in random order.

    Each of a patch's eight turns and mirror images is a patch of its own.
    """
    usable = [each for each in pictures if min(each.shape) >= SIDE and np.ptp(each) > 0]
    places = [(each.shape[0] - SIDE + 1) * (each.shape[1] - SIDE + 1) for each in usable]
    share = min(1.0, n / max(1, 8 * sum(places)))
    patches = [np.empty((0, SIDE**2), np.float32)]
    for picture, count in zip(usable, places, strict=True):
        centred = (picture - picture.mean()) / np.ptp(picture)
        windows = sliding_window_view(centred / (_NOISE * centred.std()), (SIDE, SIDE))
        chosen = rng.choice(8 * count, rng.binomial(8 * count, share), replace=False)
        turns, place = np.divmod(chosen, count)
        cut = windows[np.divmod(place, windows.shape[1])]
        cut[turns & 1 > 0] = cut[turns & 1 > 0, ::-1]
        cut[turns & 2 > 0] = cut[turns & 2 > 0, :, ::-1]
        cut[turns & 4 > 0] = cut[turns & 4 > 0].mT
        rows = cut.reshape(len(cut), SIDE**2)
        rows = (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)
        patches.append(rows[squared_norms(rows) > _LEAST_CONTRAST * SIDE**2])
    joined = np.concatenate(patches)
    patches.clear()
    return joined[rng.permutation(len(joined))[:n]]


def _tile_digests(picture: Array) -> Array:
    if min(picture.shape) < max(_TILE):
        return np.empty(0, np.uint64)
    tiles = sliding_window_view(picture, _TILE)[:: _TILE[0], :: _TILE[1]]
    return texture_digests(tiles.reshape(-1, *_TILE))
