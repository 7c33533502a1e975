import numpy as np
import pytest
import sklearn.decomposition
import sklearn.random_projection

import cssim
from cssim.acquisition.hardware.base import as_hardware
from cssim.tasks.sensor import Sensor

DISKS = {"kind": "disk", "size": 8, "radius": 2}
STUDY = {"signal": DISKS, "train": 150, "trials": 50, "measurements": 8, "pictures": []}
PICTURES = cssim.Dataset(cssim.Digits().population.X.reshape(-1, 8, 8))
KINDS = ["signs", "binary", "grey", "sparse", "pixels", "hadamard", "dct", "fourier"]


@pytest.fixture
def shown(monkeypatch):
    """The patterns of every sensor that a study scores, with their hardware."""
    found = []
    original = Sensor.__init__

    def record(self, *args, **kwargs):
        original(self, *args, **kwargs)
        found.append((self.hardware, self.Phi / self.acquisition.full_scale))

    monkeypatch.setattr(Sensor, "__init__", record)
    return found


def values(study, metric):
    table = cssim.run(study, jobs=1).table
    return table[table["metric"] == metric]


def test_every_design_is_built_for_each_hardware_of_a_sweep(shown):
    study = STUDY | {"sensing": ["numax", "gaussian"], "task": "distortion", "draws": 2}
    table = values(study | {"sweep": {"hardware": KINDS}}, "distortion")
    assert {hardware for hardware, _ in shown} == set(map(as_hardware, KINDS))
    assert all(hardware.allows(patterns, (8, 8)) for hardware, patterns in shown)
    by_design = table.pivot(index="hardware", columns="sensing", values="mean")
    assert (by_design["numax"] < by_design["gaussian"]).all()
    assert by_design["numax"].nunique() == len(KINDS)


def test_designs_of_every_origin_are_built(shown, tmp_path):
    X = cssim.Disk(size=8, radius=2).sample(100, random_state=5)
    X = getattr(X, "X", X)
    built = cssim.Buildable(cssim.PCA(7), "signs").fit(X)
    built.save(tmp_path / "built.npz")
    designs = {
        "matrix": cssim.PCA(6).fit(X).components_,
        "fitted": cssim.PCA(5).fit(X),
        "built": built,
        "file": {"kind": "file", "path": tmp_path / "built.npz"},
        "delta": {"kind": "numax", "delta": 0.5},
        "fewest": {"kind": "pca", "delta": 0.9},
        "sklearn": sklearn.decomposition.PCA(4),
        "random": sklearn.random_projection.GaussianRandomProjection(3),
        "wrapped": cssim.Buildable(cssim.PCA(), n_components=2),
    }
    sensing = [
        (each if isinstance(each, dict) else {"kind": each}) | {"label": label}
        for label, each in designs.items()
    ]
    study = {"signal": DISKS, "train": 100, "trials": 20, "draws": 2, "pictures": []}
    table = values(
        study | {"sensing": sensing, "task": "distortion", "hardware": "signs"}, "distortion"
    )
    assert set(table["sensing"]) == set(designs)
    assert all(np.allclose(abs(patterns), 1) for _, patterns in shown)
    kept = [
        patterns.shape == (7, 64) and np.allclose(patterns, built.patterns_)
        for _, patterns in shown
    ]
    assert sum(kept) >= 2


@pytest.mark.parametrize("kind", ["signs", "binary", "pixels", "dct"])
@pytest.mark.parametrize(
    ("task", "metric", "lower_is_better"),
    [
        ("reconstruct", "nmse", True),
        ("estimate", "rmse", True),
        ("classify", "error_rate", True),
        ("detect", "detection_rate", False),
        ("retrieve", "recall", False),
        ("image", "psnr", False),
    ],
)
def test_every_task_gains_from_light(task, metric, lower_is_better, kind):
    signal = DISKS if task in ("estimate", "detect") else "digits"
    study = STUDY | {"signal": signal, "sensing": "pca", "task": task, "hardware": kind}
    if task == "image":
        study |= {"signal": PICTURES, "test": PICTURES, "trials": 10}
    light = {"noise": {"read_noise": 5, "photons": 1}, "sweep": {"noise.photons": [3, 1e8]}}
    dim, bright = values(study | light, metric)["mean"]
    noiseless = study | {"noise": {"snr_db": 70}}
    assert bright < dim if lower_is_better else bright > dim
    assert bright == pytest.approx(values(noiseless, metric)["mean"].item(), rel=0.05, abs=0.03)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hardware": {"kind": "sparse", "ones": 3}, "measurements": [2, 8]}, "M = 2 entries"),
        (
            {
                "hardware": {"kind": "pixels", "allowed": [1] * 9 + [0] * 55},
                "measurements": [4, 12],
            },
            "M = 12 is above the 9 rows",
        ),
        (
            {"hardware": "hadamard", "signal": {"kind": "disk", "size": 12}},
            "hardware: .*powers of two",
        ),
        ({"hardware": "signs", "sensing": cssim.Buildable(cssim.PCA(), "binary")}, "differs"),
    ],
)
def test_what_the_hardware_cannot_do_is_refused_before_any_work(changes, message, shown):
    with pytest.raises(cssim.InputError, match=message):
        cssim.run(STUDY | {"sensing": "pca", "task": "distortion"} | changes)
    assert not shown
