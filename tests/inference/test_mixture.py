import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

import cssim
from cssim import GMLC, MixtureClassifier

X, LABELS = load_digits(return_X_y=True)
GAUSSIAN = np.random.default_rng(0).standard_normal((20, 64))


def test_gaussian_classes_get_the_probabilities_of_quadratic_discriminants():
    rng = np.random.default_rng(1)
    y = (rng.random(3000) < 0.3).astype(int)
    shapes = rng.standard_normal((2, 6, 6))
    signals = np.einsum("nr,nrd->nd", rng.standard_normal((3000, 6)), shapes[y]) + y[:, None]
    Phi = rng.standard_normal((3, 6))
    Y = signals @ Phi.T + rng.standard_normal((3000, 3))
    peer = QuadraticDiscriminantAnalysis().fit(Y, y).predict_proba(Y)
    ours = MixtureClassifier(Phi, 1.0, max_components=16).fit(signals, y).predict_proba(Y)
    assert ours.sum(axis=1) == pytest.approx(1)
    assert np.abs(ours - peer).mean() < 0.03


def test_beats_the_nearest_signal_and_knows_its_own_error_rate():
    train, test = np.split(np.random.default_rng(2).permutation(len(X)), [1000])
    Phi = GAUSSIAN[:6]
    Y = X[test] @ Phi.T
    ours = clone(MixtureClassifier(Phi)).fit(X[train], LABELS[train])
    accuracy = ours.score(Y, LABELS[test])
    assert accuracy > GMLC(Phi).fit(X[train], LABELS[train]).score(Y, LABELS[test]) + 0.02
    assert ours.predict_proba(Y).max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_complex_signals_that_differ_in_phase_alone():
    rng = np.random.default_rng(3)
    y = np.arange(200) % 2
    signals = rng.standard_normal((200, 2)) @ rng.standard_normal((2, 64)) * 1j ** y[:, None]
    ours = MixtureClassifier(GAUSSIAN[:2]).fit(signals[:100], y[:100])
    assert ours.score(signals[100:] @ GAUSSIAN[:2].T, y[100:]) > 0.95


def test_class_with_one_member():
    signals = np.vstack([X[:200], 16 - X[0]])
    labels = [*map(str, LABELS[:200]), "negative"]
    ours = MixtureClassifier(GAUSSIAN).fit(signals, labels)
    assert ours.predict((signals[-2:] + 0.2) @ GAUSSIAN.T).tolist() == labels[-2:]


@pytest.mark.parametrize("n", [2, 4, 10])
def test_one_signal_in_every_class(n):
    ours = MixtureClassifier(GAUSSIAN).fit(X[:n], LABELS[:n])
    assert ours.predict((X[:n] + 0.3) @ GAUSSIAN.T).tolist() == list(range(n))


def test_mistakes_get_one_clear_message():
    with pytest.raises(cssim.InputError, match="labels are needed"):
        MixtureClassifier(GAUSSIAN).fit(X)
    with pytest.raises(cssim.InputError, match="two classes or more"):
        MixtureClassifier(GAUSSIAN).fit(X[:20], np.ones(20))
    with pytest.raises(cssim.InputError, match="20 signals need 20 labels"):
        MixtureClassifier(GAUSSIAN).fit(X[:20], LABELS)
    with pytest.raises(cssim.InputError, match="has not been fitted"):
        MixtureClassifier(GAUSSIAN).predict(np.zeros((1, 20)))
