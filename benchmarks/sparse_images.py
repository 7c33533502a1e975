"""Whole images: the 512 x 512 cameraman from a quarter as many measurements as pixels."""

import warnings
from functools import partial

import numpy as np
import spgl1
from common import clock, header, peak_megabytes, row

import cssim
from cssim.signals.dictionaries.wavelet import Wavelet
from cssim.signals.image import load_picture


def whole(image, snr_db):
    """Time basis pursuit beside spgl1, which is given cssim's own fast operators.

    spgl1's tolerance does not bound its gap, so it is set to come as near to the optimum as we do.
    """
    sensor = cssim.ImageSensor(cssim.Hadamard(image.size // 4), image.shape)
    clean = sensor.measure(image)[0]
    noise = np.random.default_rng(0).standard_normal(clean.shape)
    sigma = np.linalg.norm(clean) / 10 ** (snr_db / 20)
    y = clean + noise * sigma / np.linalg.norm(noise)
    synthesis = Wavelet(image.shape).operator()
    A = sensor.Phi @ synthesis
    cssim.basis_pursuit(A, y, sigma, max_iter=3)

    def report(name, seconds, x):
        quality = cssim.image_quality(image, (synthesis @ x).reshape(image.shape))
        misfit = np.linalg.norm(A @ x - y) / sigma
        size = abs(x).sum()
        row(snr_db, name, seconds, f"{misfit:.4f}", f"{size:.2f}", quality.psnr, quality.ssim)

    seconds, result = clock(lambda: cssim.basis_pursuit(A, y, sigma, tol=1e-3), 2)
    report("basis_pursuit", seconds, result.coef)
    seconds, (x, *_) = clock(lambda: spgl1.spgl1(A, y, sigma=sigma, opt_tol=1e-5, iter_lim=300))
    report("spgl1", seconds, x)


def blockwise(image):
    header("blocks, Gaussian rows", "side", "s", "PSNR", "SSIM")
    for side in (8, 16):
        sensor = cssim.ImageSensor(cssim.Gaussian(side**2 // 4).draw(side**2), image.shape)
        Y = sensor.measure(image)
        greedy = partial(cssim.omp, sparsity=side**2 // 16)
        for name, solver in {
            "basis_pursuit": partial(cssim.basis_pursuit, tol=1e-3),
            "omp": greedy,
        }.items():
            seconds, recovered = clock(partial(sensor.recover, Y, solver=solver), 2)
            quality = cssim.image_quality(image, recovered.image)
            row(name, side, seconds, quality.psnr, quality.ssim)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("SNR (dB)", "solver", "s", "residual / sigma", "l1 norm", "PSNR", "SSIM")
    for snr_db in (30, 50):
        whole(load_picture("camera"), snr_db)
    print(f"\nPeak memory: {peak_megabytes():.0f} MB\n")
    blockwise(load_picture("camera"))
