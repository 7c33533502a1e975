"""What every registered designer owes: scikit-learn's contract, files, and symmetries."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import cssim
from cssim.study.scenario.catalogue import load_catalogue

# A saved matrix has one width, and an adapter needs something to adapt: each has its own tests.
# So has ordered Hadamard, which takes only lengths that are powers of two.
DESIGNERS = {
    name: kind
    for name, kind in load_catalogue()["designer"].items()
    if kind.__module__.startswith("cssim.sensing") and name not in ("file", "ordered_hadamard")
}
every_designer = pytest.mark.parametrize("name", DESIGNERS)
and_convex = pytest.mark.parametrize("name", [*DESIGNERS, "convex numax"])
few = settings(max_examples=3)


def make(name, M=4):
    if name == "convex numax":
        return cssim.NuMax(delta=0.3)
    options = {"elad": {"max_iter": 30}, "variance_order": {"basis": "fourier"}}
    options["buildable"] = {"designer": cssim.PCA(), "hardware": "pixels"}
    return DESIGNERS[name](n_components=M, **options.get(name, {}))


def pixels(seed=0, complex_valued=False):
    """Whole numbers, so that every number type holds the same values, with a falling spectrum."""
    rng = np.random.default_rng(seed)
    parts = rng.integers(0, 255 * 0.8 ** np.arange(9), (2, 30, 9)).astype(float)
    return parts[0] + 1j * parts[1] if complex_valued else parts[0]


def centred(seed, complex_valued):
    X = pixels(seed, complex_valued)
    return X - X.mean(axis=0)


def form(design):
    """Return the quadratic form, which is all that a design's rows stand for."""
    return design.components_.conj().T @ design.components_


def assert_alike(found, expected, X):
    """Compare the forms, or only the quality where a descent has many equally good ends."""
    if found.learns_from == "atoms" and not isinstance(found, cssim.Whitening):
        a, b = (cssim.coherence(design.components_ @ X.T).average for design in (found, expected))
        assert a == pytest.approx(b, rel=0.03)
    else:
        assert np.linalg.norm(form(found) - form(expected)) <= 0.02 * np.linalg.norm(form(expected))


def test_all_public_designers_are_covered():
    public = [getattr(cssim, name) for name in cssim.__all__]
    kinds = {k for k in public if isinstance(k, type) and issubclass(k, cssim.Designer)}
    others = {kind.__name__ for kind in kinds - set(DESIGNERS.values())}
    assert others == {"Designer", "FixedMatrix", "OrderedHadamard"}


@every_designer
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(name):
    excused = {"check_complex_data": "complex data is supported, not refused"}
    check_estimator(make(name, 2), expected_failed_checks=excused)


@every_designer
def test_a_pipeline_classifies_from_the_measurements(name):
    y = np.arange(30) % 2
    X = pixels() + 3000 * y[:, None] * np.random.default_rng(0).normal(size=9)
    pipeline = make_pipeline(make(name), KNeighborsClassifier(1)).fit(X[:20], y[:20])
    assert pipeline.score(X[20:], y[20:]) == 1
    assert_allclose(pipeline[0].transform(X), X @ pipeline[0].components_.T)


@and_convex
@pytest.mark.parametrize("complex_valued", [False, True])
def test_designs_survive_every_format(tmp_path, name, complex_valued):
    X = pd.DataFrame(pixels(0, complex_valued)).add_prefix("x")
    design = make(name).fit(X)
    # A .csv or .npy file holds the patterns of a built design, and not its mixed rows.
    for suffix in (".mat", ".npz") if design.makes_patterns else (".csv", ".npy", ".mat", ".npz"):
        design.save(tmp_path / f"a{suffix}")
        loaded = cssim.load(tmp_path / f"a{suffix}")
        assert_array_equal(loaded.components_, design.components_, strict=True)
    assert type(loaded) is type(design)

    def state(value):
        if not isinstance(value, cssim.Designer):
            return value
        return {name: state(part) for name, part in vars(value).items() if name[0] != "_"}

    np.testing.assert_equal(state(loaded), state(design))
    assert_array_equal(loaded.transform(X), design.transform(X))


