import numpy as np
import pytest
import pywt
import scipy.io
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cssim
from cssim.signals.dictionaries.base import MatrixDictionary
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.file import AtomFile
from cssim.signals.dictionaries.fourier import FourierBasis
from cssim.signals.dictionaries.gabor import Gabor
from cssim.signals.dictionaries.gaussian import GaussianAtoms
from cssim.signals.dictionaries.identity import Identity
from cssim.signals.dictionaries.learned import LearnedAtoms
from cssim.signals.dictionaries.union import DictionaryUnion
from cssim.signals.dictionaries.wavelet import Wavelet
from cssim.signals.sparse import Sparse


def normalised(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("K", [9, 18, 23])
def test_cosines_and_exponentials_follow_their_formulas(K):
    k, t = np.ogrid[:K, :9]
    assert_allclose(DCT(9, K / 9).atoms, normalised(np.cos(np.pi * k * (t + 0.5) / K)), atol=1e-13)
    assert_allclose(FourierBasis(9, K / 9).atoms, np.exp(2j * np.pi * k * t / K) / 3, atol=1e-13)


@pytest.mark.parametrize("kind", [DCT, FourierBasis])
def test_two_dimensions_are_the_product_of_the_axes(kind):
    assert_allclose(kind((3, 5), 4).atoms, np.kron(kind(3, 2).atoms, kind(5, 2).atoms), atol=1e-13)


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("name", ["haar", "db2", "db3", "sym8", "coif2"])
@pytest.mark.parametrize("shape", [(64,), (8,), (16, 24)])
def test_wavelet_coefficients_are_pywavelets(name, shape):
    x = np.random.default_rng(0).normal(size=shape)
    expected, _ = pywt.coeffs_to_array(pywt.wavedecn(x, name, "periodization", level=3))
    found = Wavelet(shape, name, levels=3).analyze(x.reshape(1, -1))
    assert_allclose(found.reshape(shape), expected, atol=1e-12)


@given(
    size=st.integers(1, 160) | st.tuples(st.integers(1, 17), st.integers(1, 17)),
    name=st.sampled_from(["haar", "db3", "db4", "coif3"]),
    deepest=st.booleans(),
)
def test_wavelets_are_an_orthonormal_basis_at_any_size(size, name, deepest):
    levels = max(1, int(np.ceil(np.log2(np.max(size))))) if deepest else None
    atoms = Wavelet(size, name, levels).atoms
    assert_allclose(atoms @ atoms.T, np.eye(np.prod(size)), atol=1e-10)


@pytest.mark.parametrize("size", [32, (8, 8)])
def test_undecimated_wavelets_are_every_shift_of_the_basis(size):
    basis, frame = (Wavelet(size, "db2", 2, undecimated).atoms for undecimated in (False, True))
    assert len(frame) == (3 * 32 if size == 32 else 7 * 64)
    assert_allclose((basis @ frame.T).max(axis=1), 1)
    x = np.random.default_rng(0).normal(size=32)
    if size == 32:
        assert_allclose(frame @ x, np.concatenate(pywt.swt(x, "db2", 2, trim_approx=True)))


def test_gabor_atoms_follow_their_formula_and_real_ones_span_the_same():
    t = np.arange(33) - 8
    expected = np.exp(-np.pi * t**2 / 32 + 2j * np.pi * 3 * t / 8)
    atoms = Gabor(33, 8, 4, complex_valued=True).atoms
    assert_allclose(atoms[2 * 8 + 3], expected / np.linalg.norm(expected), atol=1e-14)
    for size in (33, (6, 7)):
        real = Gabor(size).atoms
        assert real.dtype == float and real.shape == Gabor(size, complex_valued=True).atoms.shape
        assert np.linalg.cond(real) < 5


def test_union_of_spikes_and_exponentials_has_the_known_coherence():
    union = DictionaryUnion([Identity(16), FourierBasis(16)])
    assert_allclose(union.atoms, np.vstack([np.eye(16), scipy.linalg.dft(16).conj() / 4]))
    assert cssim.coherence(union.atoms.T).mutual == pytest.approx(0.25)


def test_gaussian_atoms_are_unrelated_to_a_gaussian_design_of_the_same_seed():
    atoms, Phi = GaussianAtoms(80, 120).atoms, cssim.Gaussian(20).draw(80)
    assert np.abs(normalised(Phi) @ atoms.T).max() < 0.6
    assert_array_equal(atoms, GaussianAtoms(80, 120).atoms)


def test_learning_finds_the_atoms_that_made_the_signals():
    truth = GaussianAtoms(32, 12)
    learned = LearnedAtoms(Sparse(truth, 2), 20, n_train=1000, epochs=10)
    assert np.median(np.abs(truth.atoms @ learned.atoms.T).max(axis=1)) > 0.99


def test_atoms_come_from_the_columns_of_a_matlab_file(tmp_path):
    D = np.random.default_rng(0).normal(size=(5, 9))
    scipy.io.savemat(tmp_path / "d.mat", {"D": D * 1e-200})
    assert_allclose(AtomFile(tmp_path / "d.mat", samples_axis=1).atoms, normalised(D.T))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DCT(0), "size"),
        (lambda: DCT((2, 2, 2)), "height and a width"),
        (lambda: DCT(8, 0.5), "redundancy"),
        (lambda: Wavelet(16, "bior2.2"), "orthogonal"),
        (lambda: Wavelet(16, levels=5), "at most 4"),
        (lambda: Gabor(16, 4, 5), "gaps"),
        (lambda: Gabor((2000, 2000)), "GB"),
        (lambda: Wavelet((2048, 2048)).atoms, "GB"),
        (lambda: DictionaryUnion([DCT(8), DCT(9)]), "one size"),
        (lambda: MatrixDictionary([[1, 0], [0, 0]]), "atom 1 is zero"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(cssim.InputError, match=message):
        build()


def test_a_dictionary_and_its_atoms_stand_for_each_other():
    cosines = cssim.DCT(8, redundancy=2)
    designs = [cssim.Whitening(4).fit(given).components_ for given in (cosines, cosines.atoms)]
    assert np.array_equal(*designs)
    assert np.allclose(cssim.DictionaryUnion([np.eye(8), cosines]).atoms[8:], cosines.atoms)


def test_an_image_dictionary_with_its_sides_swapped_is_refused():
    with pytest.raises(cssim.InputError, match=r"give it size \[4, 6\]"):
        cssim.Patches((4, 6), dictionary=cssim.DCT((6, 4)))
    with pytest.raises(cssim.InputError, match="4 x 6, 6 x 4"):
        cssim.DictionaryUnion([cssim.DCT((4, 6)), cssim.DCT((6, 4))])
