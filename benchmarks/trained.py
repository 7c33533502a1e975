"""Rows trained for their task, on real data, with default settings.

Usage: python benchmarks/trained.py [mnist] [photons] [ecg] [set11] [retrieval]
"""

import sys
from functools import cache, partial

import numpy as np
from common import clock, data_dir, header, mnist, row
from mixture import WINDOW, ecg_halves, squared_error, two_ones_a_column
from numpy.lib.stride_tricks import sliding_window_view
from pictures import pictures, quality

import cssim
from cssim.priors.learning import learn_prior

PHOTONS = {"photons": 300, "read_noise": 5}
BLOCK = 33


@cache
def digits():
    X, y = mnist("train")
    return X, y, learn_prior(X, y), *mnist("test")


def wrong_classes(design, hardware=None, **noise):
    X, _, prior, test, truth = digits()
    sensor = cssim.Acquisition(design, X, hardware=hardware, **noise)
    classifier = cssim.MixtureClassifier(sensor.Phi, sensor.covariance).fit_prior(prior)
    return 100 * (1 - classifier.score(sensor.measure(test), truth))


def classes(sizes, hardware=None, **noise):
    X, y, *_ = digits()
    trained = cssim.TaskTrained(task="classify", hardware=hardware, noise=noise).fitter(X, y)
    pca = cssim.PCA(on="points")
    rival = (cssim.Buildable(pca, hardware) if hardware else pca).fitter(X)
    header("M", "PCA", "Trained", "Seconds")
    for M in sizes:
        seconds, design = clock(partial(trained, M))
        row(M, *(wrong_classes(each, hardware, **noise) for each in (rival(M), design)), seconds)


def ecg():
    windows, test = ecg_halves()
    train = np.ascontiguousarray(windows[::3])
    prior = learn_prior(train)

    def prdn(Phi):
        error = squared_error(cssim.MixtureDecoder(Phi).fit_prior(prior), test @ Phi.T, test)
        return 100 * (error / (WINDOW * test.var())) ** 0.5

    fitters = [cssim.TaskTrained(hardware=each).fitter(train) for each in ("sparse", "signs")]
    rng = np.random.default_rng(0)
    header("M", "Random, two ones a column", "Trained sparse", "Trained signs")
    for M in (16, 20, 24, 32):
        random = np.mean([prdn(two_ones_a_column(M, rng)) for _ in range(5)])
        row(M, random, *(prdn(fit(M).patterns_) for fit in fitters))


def set11():
    train = pictures("bsd400")
    prior = cssim.PatchPrior().fit(train)
    rng = np.random.default_rng(0)
    blocks = []
    for picture in train:
        every = sliding_window_view(picture, (BLOCK, BLOCK))
        rows, columns = rng.integers(every.shape[:2], size=(50, 2)).T
        blocks.append(every[rows, columns].reshape(-1, BLOCK**2))
    blocks = np.concatenate(blocks)

    def psnr(Phi):
        scores = []
        for picture in pictures("set11"):
            sensor = cssim.ImageSensor(Phi, picture.shape)
            found = sensor.recover(sensor.measure(picture), prior=prior)
            scores.append(quality(picture, found.image).psnr)
        return float(np.mean(scores))

    trained = cssim.TaskTrained(task="image", hardware="signs").fitter(blocks)
    rival = cssim.Buildable(cssim.PCA(on="points"), "signs").fitter(blocks)
    header("M", "PCA built as signs", "Trained signs", "Seconds")
    for M in (43, 109, 272):
        seconds, design = clock(partial(trained, M))
        row(M, psnr(rival(M).patterns_), psnr(design.patterns_), seconds)


def retrieval():
    X = np.load(data_dir() / "banking77_minilm.npz")["X"].astype(float)
    queries = X[8000:9000]
    pca = cssim.PCA(on="points")
    designers = [pca, cssim.TaskTrained(task="retrieve")]
    designers += [cssim.Buildable(pca, "signs"), cssim.TaskTrained(None, "retrieve", "signs")]
    fitters = [designer.fitter(X[:4000]) for designer in designers]

    def recall(design):
        search = cssim.Retriever(design).fit(X[:8000])
        return 100 * search.recall(design.transform(queries), queries, 10).mean()

    header("M", "PCA", "Trained", "PCA built as signs", "Trained signs")
    for M in (8, 32, 128):
        row(M, *(recall(fit(M)) for fit in fitters))


if __name__ == "__main__":
    parts = {
        "mnist": partial(classes, (4, 8, 16, 39)),
        "photons": partial(classes, (10, 20), "signs", **PHOTONS),
        "ecg": ecg,
        "set11": set11,
        "retrieval": retrieval,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
