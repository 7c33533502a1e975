import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from cssim import InputError, read_array
from cssim.files.read import read_signals

X = [[1.5, -2, 1234.25], [0.125, 5, 6], [7, 8.5, 9e-3]]
ROWS = "1.5,-2,1234.25\n0.125,5,6\n7,8.5,9e-3\n"
NAMES = ["café", "thé, vert", "café"]
LABELLED = 'a,b,c,drink\n1.5,-2,1234.25,café\n0.125,5,6,"thé, vert"\n7,8.5,9e-3,café\n'


def indexed(header, cell="{},"):
    return header + "".join(cell.format(k + 1) + row for k, row in enumerate(ROWS.splitlines(True)))


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    return read_signals(tmp_path / "a.csv", **options)


FORMS = {
    "bare": ROWS,
    "header": "a,b,c\n" + ROWS,
    "repeated names": "a,a,a\n" + ROWS,
    "byte-order mark": "\ufeff" + ROWS,
    "windows": ROWS.replace("\n", "\r\n"),
    "old mac": ROWS.replace("\n", "\r"),
    "tabs": ROWS.replace(",", "\t"),
    "spaces": "# a b c\n" + ROWS.replace(",", "   "),
    "padded": ROWS.replace(",", " , "),
    "decimal commas": "a;b;c\n" + ROWS.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": ROWS.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": '"1,5",-2,"1234,25"\n"0,125",5,6\n7,"8,5","0,009"',
    "thousands": "1,5;\u22122;1.234,25\n0,125;5;6\n7;8,5;9E-03",
    "quoted thousands": ROWS.replace("1234.25", '"1,234.25"'),
    "separator line": "sep=;\na;b;c\n" + ROWS.replace(",", ";"),
    "titles": "Run 7; lab B,,\nExported,2024,\n\n,,\na,b,c\nmm,-,s\n" + ROWS,
    "dashes for units": indexed("id,a,b,c\n,-,-,-\n"),
    "title with a comma": "Run 7, lab B\n" + ROWS,
    "title as wide as the table": indexed("Run 7, lab B, May, draft\nid,a,b,c\n"),
    "title without header": "My signals\n\n" + ROWS,
    "line break in header": '"a\n(mm)",b,c\n' + ROWS,
    "empty rows": "\n" + ROWS.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{row},,\n" for row in ["a,b,c", *ROWS.split()]),
    "pandas index": indexed(",0,1,2\n"),
    "pandas index twice": indexed(",Unnamed: 0,a,b,c\n", "{0},{0},"),
    "pandas without index": "0,1,2\n" + ROWS,
    "index over wavelengths": indexed(",400,410,420\n"),
    "id": indexed("ID,400,410,420\n"),
    "R write.csv": indexed('"","V1","V2","V3"\n', '"{}",'),
    "R write.table": indexed('"V1" "V2" "V3"\n', '"{}",').replace(",", " "),
    "index moved to the end": "a,b,c,\n"
    + "".join(f"{r},{k}\n" for k, r in enumerate(ROWS.split())),
    "row names": indexed(",a,b,c\n", "run {},"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_numbers(tmp_path, form):
    found = read(tmp_path, FORMS[form])
    assert_array_equal(found.X, X)
    assert found.labels is None and found.description.startswith("3 signals of 3")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_labels_survive_each_encoding_that_spreadsheets_use(tmp_path, encoding):
    found = read(tmp_path, LABELLED, encoding)
    assert_array_equal(found.X, X)
    assert list(found.labels) == NAMES


@given(
    array=hnp.arrays(
        float,
        st.tuples(st.integers(2, 5), st.integers(2, 9)),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    ),
    style=st.sampled_from([",.", ";,", ";.", "\t.", "\t,"]),
    index=st.booleans(),
    named=st.booleans(),
    labels=st.sampled_from([None, [3, 1], ["a b", "c;d"]]),
)
def test_whatever_pandas_writes_comes_back_exactly(
    tmp_path_factory, array, style, index, named, labels
):
    path = tmp_path_factory.getbasetemp() / "frame.csv"
    frame = pd.DataFrame(array).add_prefix("x" * named)
    if labels:
        frame["label"] = np.resize(labels, len(array))
    frame.to_csv(path, sep=style[0], decimal=style[1], index=index)
    found = read_signals(path)
    assert_array_equal(found.X, array)
    assert list(found.labels) == list(frame["label"]) if labels else found.labels is None


def test_whole_numbers_and_complex_numbers_come_back(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (70, 30))
    for array in (pixels, np.outer([1, 2, 3], range(9)), pixels[:, :3] * (0.5 - 2j)):
        np.savetxt(tmp_path / "a.csv", array, "%s", ",")
        assert_array_equal(read_array(tmp_path / "a.csv"), array)
    pd.DataFrame(pixels).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(read_array(tmp_path / "a.csv", samples_axis=1), pixels.T)
    assert_array_equal(read(tmp_path, "1+2i,3\n-4i,5 - 6i").X, [[1 + 2j, 3], [-4j, 5 - 6j]])


SPECTRA = np.random.default_rng(0).normal(size=(40, 9)).round(3)
UNEVEN = [400.5, 401.2, 403.9, 410, 415.5, 440, 441.1, 460, 499.9]
CLASSES = np.arange(40) % 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Time (s)", np.arange(40) // 2 / 10),
        ("brix", SPECTRA[:, 0] * 2),
        ("age", np.where(CLASSES, 30, np.nan)),
        ("subject_id", CLASSES + 100),
        ("PatientID", CLASSES + 100),
        ("Unnamed: 0.1", np.arange(40) * 7 % 40),
        ("X", np.arange(1, 41)),
        ("taken", pd.date_range("2024-01-01", periods=40)),
        ("target", SPECTRA[:, 0] * 2),
        ("y", SPECTRA[:, 0] * 2),
    ],
)
def test_a_column_that_is_neither_signal_nor_class_is_left_out_and_named(tmp_path, name, values):
    frame = pd.DataFrame(SPECTRA).add_prefix("f")
    frame.insert(0, name, values)
    found = read(tmp_path, frame.to_csv(index=False))
    assert_array_equal(found.X, SPECTRA)
    assert found.labels is None and found.remarks == f" (left out: {name})"


