"""COIL-20: objects photographed on a turntable."""

from pathlib import Path

import numpy as np

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.files.read import read_several
from cssim.signals.dataset import Dataset

_POSES = 72
_SIDE = 32


@register("signal", "coil20")
class Coil20(Dataset):
    """COIL-20 (Nene, Nayar and Murase), labelled by object, with the pose in degrees.

    Parameters
    ----------
    path : path
        A MATLAB file with ``X``, one column-major 32 x 32 image a row, and the objects in ``Y``.
        Each object's 72 poses are consecutive.
    offset : float, optional
        The level about which ``snr_db`` and ``nmse`` are taken; by default the training mean.
    """

    def __init__(self, path: Path, offset: float | None = None) -> None:
        X, objects = read_several(path, "X", "Y")
        objects = objects.ravel()
        if (
            X.shape != (len(objects), _SIDE * _SIDE)
            or len(X) % _POSES
            or (objects.reshape(-1, _POSES) != objects[::_POSES, None]).any()
        ):
            raise InputError(
                f"{path} is not COIL-20: X (here {X.shape}) must have {_SIDE * _SIDE} columns, "
                f"and Y must label its rows in runs of {_POSES}"
            )
        poses = np.arange(len(X)) % _POSES * (360 / _POSES)
        super().__init__(X.reshape(-1, _SIDE, _SIDE).transpose(0, 2, 1), objects, poses, offset)
