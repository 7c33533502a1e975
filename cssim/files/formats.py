"""Opening a file with the reader that its name calls for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cssim.core.errors import InputError
from cssim.files import binary, images, matlab, netcdf, waveforms
from cssim.files.contents import Contents
from cssim.files.tables import sources
from cssim.files.tables.columns import table_contents
from cssim.files.tables.table import Table, TableOptions
from cssim.files.write import AnyPath, as_path

_OPENERS: dict[str, Callable[[Path, ExitStack], Contents]] = {
    ".npy": binary.open_npy,
    ".npz": binary.open_npz,
    ".mat": matlab.open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".he5"), matlab.open_hdf5),
    **dict.fromkeys((".nc", ".nc4"), netcdf.open_netcdf),
    **dict.fromkeys((".wav", ".flac", ".aif", ".aiff", ".ogg", ".mp3"), waveforms.open_sound),
    **dict.fromkeys(images.IMAGE_SUFFIXES, images.open_image),
}
_TABLE_READERS: dict[str, Callable[[Path, TableOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), sources.read_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), sources.read_workbook),
    **dict.fromkeys((".parquet", ".pq"), sources.read_parquet),
}
_AS_A_MATRIX = TableOptions(rows_are_signals=False)


@contextmanager
def reading(path: AnyPath) -> Iterator[Path]:
    """Yield the path of an existing file or folder, and report any failure under its name."""
    file = as_path(path)
    try:
        if not file.is_file() and not file.is_dir():
            raise InputError("there is no such file")
        if file.is_file() and not file.stat().st_size:
            raise InputError("it is empty")
        yield file
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except Exception as error:  # The libraries raise all kinds of errors on a damaged file.
        reason = str(error) or type(error).__name__
        raise InputError(f"{file}: it cannot be read as its name suggests: {reason}") from error


@contextmanager
def opened(path: AnyPath, options: TableOptions = _AS_A_MATRIX) -> Iterator[Contents]:
    """Yield a file's contents. Whatever goes wrong meanwhile is reported under its name."""
    with reading(path) as file, ExitStack() as stack:
        if is_table(file):
            yield table_contents(read_table(file, options), options)
        elif options.given:
            raise InputError(f"it is not a table, so {options.given[0]} does not apply to it")
        elif file.is_dir():
            yield images.open_folder(file, stack)
        elif waveforms.is_wfdb(file):
            yield waveforms.open_wfdb(file, stack)
        else:  # IDX files have no suffix of their own.
            yield _OPENERS.get(file.suffix.lower(), binary.open_idx)(file, stack)


def is_data(file: Path) -> bool:
    """Say whether a file's name is that of a format in which cssim reads signals."""
    suffixes = {*_OPENERS, *_TABLE_READERS, ".hea", ".gz"}
    return file.suffix.lower() in suffixes or file.name.endswith("ubyte")


def is_table(file: Path) -> bool:
    """Say whether a file is a text table, a workbook or a Parquet file."""
    return file.suffix.lower() in _TABLE_READERS and file.is_file() and not waveforms.is_wfdb(file)


def read_table(file: Path, options: TableOptions) -> Table:
    """Read all the columns of a file that `is_table`."""
    read = _TABLE_READERS[file.suffix.lower()]
    if options.sheet is not None and read is not sources.read_workbook:
        raise InputError("it is not a workbook, so sheet does not apply to it")
    return read(file, options)
