"""Tasks: preparing one sensor and scoring its trials, beside a script for the same numbers."""

import numpy as np
import scipy.fft
from scipy.special import ndtri
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.linear_model import orthogonal_mp_gram
from sklearn.neighbors import NearestNeighbors

import cssim
from cases.base import COUNTS, Case, entry, labelled, saved, shape, study, varied
from cases.signals import picture_file
from cases.solvers import searches
from cssim.core.registry import registered
from cssim.reconstruction.images import from_blocks, to_blocks
from cssim.reconstruction.sparse.greedy.omp import OMPSolver
from cssim.signals.image import load_picture
from cssim.tasks.base import Trials
from cssim.tasks.sensor import Noise, Sensor

(M,), SNR_DB = varied(16), 10


def score(task, sensor, test, partners=None):
    """Return the mean of the task's main metric."""
    trials = Trials(test, np.random.default_rng(0), partners)
    values = task.score(sensor, task.prepare(sensor), trials)
    return np.mean(values[task.metrics(sensor.model)[0].name])


def measured(Phi, train, X):
    """Return the scaled matrix, noisy measurements, and the noise's deviation in each real part."""
    Phi = Phi * (len(Phi) ** 0.5 / np.linalg.norm(Phi))
    Y, parts = X @ Phi.T, Phi.itemsize // 8
    deviation = (np.vdot(train.X, train.X).real / train.X.size / 10 ** (SNR_DB / 10) / parts) ** 0.5
    noise = np.random.default_rng(0).standard_normal((len(Y), parts * len(Phi)))
    return Phi, Y + deviation * noise.view(Y.dtype), deviation


def distortion(Phi, train, test):
    V = test.X - train.X
    return np.mean(abs(np.vecdot(Y := V @ Phi.T, Y).real / np.vecdot(V, V).real - 1))


def by_search(outcome):
    """Return scripts that find the nearest training signal, one for each library's search."""

    def script(find, Phi, train, test):
        Phi, Y, _ = measured(Phi, train, test.X)
        return np.mean(outcome(train, find(train.X @ Phi.T, Y), test))

    return {name: lambda *data, find=find: script(find, *data) for name, find in searches().items()}


def nmse(train, found, test):
    wrong = train.X[found] - test.X
    return np.vecdot(wrong, wrong).real / np.vecdot(test.X, test.X).real


def retrieve(Phi, train, test, k=10):
    def neighbours(items, queries):
        index = NearestNeighbors(n_neighbors=k, algorithm="brute", n_jobs=-1)
        return index.fit(items.view(float)).kneighbors(queries.view(float), return_distance=False)

    Phi, Y, _ = measured(Phi, train, test.X)
    found, true = neighbours(train.X @ Phi.T, Y), neighbours(train.X, test.X)
    return np.mean((found[:, :, None] == true[:, None]).any(axis=2))


def detect(Phi, train, test):
    """Return the rate at which known signals are detected; noise alone is tried too."""
    (Phi, Y, deviation), (_, noise, _) = (measured(Phi, train, X) for X in (test.X, 0 * test.X))
    templates = test.X @ Phi.T
    lengths, threshold = deviation * np.linalg.norm(templates, axis=1), -ndtri(0.01)
    present, _ = (np.vecdot(templates, Z).real / lengths > threshold for Z in (Y, noise))
    return present.mean()


SCRIPTS = {
    "distortion": {"NumPy": distortion},
    "classify": by_search(lambda train, found, test: train.labels[found] != test.labels),
    "estimate": by_search(lambda train, k, test: (train.parameters[k] - test.parameters) ** 2),
    "reconstruct": by_search(nmse),
    "retrieve": {"scikit-learn": retrieve},
    "detect": {"NumPy": detect},
}


@entry("task", *SCRIPTS, inputs=COUNTS)
def on_data(kind, name, scale):
    X, labels = labelled(name, min(COUNTS[name], *varied(6000)) // 2 * 2 * scale)
    model, half = cssim.Dataset(X, labels, labels), len(X) // 2
    train, test = model.population[:half], model.population[half:]
    Phi, keys = cssim.Gaussian(M).fit(X).components_, {"known": True} if kind == "detect" else {}
    task = registered("task")[kind](**keys)
    noise = {"snr_db": SNR_DB} if task.uses_noise else {}
    files = {"path": saved(X), "labels": saved(labels, "y"), "parameters": saved(labels, "y")}
    signal = {"kind": "file", "samples_axis": 0} | files
    return Case(
        shape(X),
        lambda: score(task, Sensor(model, train, Phi, Noise(**noise)), test, train),
        {name: lambda run=run: run(Phi, train, test) for name, run in SCRIPTS[kind].items()},
        study(signal, M, {"kind": kind} | keys, train=half, trials=half, noise=noise),
        error=float,
        growth=10 if kind in ("distortion", "detect") else 100,
    )


@entry("task", "image")
def image(kind, name, scale, k=4):
    path, size = picture_file(name, scale)
    model, Phi = cssim.Patches(), cssim.Gaussian(M).draw(64)
    task, some = registered("task")[kind](OMPSolver(k), path=path), model.population[:1]

    def script():
        picture, basis = (
            load_picture("camera", path),
            scipy.fft.dct(np.eye(8), axis=0, norm="ortho"),
        )
        atoms, blocks = np.kron(basis, basis), to_blocks(picture, (8, 8))
        norms = np.linalg.norm(A := Phi @ atoms.T, axis=0)
        A /= norms
        coef = orthogonal_mp_gram(A.T @ A, A.T @ Phi @ blocks.T, n_nonzero_coefs=k).T / norms
        found = from_blocks(coef @ atoms, (8, 8), picture.shape)
        structural_similarity(picture, found, data_range=1)
        return peak_signal_noise_ratio(picture, found, data_range=1)

    keys = {"kind": kind, "solver": {"kind": "omp", "sparsity": k}, "path": str(path)}
    return Case(
        size,
        lambda: score(task, Sensor(model, some, Phi), some),
        {"scikit-learn": script},
        study("patches", M, keys, trials=1),
        error=float,
    )
