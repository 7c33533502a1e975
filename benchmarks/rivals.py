"""The designs that the field uses, beside learned and random ones, on real signals.

`python benchmarks/rivals.py [quality|speed]`
"""

import sys

import numpy as np
import pysensors
from common import clock, data_dir, header, mnist, row

import cssim

DESIGNS = {
    "NuMax": {"kind": "numax"},
    "PCA": {"kind": "pca"},
    "Hadamard, zigzag": {"kind": "ordered_hadamard"},
    "Hadamard, cake-cutting": {"kind": "ordered_hadamard", "order": "cake-cutting"},
    "Hadamard, sequency": {"kind": "ordered_hadamard", "order": "sequency"},
    "Hadamard, by variance": {"kind": "variance_order"},
    "Low-frequency DCT": {"kind": "low_frequency"},
    "Low-frequency Fourier": {"kind": "low_frequency", "basis": "fourier"},
    "Variable density": {"kind": "variable_density"},
    "QR pivots": {"kind": "qr_pivots"},
    "Rakeness": {"kind": "rakeness"},
    "Sparse binary": {"kind": "sparse_binary"},
    "Gaussian": {"kind": "gaussian"},
}


def errors(signal, train, rows):
    """Return each design's nmse at each number of rows, with the default decoder."""
    table = cssim.run(
        {
            "signal": signal,
            "train": train,
            "sensing": [design | {"label": label} for label, design in DESIGNS.items()],
            "measurements": rows,
            "task": "reconstruct",
            "noise": {"snr_db": 30},
            "trials": 700,
            "draws": 5,
        }
    ).table
    return table[table.metric == "nmse"].pivot(index="sensing", columns="M", values="mean")


def quality():
    studies = {
        "COIL-20": errors({"kind": "coil20", "path": data_dir() / "COIL20.mat"}, 720, [10, 50]),
        "Patches": errors({"kind": "patches", "size": 16}, 2500, [10, 50]),
        "ECG": errors(
            {"kind": "recording", "path": data_dir() / "ecg/100.hea", "window": 256}, 5000, [16, 48]
        ),
    }
    header("Design", *(f"{name}, M = {M}" for name, found in studies.items() for M in found))
    for label in DESIGNS:
        row(label, *(f"{value:.3g}" for found in studies.values() for value in found.loc[label]))


def speed(M=50):
    X = mnist()[0]
    centred = X - X.mean(axis=0)
    cssim.QRPivots(M).fit(X[:1000])
    seconds, design = clock(lambda: cssim.QRPivots(M).fit(X), 3)
    ours = design.components_.argmax(axis=1)
    header("PySensors' SVD", "cssim (s)", "PySensors (s)", "Ratio", "Pixels in common")
    for algorithm in ("randomized", "arpack"):
        basis = pysensors.basis.SVD(M, algorithm=algorithm, random_state=0)
        peer = pysensors.SSPOR(basis, n_sensors=M)
        peer_seconds = clock(lambda peer=peer: peer.fit(centred), 3)[0]
        common = len(np.intersect1d(ours, peer.get_selected_sensors()))
        ratio = f"{peer_seconds / seconds:.1f}x"
        row(algorithm, f"{seconds:.3g}", f"{peer_seconds:.3g}", ratio, f"{common} of {M}")


if __name__ == "__main__":
    if "speed" not in sys.argv:
        quality()
    if "quality" not in sys.argv:
        speed()
