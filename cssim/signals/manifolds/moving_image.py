"""An image under translation, rotation and scale."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cssim.core.bounds import Count, Positive, check, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, as_numbers
from cssim.files.read import read_image
from cssim.signals.manifolds import _render_kernels
from cssim.signals.manifolds.base import Manifold

Range = tuple[float, float]


class MovingImage(Manifold):
    """An image scaled and turned about its centre, then shifted, on a black background.

    Pixels are interpolated bilinearly, as by ``skimage.transform.warp`` with ``order=1``. Each
    motion that is given a (low, high) range is a parameter, in the order ``row``, ``column``,
    ``rotation``, ``scale``.

    Parameters
    ----------
    image : array_like of shape (height, width)
    shift : (float, float), optional
        The range of both the downward and the rightward shift, in pixels.
    rotation : (float, float), optional
        Counter-clockwise, in degrees. A range of 360 wraps around.
    scale : (float, float), optional
        Magnification.

    Examples
    --------
    >>> model = MovingImage([[1, 2], [3, 4]], rotation=(0, 360))
    >>> model.render(90).round(6).tolist()
    [2.0, 4.0, 1.0, 3.0]
    """

    def __init__(
        self,
        image: ArrayLike,
        shift: Range | None = None,
        rotation: Range | None = None,
        scale: Range | None = None,
    ) -> None:
        pixels = as_numbers(image, "image")
        if pixels.ndim != 2 or not pixels.size or np.iscomplexobj(pixels):
            raise InputError(f"image must be one real grey image, but has shape {pixels.shape}")
        motions = {"row": shift, "column": shift, "rotation": rotation, "scale": scale}
        bounds = {name: limits for name, limits in motions.items() if limits is not None}
        if not bounds:
            raise InputError("the image does not move: give a range for shift, rotation or scale")
        super().__init__(pixels.shape, bounds, angle="rotation")
        if scale is not None:
            check(scale[0], "the lowest scale", Positive)
        self._moving = np.array([name in bounds for name in motions])
        self._padded = np.pad(pixels, 1)

    def _render(self, parameters: Array, out: Array) -> None:
        # A motion without a range keeps its neutral value: no shift, no rotation, a scale of 1.
        poses = np.tile([0.0, 0.0, 0.0, 1.0], (len(parameters), 1))
        poses[:, self._moving] = parameters
        poses[:, 2] = np.radians(poses[:, 2])
        check(poses[:, 3].min(), "scale", Positive)
        _render_kernels.warps(self._padded, poses, out.reshape(-1, *self.shape))


@register("signal", "moving_image")
@checked
class MovingImageFile(MovingImage):
    """An image from a file, under translation, rotation and scale.

    Parameters
    ----------
    path : path, optional
        An image, or a file that holds a 2-D array. By default the Shepp-Logan phantom.
    key : str, optional
        The array, in a file that holds several.
    size : int
        A larger image is shrunk, with anti-aliasing, until its longer side is this many pixels.
    shift : (float, float), optional
        The range of both the downward and the rightward shift, in pixels after shrinking.
    rotation : (float, float), optional
        Counter-clockwise, in degrees. A range of 360 wraps around.
    scale : (float, float), optional
        Magnification.
    """

    def __init__(
        self,
        path: Path | None = None,
        key: str | None = None,
        size: Count = 32,
        shift: Range | None = None,
        rotation: Range | None = None,
        scale: Range | None = None,
    ) -> None:
        from skimage.data import shepp_logan_phantom
        from skimage.transform import resize  # Slow to import, and only this model needs it.

        image = shepp_logan_phantom() if path is None else read_image(path, key)
        factor = size / max(image.shape)
        if factor < 1:
            shape = [max(1, round(side * factor)) for side in image.shape]
            image = resize(image, shape, anti_aliasing=True)
        super().__init__(image, shift, rotation, scale)
