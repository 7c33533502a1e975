"""Image files, multi-page TIFFs, and folders of images whose sub-folders are classes.

Each format is decoded by one library, which returns its values at their full depth.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.core.validation import Array
from cssim.files.contents import Contents, StoredArray, shape_text

_NETPBM_SUFFIXES = (".pgm", ".ppm", ".pbm", ".pnm")


def _tiff_pages(path: Path) -> Array:
    """Decode a TIFF file of any number type, compression and number of bands."""
    import tifffile

    pages: list[Array] = []
    with tifffile.TiffFile(path) as file:
        require_memory(sum(series.nbytes for series in file.series), "the image stack")
        for series in file.series:
            page = series.keyframe
            colours = tifffile.PHOTOMETRIC(page.photometric).name
            if colours == "SEPARATED" or colours.endswith("LAB"):
                raise InputError("its colours are CMYK or Lab: save it as RGB or grey")
            values = series.asarray().reshape(-1, *page.shape)
            if colours == "PALETTE" and not file.is_imagej:  # ImageJ's palette only tints the data.
                palette = np.asarray(page.colormap).T // 256
                values = _as_shown(palette.astype(np.uint8)[values.astype(int)])
            elif page.axes.startswith("S"):
                # The colours are in planes. tifffile also saves 3 or 4 grey images in this way.
                grey = file.is_shaped and len(file.pages) == 1 and len(series.shape) == 3
                values = values[0] if grey else np.moveaxis(values, 1, -1)
            if len(file.series) == 1:
                return values
            pages.extend(values)
    return _stack(pages, [f"page {k + 1}" for k in range(len(pages))])


def _deep_pages(path: Path) -> Array:
    """Decode a PNG, JPEG 2000 or AVIF file, whose colours may have more than 8 bits."""
    import imagecodecs

    pixels = imagecodecs.imread(path, codec=["apng", "jpeg2k", "avif", "jpeg8"])
    if pixels.ndim == 2 or pixels.shape[-1] > 4:  # It is grey, and has no axis of channels.
        pixels = pixels[..., None]
    return _as_shown(pixels.reshape(-1, *pixels.shape[-3:]))


def _netpbm_pages(path: Path) -> Array:
    """Decode a PGM, PPM or PBM file."""
    import netpbmfile

    with netpbmfile.NetpbmFile(path) as file:
        pixels = file.asarray().reshape(-1, file.height, file.width, file.depth)
    if pixels.dtype == bool:  # In a PBM file, 1 is black.
        pixels = np.where(pixels, 0, 255).astype(np.uint8)
    return _as_shown(pixels.astype(pixels.dtype.newbyteorder("=")))


def _photograph_pages(path: Path) -> Array:
    """Decode a format of 8 bits a channel, such as JPEG or GIF, and turn it upright."""
    from PIL import Image, ImageOps

    frames = []
    with Image.open(path) as image:
        # The second frame of a camera's MPO file is a preview.
        n_frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        require_memory(4 * n_frames * image.width * image.height, "the image stack")
        for k in range(n_frames):
            image.seek(k)
            upright = ImageOps.exif_transpose(image)
            frames.append(np.asarray(upright.convert("RGBA")))
    return _as_shown(np.stack(frames))


#: The function that returns a file's pages, (n, h, w) or (n, h, w, channels), for each suffix.
_DECODERS: dict[str, Callable[[Path], Array]] = {
    **dict.fromkeys((".tif", ".tiff"), _tiff_pages),
    **dict.fromkeys((".png", ".jp2", ".avif"), _deep_pages),
    **dict.fromkeys(_NETPBM_SUFFIXES, _netpbm_pages),
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".tga"), _photograph_pages),
}
IMAGE_SUFFIXES = tuple(_DECODERS)


def _as_shown(pages: Array) -> Array:
    """Put (n, h, w, channels) pages on a white ground, and drop the channels if all are grey."""
    if pages.shape[-1] in (2, 4):
        white = np.iinfo(pages.dtype).max
        alpha = pages[..., -1:]
        pages = pages[..., :-1]
        if (alpha < white).any():
            opacity = alpha / white
            pages = np.rint(pages * opacity + white * (1 - opacity)).astype(pages.dtype)
    is_grey = pages.shape[-1] == 1 or (pages[..., 1:] == pages[..., :1]).all()
    return pages[..., 0] if is_grey else pages


def _stack(images: Sequence[Array], names: Sequence[str]) -> Array:
    """Stack images of one size and depth; grey ones among coloured ones get three channels."""
    first = images[0]
    for image, name in zip(images, names, strict=True):
        if image.shape[:2] != first.shape[:2] or image.dtype != first.dtype:
            raise InputError(
                f"its images must have one size and depth, but {names[0]} is "
                f"{shape_text(first.shape[:2])} {first.dtype} and {name} is "
                f"{shape_text(image.shape[:2])} {image.dtype}"
            )
    if len({image.shape for image in images}) > 1:
        return np.stack(np.broadcast_arrays(*map(np.atleast_3d, images)))
    return np.stack(images)


def open_image(path: Path, stack: ExitStack) -> Contents:
    """List the pages of one image file as a stack."""
    suffix = path.suffix.lower()
    pages = _DECODERS[suffix](path)
    white = None
    if suffix in _NETPBM_SUFFIXES:
        import netpbmfile

        file = stack.enter_context(netpbmfile.NetpbmFile(path))
        white = None if file.dtype == bool else file.maxval
    return Contents({path.stem: StoredArray.of(pages, stacked=True)}, white=white)


def open_folder(path: Path, stack: ExitStack) -> Contents:
    """List the images below a folder as one stack, labelled by their sub-folders."""
    files = [file.relative_to(path) for file in image_files(path)]
    if not files:
        raise InputError(f"it is a folder without images ({', '.join(IMAGE_SUFFIXES)})")
    unsorted = [file for file in files if len(file.parts) == 1]
    if 0 < len(unsorted) < len(files):
        raise InputError(
            f"its sub-folders are classes, but {unsorted[0]} is in none: move it in or away"
        )
    images: list[Array] = []
    names: list[str] = []
    for file in files:
        try:
            pages = _DECODERS[file.suffix.lower()](path / file)
        except Exception as error:
            raise InputError(f"{file.as_posix()} is not a readable image: {error}") from None
        if not images:
            require_memory(2 * len(files) * pages.nbytes, f"a stack of {len(files):,} images")
        images.extend(pages)
        names += [file.as_posix()] * len(pages)
    signals = StoredArray.of(_stack(images, names), stacked=True)
    if unsorted:
        return Contents({}, main=lambda _: signals)
    classes = np.array([name.rpartition("/")[0] for name in names])
    entries = {"sub-folders": StoredArray.of(classes)}
    return Contents(entries, main=lambda _: signals, labels="sub-folders")


def image_files(folder: Path) -> list[Path]:
    """Return the images below a folder, in natural order: 2.png comes before 10.png."""
    found = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        real_path = Path(parent).resolve()
        if real_path in visited:  # A link has led back to a folder that was read already.
            folders.clear()
            continue
        visited.add(real_path)
        folders[:] = sorted(filter(_is_visible, folders), key=_natural_order)
        for name in sorted(filter(_is_visible, names), key=_natural_order):
            if name.lower().endswith(IMAGE_SUFFIXES):
                found.append(Path(parent, name))
    return found


def _raise(error: OSError) -> None:
    raise error


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _natural_order(name: str) -> tuple[list[Any], str]:
    """Return a sorting key in which runs of digits compare as numbers."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts], name
