"""Opening a file with the reader that its name calls for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cssim.core.errors import InputError
from cssim.files import binary, images, matlab, table
from cssim.files.contents import Contents
from cssim.files.write import AnyPath, as_path

Opener = Callable[[Path, ExitStack], Contents]
_OPENERS: dict[str, Opener] = {
    ".npy": binary.open_npy,
    ".npz": binary.open_npz,
    ".mat": matlab.open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5", ".nc"), matlab.open_hdf5),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), table.open_table),
    **dict.fromkeys(images.IMAGE_SUFFIXES, images.open_image),
}


def _opener(file: Path) -> Opener:
    if not file.is_file():
        if file.is_dir():
            return images.open_folder
        raise InputError("there is no such file")
    if not file.stat().st_size:
        raise InputError("it is empty")
    return _OPENERS.get(file.suffix.lower(), binary.open_idx)


@contextmanager
def opened(path: AnyPath) -> Iterator[Contents]:
    """Yield a file's contents. Whatever goes wrong meanwhile is reported under its name."""
    file = as_path(path)
    try:
        with ExitStack() as stack:
            yield _opener(file)(file, stack)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # the libraries raise all kinds on a damaged file
        reason = str(error) or type(error).__name__
        raise InputError(f"{file}: it cannot be read as its name suggests: {reason}") from error
