"""Formats made for recordings: sound files, and PhysioNet's WFDB records."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cssim.core.errors import InputError
from cssim.files.contents import Contents, StoredArray
from cssim.files.extras import import_extra


def open_sound(path: Path, stack: ExitStack) -> Contents:
    """List a sound file as one array of (samples, channels), where full scale is 1."""
    import soundfile

    file = stack.enter_context(soundfile.SoundFile(path))
    entry = StoredArray((file.frames, file.channels), partial(file.read, always_2d=True))
    return Contents({path.stem: entry}, "recording")


def open_wfdb(path: Path, stack: ExitStack) -> Contents:
    """List a WFDB record as one array of (samples, channels), in physical units."""
    wfdb = import_extra("wfdb", "wfdb")
    header = path.absolute().with_suffix(".hea")
    try:
        record = wfdb.read_record(header, layout="uniform")
    except FileNotFoundError as error:
        raise InputError(f"its samples are in {error.filename}, which is missing") from None
    samples = record.signals.values
    names = tuple(channel.name or str(k) for k, channel in enumerate(record.metadata.signals))
    entry = StoredArray(samples.shape, lambda: samples, column_names=names)
    return Contents({path.stem: entry}, "recording")


def is_wfdb(path: Path) -> bool:
    """Say whether a file is a WFDB header, or the samples beside one."""
    return path.suffix in (".hea", ".dat") and path.with_suffix(".hea").is_file()


def wfdb_files(path: Path) -> list[Path]:
    """Return all the files of a WFDB record.

    Each line of a header begins with the name of a file of samples, or of a record, which has a
    header of its own.
    """
    files = [path.with_suffix(".hea")]
    for file in files:  # The list grows as the headers are read.
        lines = file.read_text("latin-1").splitlines() if file.suffix == ".hea" else []
        names = [line.split()[0] for line in lines if line.strip()]
        for name in names:
            for named in (path.parent / name, path.parent / f"{name}.hea"):
                if named.is_file() and named not in files:
                    files.append(named)
    return files
