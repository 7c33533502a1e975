import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cssim
from cssim.signals.base import Samples
from cssim.signals.dataset import Dataset
from cssim.tasks.base import Trials
from cssim.tasks.distortion import SecantDistortion
from cssim.tasks.sensor import Sensor


@given(st.integers(0, 99), st.sampled_from([1e-200, 1, 1e200]), st.sampled_from([0, 1j]))
def test_it_is_the_definition_at_any_scale_and_skips_identical_points(seed, scale, imaginary):
    rng = np.random.default_rng(seed)
    A, B, Phi = rng.standard_normal((3, 5, 7)) + imaginary * rng.standard_normal((3, 5, 7))
    B[0] = A[0]
    trials = Trials(Samples(scale * A), rng, Samples(scale * B))
    found = SecantDistortion().score(Sensor(Dataset(A), Samples(A), Phi), None, trials)[
        "distortion"
    ]
    expected = [abs(np.linalg.norm(Phi @ v / np.linalg.norm(v)) ** 2 - 1) for v in (A - B)[1:]]
    assert np.isnan(found[0]) and found[1:] == pytest.approx(expected)


@pytest.mark.parametrize(("n", "N", "M"), [(9000, 20, 30), (50, 300, 3), (300, 900, 100)])
@pytest.mark.parametrize(("signals", "matrix"), [(0, 0), (0, 1j), (1j, 0)])
def test_many_blocks_and_mixed_types(n, N, M, signals, matrix):
    rng = np.random.default_rng(0)
    A, B = rng.normal(size=(2, n, N)) + signals * rng.normal(size=(2, n, N))
    Phi = rng.normal(size=(M, N)) + matrix * rng.normal(size=(M, N))
    sensor, trials = Sensor(Dataset(A), Samples(A), Phi), Trials(Samples(A), rng, Samples(B))
    lengths = np.linalg.norm((A - B) @ Phi.T, axis=1) / np.linalg.norm(A - B, axis=1)
    found = SecantDistortion().score(sensor, None, trials)["distortion"]
    np.testing.assert_allclose(found, abs(lengths**2 - 1), atol=1e-10)


def test_a_design_given_a_delta_chooses_its_own_rows():
    X = np.random.default_rng(0).standard_normal((60, 3)) @ np.eye(3, 12)
    study = {"signal": X, "sensing": ["pca", "gaussian"], "task": "distortion", "trials": 40}
    results = cssim.run(study | {"draws": 2, "sweep": {"sensing.*.delta": [1e-3]}})
    assert results.table.query("metric == 'rows'")[["sensing", "M"]].values.tolist() == [["pca", 3]]
    assert "even with all N = 12" in results.notes[0] and not results.failures


def test_the_main_job_shows_numax_ahead_at_every_M():
    comparisons = cssim.run("digits").comparisons
    assert len(comparisons) == 18 and set(comparisons.better) == {"NuMax"}
