import csv
import logging
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import cssim
from cssim.study.planning.versions import code_version
from cssim.study.report.write import redraw
from cssim.study.storage import store as store_module
from cssim.study.storage.database import Database, file_uri
from cssim.study.storage.store import Store

# Written once, with the first format, and never again: every release must open them.
OLD = Path(__file__).with_name("format_1")
TWO_RUNS = OLD / "two_runs"


def copy_of(study, folder):
    folder.mkdir()
    shutil.copyfile(study / "results.sqlite", folder / "results.sqlite")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def query(folder, sql):
    with closing(sqlite3.connect(folder / "results.sqlite")) as database:
        return database.execute(sql).fetchall()


def csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def folder(tmp_path):
    return copy_of(OLD, tmp_path / "old study?")


def test_results_of_an_earlier_release_open_whole(folder):
    results = cssim.Results.load(folder)
    assert results.record["versions"]["code"] != code_version()
    assert [len(t) for t in (results.table, results.comparisons, results.needed)] == [12, 2, 2]
    kinds = {type(p).__name__ for pictures in results.pictures.values() for p in pictures}
    assert kinds == {"Montage", "Histogram"}
    redraw(folder)
    for table in OLD.glob("*.csv"):
        assert csv_rows(folder / table.name) == csv_rows(table)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 5 and results.record["points"][0]["certificates"][0] in page


@pytest.mark.parametrize("read_only", [True, False])
def test_version_1_keeps_its_runs_trials_designs_and_pictures(tmp_path, read_only):
    folder = copy_of(TWO_RUNS, tmp_path / "old")
    before = contents(folder)
    signals = np.random.default_rng(0).standard_normal((30, 4))
    with Store(folder, read_only) as store:
        assert store.runs() == [1, 2] and store.outputs()[0] == 2
        assert store.record(1)["points"][0]["trials"] == 40
        points = {(p["sensing"], str(p["M"])): p for p in store.record(2)["points"]}
        for row in csv_rows(TWO_RUNS / "results.csv"):
            if row["metric"] != "rows":
                scores = store.scores(points[row["sensing"], row["M"]]["key"], row["metric"], 0, 60)
                assert scores.mean() == pytest.approx(float(row["mean"]), rel=1e-9)
        point = points["pca", "2"]
        assert [batch.stop for batch in store.batches(point["key"], 60)] == [20, 40, 60]
        [[Phi]] = map(store.arrays, point["fit_seconds"])
        assert Phi.shape == (2, 4) and Phi[0] @ Phi[1] == pytest.approx(0, abs=1e-12)
        curve, montage, _ = store.pictures(points["pca", "1"]["pictures"])
        assert (curve.x.tolist(), curve.xlabel, curve.log_x) == ([1, 10, 100], "level", True)
        assert np.isin(montage.rows["first"], signals).all()
    assert (contents(folder) == before) == read_only
    assert query(folder, "PRAGMA user_version") == [(1 if read_only else 2,)]


