"""Which axis of a stored array counts the signals."""

from typing import Annotated

from cssim.core.bounds import Bounds, check
from cssim.core.errors import InputError
from cssim.files.contents import Convention, describe, shape_text

#: How to read a file that holds one long signal. Several messages end with this.
ASK_FOR_WINDOW = (
    "cut it into windows: signal: {kind: recording, path: ..., window: 256} in a scenario, "
    "cssim.Recording in Python, or cssim recommend --window"
)

#: An unlabelled array with one column, or two, is a recording if it has at least this many rows.
#: Points in the plane are plausible signals, so two columns need many more rows than one.
_RECORDING_ROWS = {1: 16, 2: 1000}


def signal_axis(
    shape: tuple[int, ...],
    stacked: bool,
    convention: Convention,
    samples_axis: int | None,
    n_labels: int | None,
) -> int:
    """Return the axis that counts the signals, or refuse to guess.

    Parameters
    ----------
    shape : tuple of int
        The array's shape as stored.
    stacked : bool
        Whether the format itself puts the signals first.
    convention : str
        Where the file keeps its signals, when nothing else tells.
    samples_axis : int or None
        The user's choice, which settles it.
    n_labels : int or None
        The number of labels, which settles it if just one axis has that length.
    """
    last = len(shape) - 1
    if samples_axis is not None:
        if check(samples_axis, "samples_axis", Annotated[int, Bounds(ge=-len(shape))]) > last:
            raise InputError(f"an array of {shape_text(shape)} has no axis {samples_axis}")
        return samples_axis % len(shape)
    if stacked and len(shape) != 2:
        return 0
    matching = [axis for axis, size in enumerate(shape) if size == n_labels]
    if len(matching) == 1:
        return matching[0]
    if stacked or convention == "recording":
        return 0
    if convention == "columns":
        return last
    if convention == "ambiguous":
        raise InputError(f"{_question(shape)}. If a column is one long signal, {ASK_FOR_WINDOW}")

    images_counted_first = _is_image(shape[1:])
    images_counted_last = _is_image(shape[:-1])
    if images_counted_last and not images_counted_first:
        # Outside MATLAB, 16 x 16 x 20 might as well be 16 images of 16 x 20.
        if convention == "matlab" or shape[0] == shape[1] <= shape[-1] / 2:
            return last
    elif convention == "rows" or (images_counted_first and not images_counted_last):
        return 0
    raise InputError(_question(shape))


def refuse_recording(shape: tuple[int, ...], convention: Convention) -> None:
    """Refuse to take each sample of a long recording for a signal."""
    if convention == "recording":
        raise InputError(f"it is a recording, not a set of signals; {ASK_FOR_WINDOW}")
    if len(shape) != 2 or convention == "columns":
        return
    n_rows, n_columns = shape
    if n_columns in _RECORDING_ROWS and n_rows >= _RECORDING_ROWS[n_columns]:
        raise InputError(
            f"it looks like a recording of {n_rows:,} samples; {ASK_FOR_WINDOW}. "
            "If each row really is a signal, say samples_axis: 0 (--samples-axis 0)"
        )


def _is_image(shape: tuple[int, ...]) -> bool:
    """Say whether a shape is that of a square image, or of one with colour channels last."""
    if len(shape) == 3:
        return min(shape[:2]) > 4 and shape[2] in (1, 3, 4)
    return len(shape) == 2 and shape[0] == shape[1]


def _question(shape: tuple[int, ...]) -> str:
    """Return a message that spells out both ways to read an array."""
    return (
        f"its array of {shape_text(shape)} could be {describe(shape[0], shape[1:])} "
        f"(samples_axis 0) or {describe(shape[-1], shape[:-1])} (samples_axis {len(shape) - 1}). "
        "Say which with samples_axis (--samples-axis)"
    )
