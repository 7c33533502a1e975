"""One whole picture as a signal."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

import numpy as np

from cssim.core.bounds import Finite, check, checked
from cssim.core.registry import register
from cssim.core.validation import Array
from cssim.files.read import read_image
from cssim.signals.base import Samples, SignalModel
from cssim.signals.dictionaries.base import Dictionary, as_dictionary
from cssim.signals.dictionaries.wavelet import Wavelet

#: Pictures that are installed with scikit-image, so that nothing is downloaded.
Photograph = Literal[
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "moon",
    "motorcycle_left",
    "phantom",
]


def photograph_file(name: str) -> Path:
    """Return the file of one of scikit-image's pictures."""
    check(name, "name", Photograph)
    # Not ``skimage.data.data_dir``, which is an empty download cache where pooch is installed.
    return Path(str(files("skimage") / "data" / f"{name}.png"))


def load_picture(name: Photograph, path: Path | None = None) -> Array:
    """Return the grey picture at `path`, or else the named one, (h, w) in [0, 1]."""
    return read_image(photograph_file(name) if path is None else path)


@register("signal", "image")
class Image(SignalModel):
    """One grey picture, the same in every trial, to be measured whole.

    Parameters
    ----------
    name : str
        One of scikit-image's pictures.
    path : Path, optional
        An image file, in place of `name`.
    dictionary : Dictionary, optional
        The atoms in which a sparse solver recovers it; by default orthogonal ``db4`` wavelets.
    offset : float, optional
        The level about which ``snr_db`` is taken; by default the picture's mean.
    """

    default_train = 2

    @checked
    def __init__(
        self,
        name: Photograph = "camera",
        path: Path | None = None,
        dictionary: Dictionary | None = None,
        offset: Finite | None = None,
    ) -> None:
        self.picture = load_picture(name, path)
        self.pictures = [self.picture]
        self.shape = self.picture.shape
        self.offset = offset
        self.has_own_dictionary = dictionary is not None
        height, width = self.shape
        chosen = Wavelet((height, width)) if dictionary is None else dictionary
        self.dictionary = as_dictionary(chosen, self.shape)

    @property
    def prefers_sparse_recovery(self) -> bool:
        """Always true: copies of the one picture are no training set for any other decoder."""
        return True

    def draw(self, n: int, rng: np.random.Generator) -> Samples:
        """Return the picture n times."""
        return Samples(np.tile(self.picture.ravel(), (n, 1)))
