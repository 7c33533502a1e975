import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import cssim
from cssim.sensing.coherence import objectives
from cssim.sensing.coherence.atom_space import AtomSpace
from cssim.sensing.coherence.descent import descend
from cssim.sensing.coherence.objectives import MeanModulus, NormAndNoise, PowerNorm
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.gaussian import GaussianAtoms
from cssim.signals.dictionaries.wavelet import Wavelet
from cssim.signals.sparse import Sparse

ELAD = GaussianAtoms(80, 120)


def rng(seed=0):
    return np.random.default_rng(seed)


def gram(A):
    U = A / np.linalg.norm(A, axis=0)
    return U.conj().T @ U


def measured(Phi, atoms):
    return cssim.coherence(Phi @ atoms.T)


def omp_failure_rate(Phi, dictionary):
    signals = Sparse(dictionary, 4).draw(20000, rng())
    coef = cssim.omp(Phi @ dictionary.atoms.T, signals.X @ Phi.T, sparsity=4).coef
    return np.mean(np.linalg.norm(coef - signals.coef, axis=1) > 1e-4)


@given(M=st.integers(1, 9), K=st.integers(2, 600), complex_valued=st.booleans())
def test_coherence_is_that_of_the_gram_matrix_at_any_scale(M, K, complex_valued):
    A = GaussianAtoms(M, K, K, complex_valued).atoms.T
    pairs = np.abs(gram(A))[np.triu_indices(K, 1)].clip(0, 1)
    found = cssim.coherence(A * np.logspace(-200, 200, K))
    assert (found.mutual, found.average) == pytest.approx((pairs.max(), pairs.mean()))
    assert list(found.histogram) == list(np.histogram(pairs, found.edges)[0])
    assert found.welch_bound <= found.mutual + 1e-12


def test_coherence_agrees_with_scipy_and_meets_welch_for_three_lines_in_the_plane():
    A = rng().normal(size=(5, 30))
    assert cssim.coherence(A).mutual == pytest.approx(np.abs(1 - pdist(A.T, "cosine")).max())
    angles = np.pi * np.arange(3) / 3
    found = cssim.coherence([np.cos(angles), np.sin(angles)])
    assert (found.mutual, found.welch_bound) == pytest.approx((0.5, 0.5))


def test_an_unseen_atom_has_coherence_one():
    found = cssim.coherence([[1, 0, 0], [0, 1, 0]])
    assert (found.mutual, found.average) == pytest.approx((1, 2 / 3))
    assert cssim.coherence(np.zeros((2, 3))).mutual == 1
    with pytest.raises(cssim.InputError, match="at least 2 columns"):
        cssim.coherence([[1], [2]])


@pytest.mark.parametrize("complex_valued", [False, True])
@pytest.mark.parametrize("squarings", [0, 3, None])
def test_objectives_match_their_formulas_across_tiles(monkeypatch, squarings, complex_valued):
    monkeypatch.setattr(objectives, "_STRIP_ENTRIES", 1)
    space = AtomSpace(GaussianAtoms(12, 150, 0, complex_valued).atoms)
    W, step = 2 * space.random(6, rng()), 1e-6 * space.random(6, rng(1))

    def formula(W):
        E = space.basis @ W
        g, s = np.abs(gram(E.T) - np.eye(150)), np.sum(np.abs(E) ** 2, axis=1)
        penalty = 1e-4 * np.mean(s + 1 / (3 * s**3))
        if squarings is None:
            return np.log(np.sum(np.hypot(g, 0.1) + 10 * g**8)) + penalty
        return np.log(np.linalg.norm(g.ravel(), 2 + 2 ** (squarings + 1))) + penalty

    Q = space.basis.astype("F" if complex_valued else "f")
    objective = MeanModulus(Q, 0.1, 1e-4) if squarings is None else PowerNorm(Q, squarings, 1e-4)
    value, gradient = objective(W.astype(Q.dtype))
    assert value == pytest.approx(formula(W), abs=1e-4)
    assert np.vdot(gradient, step).real == pytest.approx(formula(W + step) - formula(W), rel=1e-2)


@pytest.mark.parametrize(
    ("M", "K", "best"),
    [
        (3, 6, 0.447214),
        (3, 8, 0.647589),
        (3, 10, 0.686141),
        (4, 8, 0.414214),
        (4, 12, 0.5),
        (5, 16, 0.447214),
        (6, 16, 0.333333),
    ],
)
def test_descent_finds_the_best_known_line_packings(M, K, best):
    Phi = descend(np.eye(K), M, "mutual", rng())
    assert cssim.coherence(Phi).mutual == pytest.approx(best, rel=0.005)


def test_descent_finds_nine_complex_equiangular_lines_in_three_dimensions():
    Phi = descend(np.eye(9, dtype=complex), 3, "mutual", rng())
    assert cssim.coherence(Phi).mutual == pytest.approx(0.5, rel=0.002)


def test_each_criterion_wins_on_its_own_measure():
    designs = [descend(ELAD.atoms, 24, name, rng()) for name in ("mutual", "average", "recovery")]
    designs += [kind(24).fit(ELAD.atoms).components_ for kind in (cssim.Elad, cssim.Whitening)]
    found = [measured(Phi, ELAD.atoms) for Phi in designs]
    assert found[0].mutual == min(c.mutual for c in found) <= 0.25
    assert found[1].average == min(c.average for c in found) and found[1].mutual < 0.75
    failures = [omp_failure_rate(Phi, ELAD) for Phi in designs[2:]]
    assert failures[0] < 0.55 * min(failures[1:])


