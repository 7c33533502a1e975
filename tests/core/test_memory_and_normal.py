import numpy as np
from numpy.testing import assert_allclose

from cssim.core.normal import normal


def test_normal_numbers_are_numpys_and_advance_the_generator():
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    assert_allclose(normal(ours, (100, 500), 3), 3 * theirs.standard_normal((100, 500)))
    parts = theirs.standard_normal((7, 2)) / 2**0.5
    assert_allclose(normal(ours, (7,), circular=True), parts @ [1, 1j])
