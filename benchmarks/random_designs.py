"""Random designs, their fast operators, dictionaries and sparse draws, beside their peers."""

import numpy as np
import pylops
import pywt
import scipy.fft
import scipy.linalg
from common import clock, header, row
from sklearn.datasets import make_sparse_coded_signal
from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

import cssim
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.gaussian import GaussianAtoms
from cssim.signals.dictionaries.identity import Identity
from cssim.signals.dictionaries.wavelet import Wavelet
from cssim.signals.sparse import Compressible, Sparse

rng = np.random.default_rng(0)


def compare(job, ours, peer_name, peer, repeats):
    ours(), peer()
    mine, theirs = clock(ours, repeats)[0], clock(peer, repeats)[0]
    row(job, f"{1e3 * mine:.3g}", peer_name, f"{1e3 * theirs:.3g}", f"{theirs / mine:.1f}x")


def signs(*shape):
    return rng.integers(0, 2, shape) * 2.0 - 1


def design_peers(M, N):
    X = np.ones((2, N))

    def rows():
        return rng.choice(N, M, replace=False)

    return {
        cssim.Gaussian: ("scikit-learn", lambda: GaussianRandomProjection(M).fit(X)),
        cssim.SparseRandom: (
            "scikit-learn",
            lambda: SparseRandomProjection(M, density=1 / 3).fit(X),
        ),
        cssim.Rademacher: ("NumPy", lambda: signs(M, N) / M**0.5),
        cssim.Orthonormal: ("NumPy QR", lambda: np.linalg.qr(rng.standard_normal((N, M)))),
        cssim.Hadamard: (
            "SciPy",
            lambda: scipy.linalg.hadamard(N, np.int8)[rows()] * (signs(N) / M**0.5),
        ),
        cssim.Fourier: (
            "NumPy",
            lambda: np.cos(np.outer(rows(), np.arange(N) * (2 * np.pi / N))) * (signs(N) / M**0.5),
        ),
    }


def designs(M, N, repeats):
    X = np.ones((2, N))
    for kind, (name, peer) in design_peers(M, N).items():
        design = kind(M, random_state=None)
        ours = (lambda d=design: d.fit(X)) if name == "scikit-learn" else lambda d=design: d.draw(N)
        compare(f"{kind.__name__}, {M} x {N}", ours, name, peer, repeats)


def numpy_hadamard(x):
    """Transform 2^18 values by three products with a 64 x 64 matrix."""
    H = scipy.linalg.hadamard(64, float)
    return (H @ (H @ (x.reshape(-1, 64) @ H).reshape(64, 64, 64)).reshape(64, -1)).ravel()


def operators(side=512):
    N, M = side * side, side * side // 4
    x, flips, chosen = rng.standard_normal(N), signs(N), np.sort(rng.choice(N, M, replace=False))
    hadamard, fourier = cssim.Hadamard(M).operator(N), cssim.Fourier(M).operator(N)
    peer = pylops.Restriction(N // 2 + 1, np.unique(chosen[::2] // 2), dtype=complex)
    peer = peer @ pylops.signalprocessing.FFT(N, real=True, engine="scipy") @ pylops.Diagonal(flips)
    job = f"{side} x {side} image"
    compare(
        f"Hadamard operator, {job}",
        lambda: hadamard @ x,
        "NumPy",
        lambda: numpy_hadamard(x * flips)[chosen],
        20,
    )
    compare(f"Fourier operator, {job}", lambda: fourier @ x, "PyLops", lambda: peer @ x, 20)
    wavelets, image = Wavelet((side, side), "db4", 5).operator(), x.reshape(side, side)
    options = {"wavelet": "db4", "mode": "periodization"}
    compare(
        f"db4 analysis and synthesis, {job}",
        lambda: wavelets.matvec(wavelets.rmatvec(x)),
        "PyWavelets",
        lambda: pywt.waverec2(pywt.wavedec2(image, level=5, **options), **options),
        10,
    )
    lines, X = Wavelet(256, "db4", 5).operator(), x.reshape(-1, 256)
    compare(
        "db4 analysis and synthesis, 1,024 signals of 256",
        lambda: lines.forward(lines.backward(X)),
        "PyWavelets",
        lambda: pywt.waverec(pywt.wavedec(X, level=5, **options), **options),
        10,
    )
    frame = Wavelet((side, side), "db4", 3, undecimated=True).operator()
    compare(
        f"undecimated db4, both ways, {job}",
        lambda: frame.matvec(frame.rmatvec(x)),
        "PyWavelets",
        lambda: pywt.iswt2(pywt.swt2(image, "db4", 3, trim_approx=True), "db4"),
        2,
    )
    cosines = DCT((side, side)).operator()
    compare(f"DCT, {job}", lambda: cosines @ x, "SciPy", lambda: scipy.fft.idctn(image), 10)


def numpy_sparse(n, K, k):
    coef = np.zeros((n, K))
    supports = rng.random((n, K)).argpartition(k)[:, :k]
    np.put_along_axis(coef, supports, rng.standard_normal((n, k)), axis=1)
    return coef


def numpy_compressible(n, K):
    law = np.broadcast_to(np.arange(1.0, K + 1) ** -1.5, (n, K))
    return rng.permuted(law, axis=1) * signs(n, K)


def signals(n=10000):
    spikes, atoms = Identity(256), GaussianAtoms(80, 120)
    compare(
        f"{n:,} signals, 8 of 256 spikes",
        lambda: Sparse(spikes, 8).draw(n, rng),
        "NumPy",
        lambda: numpy_sparse(n, 256, 8),
        5,
    )
    for name, peer in {
        "NumPy": lambda: numpy_sparse(n, 120, 4) @ atoms.atoms,
        "scikit-learn": lambda: make_sparse_coded_signal(
            n, n_components=120, n_features=80, n_nonzero_coefs=4
        ),
    }.items():
        job = f"{n:,} signals, 4 of 120 atoms"
        compare(job, lambda: Sparse(atoms, 4).draw(n, rng), name, peer, 3)
    compare(
        f"{n:,} compressible signals of 256",
        lambda: Compressible(spikes).draw(n, rng),
        "NumPy",
        lambda: numpy_compressible(n, 256),
        3,
    )


if __name__ == "__main__":
    header("Job", "cssim (ms)", "Peer", "Peer (ms)", "Ratio")
    designs(1024, 8192, 2)
    operators()
    signals()
