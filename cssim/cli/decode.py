"""Turning a device's readings into signals or labels: ``cssim decode``."""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cssim.core.errors import InputError
from cssim.core.parallel import blocks
from cssim.core.progress import logger
from cssim.core.validation import Array, as_numbers
from cssim.files.contents import shape_text, shortlist
from cssim.files.formats import opened
from cssim.files.read import source_files
from cssim.files.tables.table import TableOptions
from cssim.files.write import check_output
from cssim.files.write_blocks import write_blocks, writer_for
from cssim.study.scenario.catalogue import load_catalogue
from cssim.study.trials.compiling import watch_compiler
from cssim.tasks.decoder import Decoder, design_path

#: Signals of about this many numbers in all are decoded and written at a time, which takes 32 MB.
_BLOCK_NUMBERS = 2**22


def decode_file(
    design: Path,
    readings: Path,
    out: Path,
    key: str | None,
    samples_axis: int | None,
    table: TableOptions,
    frames: bool,
    plugins: Sequence[Path],
    force: bool,
) -> list[str]:
    """Decode a file of readings into another file, and return the lines to print."""
    watch_compiler()
    writer_for(out)
    check_output(out, [design_path(design), *source_files(readings), *plugins], force)
    decoder = Decoder.load(design, load_catalogue(plugins))
    rows, notes = _read(readings, key, samples_axis, table, decoder.widths(frames))
    n, width = rows.shape

    def answers() -> Iterator[Array]:
        for part in blocks(n, _BLOCK_NUMBERS // decoder.design.components_.shape[1]):
            found = decoder.decode_readings(rows[part], frames)
            yield found.reshape(-1, *decoder.shape) if decoder.answers == "signals" else found
            extra = {"done": part.stop, "total": n}
            logger.info("Decoded: %s of %s", f"{part.stop:,}", f"{n:,}", extra=extra)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        write_blocks(out, decoder.answers, n, answers())
    notes += dict.fromkeys(str(warning.message) for warning in caught)
    return [
        f"{readings}: {n:,} x {width:,} readings",
        *(f"note: {note}" for note in notes),
        f"Saved the {decoder.answers} in {out}",
    ]


def _read(
    path: Path, key: str | None, samples_axis: int | None, table: TableOptions, widths: list[int]
) -> tuple[Array, list[str]]:
    """Return readings as rows of one of these widths, and a note on any columns left out."""
    with opened(path, table) as contents:
        entry = contents.select(key)
        array = as_numbers(entry.read_numbers(), "the array")
        if table.columns is None and not samples_axis:
            _refuse_disorder(entry.column_names or ())
        left_out = [f"left out: {shortlist(contents.left_out)}"] if contents.left_out else []
        if array.ndim > 2 or samples_axis not in (None, 0, 1, -1):
            raise InputError(
                f"readings have two axes, 0 and 1, but it holds {shape_text(array.shape)}"
                + ("" if samples_axis is None else f" and --samples-axis is {samples_axis}")
            )
        rows = np.atleast_2d(array)
        if samples_axis is None or array.ndim < 2:
            rows = _signals_first(rows, widths, contents.convention == "matlab")
        elif samples_axis:
            rows = rows.T
        n, width = rows.shape
        if width not in widths:
            hint = "Choose the columns of a table with --columns or --drop"
            if n in widths:
                hint = f"It looks transposed: say --samples-axis {0 if samples_axis else 1}"
            raise InputError(
                f"it holds {width:,} readings for each of {n:,} signals"
                f"{''.join(f' ({note})' for note in left_out)}, but the design gives "
                f"{' or '.join(map(str, widths))}. {hint}"
            )
    return rows, left_out


def _refuse_disorder(names: Sequence[str]) -> None:
    """Refuse columns such as r1, r10, r2, whose numbers belie the order in which they stand."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", name) for name in names]
    numbered = [(part[1], part[3], int(part[2]), part[0]) for part in parts if part]
    is_series = len(numbered) == len(names) and len({part[:2] for part in numbered}) == 1
    if is_series and numbered != sorted(numbered):
        in_order = ",".join(part[-1] for part in sorted(numbered))
        raise InputError(
            f"its columns are not in the order of their numbers: {shortlist(names)}. "
            f"Give the order of the patterns, such as --columns '{in_order}'"
        )


def _signals_first(rows: Array, widths: list[int], is_matlab: bool) -> Array:
    """Turn a vector if only that makes it fit, and refuse to guess about a MATLAB array."""
    n, width = rows.shape
    if 1 in rows.shape:
        return rows.T if width not in widths and n in widths else rows
    if is_matlab and n in widths and width in widths:
        raise InputError(
            f"its signals could be the rows or the columns of {n} x {width}: "
            "say --samples-axis 0 or 1"
        )
    return rows
