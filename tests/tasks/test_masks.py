import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cssim
from cssim.tasks.masks import mask_pictures


def test_chosen_samples_are_found_under_any_mixing():
    Phi = np.random.default_rng(0).normal(size=(3, 3)) @ np.eye(12)[[1, 5, 10]]
    [picture] = mask_pictures(Phi, (3, 4), False)
    assert picture.title == "Chosen samples"
    assert np.argwhere(picture.rows[""][0]).tolist() == [[0, 1], [1, 1], [2, 2]]


@pytest.mark.parametrize("complex_signals", [False, True])
def test_low_frequencies_are_drawn_in_the_middle(complex_signals):
    operator = cssim.LowFrequency(9, "fourier", (8, 8)).operator(64, complex_signals)
    [picture] = mask_pictures(operator, (8, 8), complex_signals)
    assert_array_equal(picture.rows[""][0], np.pad(np.ones((3, 3)), (3, 2)))


def test_a_study_draws_masks_only_of_designs_that_have_one():
    study = {"signal": "disk", "train": 40, "task": "distortion", "measurements": [6], "trials": 20}
    results = cssim.run(study | {"sensing": ["qr_pivots", "low_frequency", "pca", "gaussian"]})
    titles = [picture.title for pictures in results.pictures.values() for picture in pictures]
    chosen = sorted(title.split(",")[0] for title in titles if title.startswith("Chosen"))
    assert chosen == ["Chosen cosines", "Chosen samples"]
