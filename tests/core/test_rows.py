import numpy as np
import pytest

from cssim.core import rows
from cssim.core.rows import equal_rows, parallel_rows, row_digests


def first_occurrences(picks):
    return [list(picks).index(pick) for pick in picks]


@pytest.mark.parametrize("dtype", [float, np.float32, complex, int, np.uint8, bool])
def test_equal_rows_agree_with_comparing_every_pair(dtype):
    X = np.random.default_rng(0).integers(0, 3, (300, 5)).astype(dtype)
    expected = (X[:, None] == X).all(axis=2).argmax(axis=1)
    assert np.array_equal(equal_rows(X), expected)
    assert np.array_equal(equal_rows(np.asfortranarray(X)), expected)


def test_equal_rows_are_exact_whatever_their_hashes(monkeypatch):
    X = np.array([[1, 0.0], [1 + 2e-16, 0], [1, -0.0], [1 + 2e-16, 0], [1, 1e-300]])
    assert equal_rows(X).tolist() == [0, 1, 0, 1, 4]
    assert np.signbit(X[2, 1])
    monkeypatch.setattr(rows, "_hash", lambda block, weights: 0)
    assert equal_rows(X).tolist() == [0, 1, 0, 1, 4]


@pytest.mark.parametrize("N", [2, 3, 200])
@pytest.mark.parametrize("unit", [1, 1j])
def test_multiples_of_a_row_are_parallel_to_its_first_occurrence(N, unit):
    rng = np.random.default_rng(N)
    directions = rng.normal(size=(40, N)) + unit * rng.normal(size=(40, N))
    directions[7] = 0
    picks = rng.integers(0, 40, 400)
    factors = (rng.normal(size=400) + unit) * 10.0 ** rng.integers(-200, 200, 400)
    assert parallel_rows(directions[picks] * factors[:, None]).tolist() == first_occurrences(picks)


def test_rows_at_small_angles_are_not_parallel():
    angles = np.arange(20_000) * 1e-5
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    assert np.array_equal(parallel_rows(X), np.arange(len(X)))


def test_copies_in_other_types_have_the_same_digest():
    rng = np.random.default_rng(0)
    pulses = np.exp(-((np.arange(40) - rng.uniform(0, 40, (50, 1))) ** 2))  # tails below 1e-45
    signs = rng.choice([-1, 1], pulses.shape)
    for X in (pulses * signs, pulses * (signs + 1j)):
        single = X.astype(np.complex64 if np.iscomplexobj(X) else np.float32)
        for copy in (single, X.astype(complex), np.asfortranarray(X)):
            assert np.array_equal(row_digests(copy), row_digests(X))
    counts = rng.integers(0, 256, (50, 9))
    assert np.array_equal(row_digests(counts.astype(np.uint8)), row_digests(counts * 1.0))


def test_different_rows_have_different_digests_in_any_units():
    signs = 1.0 - 2 * (np.arange(2**12)[:, None] >> np.arange(12) & 1)
    X = np.vstack([signs * unit for unit in (1, 2, 1j, 1e-300, 2e-300, 1e-300j, 1e300, 2e300)])
    assert len(np.unique(row_digests(X))) == len(X)


def test_digests_never_change():
    X = np.array([[0, 0, 0], [1, -2, 0.1], [1j, 2, 3], [1e-200, 0, 3e-200]])
    assert row_digests(X).tolist() == [
        9518789488890913439,
        16415033283418230906,
        8101331153757297375,
        789100491177620149,
    ]