@pytest.mark.parametrize("name", ["x", "t", "width"])
def test_a_named_coordinate_stays(tmp_path, name):
    values = SPECTRA[:, 1] if name == "t" else np.linspace(0, 1, 40)
    frame = pd.DataFrame({name: values, "a": SPECTRA[:, 0]})
    assert_array_equal(read(tmp_path, frame.to_csv(index=False)).X, frame)


@pytest.mark.parametrize("header", [UNEVEN, UNEVEN[::-1], UNEVEN[:4], [1, 2, 4, 8]])
def test_a_header_of_ordered_numbers_never_becomes_a_signal(tmp_path, header):
    frame = pd.DataFrame(SPECTRA[:, : len(header)], np.arange(40)[::-1], header)
    text = frame.to_csv(index=False)
    if len(header) > 4:
        assert_array_equal(read(tmp_path, text).X, frame)
    else:
        with pytest.raises(InputError, match=r"could be a header or a signal\. Say header: true"):
            read(tmp_path, text)
    assert_array_equal(read(tmp_path, text, header=True).X, frame)
    assert_array_equal(read(tmp_path, text, header=False).X, [header, *frame.to_numpy()])
    for index in (frame.index, pd.RangeIndex(40, name="specimen")):
        assert_array_equal(read(tmp_path, frame.set_index(index).to_csv()).X, frame)


def test_an_odd_column_without_a_header_is_not_taken_for_signal(tmp_path):
    def bare(*columns, **options):
        text = pd.DataFrame(np.column_stack(columns)).to_csv(index=False, header=False)
        return read(tmp_path, text, **options)

    pixels = np.random.default_rng(0).integers(0, 17, (40, 64))
    assert_array_equal(bare(np.arange(40), SPECTRA).X, SPECTRA)
    assert_array_equal(bare(SPECTRA, CLASSES, labels="column10").X, SPECTRA)
    assert_array_equal(bare(np.sort(SPECTRA * 9)).X, np.sort(SPECTRA * 9))
    for columns, message in [
        ((np.arange(40) / 8, SPECTRA), "column1 goes in equal steps"),
        ((SPECTRA, CLASSES), "--labels column10"),
        ((CLASSES, pixels), "--labels column1\\)"),
    ]:
        with pytest.raises(InputError, match=message):
            bare(*columns)


def test_complex_numbers_as_numpy_writes_them(tmp_path):
    np.savetxt(tmp_path / "a.txt", SPECTRA * (1 - 2j))
    assert_array_equal(read_array(tmp_path / "a.txt"), SPECTRA * (1 - 2j))


def test_an_accent_typed_in_two_ways_is_one_class(tmp_path):
    assert set(read(tmp_path, "a,label\n1,caf\u00e9\n2,cafe\u0301\n").labels) == {"café"}


def test_a_no_break_space_does_not_split_a_class(tmp_path):
    assert set(read(tmp_path, "a,class\n1,big dog\n2,big\xa0dog").labels) == {"big dog"}


def test_one_column_with_decimal_commas_is_not_two(tmp_path):
    assert read(tmp_path, "pose\n1,5\n2,05\n").X.tolist() == [[1.5], [2.05]]


