import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cssim import InputError
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.fourier import FourierBasis
from cssim.signals.dictionaries.identity import Identity
from cssim.signals.patches import Patches
from cssim.signals.sparse import Compressible, Sparse

dictionaries = st.sampled_from([Identity(24), DCT((3, 4), 4), FourierBasis(24)])


@given(dictionary=dictionaries, k=st.integers(1, 24), complex_valued=st.booleans())
def test_sparse_signals_are_their_coefficients_times_the_atoms(dictionary, k, complex_valued):
    drawn = Sparse(dictionary, k, "signs", complex_valued).draw(7, np.random.default_rng(k))
    assert_array_equal(np.count_nonzero(drawn.coef, axis=1), k)
    assert_allclose(abs(drawn.coef[drawn.coef != 0]), 1)
    assert np.iscomplexobj(drawn.X) == (complex_valued or dictionary.dtype is complex)
    assert_allclose(drawn.X, drawn.coef @ dictionary.atoms, atol=1e-12)


@pytest.mark.parametrize("complex_valued", [False, True])
def test_supports_are_uniform_and_coefficients_have_unit_variance(complex_valued):
    X = Sparse(Identity(6), 3, complex_valued=complex_valued).sample(20000)
    _, counts = np.unique(X != 0, axis=0, return_counts=True)
    assert len(counts) == 20 and scipy.stats.chisquare(counts).pvalue > 0.01
    assert np.mean(abs(X[X != 0]) ** 2) == pytest.approx(1, abs=0.02)


def test_sparsity_above_the_number_of_atoms_is_refused_before_any_work():
    with pytest.raises(InputError, match="above the number of atoms"):
        Sparse(Identity(8), 9)


@given(dictionary=dictionaries, decay=st.floats(0.1, 4))
def test_compressible_coefficients_follow_the_power_law(dictionary, decay):
    drawn = Compressible(dictionary, decay).draw(3, np.random.default_rng(0))
    law = np.arange(dictionary.n_atoms, 0.0, -1) ** -decay
    assert_allclose(np.sort(abs(drawn.coef)), np.tile(law, (3, 1)))
    assert_allclose(drawn.X, drawn.coef @ dictionary.atoms, atol=1e-12)


def test_every_order_and_sign_is_equally_likely():
    _, counts = np.unique(Compressible(Identity(3)).sample(20000), axis=0, return_counts=True)
    assert len(counts) == 48 and scipy.stats.chisquare(counts).pvalue > 0.01


def test_patches_tile_an_image_without_overlap(tmp_path):
    pixels = np.arange(1, 71, dtype=np.uint8).reshape(7, 10)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    model = Patches((3, 4), tmp_path)
    assert model.shape == model.dictionary.shape == (3, 4) and len(model.population) == 4
    assert_allclose(model.population.X[3], pixels[3:6, 4:8].ravel() / 255)
    centred = Patches(2, tmp_path / "a.png", stride=1, remove_mean=True).population.X
    assert len(centred) == 4 * 9 and abs(centred.sum(axis=1)).max() < 1e-14
    with pytest.raises(InputError, match="no image of at least 8 x 8"):
        Patches(8, tmp_path)
    with pytest.raises(InputError, match=r"give it size \[3, 3\]"):
        Patches(3, tmp_path, DCT(3))


def test_bundled_patches_are_compressible():
    model = Patches()
    energy = np.sort(model.dictionary.analyze(model.sample(500)) ** 2)
    assert energy[:, -8:].sum() > 0.99 * energy.sum()