def test_elad_fails_at_the_published_rate():
    dictionaries = [GaussianAtoms(80, 120, seed) for seed in range(4)]  # The rate varies with it.
    rates = [omp_failure_rate(cssim.Elad(24).fit(D.atoms).components_, D) for D in dictionaries]
    assert np.mean(rates) == pytest.approx(0.020, rel=0.35)


def test_a_target_stops_the_descent_and_a_start_continues_it():
    atoms = np.vstack([np.eye(64), DCT(64).atoms])
    early = descend(atoms, 28, "mutual", rng(), target=0.3)
    assert 0.27 < measured(early, atoms).mutual <= 0.3
    fewer = descend(atoms, 22, "mutual", rng(), start=early, target=0.3)
    assert fewer.shape == (22, 64) and measured(fewer, atoms).mutual <= 0.3


def test_repeated_and_zero_atoms_do_not_spoil_the_others():
    atoms = np.vstack([np.eye(6), -3 * np.eye(6)[:2], np.zeros(6)])
    Phi = descend(atoms, 3, "mutual", rng())
    assert cssim.coherence(Phi).mutual == pytest.approx(5**-0.5, rel=0.005)


def test_no_atom_is_left_to_drown_in_noise():
    atoms = Wavelet(64, "db2", 2, undecimated=True).atoms
    lengths = np.linalg.norm(descend(atoms, 20, "recovery", rng()) @ atoms.T, axis=0)
    assert lengths.min() > 0.5 and np.mean(lengths**2) == pytest.approx(1)


@pytest.mark.parametrize(
    "atoms", [Wavelet(64, "db2", 2, True).atoms, cssim.FourierBasis(64, 3).atoms]
)
def test_a_coherent_dictionary_gets_no_more_noise_than_from_gaussian_rows(atoms):
    def gain(Phi):
        return np.linalg.norm(Phi) ** 2 * np.mean(np.linalg.norm(Phi @ atoms.T, axis=0) ** -2)

    assert gain(descend(atoms, 32, "recovery", rng())) < gain(cssim.Gaussian(32).draw(64))


@pytest.mark.parametrize(
    "atoms",
    [GaussianAtoms(20, 40).atoms, GaussianAtoms(20, 40, 0, True).atoms, DCT(10, 3).atoms],
    ids=["real", "complex", "coherent"],
)
def test_elad_follows_the_published_iteration(atoms):
    K = len(atoms)
    E = atoms @ cssim.Elad(8, max_iter=1).fit(atoms).components_.T
    for _ in range(20):
        G = gram(E.T).T
        size = np.abs(G) * (1 - np.eye(K))
        t = np.quantile(size[~np.eye(K, dtype=bool)], 0.8)
        G = np.select([size >= t, size >= 0.95 * t], [0.95 * G, 0.95 * t * np.sign(G)], G)
        values, vectors = np.linalg.eigh(G)
        E = atoms @ np.linalg.lstsq(atoms, vectors[:, -8:] * values[-8:] ** 0.5)[0]
    Phi = cssim.Elad(8, max_iter=21).fit(atoms).components_
    assert_allclose(gram(Phi @ atoms.T), gram(E.T), atol=0.01)


@pytest.mark.parametrize("K", [9, 40])
def test_whitening_projects_onto_the_leading_singular_vectors(K):
    atoms = GaussianAtoms(20, K, 0, True).atoms
    A = cssim.Whitening(6).fit(atoms).components_ @ atoms.T
    leading = np.linalg.svd(atoms.T)[2][:6]
    assert_allclose(A.conj().T @ A * 6 / K, leading.conj().T @ leading, atol=1e-10)


def test_whitening_sees_every_atom_of_a_tight_frame():
    Phi = cssim.Whitening(16).fit(np.eye(64)).components_
    assert_allclose(Phi @ Phi.T, 4 * np.eye(16), atol=1e-12)
    assert cssim.coherence(Phi).mutual < 0.9


def test_the_noise_term_and_its_gradient():
    rng = np.random.default_rng(0)
    space = AtomSpace(rng.standard_normal((40, 10)) * 0.7 ** np.arange(10))
    W, step = rng.standard_normal((2, 10, 4)) * [[[1]], [[1e-5]]]

    def log_gain(W):
        power = np.linalg.norm(W / space.singular_values[:, None]) ** 2
        return np.log(power * np.sum(1 / np.sum((space.basis @ W) ** 2, axis=1)))

    Q = space.basis.astype("f")
    both = NormAndNoise(Q, space.singular_values, 0.5, 0.0)(W.astype("f"))
    plain = PowerNorm(Q, 0, 0.0)(W.astype("f"))
    assert both[0] - plain[0] == pytest.approx(log_gain(W) / 2, abs=1e-4)
    change = (log_gain(W + step) - log_gain(W)) / 2
    assert np.vdot(both[1] - plain[1], step) == pytest.approx(change, rel=1e-2)


@pytest.mark.parametrize("kind", ["smooth", "one faint feature"])
def test_a_recovery_design_does_not_amplify_what_the_atoms_barely_use(kind):
    rng = np.random.default_rng(0)
    atoms = cssim.Pulse(width=3).sample(150)
    if kind != "smooth":
        atoms = rng.standard_normal((90, 60)) * np.r_[1e-4, np.ones(59)]
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    X = cssim.Sparse(cssim.Identity(len(atoms)), 2).sample(500) @ atoms
    noise = rng.standard_normal((500, 16)) * np.sqrt(np.mean(X**2) / 100)

    def error(design):
        Phi = design.fit(atoms).components_
        Phi = Phi * 4 / np.linalg.norm(Phi)
        return np.linalg.norm(cssim.omp(Phi @ atoms.T, X @ Phi.T + noise, 2).coef @ atoms - X)

    assert error(cssim.CoherenceNuMax(n_components=16)) < error(cssim.Gaussian(16))
