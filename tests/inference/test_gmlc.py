import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

import cssim
from cssim import GMLC, InputError, NuMax
from cssim.acquisition.acquisition import Acquisition
from cssim.inference.retrieval import Retriever
from cssim.signals.dataset import Digits
from cssim.signals.manifolds.shapes import Disk, Square
from cssim.signals.union import Union


@pytest.fixture(scope="module")
def digits():
    data = Digits().population
    return np.random.default_rng(0).normal(size=(12, 64)), data[:1200], data[1200:]


def test_samples_agree_with_scikit_learn(digits):
    Phi, train, test = digits
    peer = KNeighborsClassifier(1).fit(train.X @ Phi.T, train.labels.astype(str))
    ours = GMLC(Phi).fit(train.X, train.labels.astype(str))
    np.testing.assert_array_equal(ours.predict(test.X @ Phi.T), peer.predict(test.X @ Phi.T))


def test_coloured_noise_gives_the_mahalanobis_rule(digits):
    Phi, train, test = digits
    Phi = Phi * np.logspace(-1, 1, 12)[:, None]
    inverse = np.linalg.inv(0.2 * Phi @ Phi.T + 0.5 * np.eye(12))
    best = cdist(test.X @ Phi.T, train.X @ Phi.T, "mahalanobis", VI=inverse).argmin(axis=1)
    labels = GMLC(Phi, 0.5, 0.2).fit(train.X, train.labels).predict(test.X @ Phi.T)
    np.testing.assert_array_equal(labels, train.labels[best])


def test_a_manifold_for_each_class_in_any_form():
    rng = np.random.default_rng(0)
    models, names = [Square(), Disk()], ["square", "disk"]
    Phi, truth = rng.normal(size=(6, 256)), Union(models, names).draw(200, rng)
    for arguments in [
        (Union(models, names),),
        (dict(zip(names, models, strict=True)),),
        (models, names),
    ]:
        assert GMLC(Phi).fit(*arguments).score(truth.X @ Phi.T, truth.labels) == 1


@pytest.mark.parametrize(
    ("y", "message"), [(None, "labels"), ([1, 2], "3 labels"), ([1] * 3, "two")]
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        GMLC(np.eye(3)).fit(np.eye(3), y)


def test_recall_counts_shared_neighbours():
    rng = np.random.default_rng(0)
    X, Q, Phi = rng.normal(size=(300, 10)), rng.normal(size=(40, 10)), rng.normal(size=(6, 10))
    true, found = (cdist(Q @ P.T, X @ P.T).argsort(axis=1)[:, :7] for P in (np.eye(10), Phi))
    retriever = Retriever(Phi).fit(X)
    np.testing.assert_array_equal(retriever.predict(Q @ Phi.T, 7), found)
    expected = [len(set(a) & set(b)) / 7 for a, b in zip(true, found, strict=True)]
    np.testing.assert_allclose(retriever.recall(Q @ Phi.T, Q, 7), expected)


def test_a_rotation_has_full_recall_despite_ties():
    rng = np.random.default_rng(0)
    X, Phi = rng.integers(0, 3, (200, 5)), np.linalg.qr(rng.normal(size=(5, 5)))[0]
    assert Retriever(Phi).fit(X).recall(X @ Phi.T, X, 5).min() == 1


@given(
    seed=st.integers(0, 99),
    k=st.sampled_from([1, 4, 30]),
    scale=st.sampled_from([2.0**-700, 1, 2.0**700]),
    turn=st.sampled_from([1, 1j]),
)
def test_recall_is_its_definition_with_ties_at_any_scale(seed, k, scale, turn):
    rng = np.random.default_rng(seed)
    X, Q, Phi = rng.integers(3, size=(30, 4)), rng.integers(3, size=(9, 4)), rng.normal(size=(2, 4))
    gaps = ((Q[:, None] - X) ** 2).sum(axis=2)
    retriever, queries = Retriever(Phi).fit(turn * scale * X), turn * scale * Q
    found = np.take_along_axis(gaps, retriever.predict(queries @ Phi.T, k), axis=1)
    expected = (found <= np.sort(gaps)[:, [k - 1]]).mean(axis=1)
    np.testing.assert_array_equal(retriever.recall(queries @ Phi.T, queries, k), expected)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("spoilt", ["Phi", "X", "Y", "queries"])
def test_every_array_is_checked(spoilt, bad):
    arrays = {"Phi": np.eye(3, 5), "X": np.eye(5), "Y": np.eye(5, 3), "queries": np.eye(5)}
    arrays[spoilt][2, -1] = bad
    with pytest.raises(InputError, match=rf"{spoilt} contains .* index \[2, "):
        Retriever(arrays["Phi"]).fit(arrays["X"]).recall(arrays["Y"], arrays["queries"], 2)


def test_two_numax_rows_tell_a_disk_from_a_square():
    train, test = (
        np.vstack([Disk().sample(2000, k), Square().sample(2000, k + 1)]) for k in (0, 2)
    )
    labels = np.repeat([0, 1], 2000)
    for design in NuMax(pairs="inter-class").sweep(train, labels, rows=[2, 3, 4]):
        sensor = Acquisition(design, train, snr_db=17)
        assert GMLC(sensor.Phi).fit(train, labels).score(sensor.measure(test), labels) >= 0.995


def test_a_class_may_be_an_array_of_signals():
    classifier = cssim.GMLC(np.eye(2)).fit({"low": [[0, 0], [1, 0]], "high": [[5, 5]]})
    assert classifier.predict([[1, 1], [4, 4]]).tolist() == ["low", "high"]


def test_crumpled_manifolds_are_told_apart_without_noise():
    model = Union([Disk(size=32), Square(size=32)])
    rng = np.random.default_rng(0)
    Phi, truth = rng.normal(size=(3, 1024)), model.draw(60, rng)
    assert GMLC(Phi).fit(model).score(truth.X @ Phi.T, truth.labels) == 1


def test_a_continuous_quantity_is_refused():
    with pytest.raises(InputError, match="continuous"):
        GMLC(np.eye(9)).fit(np.eye(9), np.linspace(0, 1, 9))
