"""`cssim.read_array` on MNIST's 10,000 test images in each format, beside the usual library."""

import gzip
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
import skimage.io
import tifffile
from common import clock, data_dir, header, mnist, row
from PIL import Image

import cssim


def compare(name, path, peers, **options):
    cssim.read_array(path, **options)
    ours, array = clock(lambda: cssim.read_array(path, **options), 3)
    timed = {peer: clock(lambda read=read: read(path), 3) for peer, read in peers.items()}
    peer = min(timed, key=lambda peer: timed[peer][0])
    theirs, expected = timed[peer]
    assert np.allclose(array.ravel(), np.asarray(expected).ravel(), rtol=1e-15, atol=0)
    row(name, f"{1e3 * ours:.3g}", peer, f"{1e3 * theirs:.3g}", f"{theirs / ours:.1f}x")


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["X"][()]


def main(folder):
    X = mnist()[0]
    images = (X * 255).round().astype(np.uint8).reshape(-1, 28, 28)
    header("Format", "cssim (ms)", "Fastest peer", "Peer (ms)", "Ratio")
    compare(
        "IDX, gzipped",
        data_dir() / "t10k-images-idx3-ubyte.gz",
        {"gzip": lambda path: np.frombuffer(gzip.decompress(path.read_bytes()), "u1", offset=16)},
    )
    np.save(folder / "a.npy", X)
    compare(".npy", folder / "a.npy", {"NumPy": np.load})
    scipy.io.savemat(folder / "a.mat", {"X": X})
    compare(".mat", folder / "a.mat", {"SciPy": lambda p: scipy.io.loadmat(p)["X"]}, samples_axis=0)
    with h5py.File(folder / "a.h5", "w") as file:
        file["X"] = X
    compare("HDF5", folder / "a.h5", {"h5py": read_hdf5})
    tifffile.imwrite(folder / "a.tif", images)
    compare("TIFF", folder / "a.tif", {"tifffile": tifffile.imread})
    csv_peers = {
        "NumPy": lambda path: np.loadtxt(path, delimiter=","),
        "pandas": lambda path: pd.read_csv(path, header=None),
    }
    np.savetxt(folder / "a.csv", images.reshape(X.shape), "%d", ",")
    compare("CSV, whole numbers", folder / "a.csv", csv_peers)
    np.savetxt(folder / "b.csv", X[:2000], "%.8f", ",")
    compare("CSV, 2,000 rows of decimals", folder / "b.csv", csv_peers)
    (folder / "c.csv").write_text((folder / "b.csv").read_text().translate({44: ";", 46: ","}))
    options = {"sep": ";", "decimal": ",", "header": None}
    compare(
        "the same, decimal commas",
        folder / "c.csv",
        {"pandas": lambda p: pd.read_csv(p, **options)},
    )
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((20_000, 32))).add_prefix("x")
    np.savetxt(folder / "d.csv", frame, delimiter=",")
    compare("CSV, 20,000 x 32 random numbers in full", folder / "d.csv", csv_peers)
    frame.assign(label=np.resize(["cat", "dog"], len(frame))).to_csv(folder / "e.csv")
    compare(
        "the same, with an index and labels",
        folder / "e.csv",
        {"pandas": lambda p: pd.read_csv(p, index_col=0).drop(columns="label")},
    )
    (folder / "png").mkdir()
    for k, image in enumerate(images[:2000]):
        Image.fromarray(image).save(folder / "png" / f"{k:04}.png")
    image_peers = {
        "scikit-image": lambda path: [skimage.io.imread(file) for file in sorted(path.iterdir())],
        "Pillow": lambda path: np.stack([Image.open(file) for file in sorted(path.iterdir())]),
    }
    compare("2,000 PNG files", folder / "png", image_peers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
