"""Whether the promises on new signals hold, and what they cost.

python benchmarks/promises.py [manifolds] [coverage] [held_out]
"""

import sys

import numpy as np
from common import clock, data_dir, header, row
from numax_speed import FASHION
from scipy.spatial.distance import pdist

import cssim

DATA = ["banking77_minilm", "Fashion-MNIST", "indian_pines", "white noise"]


def signals(name):
    if name == "white noise":
        return np.random.default_rng(1).standard_normal((10_000, 128))
    if name == "Fashion-MNIST":
        return cssim.read_array(FASHION / "t10k-images-idx3-ubyte.gz").reshape(-1, 784) / 255.0
    return np.load(data_dir() / f"{name}.npz")["X"].astype(float)


def annealed_worst(Phi, model, walkers=4000, steps=150):
    """Search for the worst secant by plain annealing, which shares no code with cssim's search."""
    rng = np.random.default_rng(7)
    low, high = model.bounds.T

    def distortions(ends):
        X = [model.render(low + (high - low) * end) for end in ends]
        V = X[0] - X[1]
        lengths = (abs(V) ** 2).sum(axis=1)
        measured = (abs(V @ Phi.T) ** 2).sum(axis=1)
        return np.where(lengths > 1e-12, abs(measured / np.maximum(lengths, 1e-12) - 1), 0)

    def noise(shape, least):
        return rng.standard_normal(shape) * 10 ** rng.uniform(least, 0, (walkers, 1))

    first = rng.random((walkers, len(low)))
    ends = np.stack([first, first + noise(first.shape, -5)]).clip(0, 1)
    values = distortions(ends)
    worst = values.max()
    for temperature in np.geomspace(0.02, 1e-4, steps):
        gap = abs(ends[0] - ends[1]).max(axis=1, keepdims=True)
        trial = (ends + 0.03 * noise(first.shape, -4) + gap * noise(ends.shape, -2) / 2).clip(0, 1)
        reached = distortions(trial)
        taken = reached > values + temperature * np.log(rng.random(walkers))
        ends[:, taken], values[taken] = trial[:, taken], reached[taken]
        worst = max(worst, reached.max())
    return worst


def manifolds():
    """Whole manifolds at delta 0.2, beside the certified design for 1,500 samples."""
    cssim.NuMax(0.2).fit(cssim.Pulse())  # This compiles the kernels.
    searches = ["Worst: the fit's search", "`distortion`", "Annealing"]
    header("Model", "Rows", "Trace", "Seconds", *searches, "On samples: rows", "Trace", "Worst")
    models = [cssim.Disk(), cssim.Square(), cssim.Pulse(), cssim.Chirp(), cssim.SimulatedRadar()]
    for model in models:
        plain = cssim.NuMax(0.2).fit(model.sample(1500))
        seconds, design = clock(lambda model=model: cssim.NuMax(0.2).fit(model))
        found = [cssim.distortion(design, model).worst, annealed_worst(design.components_, model)]
        row(
            type(model).__name__,
            design.n_components_,
            design.certificate_.trace,
            f"{seconds:.2f}",
            *(f"{worst:.4f}" for worst in [design.certificate_.distortion, *found]),
            plain.n_components_,
            plain.certificate_.trace,
            f"{cssim.distortion(plain, model).worst:.2f}",
        )


def coverage(names=DATA, draws=20):
    """Coverage 0.99 at delta 0.3 from 2,000 signals, judged on all pairs of 4,000 others."""
    header("Data", "Design", "Mean rows", "Range", "Draws that meet 0.99", "Lowest share", "Mean",
           "Near neighbours")  # fmt: skip
    for name in names:
        X = signals(name)
        designers = [cssim.NuMax(), cssim.PCA()]
        if name == "white noise":
            designers.append(cssim.Orthonormal())
        for designer in designers:
            results = []
            for draw in range(draws):
                order = np.random.default_rng(draw).permutation(len(X))
                design = cssim.smallest_design(designer, X[order[:2000]], 0.3, coverage=0.99)
                truth = cssim.coverage(design, X[order[2000:6000]], 0.3)
                results.append((design.n_components_, truth.share, truth.neighbor_share))
            rows, shares, near = np.transpose(results)
            row(
                name,
                type(designer).__name__,
                f"{rows.mean():.1f}",
                f"{rows.min():.0f} to {rows.max():.0f}",
                f"{(shares >= 0.99).sum()} of {draws}",
                *(f"{share:.2%}" for share in (shares.min(), shares.mean(), near.mean())),
            )


def held_out():
    """Compare a fit's estimate with the share on 1,000 new signals, and time what it adds."""
    from cssim.sensing.promises import held_out as estimate

    def share(design, X, delta):
        return np.mean(abs(pdist(design.transform(X), "sqeuclidean") / pdist(X) ** 2 - 1) <= delta)

    header("Data", "Signals", "Objective", "`held_out`", "On new signals", "Time, over none")
    cases = [(name, 1000, "trace") for name in DATA]
    cases += [(DATA[0], 300, "trace"), (DATA[1], 4000, "trace")]
    cases += [(DATA[0], 300, "rank"), (DATA[1], 500, "rank")]
    usual = estimate._MOST_SPARE
    for name, n, objective in cases:
        X = signals(name)
        new = np.unique(X[n : n + 1000], axis=0)
        designer = cssim.NuMax(0.3, objective=objective)
        seconds = {0: np.inf, usual: np.inf}
        for most_spare in (0, usual) * 3:
            estimate._MOST_SPARE = most_spare
            taken, design = clock(lambda designer=designer, X=X[:n]: designer.fit(X))
            seconds[most_spare] = min(seconds[most_spare], taken)
        shares = (design.certificate_.held_out, share(design, new, 0.3))
        cost = f"{seconds[usual] / seconds[0]:.2f}"
        row(name, f"{n:,}", objective, *(f"{each:.1%}" for each in shares), cost)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (manifolds, coverage, held_out)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
