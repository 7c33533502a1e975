"""Inference from measurements: NuMax against Gaussian rows, and simulation against theory."""

import numpy as np
from common import header, row

import cssim
from cssim.acquisition.acquisition import Acquisition
from cssim.inference.estimation import ParameterEstimator, cramer_rao
from cssim.signals.manifolds.shapes import Disk, Square

DRAWS = 10


def gaussians(M):
    return np.random.default_rng(M).normal(size=(DRAWS, M, 256))


def disk_against_square():
    train, test = (
        np.vstack([Disk().sample(2000, k), Square().sample(2000, k + 1)]) for k in (0, 2)
    )
    labels = np.repeat([0, 1], 2000)

    def error(Phi, snr_db):
        sensor = Acquisition(Phi, train, snr_db)
        return 1 - cssim.GMLC(sensor.Phi).fit(train, labels).score(sensor.measure(test), labels)

    header("M", "NuMax", "NuMax, 17 dB", "Gaussian", "Gaussian, 17 dB")
    rows = [2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 64]
    for M, design in zip(
        rows, cssim.NuMax(pairs="inter-class").sweep(train, labels, rows=rows), strict=True
    ):
        ours = [error(design, snr_db) for snr_db in (None, 17)]
        random = [np.mean([error(Phi, snr_db) for Phi in gaussians(M)]) for snr_db in (None, 17)]
        row(M, *(f"{rate:.2%}" for rate in ours + random))


def square_positions():
    model = Square(8)
    train, test = model.sample(1000), model.draw(2000, np.random.default_rng(1))
    header("M", "Within 0.001 pixel, no noise", "Worst error")
    rows = [3, 4, 6, 10, 20, 40]
    for M, design in zip(rows, cssim.NuMax().sweep(train, rows=rows), strict=True):
        found = ParameterEstimator(design).fit(model).predict(design.transform(test.X))
        errors = np.linalg.norm(found - test.parameters, axis=1)
        row(M, f"{np.mean(errors < 1e-3):.2%}", f"{errors.max():.1g}")


def small_disk_in_a_large_frame():
    model = Disk(size=128)
    test = model.draw(200, np.random.default_rng(1))
    Phi = cssim.Gaussian(4).draw(model.n_features)
    match = cssim.ManifoldSearch(Phi).fit(model).match(test.X @ Phi.T)
    errors = np.linalg.norm(match.parameters - test.parameters, axis=1)
    header("Within 0.001 pixel, no noise", "Converged")
    row(f"{np.mean(errors < 1e-3):.1%}", f"{match.converged.mean():.1%}")


def two_templates(trials=200_000):
    templates = np.array([Disk().render([8, 8]), Square().render([8, 8])])
    header("Noise", "Simulated error", "Closed form")
    truth = np.arange(trials // DRAWS) % 2
    for noise in {"snr_db": 5}, {"snr_db": 14}, {"snr_db": 20, "signal_snr_db": 15}:
        sensor = Acquisition(gaussians(16)[0], templates, **noise)
        smashed = cssim.SmashedFilter(sensor.Phi, *sensor.variances).fit(templates)
        found = [smashed.predict(sensor.measure(templates[truth], k)) for k in range(DRAWS)]
        row(noise, np.mean(found != truth), smashed.error_probability())


def against_the_bound():
    model = Disk()
    test = model.draw(10_000, np.random.default_rng(0))
    header("snr_db", "RMS error, pixels", "Cramer-Rao bound", "Ratio")
    for snr_db in (0, 10, 20, 30, 40):
        sensor = Acquisition(gaussians(16)[0], test.X, snr_db)
        estimator = ParameterEstimator(sensor.Phi, *sensor.variances).fit(model)
        found = estimator.predict(sensor.measure(test.X))
        error = np.sqrt(np.mean((found - test.parameters) ** 2))
        bound = np.sqrt(cramer_rao(sensor.Phi, model, test.parameters, *sensor.variances).mean())
        row(snr_db, error, bound, error / bound)


if __name__ == "__main__":
    for table in (
        disk_against_square,
        square_positions,
        small_disk_in_a_large_frame,
        two_templates,
        against_the_bound,
    ):
        table()
        print()
