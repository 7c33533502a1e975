"""Design files with a decoder of format 1 keep giving the answers that they gave when written.

Each file in decoder_format_1/ was left by `cssim.recommend`. Its entries ``probe`` and ``answers``
were added afterwards, and hold some measurements and what they were decoded to.
"""

from pathlib import Path

import numpy as np
import pytest

import cssim

FOLDER = Path(__file__).with_name("decoder_format_1")


@pytest.mark.parametrize("name", ["mixture", "lmmse", "omp", "classes", "gmlc", "neighbours"])
def test_a_frozen_decoder_gives_its_answers(name):
    path = FOLDER / f"{name}.npz"
    with np.load(path) as file:
        probe = file["probe"]
        expected = file["answers"]
    found = cssim.Decoder.load(path).decode(probe)
    if expected.dtype.kind == "f":
        assert np.allclose(found, expected, atol=1e-3)
    else:
        assert np.array_equal(found, expected)
