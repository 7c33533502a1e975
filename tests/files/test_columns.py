"""Which columns of a table become the signal, and how the user chooses them."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cssim import InputError, read_array, read_signals

RNG = np.random.default_rng(0)
SPECTRA = RNG.random((24, 10)).round(3)
WAVELENGTHS = np.arange(400, 500, 10)
TREES = np.resize(["oak", "elm"], 24)


@pytest.fixture
def read(tmp_path):
    def save_and_read(frame, names=True, **options):
        text = frame if isinstance(frame, str) else frame.to_csv(index=False, header=names)
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return read_signals(tmp_path / "a.csv", **options)

    return save_and_read


def spectra(**others):
    return pd.DataFrame(SPECTRA, columns=WAVELENGTHS).assign(**others)


@pytest.mark.parametrize("names", [False, True])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    ("signals", "classes"),
    [
        (np.c_[SPECTRA, RNG.integers(500, 900, 24)], np.arange(24) // 8),
        (SPECTRA, np.arange(24) // 2 + 1.0),
        (RNG.integers(0, 1000, (24, 10)), np.arange(24) % 3),
    ],
)
def test_a_column_of_classes_gets_a_question_with_three_answers(
    read, signals, classes, first, names
):
    table = np.c_[classes, signals] if first else np.c_[signals, classes]
    width = table.shape[1]
    stem = "V" if names else "column"
    frame = pd.DataFrame(table, columns=[f"{stem}{k + 1}" for k in range(width)])
    name = f"{stem}{1 if first else width}"
    with pytest.raises(InputError, match=f"{name} could be labels.*--labels {name}\\)"):
        read(frame, names)
    found = read(frame, names, labels=name)
    assert_array_equal(found.X, signals)
    assert_array_equal(found.labels, classes)
    assert_array_equal(read(frame, names, drop=name).X, signals)
    assert_array_equal(read(frame, names, columns=f"{stem}1:{stem}{width}").X, table)


def test_the_edge_pixels_of_images_raise_no_question(read):
    from sklearn.datasets import load_digits

    pixels = load_digits().data
    assert_array_equal(read(pd.DataFrame(pixels), names=False).X, pixels)


@pytest.mark.parametrize("pattern", ["{}", "{}.0", "{} nm", "X{}", "band_{}"])
def test_a_quantity_beside_a_spectrum_is_left_out_and_named(read, pattern):
    frame = spectra().rename(columns=pattern.format).assign(brix=SPECTRA[:, 0] * 9, tree=TREES)
    found = read(frame)
    assert_array_equal(found.X, SPECTRA)
    assert found.remarks == " (2 classes from tree; left out: brix)"
    assert found.feature_names == tuple(map(pattern.format, WAVELENGTHS))
    assert_array_equal(read(frame, parameters="brix").parameters, frame[["brix"]])


def test_columns_and_drop_take_names_and_ranges_and_excuse_the_other_columns(read):
    frame = spectra(note="5%", tree=TREES).astype(object)
    frame.loc[3, 490] = "saturated"
    with pytest.raises(InputError, match="line 5, column 490: 'saturated'"):
        read(frame)
    for options, kept in [
        ({"drop": 490}, range(9)),
        ({"drop": "400, 470:490"}, range(1, 7)),
        ({"columns": [420.0, "400"]}, [2, 0]),
        ({"columns": ":430", "drop": ["410"]}, [0, 2, 3]),
    ]:
        found = read(frame, **options)
        assert_array_equal(found.X, SPECTRA[:, kept])
        assert_array_equal(found.labels, TREES)
    assert read(frame, drop="490,tree,note").labels is None
    with pytest.raises(InputError, match="no column '405'; its columns are 400, 410"):
        read(frame, drop=405)
    with pytest.raises(InputError, match="column tree, row 1 of the data: 'oak' is not a number"):
        read(frame, columns="tree")


def test_the_options_of_a_table_are_refused_for_other_files(tmp_path):
    np.save(tmp_path / "a.npy", SPECTRA)
    with pytest.raises(InputError, match="not a table, so drop does not apply"):
        read_array(tmp_path / "a.npy", drop="a")


@pytest.mark.parametrize("axis", ["Wavelength (nm)", "wavenumber", "freq_hz", "Raman shift"])
def test_spectra_in_columns_are_read_down_the_table(read, axis):
    frame = pd.DataFrame(SPECTRA).add_prefix("leaf").rename(columns={"leaf9": "blank"})
    frame.insert(0, axis, 4000 - np.arange(24.0) ** 1.5)
    found = read(frame)
    assert_array_equal(found.X, SPECTRA.T)
    assert found.description == f"10 signals of 24 (one signal a column; left out: {axis})"
    assert_array_equal(read(frame.assign(label=TREES), drop="blank").X, SPECTRA[:, :9])


def test_columns_beside_a_clock_could_be_traces_or_sensors(read):
    frame = pd.DataFrame(SPECTRA).add_prefix("probe")
    frame.insert(0, "Time (s)", np.arange(24) / 8)
    with pytest.raises(InputError, match=r"24 signals of 10 .* or 10 signals of 24"):
        read(frame)
    assert_array_equal(read(frame, samples_axis=0).X, SPECTRA)
    assert_array_equal(read(frame, samples_axis=1).X, SPECTRA.T)


def test_evident_headers_of_numbers_are_read(read):
    frame = pd.DataFrame(SPECTRA, columns=range(1, 11))
    assert_array_equal(read(spectra().rename(columns=float)).X, SPECTRA)
    frame.insert(0, "Leaf kind", TREES)
    for options in ({}, {"labels": "Leaf kind"}):
        found = read(frame, **options)
        assert_array_equal(found.X, SPECTRA)
        assert_array_equal(found.labels, TREES)


def test_a_header_of_numbers_in_no_order_is_read_on_request(read):
    frame = pd.DataFrame(SPECTRA, columns=RNG.permutation(WAVELENGTHS))
    assert_array_equal(read(frame, header=True).X, SPECTRA)


def test_a_long_column_asks_for_a_window(read):
    frame = pd.DataFrame({"mV": RNG.normal(size=2000)})
    for table in (frame, frame.assign(V5=frame.mV * 2), frame.assign(time=range(2000))):
        with pytest.raises(InputError, match=r"recording of 2,000 samples.*window"):
            read(table)
    assert read(frame, samples_axis=0).X.shape == (2000, 1)


@pytest.mark.parametrize("spelling", ["Oak", "OAK", "oak.", "\uff4f\uff41\uff4b"])
def test_another_spelling_is_the_same_class_and_is_named(read, spelling):
    found = read(spectra(tree=[spelling, *TREES[1:]]))
    assert_array_equal(found.labels, TREES)
    assert f"{spelling!r} read as 'oak'" in found.remarks


def test_short_labels_and_symbols_are_never_merged_in_silence(read):
    for classes in (["a", "A"], ["C", "C++", "C#"], ["1.5", "15", "x"]):
        assert set(read(spectra(label=np.resize(classes, 24))).labels) == set(classes)
    with pytest.raises(InputError, match="'CO' and 'Co' could be one class or two"):
        read(spectra(label=np.resize(["Co", "CO"], 24)))


@pytest.mark.parametrize(
    "cells", [{"label": ""}, {"label": "Total"}, {"label": "oak"}, {"id": "Mean", "label": "oak"}]
)
def test_a_last_row_of_totals_is_named(read, cells):
    frame = spectra(label=TREES, id=[f"leaf {k}" for k in range(24)])
    summary = SPECTRA.mean(axis=0) if "id" in cells else SPECTRA.sum(axis=0)
    frame.loc[24] = [*summary.round(2), cells["label"], cells.get("id", "")]
    with pytest.raises(InputError, match=r"last row.*totals"):
        read(frame)


def test_a_workbook_is_read_like_its_csv_file(tmp_path):
    path = tmp_path / "a.xlsx"
    X = RNG.normal(size=SPECTRA.shape) * 1000
    frame = pd.DataFrame(X, columns=WAVELENGTHS).assign(tree=TREES, day=pd.Timestamp("2024-05-01"))
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["Picked in", 2024]).to_excel(
            writer, sheet_name="Read me", index=False, header=False
        )
        frame.to_excel(writer, sheet_name="Leaves", startrow=2, startcol=1, index=False)
    found = read_signals(path)
    assert_allclose(found.X, X, rtol=1e-15)
    assert found.remarks == " (2 classes from tree; left out: day)"
    with pd.ExcelWriter(path, mode="a") as writer:
        spectra().to_excel(writer, sheet_name="2024")
    with pytest.raises(InputError, match="several sheets: Leaves, 2024"):
        read_array(path)
    for sheet in ("2024", 2024, 2):
        assert_array_equal(read_array(path, sheet=sheet), SPECTRA)
    with pytest.raises(InputError, match="no sheet 'Roots'"):
        read_array(path, sheet="Roots")


def test_parquet_holds_columns_or_lists(tmp_path):
    pytest.importorskip("pyarrow")
    path = tmp_path / "a.parquet"
    frame = spectra(tree=pd.Categorical(TREES), brix=np.nan).rename(columns=str)
    frame.set_index(RNG.permutation(24)).to_parquet(path)
    found = read_signals(path)
    assert_array_equal(found.X, SPECTRA)
    assert_array_equal(found.labels, TREES)
    with pytest.raises(InputError, match="row 1, column brix: a missing"):
        read_array(path, columns="brix")
    lists = pd.DataFrame({"embedding": list(SPECTRA), "label": np.arange(24) % 3, "score": 0.5})
    lists.to_parquet(path)
    found = read_signals(path)
    assert_array_equal(found.X, SPECTRA)
    assert found.labels.tolist() == [0, 1, 2] * 8 and found.remarks.endswith("left out: score)")
    lists.assign(tokens=[[1] * k for k in range(24)]).to_parquet(path)
    assert_array_equal(read_array(path), SPECTRA)


@pytest.mark.parametrize(("name", "module"), [("a.parquet", "pyarrow.parquet"), ("a.hea", "wfdb")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_text("anything")
    with pytest.raises(InputError, match=f"pip install {module.split('.')[0]}"):
        read_array(tmp_path / name)
