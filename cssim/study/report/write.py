"""The files that a run leaves in its folder: tables, figures and the report."""

import csv
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cssim.files.write import AnyPath, atomic_write, check_output, spreadsheet_text
from cssim.study.report.finished_run import FinishedRun
from cssim.study.scenario.yaml_tree import as_text
from cssim.study.storage.run_record import Row, RunRecord
from cssim.study.storage.store import FILE_NAME, Store, study_folder

_TABLES = {"results.csv": "table", "comparisons.csv": "comparisons", "needed.csv": "needed"}
_REPORT = "report.html"
_RESOLVED = "resolved.yaml"


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a folder that cannot be written or whose outputs are inputs."""
    for name in (FILE_NAME, *_TABLES, _REPORT, _RESOLVED):
        check_output(folder / name, inputs)


def redraw(folder: AnyPath, run: int | None = None) -> FinishedRun:
    """Write the outputs of a stored run again, by default the last, without computing anything."""
    folder = study_folder(folder)
    with Store(folder) as store:
        finished = FinishedRun.from_store(store, run)
        write_outputs(finished, store, folder, [])
    return finished


def write_outputs(run: FinishedRun, store: Store, folder: Path, inputs: Sequence[Path]) -> None:
    """Write the tables, the figures and the report.

    Outputs of a different study, and files in the way that cssim did not write, are moved to the
    sub-folder ``earlier``.

    Raises
    ------
    PermissionError
        If some files cannot be replaced, as on Windows while a spreadsheet has them open. All
        the others are written first.
    """
    # Matplotlib is slow to import, and a study without a folder draws nothing.
    from cssim.study.report import figures, html

    outputs = _OutputFolder(folder, store, run, inputs)
    scenario = as_text(run.record["scenario"])
    tables = {
        name: _csv(run.columns(table), run.rows(table))
        for name, table in _TABLES.items()
        if run.rows(table) or table == "table"
    }
    # The numbers come first, so that they are there even if the drawing is interrupted.
    outputs.write(tables | {_RESOLVED: scenario.encode()} | _winner_file(run, store))
    drawn = figures.draw_figures(run)
    images = {
        f"figures/{figure.name}.{suffix}": content
        for figure in drawn
        for suffix, content in figure.files.items()
    }
    outputs.write(images | {_REPORT: html.report_page(run, scenario, drawn).encode()})
    outputs.finish()


def _winner_file(run: FinishedRun, store: Store) -> dict[str, bytes]:
    """Return the file of the winning design and its decoder, by its name, if there is one."""
    if "winner" not in run.record:
        return {}
    from cssim.tasks.decoder import FILE_NAME as DESIGN_FILE

    buffer = io.BytesIO()
    np.savez(buffer, **store.arrays(run.record["winner"]))
    return {DESIGN_FILE: buffer.getvalue()}


class _OutputFolder:
    """Writes a run's files, and replaces only those that an earlier stage of the study wrote."""

    def __init__(
        self, folder: Path, store: Store, run: FinishedRun, inputs: Sequence[Path]
    ) -> None:
        self.folder = folder
        self.store = store
        self.run = run
        self.inputs = inputs
        self.written: set[str] = set()
        self.locked: set[str] = set()
        previous_run, names = store.outputs()
        # A store may come from anywhere, so the names in it must not lead out of the folder.
        self.replaceable = {
            name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())
        }
        archives = (folder / "earlier" / str(k) for k in itertools.count(previous_run or 0))
        self.archive = next(path for path in archives if not path.exists())
        if previous_run and not _extends(run.record, store.record(previous_run)):
            self._put_aside(self.replaceable)

    def write(self, contents: Mapping[str, bytes]) -> None:
        """Write some files, given by their names within the folder."""
        self._put_aside(contents.keys() - self.replaceable)
        names = contents.keys() - self.locked
        self.replaceable |= names
        self.store.set_outputs(self.run.number, sorted(self.replaceable))
        for name in sorted(names):
            try:
                with atomic_write(check_output(self.folder / name, self.inputs)) as temporary:
                    temporary.write_bytes(contents[name])
            except PermissionError:
                self.locked.add(name)
        self.written |= names

    def finish(self) -> None:
        """Put aside the outputs that this run has not renewed, and report any locked file."""
        self._put_aside(self.replaceable - self.written)
        if self.locked:
            paths = ", ".join(str(self.folder / name) for name in sorted(self.locked))
            raise PermissionError(
                f"cannot replace {paths}: another program may have it open. The other outputs "
                f"are written and the results are stored: close it, and run "
                f"`cssim report {self.folder}`"
            )

    def _put_aside(self, names: set[str]) -> None:
        for name in names:
            if check_output(self.folder / name, self.inputs).exists():
                (self.archive / name).parent.mkdir(parents=True, exist_ok=True)
                try:
                    (self.folder / name).replace(self.archive / name)
                except PermissionError:
                    self.locked.add(name)
        self.replaceable = self.replaceable - names


def _extends(new: RunRecord, old: RunRecord) -> bool:
    """Return whether a run has all the trials of an older one."""
    trials = {point["key"]: point["trials"] for point in new["points"]}
    return all(trials.get(point["key"], 0) >= point["trials"] for point in old["points"])


def _csv(columns: list[str], rows: list[Row]) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(_cell(row[name]) for name in columns)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark. Python's csv module takes that mark for a
    # part of the first column's name, so plain ASCII goes without one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    return spreadsheet_text(value)
