"""The files that a run leaves in its folder: tables, figures and the report."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cssim.files.write import AnyPath, atomic_write, check_output, spreadsheet_text
from cssim.study.report import html as report
from cssim.study.report.painters import paint
from cssim.study.results import Results
from cssim.study.storage.store import FILE_NAME, Store, study_folder

_TABLES = {"results.csv": "table", "comparisons.csv": "comparisons", "needed.csv": "needed"}
_REPORT, _RESOLVED = "report.html", "resolved.yaml"


def check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a folder that cannot be written or whose outputs are inputs."""
    for name in (FILE_NAME, *_TABLES, _REPORT, _RESOLVED):
        check_output(folder / name, inputs)


def redraw(folder: AnyPath, run: int | None = None) -> Results:
    """Write the outputs of a stored run again, by default the last, without computing anything."""
    folder = study_folder(folder)
    with Store(folder) as store:
        results = Results.from_store(store, run)
        write_outputs(results, store, folder, [])
    return results


def write_outputs(results: Results, store: Store, folder: Path, inputs: Sequence[Path]) -> None:
    """Write all outputs. Those of a different study, and strangers' files, move to ``earlier``."""
    drawing = paint(results)
    contents = {
        name: _csv(results.columns(table), results.record[table])
        for name, table in _TABLES.items()
        if results.record[table] or table == "table"
    }
    scenario = _yaml(results.record["scenario"])
    contents[_RESOLVED] = scenario.encode()
    earlier, ours = store.outputs()
    archive = next(
        path
        for k in itertools.count(earlier or 0)
        if not (path := folder / "earlier" / str(k)).exists()
    )

    def put_aside(name: str) -> None:
        if check_output(folder / name, inputs).exists():
            (archive / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(archive / name)

    def publish(new: dict[str, bytes]) -> None:
        for name in new.keys() - set(ours):
            put_aside(name)
            ours.append(name)
        store.set_outputs(results.number, ours)
        for name, content in new.items():
            with atomic_write(check_output(folder / name, inputs)) as temporary:
                temporary.write_bytes(content)

    ours = [name for name in ours if (folder / name).resolve().is_relative_to(folder.resolve())]
    if earlier and not _extends(results.record, store.record(earlier)):
        for name in ours:
            put_aside(name)
    publish(contents)  # the numbers are safe before this process draws anything
    report.template()  # while the painters work
    figures = list(drawing)
    drawn = {f"figures/{f.name}.{kind}": data for f in figures for kind, data in f.files.items()}
    publish(drawn | {_REPORT: report.page(results, scenario, figures).encode()})
    for name in set(ours) - {*contents, *drawn, _REPORT}:
        put_aside(name)


def _extends(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Return whether a run has all the trials of an older one."""
    trials = {point["key"]: point["trials"] for point in new["points"]}
    return all(trials.get(point["key"], 0) >= point["trials"] for point in old["points"])


def _csv(columns: list[str], rows: list[dict[str, Any]]) -> bytes:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "" if value != value else f"{value:.10g}"
        return spreadsheet_text(value)

    text = io.StringIO()
    lines = ([row[name] for name in columns] for row in rows)
    csv.writer(text).writerows(map(cell, line) for line in (columns, *lines))
    return text.getvalue().encode()


def _yaml(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(value, text)
    return text.getvalue()
