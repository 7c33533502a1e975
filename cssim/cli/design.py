"""One design from one data file, and its check on another: ``cssim design`` and ``cssim check``."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cssim.acquisition.hardware.base import Hardware
from cssim.core.errors import InputError
from cssim.core.progress import logger
from cssim.core.validation import Array
from cssim.files.read import FileSignals, read_signals
from cssim.files.write import check_output
from cssim.secants.coverage import coverage
from cssim.sensing.base import Designer
from cssim.sensing.design_file import check_suffix
from cssim.sensing.export import PICTURE_SUFFIXES, check_folder, mixing_path, picture_shape
from cssim.sensing.load import load
from cssim.sensing.promises.distortion import distortion
from cssim.sensing.smallest import smallest_design
from cssim.sensing.trained.buildable import Buildable
from cssim.study.scenario import yaml_tree
from cssim.study.scenario.catalogue import load_catalogue, parameters_of
from cssim.study.scenario.component_spec import transform
from cssim.study.scenario.sweep import parse_override, read_entry
from cssim.study.scenario.validate import Reader
from cssim.study.trials.compiling import watch_compiler

#: The most bars of a printed histogram, and the letters in the longest.
_MOST_BARS = 20
_LONGEST_BAR = 40


@dataclass(frozen=True)
class Outcome:
    """The lines to print, and whether all that was asked for was done."""

    lines: list[str]
    complete: bool = True


def read_data(path: Path, *choices: Any, **table_choices: Any) -> FileSignals:
    """Read signals as `cssim.read_signals` does, and say what they are."""
    watch_compiler()
    data = read_signals(path, *choices, **table_choices)
    logger.info("%s: %s", path, data.description, extra={"keep": True})
    return data


def make_design(
    data: FileSignals,
    method: str,
    options: Mapping[str, Any],
    overrides: Iterable[str],
    warm_start: Path | None,
    out: Path,
    force: bool,
    hardware: str | None = None,
    share: float | None = None,
) -> Outcome:
    """Fit a design and save it. `options` that are None are left out.

    `share` is the coverage: the share of new secants to promise.
    """
    check_suffix(out)
    given = {name: value for name, value in options.items() if value is not None}
    node = yaml_tree.from_python({"kind": method} | given)
    for text in overrides:
        node = yaml_tree.assign(node, *parse_override(text))
    reader = Reader(load_catalogue())
    entry, spec = read_entry(reader, node, key="")
    inputs = [*data.files, warm_start] if warm_start else list(data.files)
    transform(spec.given, Path, inputs.append)  # The designer may read files of its own.
    designer: Designer = spec.build()
    if designer.get_params(deep=False).get("shape", ()) is None:
        designer.set_params(shape=data.shape)
    delta = entry.delta
    if share is not None:
        delta = delta or spec.given.get("delta")
        if not delta or spec.given.get("n_components"):
            raise InputError("--coverage needs --delta, and finds the number of rows itself")
        if spec.given.get("objective") == "rank":
            raise InputError("--coverage finds the fewest rows itself: leave out --objective rank")
        if not entry.delta:
            # The designer is fitted at each number of rows, and not to a delta of its own.
            designer.set_params(delta=None)
    if delta and spec.given.get("n_components"):
        raise InputError(f"give {method} either --delta or --rows, not both")
    if not (entry.delta or spec.given.keys() & {"delta", "n_components", "mu"}):
        raise InputError("give the distortion to allow (--delta), or the number of rows (--rows)")
    if warm_start:
        if "init" not in parameters_of(type(designer)):
            raise InputError(f"{method} cannot start from an earlier design")
        designer.set_params(init=load(warm_start).components_)
    if hardware is not None:
        device = reader.read(yaml_tree.read_text(hardware, "--hardware")[0], Hardware, "")
        transform(device.given, Path, inputs.append)
        designer = _for_hardware(designer, device.build(), data.shape)
    _check_outputs(out, designer, data, inputs, force)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if delta:
            design = smallest_design(designer, data.X, delta, data.labels, coverage=share)
        else:
            design = designer.fit(data.X, data.labels)
    written = _check_outputs(out, designer, data, inputs, force)
    design.save(out, data.shape)
    M, N = design.components_.shape
    kind = f" ({design.description})" if getattr(design, "description", "") else ""
    certificate = getattr(design, "certificate_", None)
    lines = [f"{spec.kind}{kind}: {M:,} rows of {N:,}"]
    if certificate:
        lines.append(str(certificate))
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    # A warning that ends with the certificate would only repeat it.
    lines += [f"note: {note}" for note in notes if not note.endswith(str(certificate))]
    lines.append(f"Saved {' and '.join(map(str, written))}")
    return Outcome(lines, getattr(certificate, "converged", True))


def _for_hardware(designer: Designer, hardware: Hardware, shape: tuple[int, ...]) -> Designer:
    """Return a designer that makes patterns for the hardware."""
    if "hardware" in designer.get_params(deep=False):
        return designer.set_params(hardware=hardware)
    return Buildable(designer, hardware, shape=shape)


def _check_outputs(
    out: Path, designer: Designer, data: FileSignals, inputs: list[Path], force: bool
) -> list[Path]:
    """Return the files that saving will write, or refuse them if that would lose anything."""
    suffix = check_suffix(out)
    is_built = getattr(designer, "hardware", None) is not None
    if suffix in PICTURE_SUFFIXES:
        if not is_built:
            raise InputError(
                f"{out} would hold pictures of patterns, so name the device, such as "
                "--hardware binary; or save the design as a .npz file"
            )
        picture_shape(data.shape, data.X.shape[1])
    if suffix:
        check_output(out, inputs, force)
    else:
        check_folder(out, inputs, force)
    beside = mixing_path(out) if is_built else None
    if beside is None:
        return [out]
    check_output(beside, inputs, force)
    return [out, out.with_name(beside.name)]


def check_design(path: Path, data: FileSignals, delta: float | None) -> Outcome:
    """Measure a saved design on all secants of some signals, against `delta` or its own."""
    design = load(path)
    certificate = getattr(design, "certificate_", None)
    delta = getattr(certificate, "delta", None) if delta is None else delta
    found = coverage(design, data.X, delta) if delta is not None else None
    summary = found or distortion(design, data.X)
    M, N = design.components_.shape
    lines = [f"{path}: {M:,} rows of {N:,}"]
    if certificate:
        lines.append(f"On its training data: {certificate}")
    lines.append(
        f"On these {summary.n_secants:,} secants: "
        f"worst distortion {summary.worst:.4f}, mean {summary.mean:.4f}"
    )
    if not found:
        return Outcome(
            [*lines, "Give --delta for a histogram, and the share of secants within it."]
        )
    lines.append(
        f"Within delta = {delta:g}: {found.share:.4%} (95% interval {found.low:.4%} to "
        f"{found.high:.4%}, if the design has not seen these signals)"
    )
    lines.append(
        f"Of the {found.neighbors.n_secants:,} secants between near neighbours: "
        f"{found.neighbor_share:.4%} within delta, worst distortion {found.neighbors.worst:.4f}"
    )
    return Outcome([*lines, "", *_histogram(found.histogram, found.edges, found.worst)])


def _histogram(counts: Array, edges: Array, worst: float) -> list[str]:
    """Return a histogram of distortions as lines of text. Its last bin reaches to `worst`."""
    starts = np.arange(0, len(counts), math.ceil(len(counts) / _MOST_BARS))
    totals = np.add.reduceat(counts, starts)
    ends = [*edges[starts[1:]], max(edges[-1], worst)]
    lines = [f"{'distortion':<16}{'secants':>15}"]
    for low, high, total in zip(edges[starts], ends, totals, strict=True):
        bar = "#" * math.ceil(_LONGEST_BAR * total / totals.max())
        lines.append(f"{low:.3f} to {high:<7.3f}{total:>15,}  {bar}".rstrip())
    return lines
