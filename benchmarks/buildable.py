"""What a buildable design costs: `python benchmarks/buildable.py [mirrors pixels ...]`."""

import sys

import numpy as np
from common import clock, data_dir, header, mnist, row

import cssim

SPLITS = 5


def distortion_on(X, n_pairs=100_000):
    """Return the function that gives a matrix's mean distortion on random secants of X."""
    i, j = np.random.default_rng(0).integers(len(X), size=(2, n_pairs))
    i, j = i[i != j], j[i != j]
    lengths = np.concatenate(
        [
            ((X[a] - X[b]) ** 2).sum(axis=1)
            for a, b in zip(np.array_split(i, 50), np.array_split(j, 50), strict=True)
        ]
    )

    def distortion(Phi):
        Y = X @ Phi.T
        return float(abs(((Y[i] - Y[j]) ** 2).sum(axis=1) / lengths - 1).mean())

    return distortion


def nearest_with_best_mixing(design, train):
    """Return the baseline: the free rows' nearest patterns, mixed for the least distortion."""
    rows = design.design_.components_
    Phi = cssim.Acquisition(rows, train, hardware=design.hardware_).Phi
    centred = train - train.mean(axis=0)
    mixing = np.linalg.lstsq(centred @ Phi.T, centred @ rows.T)[0].T
    return design.design_.goal(train, None).finish(Phi, mixing)[0] @ Phi


def mirrors(kinds=("signs", "binary", "grey", "sparse"), rows=(10, 20, 40)):
    """NuMax on 5,000 training images of MNIST, scored on secants of the 10,000 test images."""
    train = mnist("train")[0][:5000].copy()
    distortion = distortion_on(mnist("test")[0])
    header("Hardware", "M", "Free", "Nearest patterns", "Buildable", "Over free")
    for kind in kinds:
        for design in cssim.Buildable(cssim.NuMax(), kind).sweep(train, rows=rows):
            free = distortion(design.design_.components_)
            projected = distortion(nearest_with_best_mixing(design, train))
            built = distortion(design.components_)
            row(kind, len(design.patterns_), free, projected, built, built / free)


def promise(kinds=("signs", "binary", "sparse", "pixels")):
    """Count the rows that keep all secants of 800 images of MNIST within a delta."""
    X = mnist("test")[0][:800]
    header("Hardware", "delta", "Free rows", "Patterns", "Worst distortion")
    for delta in (0.4, 0.2):
        for kind in kinds:
            design = cssim.Buildable(cssim.NuMax(delta), kind).fit(X)
            worst = cssim.distortion(design, X).worst
            row(kind, delta, len(design.design_.components_), len(design.patterns_), worst)


def pysensors_pixels(train, M):
    """Return the pixels that PySensors chooses under each of its settings, as matrices."""
    import pysensors
    from pysensors.basis import SVD, Identity
    from pysensors.optimizers import TPGR

    centred = train - train.mean(axis=0)
    noise = np.sqrt(train.var() / 1000)
    models = {
        "QR, M modes": pysensors.SSPOR(SVD(M, random_state=0), n_sensors=M),
        "QR, all signals": pysensors.SSPOR(Identity(), n_sensors=M),
        "TPGR": pysensors.SSPOR(SVD(M, random_state=0), TPGR(M, noise=noise), n_sensors=M),
    }
    pixels = np.eye(train.shape[1])
    return {
        name: pixels[model.fit(centred, quiet=True).get_selected_sensors()]
        for name, model in models.items()
    }


def pixel_error(Phi, train, test, decoder):
    """Return the squared error at 30 dB, over the test images' energy about the mean image."""
    sensor = cssim.Acquisition(Phi, train, snr_db=30, offset=train.mean())
    found = decoder(sensor.Phi, sensor.covariance).fit(train).predict(sensor.measure(test))
    return np.sum((found - test) ** 2) / np.sum((test - train.mean(axis=0)) ** 2)


def pixels(rows=(10, 25, 50), decoders=(cssim.LMMSE, cssim.MixtureDecoder)):
    """Single pixels of COIL-20, with half of it to train, averaged over random splits."""
    X = cssim.read_array(data_dir() / "COIL20.mat", "X").astype(float)
    errors = {}
    for seed in range(SPLITS):
        train, test = np.split(np.random.default_rng(seed).permutation(X), 2)
        for design in cssim.Buildable(cssim.PCA(on="points"), "pixels").sweep(train, rows=rows):
            M = len(design.patterns_)
            for name, Phi in (pysensors_pixels(train, M) | {"cssim": design.patterns_}).items():
                for decoder in decoders:
                    error = pixel_error(Phi, train, test, decoder)
                    errors[M, name, decoder] = errors.get((M, name, decoder), 0) + error / SPLITS
    header("M", "Pixels", *(decoder.__name__ for decoder in decoders))
    for M, name in dict.fromkeys(key[:2] for key in errors):
        row(M, name, *(errors[M, name, decoder] for decoder in decoders))


def speed():
    """Time a whole fit, and the free design within it."""
    train = mnist("train")[0][:5000].copy()
    cssim.Buildable(cssim.NuMax(n_components=4), "signs").fit(train[:500])
    header("Design", "M", "Hardware", "Free, seconds", "Buildable, seconds")
    for designer, kind in (
        (cssim.NuMax(n_components=40), "signs"),
        (cssim.NuMax(n_components=40), "sparse"),
        (cssim.PCA(40, on="points"), "signs"),
        (cssim.PCA(40, on="points"), "pixels"),
    ):
        free = clock(lambda designer=designer: designer.fit(train))[0]
        buildable = cssim.Buildable(designer, kind)
        built = clock(lambda buildable=buildable: buildable.fit(train))[0]
        row(type(designer).__name__, designer.n_components, kind, free, built)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["mirrors", "promise", "pixels", "speed"]:
        globals()[name]()
