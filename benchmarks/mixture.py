"""The mixture decoder and classifier on real data, with default settings.

Usage: python benchmarks/mixture.py [ecg] [mnist] [sweep] [classes] [learning]
"""

import sys
import warnings

import numpy as np
from common import clock, data_dir, header, mnist, peak_megabytes, row
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.io import loadmat
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

import cssim
from cssim.priors.learning import learn_prior

WINDOW = 256


def ecg_halves():
    """Return every window of the first half of record 100, and separate ones of the second."""
    recording = cssim.Recording(data_dir() / "ecg" / "100.hea", window=WINDOW, split=0.5)
    return recording.population.X, recording.test_population.X


def two_ones_a_column(M, rng):
    return (rng.random((M, WINDOW)).argsort(axis=0) < 2).astype(float)


def principal_rows(X):
    return np.linalg.eigh(np.cov(X.T))[1].T[::-1]


def squared_error(decoder, Y, X):
    return float(((decoder.predict(Y) - X) ** 2).sum(axis=1).mean())


def three_errors(Phi, train, test, prior, noise_variance=0.0):
    """Return the mean squared errors of LMMSE, manifold search and the mixture."""
    noise = np.random.default_rng(1).standard_normal((len(test), len(Phi)))
    Y = test @ Phi.T + noise_variance**0.5 * noise
    decoders = [
        cssim.LMMSE(Phi, noise_variance).fit(train),
        cssim.ManifoldSearch(Phi, noise_variance).fit(train),
        cssim.MixtureDecoder(Phi, noise_variance).fit_prior(prior),
    ]
    return np.array([squared_error(decoder, Y, test) for decoder in decoders])


def ecg():
    """PRDN, as the mean over five random matrices."""
    windows, test = ecg_halves()
    train = np.ascontiguousarray(windows[::3])
    seconds, prior = clock(lambda: learn_prior(train))
    print(f"ECG: learned from {len(train):,} windows in {seconds:.1f} s")
    rng = np.random.default_rng(0)
    header("M", "LMMSE", "Manifold search", "Mixture", "Its worst matrix")
    for M in (16, 32, 64):
        errors = [three_errors(two_ones_a_column(M, rng), train, test, prior) for _ in range(5)]
        prdn = 100 * np.sqrt(np.array(errors) / (WINDOW * test.var()))
        row(M, *prdn.mean(axis=0), prdn[:, 2].max())


def digits():
    """Squared error of an image under PCA rows, with times and memory."""
    train, _ = mnist("train")
    test, _ = mnist("test")
    seconds, prior = clock(lambda: learn_prior(train))
    megabytes = sum(array.nbytes for array in prior.to_arrays().values()) / 1e6
    print(f"MNIST: learned in {seconds:.1f} s; the prior has {megabytes:.0f} MB")
    axes = principal_rows(train)
    header("M", "LMMSE", "Manifold search", "Mixture", "Fit to a matrix, s", "Decode 10,000, s")
    for M in (10, 25, 50):
        Phi = axes[:M]
        Y = test @ Phi.T
        fitting, decoder = clock(lambda Phi=Phi: cssim.MixtureDecoder(Phi).fit_prior(prior))
        decoding, _ = clock(lambda decoder=decoder, Y=Y: decoder.predict(Y))
        row(M, *three_errors(Phi, train, test, prior), fitting, decoding)
    print(f"peak memory: {peak_megabytes():.0f} MB")


def labelled_sets():
    """Yield the name, the shuffled signals and the labels of each data set."""
    rng = np.random.default_rng(0)
    coil = loadmat(data_dir() / "COIL20.mat")
    sets = {"MNIST": mnist("test"), "COIL-20": (coil["X"], coil["Y"].ravel())}
    for name in ("banking77_minilm", "indian_pines", "osuleaf"):
        with np.load(data_dir() / f"{name}.npz") as file:
            sets[name] = file["X"], file["y"]
    for name, (X, y) in sets.items():
        order = rng.permutation(len(X))
        yield name, X[order].astype(float), y[order]


