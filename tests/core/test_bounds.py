import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from numpy.typing import ArrayLike

from cssim.cli.json_schema import json_schema
from cssim.core.bounds import (
    Bounds,
    Count,
    Finite,
    NonNegative,
    Positive,
    Share,
    check,
    check_parameters,
    checked,
)
from cssim.core.errors import InputError
from cssim.study.scenario.validate import Reader
from cssim.study.scenario.yaml_tree import read_text

UpToOne = Annotated[float, Bounds(gt=0, le=1)]


@checked
@dataclass(frozen=True)
class Filter:
    taps: Count = 3
    gain: UpToOne | None = None
    shape: Count | tuple[Count, ...] = 1
    pairs: Literal["all", "near"] | ArrayLike = "all"


@pytest.mark.parametrize(
    ("annotation", "value", "words"),
    [
        (Count, 0, "a whole number of at least 1, not 0"),
        (Count, 2.0, "a whole number of at least 1, not 2.0"),
        (Count, True, "not True"),
        (Count, None, "not None"),
        (Count | None, "3", "not '3'"),
        (Count | None, [3], "not [3]"),
        (Positive, np.float64(0), "a number above 0, not 0.0"),
        (NonNegative, math.inf, "a number of at least 0, not inf"),
        (Finite, math.nan, "a finite number, not nan"),
        (Positive, 10**400, "a number above 0"),
        (Share, 1, "a number in (0, 1), not 1"),
        (Share, 0.5j, "not 0.5j"),
        (Literal["a", "b"], np.ones(2), "one of 'a', 'b', not array"),
        (Literal["auto"] | Count, "many", "one of 'auto' or a whole number of at least 1"),
        (Literal["all"] | ArrayLike, "any", "one of 'all', not 'any'"),
        (Count | tuple[Count, Count], (4, 0), "each of x must be a whole number"),
    ],
)
def test_bad_values_are_named(annotation, value, words):
    with pytest.raises(InputError, match="x must be") as caught:
        check(value, "x", annotation)
    assert words in str(caught.value)


def test_good_values_come_back_as_plain_numbers():
    made = Filter(np.int64(2), 1, shape=(2, 3), pairs=np.eye(2))
    assert type(made.taps) is int
    assert type(made.gain) is float
    assert made.shape == (2, 3)
    assert check(10**30, "n", Count) == 10**30


def test_an_estimator_is_checked_when_asked_and_not_when_made():
    class Estimator:
        def __init__(self, delta: "Share | None" = None):
            self.delta = delta

    check_parameters(Estimator(0.5))
    bad = Estimator(2)
    with pytest.raises(InputError, match=r"delta must be a number in \(0, 1\), not 2"):
        check_parameters(bad)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(["taps", "gain"]), st.integers(-2, 3) | st.sampled_from([-0.5, 0.5, 1.5]))
def test_python_yaml_and_the_schema_allow_the_same_values(key, value):
    schema = json_schema({"task": {"filter": Filter}})["$defs"]["task"]
    allowed = value == int(value) >= 1 if key == "taps" else 0 < value <= 1
    assert Draft202012Validator(schema).is_valid({"kind": "filter", key: value}) == allowed
    node = read_text(f"{key}: {value}", "s.yaml")[0]
    if allowed:
        assert Reader({}).read(node, Filter, "task") == Filter(**{key: value})
        return
    with pytest.raises(InputError) as from_python:
        Filter(**{key: value})
    with pytest.raises(InputError) as from_yaml:
        Reader({}).read(node, Filter, "task")
    assert str(from_yaml.value) == f"s.yaml: task: {from_python.value}"
