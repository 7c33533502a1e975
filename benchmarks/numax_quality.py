"""What the designs achieve, beside their rivals. Nothing here is timed.

python benchmarks/numax_quality.py [held_out] [rivals] [gain] [classify]
"""

import sys
from pathlib import Path

import numpy as np
from common import header, mnist, row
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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (held_out, rivals, gain, classify)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