def test_columns_are_labels_or_parameters_and_then_not_part_of_the_signal(tmp_path):
    text = "id,date,digit,pose,a,b\n1,1.5.2024,7,0.5,1,2\n2,2.5.2024,3,1.5,3,4\n"
    found = read(tmp_path, text, labels="digit", parameters="pose")
    assert found.X.tolist() == [[1, 2], [3, 4]] and found.labels.tolist() == [7, 3]
    assert found.parameters.tolist() == [[0.5], [1.5]]
    assert found.description == "2 signals of 2 (2 classes from digit; left out: id, date)"
    assert read(tmp_path, "7,1,2\n3,3,4", labels="column1").labels.tolist() == [7, 3]
    assert read(tmp_path, "a,b,y\n1,2,0\n3,4,1").labels.tolist() == [0, 1]
    assert read(tmp_path, "x,y,z\n1,2,0\n3,4,1").shape == (3,)
    assert read(tmp_path, "1,2,u,ok\n3,4,v,\n" * 2).labels.tolist() == ["u", "v"] * 2
    assert read(tmp_path, "1,2,cat\n3,4,dog").labels.tolist() == ["cat", "dog"]


@pytest.mark.parametrize("labels", [["1", "2", "A"], ["007", "7", "7"], ["none", "NA", "low"]])
def test_labels_that_look_like_numbers_or_gaps_stay_as_they_are(tmp_path, labels):
    text = "label,a,b\n" + "".join(f"{label},1,2\n" for label in labels)
    assert read(tmp_path, text).labels.tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n" + ROWS.replace("8.5", "8.5x"), "line 4, column b: '8.5x' is not a number"),
        (ROWS.replace("-2", "oops"), "line 1, column column2: 'oops'"),
        (ROWS.replace("1.5", "NA"), "line 1.*missing"),
        (ROWS.replace("1.5", ""), "line 1.*missing"),
        (ROWS.replace(",6", ","), "line 2.*missing"),
        (ROWS.replace(",6", ",inf"), "line 2.*infinite"),
        (ROWS.replace(",1234.25", ""), "line 1"),
        ("1,2\n" + ROWS * 3, "line 1"),
        (ROWS * 40 + "1,2,3,4", "line 121 has 4 cells"),
        ("a,b,c\n" + ROWS * 3 + "a,b,c\n" + ROWS, "line 11, column a"),
        ("a,b,c\n1,2,\n3,4,\n5,6,7", "line 2, column c"),
        ("a,b,c\n" + "1,2,\n" * 70 + "5,6,7", "column c"),
        ("a;b\n1,5;2\n3;4.5", "line 3.*decimal mark here is a comma"),
        ("1\t2\n3\t1,234", "line 2: in '1,234', ',' could mark decimals or thousands"),
        ("1;2\n3;1.234", "could mark decimals or thousands"),
        ("0,1,cat\n4,3,dog", "could be a header or a signal"),
        ("tree,400,410,420,430\noak,1,5,2,2\nelm,3,1,4,4", "could be a header or a signal"),
        ("1,2,3,4,5,6,7,8\n" + "0.5," * 8, r"line 1 \(1, 2, 3, 4, \.\.\.\) could be a header"),
        ("0,1\n96,240\n3,8", "could be a header or a signal"),
        ("0,1,2\n5,3,8\n1,1,2", "could be a header or a signal"),
        ("a,b,c\n1,2,5%\n3,4,7%", "column c holds numbers with units"),
        ("a,b\n1,2.5\n3,4.5-\n5,1.5-\n", "column b holds numbers with units or marks"),
        ("a,b\n1,2.5\n3,<0.1\n5,<0.1\n", "column b holds numbers with units or marks"),
        ("k,a,b\nu,1,2\nv,3,4\nTotal,4,6", "summary"),
        ("a,b,class\n1,2,u\n3,4,\n", "no label for signal 2"),
        ("a,b,class\n1,2,0\n3,4,NA\n", "no label for signal 2"),
        ("a,b,c\n", "no column of numbers|no rows"),
        ("\n\n", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("style", [",.", ";,", "\t.", " ."])
def test_a_long_table_is_read_exactly(tmp_path, style, labelled):
    rng = np.random.default_rng(0)
    array = rng.standard_normal((50, 4)) * 10.0 ** rng.integers(-300, 300, (50, 4))
    frame, labels = pd.DataFrame(array).add_prefix("x"), rng.choice(["a, b", "07"], 50)
    if labelled:
        frame.insert(2, "label", labels)
    frame.to_csv(tmp_path / "a.csv", sep=style[0], decimal=style[1], index=False)
    found = read_signals(tmp_path / "a.csv")
    assert_array_equal(found.X, array)
    assert_array_equal(found.labels, labels if labelled else None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,2\n3,4,5,6\n", "line 122 has 4 cells"),
        ("1,True,3\n", "'True' is not a number"),
        ("1,2024-01-02,3\n", "is not a number"),
        ("1,1e999,3\n", "line 121"),
        ('1,"2,3\n', "line 121"),
        ("1,2e,3\n", "is not a number"),
        ("1,.,3\n", "is not a number"),
    ],
)
def test_a_late_fault_is_found_though_the_cells_add_up(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, ROWS * 40 + rows)