def test_a_migration_that_is_interrupted_changes_nothing(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = contents(folder)
    monkeypatch.setattr(Store, "add_batch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Store(folder)
    assert contents(folder) == before


def test_a_damaged_version_1_is_refused_by_name(folder):
    path = folder / "results.sqlite"
    path.write_bytes(path.read_bytes().replace(b'"points": [', b'"points"; ['))
    with pytest.raises(cssim.InputError, match=r"results\.sqlite is damaged"):
        cssim.Results.load(folder)


def test_a_new_release_recomputes_and_keeps_the_old_run(folder, no_figures, caplog):
    old = cssim.Results.load(folder)
    with caplog.at_level(logging.INFO, "cssim"):
        new = cssim.run(old.record["scenario"] | {"sensing": "gaussian"}, folder)
    assert new.record["computed"] == 80 and "Run 1 came from another release" in caplog.text
    assert cssim.Results.load(folder, run=1).table.equals(old.table)
    assert cssim.Results.load(folder).table.equals(new.table)


def test_a_folder_that_cannot_be_written_is_only_read(folder, monkeypatch):
    before = contents(folder)
    monkeypatch.setattr("os.access", lambda *_: False)
    assert len(cssim.Results.load(folder).table) == 12
    assert contents(folder) == before


def test_a_killed_runs_log_is_read_in_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    with Store(tmp_path / "running") as store:
        store.add_object("design", {"rows": 1}, [np.ones((1, 3))])
        killed = shutil.copytree(tmp_path / "running", tmp_path / "killed")
    before = contents(killed)
    assert killed / "results.sqlite-wal" in before
    monkeypatch.setattr("os.access", lambda *_: False)
    with Store(killed, read_only=True) as store:
        assert store.info("design") == {"rows": 1}
    assert contents(killed) == before


def test_the_server_of_a_shared_folder_is_part_of_the_path(tmp_path, monkeypatch):
    # On Windows this would be a real server, and elsewhere it is an odd name for a local file.
    name = str(PureWindowsPath(r"\\server\share\results.sqlite"))
    assert file_uri(name) == "file:%5C%5Cserver%5Cshare%5Cresults.sqlite"
    if tmp_path.root == "/":  # Two leading slashes look like a server to SQLite too.
        folder = Path(f"/{copy_of(OLD, tmp_path / 'old')}")
        monkeypatch.setattr("os.access", lambda *_: False)
        assert len(cssim.Results.load(folder).table) == 12


def test_a_later_format_is_refused(folder):
    query(folder, "PRAGMA user_version = 3")
    with pytest.raises(cssim.InputError, match="format version 3"):
        cssim.Results.load(folder)


def damage(data, kind, rng):
    data = bytearray(data)
    place = int(rng.integers(len(data)))
    if kind == "bit":
        data[place] ^= 1 << rng.integers(8)
    elif kind == "sector":
        data[place // 512 * 512 : place // 512 * 512 + 512] = bytes(512)
    else:
        del data[place:]
    return data


@pytest.mark.parametrize(("kind", "count"), [("bit", 20), ("sector", 15), ("tail", 5)])
def test_damage_is_repaired_or_refused_and_never_changes_a_number(
    study, tmp_path, no_figures, kind, count
):
    study |= {"measurements": [2], "trials": 200}
    expected = cssim.run(study, tmp_path / "sound").table
    sound = (tmp_path / "sound/results.sqlite").read_bytes()
    rng = np.random.default_rng(0)
    outcomes = set()
    for attempt in range(count):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        (folder / "results.sqlite").write_bytes(damage(sound, kind, rng))
        for use in (cssim.Results.load, lambda folder: cssim.run(study, folder)):
            try:
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    assert use(folder).table.equals(expected)
                outcomes |= {"repaired" for w in caught if "is damaged" in str(w.message)}
            except cssim.InputError as error:
                assert str(folder / "results.sqlite") in str(error)
                outcomes.add("refused")
    assert ("refused" if kind == "tail" else "repaired") in outcomes


def test_only_the_damaged_batch_is_done_again(study, tmp_path, no_figures):
    first = cssim.run(study, tmp_path)
    with Store(tmp_path) as store:
        values = store.scores(first.record["points"][0]["key"], "energy", 150, 152)
    path = tmp_path / "results.sqlite"
    path.write_bytes(path.read_bytes().replace(values.tobytes(), (2 * values).tobytes()))
    with pytest.warns(UserWarning, match=r"results\.sqlite is damaged"):
        again = cssim.run(study, tmp_path)
    assert again.record["computed"] == 100 and again.table.equals(first.table)


def test_a_design_above_sqlites_largest_value_is_stored(monkeypatch):
    monkeypatch.setattr(store_module, "_PIECE_SIZE", 1000)
    Phi = np.random.default_rng(0).standard_normal((50, 263))
    with Store(None) as store:
        store._database._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10_000)
        store.add_object("design", {}, [Phi])
        assert np.array_equal(store.arrays("design")[0], Phi)


@settings(max_examples=30)
@given(
    arrays.arrays(
        st.sampled_from(["f4", "f8", "c16", "i8", "?", "U3"]),
        arrays.array_shapes(min_dims=1, min_side=0, max_side=3),
    )
)
def test_arrays_come_back_as_they_were(array):
    with Store(None) as store:
        store.add_object("prior", {}, {"values": array.T})
        np.testing.assert_array_equal(store.arrays("prior")["values"], array.T, strict=True)


def test_scores_are_joined_across_batches():
    pairs = np.arange(20.0).reshape(10, 2)
    with Store(None) as store:
        for start, stop in ((4, 10), (0, 4)):
            store.add_batch("point", start, {"ratio": pairs[start:stop]}, [], 0.0)
        assert np.array_equal(store.scores("point", "ratio", 3, 7), pairs[3:7])
        assert np.array_equal(store.scores("point", "ratio", 5, 10), pairs[5:])


def test_no_function_of_a_recent_sqlite_is_needed(study, tmp_path, no_figures, monkeypatch):
    connect = Database._connect
    functions = set()

    def note(action, _, name, *rest):
        if action == sqlite3.SQLITE_FUNCTION:
            functions.add(name)
        return sqlite3.SQLITE_OK

    def connect_and_watch(database):
        connect(database)
        database._connection.set_authorizer(note)

    monkeypatch.setattr(Database, "_connect", connect_and_watch)
    cssim.run(study, tmp_path)
    assert functions == {"max"}
