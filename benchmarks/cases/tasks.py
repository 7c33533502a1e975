"""Tasks: preparing one sensor and scoring its trials, beside a script for the same numbers."""

from functools import partial

import numpy as np
import scipy.fft
from scipy.special import ndtri
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.linear_model import orthogonal_mp_gram

import cssim
from cases.base import Case, from_file, job, labelled, mosaic, saved, shape, study, varied
from cases.signals import picture_file
from cases.solvers import faiss_nearest
from cssim.acquisition.settings import Noise
from cssim.core.registry import registered
from cssim.reconstruction.manifold_search import ManifoldSolver
from cssim.reconstruction.sparse.greedy.omp import OMPSolver
from cssim.tasks.base import Trials
from cssim.tasks.sensor import Sensor

M = varied(16)
SNR_DB = 10
NEIGHBOURS = 10
FALSE_ALARM = 0.01


def score(task, sensor, test, **others):
    """Return the task's main metric."""
    trials = Trials(test, np.random.default_rng(0), **others)
    values = task.score(sensor, task.prepare(sensor), trials)
    metric = task.metrics(sensor.model)[0]
    mean = np.nanmean(values[metric.name], axis=0)
    return mean[0] / mean[1] if metric.kind == "ratio" else mean


def measured(Phi, train, X):
    """Return the scaled matrix, noisy measurements, and the noise's deviation in each real part."""
    Phi = Phi * (len(Phi) ** 0.5 / np.linalg.norm(Phi))
    Y = X @ Phi.T
    parts = 2 if np.iscomplexobj(Y) else 1
    deviation = (train.X.var() / 10 ** (SNR_DB / 10) / parts) ** 0.5
    noise = np.random.default_rng(0).standard_normal((len(Y), parts * len(Phi)))
    return Phi, Y + deviation * noise.view(Y.dtype), deviation


def distortion(Phi, train, test):
    V = test.X - train.X
    Y = V @ Phi.T
    return np.nanmean(abs(np.vecdot(Y, Y).real / np.vecdot(V, V).real - 1))


def detect(Phi, train, test):
    """Return the rate at which known signals are detected; noise alone is tried too."""
    scaled, Y, deviation = measured(Phi, train, test.X)
    templates = test.X @ scaled.T
    noise = deviation * np.random.default_rng(1).standard_normal(Y.view(float).shape).view(Y.dtype)
    thresholds = -ndtri(FALSE_ALARM) * deviation * np.linalg.norm(templates, axis=1)
    detections, _ = (np.vecdot(templates, Z).real > thresholds for Z in (Y, noise))
    return detections.mean()


def by_nearest(metric, Phi, train, test):
    """Return a metric of the training signals that lie nearest to the measurements."""
    Phi, Y, _ = measured(Phi, train, test.X)
    return metric(train, faiss_nearest(train.X @ Phi.T, Y)[:, 0], test)


def error_rate(train, nearest, test):
    return np.mean(train.labels[nearest] != test.labels)


def squared_error(train, nearest, test):
    return np.mean((train.parameters[nearest] - test.parameters) ** 2)


def nmse(train, nearest, test):
    errors = train.X[nearest] - test.X
    centred = test.X - train.X.mean()
    return np.vdot(errors, errors).real / np.vdot(centred, centred).real


def recall(Phi, train, test):
    Phi, Y, _ = measured(Phi, train, test.X)
    found = faiss_nearest(train.X @ Phi.T, Y, NEIGHBOURS)
    true = faiss_nearest(train.X, test.X, NEIGHBOURS)
    return np.mean((found[:, :, None] == true[:, None]).any(axis=2))


#: For each task, the name of a script and its function of the matrix and the signals.
SCRIPTS = {
    "distortion": ("NumPy", distortion),
    "detect": ("NumPy", detect),
    "classify": ("faiss", partial(by_nearest, error_rate)),
    "estimate": ("faiss", partial(by_nearest, squared_error)),
    "reconstruct": ("faiss", partial(by_nearest, nmse)),
    "retrieve": ("faiss", recall),
}


@job("task", *SCRIPTS, inputs=["ECG"])
def on_data(kind, name, scale):
    half = round(1000 * scale)
    X, labels = labelled(name, 2 * half)
    model = cssim.Dataset(X, labels, labels)
    train = model.population[:half]
    test = model.population[half:]
    Phi = cssim.Gaussian(M).fit(X).components_
    keys = {"detect": {"known": True}, "reconstruct": {"solver": "manifold_search"}}.get(kind, {})
    task = registered("task")[kind](**{"solver": ManifoldSolver()} if "solver" in keys else keys)
    noise = {"snr_db": SNR_DB} if task.uses_noise else {}
    signal = from_file(X) | dict.fromkeys(["labels", "parameters"], saved(labels, "y"))
    peer, script = SCRIPTS[kind]
    searches_all_pairs = peer == "faiss"
    return Case(
        shape(X),
        lambda: score(task, Sensor(model, train, Phi, Noise(**noise)), test, partners=train),
        {peer: partial(script, Phi, train, test)},
        study(signal, M, {"kind": kind} | keys, train=half, trials=half, noise=noise),
        error=float,
        growth=100 if searches_all_pairs else 10,
        largest_scale=40 if searches_all_pairs else 300,
    )


@job("task", "image", inputs=["photographs"])
def image(kind, name, scale, sparsity=4):
    path, size = picture_file(4 * scale)
    picture = mosaic(4 * scale) / 255
    model = cssim.Patches()
    train = model.population[::10]
    Phi = cssim.Gaussian(M).draw(64)
    task = registered("task")[kind](OMPSolver(sparsity), path=path)

    def script():
        cosines = scipy.fft.dct(np.eye(8), axis=0, norm="ortho")
        atoms = np.kron(cosines, cosines)
        camera = cssim.ImageSensor(Phi, picture.shape, (8, 8))  # It only cuts and joins blocks.
        A = Phi @ atoms.T
        norms = np.linalg.norm(A, axis=0)
        A /= norms
        correlations = A.T @ Phi @ camera.to_blocks(picture).T
        coef = orthogonal_mp_gram(A.T @ A, correlations, n_nonzero_coefs=sparsity).T / norms
        found = camera.from_blocks(coef @ atoms)
        structural_similarity(picture, found, data_range=1)
        return peak_signal_noise_ratio(picture, found, data_range=1)

    keys = {"kind": kind, "solver": {"kind": "omp", "sparsity": sparsity}, "path": str(path)}
    return Case(
        size,
        lambda: score(task, Sensor(model, train, Phi), train[:1], cases=[picture]),
        {"scikit-learn": script},
        study("patches", M, keys, trials=1),
        error=float,
    )