@and_convex
def test_number_type_and_memory_layout_change_nothing(name):
    X = pixels()
    strided, frozen = np.repeat(X, 2, axis=1)[:, ::2], X.copy()
    frozen.flags.writeable = False
    variants = [X.astype(np.uint8), np.asfortranarray(X), strided, frozen, X.astype(">f8")]
    expected = make(name).fit(X).components_
    for variant in variants:
        assert_array_equal(make(name).fit(variant).components_, expected)
        assert_array_equal(variant, pixels())
    assert_array_equal(make(name).fit(scipy.sparse.csr_array(X)).components_, expected)
    offset = (X / 256 + 1e4).astype(np.float32)
    assert_array_equal(*(make(name).fit(A).components_ for A in (offset, offset.astype(float))))


@and_convex
@few
@given(seed=st.integers(0, 99), complex_valued=st.booleans(), decades=st.integers(-100, 100))
def test_units_change_nothing(name, seed, complex_valued, decades):
    X = centred(seed, complex_valued)
    factor = 3 * 10.0**decades * (np.exp(1j * seed) if complex_valued else -1)
    assert_alike(make(name).fit(X * factor), make(name).fit(X), X)


@and_convex
@few
@given(seed=st.integers(0, 99), complex_valued=st.booleans())
def test_shifting_signals_or_rescaling_each_atom_changes_nothing(name, seed, complex_valued):
    X, rng = centred(seed, complex_valued), np.random.default_rng(seed)
    if make(name).learns_from == "atoms":
        changed = X * 10 ** rng.uniform(-3, 3, (len(X), 1))
    else:
        changed = X + rng.normal(scale=1e7, size=X.shape[1])
    assert_alike(make(name).fit(changed), make(name).fit(X), X)


@and_convex
@few
@given(seed=st.integers(0, 99), complex_valued=st.booleans(), copies=st.integers(1, 2))
def test_order_and_repeats_change_nothing(name, seed, complex_valued, copies):
    X = centred(seed, complex_valued)
    changed = np.random.default_rng(seed + 1).permutation(np.tile(X, (copies, 1)))
    assert_alike(make(name).fit(changed), make(name).fit(X), X)


@every_designer
def test_few_signals_still_give_every_row_asked_for(name):
    Phi = make(name, 8).fit(pixels()[:3]).components_
    assert Phi.shape == (8, 9) and np.isfinite(Phi).all()


@every_designer
def test_bad_input_is_named(name):
    X = pixels()
    with pytest.raises(cssim.InputError, match="above the signal length"):
        make(name, 10).fit(X)
    X[2, 3] = np.nan
    with pytest.raises(cssim.InputError, match=r"NaN, first at index \[2, 3\]"):
        make(name).fit(X)


@every_designer
def test_real_signals_give_exactly_m_real_numbers(name):
    Y = make(name).fit_transform(pixels())
    assert Y.shape == (30, 4) and Y.dtype == float


@every_designer
def test_learned_designs_know_their_training_data(name):
    X = pixels()
    for design in (make(name).fit(X[:20]), *make(name).sweep(X[:20], rows=[2, 3])):
        assert design.has_seen(X).tolist() == [design.is_learned] * 20 + [False] * 10


@pytest.mark.parametrize("name", ["pca", "gaussian"])
def test_a_context_reaches_every_copy(name):
    original, context = make(name), object()
    designer = original.in_context(context)
    X = pixels()
    copies = [clone(designer), designer.fitter(X)(2), *designer.sweep(X, rows=[2, 3])]
    assert all(copy.context is context for copy in copies)
    assert original.context is None


@and_convex
@pytest.mark.parametrize("M", [4, None])
def test_wide_data_needs_no_square_matrix(name, M):
    X = np.random.default_rng(0).normal(size=(6, 200_000))
    design = make(name, M)
    if M is None and not design.is_learned:
        with pytest.raises(cssim.InputError, match=r"200,000 rows \(n_components\).* needs 320"):
            design.fit(X)
    else:
        Phi = design.fit(X).components_
        assert 1 < len(Phi) <= 6 and Phi.shape[1] == 200_000 and np.isfinite(Phi).all()


@pytest.mark.parametrize(
    ("design", "name"),
    [
        (cssim.CoherenceNuMax(n_components=3, tol=0.1), "tol"),
        (cssim.CoherenceNuMax(mu=0.9, criterion="average"), "criterion"),
        (cssim.PCA(3, on="points", pairs=np.array([[0, 1]])), "pairs"),
    ],
)
def test_a_parameter_without_effect_is_named(design, name):
    with pytest.warns(cssim.DesignWarning, match=f"{name} has no effect"):
        design.fit(centred(0, False)[:10])
