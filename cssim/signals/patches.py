"""Patches of real images."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cssim.core.bounds import Count, checked
from cssim.core.errors import InputError
from cssim.core.linalg import unit_rows
from cssim.core.memory import require_memory
from cssim.core.registry import register
from cssim.core.rows import row_digests
from cssim.core.validation import Array, make_rng
from cssim.files.read import read_image, source_files
from cssim.signals.base import Samples
from cssim.signals.dataset import Dataset
from cssim.signals.dictionaries.base import Dictionary, Size, as_dictionary, as_shape
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.image import photograph_file

_PHOTOGRAPHS = ("astronaut", "camera", "chelsea", "coffee")
#: Where patches overlap, this share of each picture, from the top, is the training side.
_TRAINING_SHARE = 0.75
#: The most numbers that are compared, for each picture, in looking for patches cut from it.
_SEARCHED_NUMBERS = 2**23


@register("signal", "patches")
class Patches(Dataset):
    """Grey patches, in [0, 1], cut from photographs; a finite set.

    Parameters
    ----------
    size : int or (int, int)
        A patch's side, or its height and width.
    path : Path, optional
        An image, or a folder of images of any sizes; by default four of scikit-image's.
    dictionary : Dictionary, optional
        The atoms in which sparse solvers recover the patches; by default the 2-D DCT.
    stride : int, optional
        The step between patches; by default their size. If they overlap, those in the top three
        quarters of each picture are for training, and those below for testing.
    remove_mean : bool
        Whether to subtract each patch's mean. Flat patches, which become zero, are left out.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.

    Attributes
    ----------
    pictures : list of ndarray
        The pictures, or their top three quarters, from which the training patches were cut.
    """

    @checked
    def __init__(
        self,
        size: Size = 8,
        path: Path | None = None,
        dictionary: Dictionary | None = None,
        stride: Count | None = None,
        remove_mean: bool = False,
        offset: float | None = None,
    ) -> None:
        sides = as_shape(size)
        shape = sides[0], sides[-1]
        self._has_own_dictionary = dictionary is not None
        self.dictionary = as_dictionary(DCT(shape) if dictionary is None else dictionary, shape)
        files = map(photograph_file, _PHOTOGRAPHS) if path is None else source_files(path)
        pictures = [read_image(file) for file in files]
        steps = shape if stride is None else (stride, stride)
        place = str(path or "scikit-image")
        self._test = None
        self.pictures = pictures
        if stride is None or stride >= max(shape):
            train = Samples(_cut(pictures, shape, steps, remove_mean, place).X)
        else:
            halves = [np.split(each, [int(_TRAINING_SHARE * len(each))]) for each in pictures]
            tops, bottoms = (list(side) for side in zip(*halves, strict=True))
            self.pictures = tops
            train = _cut(tops, shape, steps, remove_mean, f"the top three quarters of {place}")
            self._test = _cut(bottoms, shape, steps, remove_mean, f"the lowest quarter of {place}")
        super().__init__(train.X.reshape(-1, *shape), offset=offset)
        self._samples = train

    @property
    def test_population(self) -> Samples | None:
        """The patches of the lowest quarter of each picture, if patches overlap."""
        return self._test

    @property
    def prefers_sparse_recovery(self) -> bool:
        """Whether the dictionary is the user's choice, and not the default."""
        return self._has_own_dictionary


def _cut(
    pictures: list[Array],
    shape: tuple[int, int],
    steps: tuple[int, int],
    remove_mean: bool,
    place: str,
) -> Samples:
    """Return the patches that are not blank. Their `starts` count down the stacked pictures."""
    height, width = shape
    grids = []
    starts = []
    top = 0
    for picture in pictures:
        if picture.shape[0] >= height and picture.shape[1] >= width:
            grid = sliding_window_view(picture, shape)[:: steps[0], :: steps[1]]
            grids.append(grid)
            starts.append(np.repeat(top + steps[0] * np.arange(len(grid)), grid.shape[1]) * width)
            top += len(picture)
    if not grids:
        raise InputError(f"{place} has no image of at least {height} x {width}")
    require_memory(16 * sum(grid.size for grid in grids), "this set of patches")
    X = np.concatenate([grid.reshape(-1, height * width) for grid in grids])
    is_kept = np.ptp(X, axis=1) > 0 if remove_mean else X.any(axis=1)
    if not is_kept.any():
        raise InputError(f"every patch of {place} is blank")
    if remove_mean:
        X -= X.mean(axis=1, keepdims=True)
    return Samples(X, starts=np.concatenate(starts))[np.flatnonzero(is_kept)]


def are_cut_from(patches: Array, pictures: list[Array]) -> bool:
    """Return whether any of (n, h, w) patches is a piece of one of the pictures.

    A piece is recognised at any brightness and contrast, and wherever the patches' grid lay.
    """
    known = texture_digests(patches)
    return any(holds_texture(picture, known, patches.shape[1:]) for picture in pictures)


def holds_texture(picture: Array, known: Array, shape: tuple[int, ...]) -> bool:
    """Return whether a picture has patches of this shape among the `known` `texture_digests`."""
    height, width = shape
    if picture.shape[0] < height or picture.shape[1] < width:
        return False
    windows = sliding_window_view(picture, shape)
    places = windows.shape[0] * windows.shape[1]
    # One place in h w lies on the patches' grid, so a few h w places are sure to meet it.
    count = min(places, 32 * height * width, _SEARCHED_NUMBERS // (height * width))
    chosen = make_rng(0, "probe").choice(places, count, replace=False)
    on_grid = windows[::height, ::width].reshape(-1, height, width)
    candidates = np.concatenate([on_grid, windows[np.divmod(chosen, windows.shape[1])]])
    return bool(np.isin(texture_digests(candidates), known).any())


def texture_digests(patches: Array) -> Array:
    """Return digests of the patches that are too detailed to recur in another picture by chance."""
    rows = patches.reshape(len(patches), -1)
    levels = 1 + np.count_nonzero(np.diff(np.sort(rows), axis=1), axis=1)
    detailed = rows[levels >= min(12, rows.shape[1])]
    if not len(detailed) or rows.shape[1] < 9:
        return np.empty(0, np.uint64)
    return row_digests(unit_rows(detailed - detailed.mean(axis=1, keepdims=True)).round(5))
