"""What the designs achieve, beside their rivals. Nothing here is timed.

python benchmarks/numax_quality.py [held_out] [rivals] [gain] [classify] [retrieval] [few]
"""

import sys
from pathlib import Path

import numpy as np
from common import data_dir, header, mnist, row
from numax_speed import CASES, data

import cssim


def held_out():
    """Mean distortion on all secants of signals that the designs never saw."""
    images, disk = mnist()[0], cssim.Disk()
    header("Data", "M", "NuMax", "PCA", "Rescaled PCA", "Gaussian", "NuMax / PCA")
    for name, train, test, rows in [
        ("disk", disk.sample(1800), disk.sample(2000, 1), [4, 10, 20, 40, 60]),
        ("MNIST", images[:5000], images[5000:], [10, 20, 40, 80]),
    ]:
        designers = cssim.NuMax(), cssim.PCA(), cssim.PCA(rescale=True), cssim.Gaussian()
        for M, *designs in zip(rows, *(d.sweep(train, rows=rows) for d in designers), strict=True):
            means = [cssim.distortion(design, test).mean for design in designs]
            row(name, M, *(f"{mean:.4f}" for mean in means), f"{means[0] / means[1]:.2f}")


def rivals():
    """Rows needed for delta on all training secants."""

    def rows(designer, X, delta):
        try:
            return cssim.smallest_design(designer, X, delta).n_components
        except cssim.InputError:
            return "over N"

    others = {
        "Secant avoidance": cssim.SecantAvoidance(),
        "Adagio": cssim.Adagio(),
        "PCA": cssim.PCA(on="points"),
        "Gaussian": cssim.Gaussian(),
    }
    header("Data", "delta", "Convex", "Fewest, gain 4", *others, "Johnson-Lindenstrauss")
    for name, delta in CASES:
        X = data(name)
        ours = [len(cssim.NuMax(delta, objective=o).fit(X).components_) for o in ("trace", "rank")]
        theirs = [rows(designer, X, delta) for designer in others.values()]
        row(name, delta, *ours, *theirs, cssim.jl_rows(len(X), delta))


def gain():
    """Rows and held-out distortion against the noise gain allowed."""
    import matplotlib.pyplot as plt

    images = mnist()[0]
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    header("delta", "max_gain", "Gain", "Rows", "Held-out mean", "Held-out share within delta")
    for delta, colour in [(0.4, "#0072B2"), (0.2, "#D55E00")]:
        points = []
        for limit in (1, 1.1, 1.5, 2, 4, None):
            options = {} if limit == 1 else {"objective": "rank", "max_gain": limit}
            design = cssim.NuMax(delta, **options).fit(images[:800])
            test = cssim.coverage(design, images[5000:7000], delta)
            points.append((design.certificate_.gain or 1.0, len(design.components_), test.mean))
            row(delta, "convex" if limit == 1 else limit, *points[-1], f"{test.share:.1%}")
        gains, rows, means = zip(*points, strict=True)
        left.plot(gains, rows, "o-", color=colour, label=f"delta = {delta}")
        right.plot(gains, means, "o-", color=colour)
    for axes, label in [(left, "rows"), (right, "mean distortion of held-out secants")]:
        axes.set(xlabel="noise gain over the convex optimum", ylabel=label, xscale="log")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
        axes.set_xticks([1, 2, 4, 8, 16], ["1", "2", "4", "8", "16"])
    left.legend()
    figure.suptitle("MNIST, 800 images: fewer rows cost noise, and accuracy on new data")
    figure.savefig(Path(__file__).parents[1] / "docs/images/rows-against-gain.png", dpi=110)


def classify(n=5000, rows=(5, 10, 20, 40)):
    """Nearest-neighbour error on the 10,000 test images, from n training images."""
    from sklearn.neighbors import NeighborhoodComponentsAnalysis

    (X, y), (test, truth) = (part[:n] for part in mnist("train")), mnist()

    def error(design):
        found = cssim.nearest(design.transform(X), design.transform(test))[0][:, 0]
        return np.mean(y[found] != truth)

    header("Design", *(f"M = {M}" for M in rows))
    for name, designer in {
        "directional": cssim.NuMax(pairs="directional"),
        "directional, `boost=0`": cssim.NuMax(pairs="directional", boost=0),
        "inter-class": cssim.NuMax(pairs="inter-class"),
        "plain NuMax": cssim.NuMax(),
        "PCA": cssim.PCA(on="points"),
        "Gaussian": cssim.Gaussian(),
    }.items():
        row(name, *(f"{error(design):.1%}" for design in designer.sweep(X, y, rows=rows)))
    # NCA overfits, so it gets the best of its starts and stopping points, chosen on the test set.
    errors = []
    for M in rows:
        errors.append(1.0)
        for start in ("pca", "lda") if M < 10 else ("pca",):
            for steps in (5, 10, 25):
                nca = NeighborhoodComponentsAnalysis(M, init=start, max_iter=steps).fit(X, y)
                errors[-1] = min(errors[-1], error(nca))
    row("NCA", *(f"{error:.1%}" for error in errors))


def retrieval():
    """Recall of 10 in percent: 4,000 signals train, the first 8,000 are searched, 1,000 ask."""
    header("Data", "M", "NuMax on neighbours", "PCA")
    for name in ("banking77_minilm", "Fashion-9000", "indian_pines"):
        X = data(name)
        database, queries = X[:8000], X[8000:9000]
        true = cssim.nearest(database, queries, 10)[0]
        designers = cssim.NuMax(pairs="neighbors"), cssim.PCA(on="points")
        for designs in zip(*(d.sweep(X[:4000], rows=[8, 32, 128]) for d in designers), strict=True):
            found = [
                cssim.nearest(d.transform(database), d.transform(queries), 10) for d in designs
            ]
            hits = [(indices[:, :, None] == true[:, None]).sum() for indices, _ in found]
            row(name, designs[0].n_components, *(f"{100 * n / true.size:.1f}" for n in hits))


def few(rows=(2, 4, 8, 16, 32)):
    """Nearest-neighbour error on osuleaf, whose 300 training outlines are easy to overfit."""
    with np.load(data_dir() / "osuleaf.npz") as file:
        X, y = file["X"], file["y"]
    header("Design", *(f"M = {M}" for M in rows))
    for name, designer in {
        "directional": cssim.NuMax(pairs="directional"),
        "PCA": cssim.PCA(on="points"),
    }.items():
        errors = []
        for seed in range(10, 15):
            train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [300])
            for design in designer.sweep(X[train], y[train], rows=rows):
                found = cssim.nearest(design.transform(X[train]), design.transform(X[test]))[0]
                errors.append(np.mean(y[train][found[:, 0]] != y[test]))
        row(name, *(f"{error:.1%}" for error in np.reshape(errors, (-1, len(rows))).mean(axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (held_out, rivals, gain, classify, retrieval, few)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
