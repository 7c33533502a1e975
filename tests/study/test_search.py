"""The search for M, on curves whose answer is known."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cssim.study.estimates.curve import Curve
from cssim.study.estimates.intervals import Interval
from cssim.study.estimates.standings import FIXED, ITERATIVE, LEARNED, RANDOM
from cssim.study.execution.search import find, race
from cssim.tasks.base import Metric

ERROR = Metric("error")
SUCCESS = Metric("success", "rate", higher_is_better=True)


def follow(search, truths, width=0.0):
    """Answer each probe from a function of M, which gives None for an M that it refuses."""
    for probes in search:
        for curve, M in probes:
            assert curve.fewest <= M <= curve.most
            assert not curve.was_tried(M)
            value = truths[curve](M)
            if value is None:
                curve.refused.add(M)
            else:
                curve.scores[M] = Interval(value, value * (1 - width), value * (1 + width), 100)


def searched(truth, target, most, metric=ERROR, width=0.0, fewest=1):
    curve = Curve(metric, target, fewest, most)
    follow(find(curve), {curve: truth}, width)
    return curve


@given(st.integers(1, 5000), st.floats(0.2, 4), st.integers(1, 3))
def test_a_power_law_is_solved_exactly_in_few_steps(answer, power, fewest):
    curve = searched(lambda M: (M / answer) ** -power, 1.0, 5000, fewest=fewest)
    assert curve.needed() == max(answer, fewest)
    assert len(curve.scores) <= math.log2(answer) + 5


@given(st.integers(1, 10**6), st.sampled_from([0.01, 0.5, 0.99]))
def test_a_sharp_transition_takes_logarithmically_many_steps(answer, target):
    success = searched(lambda M: float(answer <= M), target, 10**6, SUCCESS)
    error = searched(lambda M: 1e-30 if answer <= M else 1.0, target, 10**6)
    for curve in (success, error):
        assert curve.rows_needed() == (answer, answer, answer)
        assert len(curve.scores) <= 4 * math.log2(answer) + 6


def test_noisy_curves_are_refined_only_as_far_as_their_trials_can_tell():
    curve = searched(lambda M: 1000 / M, 1.0, 10**5, width=0.2)
    M, low, high = curve.rows_needed()
    assert 1000 <= M <= 1050
    # The intervals hold the target from 800 to 1,200 rows.
    assert 700 <= low <= 800
    assert 1200 <= high <= 1350
    assert len(curve.scores) < 20


def test_a_floor_above_the_target_is_followed_to_the_most_rows():
    curve = searched(lambda M: 0.2 + 1 / M, 0.1, 700)
    M, low, high = curve.rows_needed()
    assert math.isnan(M)
    assert (low, high) == (701, math.inf)
    assert len(curve.scores) < 9


@given(st.integers(1, 100))
def test_a_design_that_refuses_large_M_is_searched_up_to_its_limit(limit):
    curve = searched(lambda M: limit / M if limit >= M else None, 1.0, 1000)
    assert curve.needed() == limit


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 3), st.floats(0.5, 2)), min_size=1))
def test_a_race_finds_the_best_of_each_complexity(entrants):
    truths = {
        Curve(ERROR, 1.0, 1, 300, complexity): lambda M, a=answer, p=power: (M / a) ** -p
        for answer, complexity, power in entrants
    }
    follow(race(list(truths)), truths)
    for rank in {complexity for _, complexity, _ in entrants}:
        found = [curve.needed() for curve in truths if curve.complexity <= rank]
        assert min(filter(None, found)) == min(M for M, each, _ in entrants if each <= rank)


def test_a_costly_design_that_cannot_win_is_tried_once():
    answers = {RANDOM: 80, FIXED: 40, LEARNED: 20, ITERATIVE: 30}
    truths = {Curve(ERROR, 1.0, 1, 500, rank): lambda M, a=a: a / M for rank, a in answers.items()}
    follow(race(list(truths)), truths, width=0.02)
    assert list(list(truths)[-1].scores) == [20]


def test_designs_that_tie_all_get_a_lower_end():
    truths = {Curve(ERROR, 1.0, 1, 500, ITERATIVE): lambda M, a=a: a / M for a in (19.5, 20, 21)}
    truths[Curve(ERROR, 1.0, 1, 500, LEARNED)] = lambda M: 20 / M
    follow(race(list(truths)), truths, width=0.2)
    assert all(9 <= curve.rows_needed()[1] <= 17 for curve in truths)


def test_a_design_that_overfits_is_tried_with_fewer_rows_too():
    simple = Curve(ERROR, 1.0, 1, 500, LEARNED)
    overfits = Curve(ERROR, 1.0, 1, 500, ITERATIVE)
    truths = {simple: lambda M: 60 / M, overfits: lambda M: 1.05 if M > 20 else 7 / M}
    follow(race(list(truths)), truths, width=0.1)
    assert overfits.needed() == 7


@pytest.mark.parametrize(("complexity", "reaches_the_limit"), [(LEARNED, True), (ITERATIVE, False)])
def test_only_costly_designs_give_up_on_a_floor(complexity, reaches_the_limit):
    curve = Curve(ERROR, 0.1, 1, 1000, complexity)
    follow(race([curve]), {curve: lambda M: 0.2 + np.exp(-M / 4)})
    assert (1000 in curve.scores) == reaches_the_limit


def test_long_signals_end_a_race_on_a_floor_but_not_before_a_transition():
    floor = Curve(ERROR, 0.1, 1, 10**6, RANDOM)
    follow(race([floor]), {floor: lambda M: 0.2 + 1 / M})
    assert 1024 <= max(floor.scores) <= 4096
    sparse = Curve(ERROR, 0.1, 1, 10**6, RANDOM)
    follow(race([sparse]), {sparse: lambda M: 1 - M / 10**6 if M < 50_000 else 0.0})
    assert sparse.needed() == 50_000
