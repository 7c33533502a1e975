import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cssim
from cssim import Fourier, Gaussian, Hadamard, Orthonormal, Rademacher, SparseRandom

RANDOM = [Gaussian, Rademacher, SparseRandom, Orthonormal, Hadamard, Fourier]
sizes = st.integers(1, 70).flatmap(lambda N: st.tuples(st.integers(1, N), st.just(N)))


@pytest.mark.parametrize("complex_data", [False, True])
@pytest.mark.parametrize("kind", RANDOM)
def test_squared_lengths_are_unbiased_in_every_direction(kind, complex_data):
    draws = np.array([kind(5).draw(12, complex_data, seed) for seed in range(1500)])
    mean_gram = np.einsum("dmi,dmj->ij", draws.conj(), draws) / len(draws)
    assert_allclose(mean_gram, np.eye(12), atol=0.06)


@pytest.mark.parametrize("kind", RANDOM)
def test_draw_is_fit_and_the_seed_decides(kind):
    X = np.ones((2, 21))
    Phi = kind(7, random_state=3).fit(X).components_
    assert Phi.shape == (7, 21) and Phi.dtype == float and Phi.flags.c_contiguous
    assert_array_equal(Phi, kind(7).draw(21, random_state=3))
    assert_array_equal(kind(7).fit(1j * X).components_, kind(7).draw(21, True))
    assert not np.array_equal(Phi, kind(7, random_state=4).draw(21))
    assert not np.array_equal(*(kind(7, random_state=None).draw(21) for _ in range(2)))


@pytest.mark.parametrize("kind", RANDOM)
def test_impossible_sizes_are_refused(kind):
    with pytest.raises(cssim.InputError, match="above the signal length"):
        kind(9).draw(8)
    with pytest.raises(cssim.InputError, match=r"needs 800,000\.0 GB"):
        kind(10**7).draw(10**7)


@pytest.mark.parametrize("kind", [Orthonormal, Fourier])
@given(size=sizes, complex_data=st.booleans(), seed=st.integers(0, 99))
def test_rows_are_orthogonal_for_any_length(kind, size, complex_data, seed):
    M, N = size
    Phi = kind(M, seed).draw(N, complex_data)
    assert np.iscomplexobj(Phi) == complex_data
    assert_allclose(Phi @ Phi.conj().T * M / N, np.eye(M), atol=1e-12)


def test_gaussian_entries_are_normal_in_the_tails_too():
    values = Gaussian(400).draw(2500).ravel() * 20
    assert scipy.stats.kstest(values, "norm").pvalue > 0.01
    for level in (2, 3, 3.7, 4):
        expected = 2 * scipy.stats.norm.sf(level) * values.size
        assert abs((abs(values) > level).sum() - expected) < 4 * expected**0.5


@pytest.mark.parametrize("M", [2, 19])
def test_orthonormal_rows_are_uniform_on_the_sphere(M):
    entries = [Orthonormal(M, seed).draw(20)[0, 0] * (M / 20) ** 0.5 for seed in range(500)]
    assert scipy.stats.kstest(entries, scipy.stats.beta(9.5, 9.5, -1, 2).cdf).pvalue > 0.01


def test_sparse_random_has_its_density():
    Phi = SparseRandom(100, density=0.1).draw(1000)
    assert np.mean(Phi != 0) == pytest.approx(0.1, abs=0.004)
    assert_allclose(abs(Phi[Phi != 0]), 0.1**0.5)
    assert SparseRandom(2, density=1).draw(5).all()
    assert all(SparseRandom(1, seed).draw(2).any() for seed in range(20))
    with pytest.raises(cssim.InputError, match="density"):
        SparseRandom(density=1.5).draw(5)


@pytest.mark.parametrize("N", [1, 2, 4, 8, 16, 32, 256, 1024])
def test_full_hadamard_is_sylvesters_matrix_with_signs(N):
    Phi = Hadamard().draw(N) * N**0.5
    assert_allclose(Phi * Phi[0], scipy.linalg.hadamard(N))


def test_hadamard_rows_stay_distinct_just_above_a_power_of_two():
    assert np.linalg.cond(Hadamard(64).draw(257)) < 4


def test_full_complex_fourier_is_the_dft_with_signs():
    Phi = Fourier().draw(15, True) * 15**0.5
    assert_allclose(Phi * Phi[0], scipy.linalg.dft(15), atol=1e-12)


@pytest.mark.parametrize("N", [9, 10])
def test_full_real_fourier_is_the_cosines_and_sines_with_signs(N):
    waves = scipy.linalg.dft(N)
    rows = np.vstack([waves[: N // 2 + 1].real, waves[N // 2 + 1 :].imag])
    Phi = Fourier().draw(N)
    expected = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    assert_allclose(Phi * np.sign(Phi[0]), expected, atol=1e-12)


def test_a_matrix_formed_in_blocks_is_that_of_its_operator():
    design, x = Hadamard(200), np.cos(np.arange(4096))
    assert_allclose(design.draw(4096) @ x, design.operator(4096) @ x, atol=1e-10)