def random_patches(folder, count, rng):
    files = sorted((data_dir() / folder).iterdir())[:100]
    patches = []
    for file in files:
        every = sliding_window_view(np.asarray(Image.open(file).convert("L"), float), (16, 16))
        rows, columns = rng.integers(every.shape[:2], size=(count // len(files), 2)).T
        patches.append(every[rows, columns].reshape(-1, 256))
    return rng.permutation(np.concatenate(patches))


def held_out(n):
    """Return the number of test signals for a data set of n."""
    return min(1000, n // 3)


def all_sets():
    """Yield the name, the training signals and the test signals of each data set."""
    for name, X, _ in labelled_sets():
        yield name, X[held_out(len(X)) :], X[: held_out(len(X))]
    windows, test = ecg_halves()
    yield "ECG", windows[::61], test
    rng = np.random.default_rng(0)
    patches = random_patches("bsd400", 5000, rng)
    yield "16 x 16 patches", patches[:4000], random_patches("set11", 1000, rng)


def sweep():
    """Print the mixture's error over the lesser of LMMSE's and manifold search's.

    A cell has the least and the largest ratio among Gaussian and PCA rows, without noise and at
    20 dB.
    """
    header("Data", "Training signals", "M = 2", "M = 16", "M = 64", "M = N / 2", "Error at M = N")
    for name, pool, test in all_sets():
        N = pool.shape[1]
        for n in sorted({min(size, len(pool)) for size in (100, 1000, 5000)}):
            train = np.ascontiguousarray(pool[:n])
            prior = learn_prior(train)
            gaussian = np.random.default_rng(0).standard_normal((N, N))
            axes = principal_rows(train)
            cells = []
            for M in (2, 16, 64, N // 2):
                ratios = []
                for Phi in (gaussian[:M], axes[:M]):
                    for variance in (0.0, (train @ Phi.T).var(axis=0).mean() / 100):
                        *rivals, ours = three_errors(Phi, train, test, prior, variance)
                        ratios.append(ours / min(rivals))
                cells.append(f"{min(ratios):.2f} to {max(ratios):.3f}")
            full = cssim.MixtureDecoder(gaussian).fit_prior(prior)
            error = squared_error(full, test @ gaussian.T, test) / test.var(axis=0).sum()
            row(name, n, *cells, f"{error:.0e}")


def classes():
    """Wrong classes in %, as GMLC / the mixture, under PCA rows; and the mixture's own forecast."""
    header("Data", "Training signals", "M = 4", "M = 16", "M = 64", "Forecast at M = 16")
    for name, X, y in labelled_sets():
        test, train = np.split(X, [held_out(len(X))])
        truth, labels = np.split(y, [held_out(len(X))])
        prior = learn_prior(train, labels)
        axes = principal_rows(train)
        cells = []
        for M in (4, 16, 64):
            Y = test @ axes[:M].T
            nearest = cssim.GMLC(axes[:M]).fit(train, labels)
            mixture = cssim.MixtureClassifier(axes[:M]).fit_prior(prior)
            wrong = [100 * np.mean(each.predict(Y) != truth) for each in (nearest, mixture)]
            cells.append("{:.1f} / {:.1f}".format(*wrong))
            if M == 16:
                forecast = 100 * (1 - mixture.predict_proba(Y).max(axis=1).mean())
        row(name, len(train), *cells, f"{forecast:.1f}")


def peer_estimate(peer, Phi, Y):
    """Return the posterior mean under a fitted GaussianMixture."""
    scores = []
    estimates = []
    for weight, mean, covariance in zip(peer.weights_, peer.means_, peer.covariances_, strict=True):
        seen = Phi @ covariance @ Phi.T
        solved = np.linalg.solve(seen, (Y - Phi @ mean).T).T
        distances = np.vecdot(solved, Y - Phi @ mean)
        scores.append(np.log(weight) - (distances + np.linalg.slogdet(seen)[1]) / 2)
        estimates.append(mean + solved @ Phi @ covariance)
    return np.einsum("kn,knf->nf", softmax(scores, axis=0), estimates)


def learning():
    """Time against scikit-learn, which gets single precision and is also stopped early."""
    windows, test = ecg_halves()
    train = np.ascontiguousarray(windows[::16])
    Phi = two_ones_a_column(32, np.random.default_rng(0))
    Y = test @ Phi.T

    def prdn(estimates):
        return float(100 * np.sqrt(np.mean((estimates - test) ** 2) / test.var()))

    learn_prior(train[:100])  # This loads the compiled code.
    header("Method", "Components", "Seconds", "PRDN")
    for size in (64, 1024):
        seconds, prior = clock(lambda size=size: learn_prior(train, max_components=size))
        row("cssim", size, seconds, prdn(cssim.MixtureDecoder(Phi).fit_prior(prior).predict(Y)))
    for size, rounds in [(32, 2), (32, 100), (64, 100)]:
        peer = GaussianMixture(size, reg_covar=1e-5, max_iter=rounds, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            seconds, _ = clock(lambda peer=peer: peer.fit(train.astype(np.float32)))
        name = f"GaussianMixture, {peer.n_iter_} rounds"
        row(name, size, seconds, prdn(peer_estimate(peer, Phi, Y)))


if __name__ == "__main__":
    parts = {"mnist": digits, "ecg": ecg, "sweep": sweep, "classes": classes, "learning": learning}
    for name in sys.argv[1:] or parts:
        parts[name]()
