import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cssim.core.codec import decode, encode


@dataclass
class Pair:
    left: object
    right: object


def there_and_back(value, classes=(Pair,)):
    arrays = {}
    text = json.dumps(encode(value, arrays))
    return decode(json.loads(text), arrays.get, classes)


PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    PLAIN | st.complex_numbers(allow_nan=False) | st.just(Path("a/b")),
    lambda parts: (
        st.lists(parts)
        | st.tuples(parts, parts)
        | st.dictionaries(PLAIN, parts)
        | st.builds(Pair, parts, parts)
    ),
    max_leaves=8,
)


@given(VALUES)
def test_values_come_back_as_they_were(value):
    assert there_and_back(value) == value


def test_arrays_keep_their_type_and_shape():
    arrays = [np.eye(2, dtype="f4"), np.array(["oak", "elm"]), np.array([1, None]), np.ones((0, 3))]
    for before, after in zip(arrays, there_and_back(arrays), strict=True):
        np.testing.assert_array_equal(after, before, strict=True)


def test_only_the_classes_that_the_caller_names_are_built():
    assert there_and_back([Pair(1, len)], classes=()) == [SimpleNamespace(left=1, right=None)]


def test_a_caller_adds_its_own_tag():
    data = encode([{1, 2}], {}, lambda v: {"set": sorted(v)} if isinstance(v, set) else None)
    assert data == [{"set": [1, 2]}]
    assert decode(data, {}.get, own_tags={"set": set}) == [{1, 2}]
