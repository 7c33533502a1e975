"""Noise models and quantisers: calibrating a sensor, and measuring a batch with it."""

import numpy as np

import cssim
from cases.base import Case, from_file, job, shape, signals, study, varied

M = varied(48)
SNR_DB = 20
BITS = 6
PHOTONS = 3000
GAIN_ERROR = 0.02


def numpy_sensor(kind, Phi, train, X):
    rng = np.random.default_rng(0)
    Phi = Phi * (len(Phi) ** 0.5 / np.linalg.norm(Phi))
    deviation = train.std() / 10 ** (SNR_DB / 20)
    if kind == "signal":
        return (X + deviation * rng.standard_normal(X.shape)) @ Phi.T
    if kind == "gain_error":
        return X @ (Phi * (1 + GAIN_ERROR * rng.standard_normal(X.shape[1]))).T
    if kind == "photons":
        counts_per_unit = PHOTONS / (abs(Phi).max() * train.mean(axis=0).sum())
        plus, minus = (X @ np.maximum(sign * counts_per_unit * Phi, 0).T for sign in (1, -1))
        return (rng.poisson(plus) - rng.poisson(minus)) / counts_per_unit
    Y = X @ Phi.T
    if kind == "gaussian":
        return Y + deviation * rng.standard_normal(Y.shape)
    readings = train @ Phi.T
    low = readings.min(axis=0)
    step = (readings.max(axis=0) - low) / 2**BITS
    return low + step * (np.floor((Y - low) / step).clip(0, 2**BITS - 1) + 0.5)


@job("noise", "gaussian", "signal", inputs=["ECG"])
@job("noise", "photons", "gain_error", inputs=["patches"])
@job("quantiser", "uniform", inputs=["ECG"])
def sensor(kind, name, scale):
    train = signals(name, 1000)
    X = signals(name, 1000 * scale)
    Phi = cssim.Gaussian(M).draw(X.shape[1])
    noise = {
        "gaussian": {"snr_db": SNR_DB},
        "signal": {"signal_snr_db": SNR_DB},
        "photons": {"photons": PHOTONS},
        "gain_error": {"gain_error": GAIN_ERROR},
        "uniform": {"bits": BITS},
    }[kind]
    exact = X[:1000] @ Phi.T * (M**0.5 / np.linalg.norm(Phi))
    task = {"kind": "reconstruct", "solver": "lmmse"}
    return Case(
        shape(X),
        lambda: cssim.Acquisition(Phi, train, offset=train.mean(), **noise).measure(X, 0),
        {"NumPy": lambda: numpy_sensor(kind, Phi, train, X)},
        study(from_file(train), M, task, noise=noise, trials=len(X)),
        error=lambda Y: np.std(Y[:1000] - exact),
    )
