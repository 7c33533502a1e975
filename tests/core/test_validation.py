import numpy as np
import pandas as pd
import pytest

from cssim import Disk, Gaussian, InputError, distortion
from cssim.core.validation import as_labels, as_rows, make_rng


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ma.masked_greater([[1.0, 9e36]], 2), "masked"),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Float64"), "NAType|NaN"),
        ("digits.npy", "read_array"),
        (None, "not None"),
        (Disk(), r"sample\(n\)"),
        ([[1, 2], [3]], "rectangular"),
    ],
)
def test_what_is_not_an_array_of_numbers_gets_a_message(values, message):
    with pytest.raises(InputError, match=message):
        as_rows(values)


@pytest.mark.parametrize(
    "labels", [["a", np.nan], ["a", None], [1, np.nan], pd.Series(["a", pd.NA], dtype="string")]
)
def test_a_missing_label_is_never_a_class(labels):
    with pytest.raises(InputError, match=r"NaN|lacks some"):
        as_labels(labels, 2)


def test_a_random_matrix_is_not_the_users_data_of_the_same_seed():
    X = np.random.default_rng(0).normal(size=(30, 2000))
    assert distortion(Gaussian(64).fit(X), X).worst < 0.9


@pytest.mark.parametrize("seed", [0, 1, 2**40])
def test_each_purpose_has_a_stream_of_its_own(seed):
    users = [np.random.default_rng(seed), *np.random.default_rng(seed).spawn(20)]
    ours = [make_rng(seed, purpose) for purpose in ("matrix", "signals", "noise", "split")]
    draws = np.concatenate([rng.random(100) for rng in users + ours])
    assert len(np.unique(draws)) == len(draws)
    assert (
        make_rng(seed, "noise").random() == make_rng(np.random.SeedSequence(seed), "noise").random()
    )


@pytest.mark.parametrize("convert", [np.asarray, list, np.float32, lambda y: y.astype(object)])
@pytest.mark.parametrize("decimals", [1, 15])
def test_a_continuous_quantity_is_never_taken_for_classes(convert, decimals):
    y = np.random.default_rng(0).normal(size=500).round(decimals)
    with pytest.raises(InputError, match="looks continuous"):
        as_labels(convert(y), 500)


@pytest.mark.parametrize("labels", [[0.5, 1.5], [0.5, 1.0, 1.5] * 2, np.arange(50.0)])
def test_whole_numbers_and_a_few_repeated_fractions_are_classes(labels):
    classes, index = as_labels(labels, len(labels))
    np.testing.assert_array_equal(classes[index], labels)
