import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import cssim
from cssim.study.planning.fingerprint import code_version
from cssim.study.report.write import redraw

# Written once, with the first format, and never again: every release must open it.
OLD = Path(__file__).with_name("format_1")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(OLD, tmp_path / "old study", ignore=shutil.ignore_patterns("*.csv"))


def test_results_of_an_earlier_release_open_whole(folder):
    results = cssim.Results.load(folder)
    assert results.record["versions"]["code"] != code_version()
    assert [len(t) for t in (results.table, results.comparisons, results.needed)] == [12, 2, 2]
    kinds = {type(p).__name__ for pictures in results.pictures.values() for p in pictures}
    assert kinds == {"Montage", "Histogram"}
    redraw(folder)
    for table in OLD.glob("*.csv"):
        assert (folder / table.name).read_text() == table.read_text()
    page = (folder / "report.html").read_text()
    assert page.count("<img") == 4 and results.record["points"][0]["certificates"][0] in page


def test_a_new_release_recomputes_and_keeps_the_old_run(folder, no_figures, caplog):
    old = cssim.Results.load(folder)
    with caplog.at_level(logging.INFO, "cssim"):
        new = cssim.run(old.record["scenario"] | {"sensing": "gaussian"}, folder)
    assert new.record["computed"] == 80 and "Run 1 came from another release" in caplog.text
    assert cssim.Results.load(folder, run=1).table.equals(old.table)
    assert cssim.Results.load(folder).table.equals(new.table)


def test_a_folder_that_cannot_be_written_is_only_read(folder, monkeypatch):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr("os.access", lambda *_: False)
    assert len(cssim.Results.load(folder).table) == 12
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_later_format_is_refused(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(cssim.InputError, match="format version 3"):
        cssim.Results.load(folder)
