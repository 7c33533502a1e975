import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import cssim
from cssim import Dataset, InputError
from cssim.signals.file import DataFile
from cssim.signals.matching import match_test_set

X = np.random.default_rng(0).random((12, 6))
FRAME = pd.DataFrame(X, columns=["red", "green", "blue", "400", "x", "X"])


@pytest.fixture
def table(tmp_path):
    def save_and_read(frame, **options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return DataFile(tmp_path / "a.csv", **options)

    return save_and_read


def test_flat_rows_take_a_shape_and_an_offset(table):
    model = table(FRAME, shape=[2, 3], offset=0)
    assert model.shape == (2, 3) and model.offset == 0 and table(FRAME).offset is None
    assert_array_equal(model.population.X, X)
    with pytest.raises(InputError, match="shape 2 x 2 has 4 entries, but it holds 12 signals of 6"):
        table(FRAME, shape=[2, 2])
    with pytest.raises(InputError, match="shape"):
        table(FRAME, shape=[-2, -3])


def test_test_columns_are_matched_by_name(table):
    train = table(FRAME)
    shuffled = FRAME.iloc[:, ::-1].rename(columns={"red": "Red", "400": "400.0"}).assign(more=0.5)
    test = table(shuffled)
    matched = match_test_set(train, test)
    assert_array_equal(matched.population.X, X)
    assert matched.shape == (6,) and test.shape == (7,)
    for same in (table(FRAME), table(pd.DataFrame(X).add_prefix("V")), Dataset(X)):
        assert match_test_set(train, same) is same
    with pytest.raises(InputError, match="lacks columns of the training signals: blue"):
        match_test_set(train, table(FRAME.rename(columns={"blue": "cyan"})))


def test_folders_named_by_numbers_match_numeric_labels(tmp_path):
    for k in range(12):
        (tmp_path / str(k)).mkdir()
        Image.new("L", (3, 2), k).save(tmp_path / str(k) / "a.png")
    matched = match_test_set(Dataset(X, np.arange(12)), DataFile(tmp_path))
    assert_array_equal(matched.population.labels, np.arange(12), strict=True)


@pytest.mark.parametrize(
    ("known", "given"),
    [
        (["1", "10"], [1.0, 10.0]),
        ([1, 10], ["01", "10.0"]),
        (["oak", "elm"], ["Oak.", "ELM"]),
        (["oak", "elm"], [b"oak", b"elm"]),
        ([False, True], ["FALSE", "TRUE"]),
        (["007", "7"], ["007", "7"]),
    ],
)
def test_test_labels_are_matched_by_value(known, given):
    matched = match_test_set(Dataset(X, known * 6), Dataset(X, given * 6))
    assert matched.population.labels.tolist() == known * 6


@pytest.mark.parametrize(
    ("known", "given"),
    [([0, 1], ["oak", "elm"]), (["a", "b"], ["A", "b"]), (["07", "007"], [7, 7])],
)
def test_classes_without_one_counterpart_are_refused_where_they_matter(known, given):
    train = Dataset(X, known * 6)
    test = Dataset(X, given * 6)
    with pytest.raises(InputError, match="classes that the training signals lack"):
        match_test_set(train, test)
    assert match_test_set(train, test, labels=False) is test


def test_text_labels_match_the_numbered_classes_of_an_endless_model():
    train = cssim.Union([cssim.Disk(size=16), cssim.Square(size=16)])
    pictures = train.sample(4)
    matched = match_test_set(train, Dataset(pictures, ["0", "1", "1", "0"]))
    assert matched.population.labels.tolist() == [0, 1, 1, 0]
    assert match_test_set(train, train) is train
    labelled = match_test_set(Dataset(pictures, ["0", "1", "1", "0"]), train)
    assert set(labelled.draw(9, np.random.default_rng(0)).labels) == {"0", "1"}


def test_the_members_of_a_union_are_matched_by_name(table):
    backwards = FRAME.iloc[:, ::-1]
    assert_array_equal(cssim.Union([table(FRAME), table(backwards)]).population.X, [*X, *X])
    test = cssim.Union([table(backwards), table(backwards)])
    assert_array_equal(match_test_set(table(FRAME), test).population.X, [*X, *X])
