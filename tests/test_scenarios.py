"""Every shipped scenario runs, cut down to one M and a few trials."""

import numpy as np
import pytest
import scipy.io
import skimage.data

import cssim
from cssim.study.scenario.shipped import shipped
from cssim.study.scenario.yaml_tree import read_file

#: What else is cut down, and made-up files in the layouts of the outside data.
CHANGES = {
    "coil20_object": {"signal.path": "coil.mat"},
    "coil20_pose": {"signal.path": "coil.mat"},
    "cvdomes": {"signal.members.0.path": "sedan_a.mat", "signal.members.1.path": "sedan_b.mat"},
    "image": {"trials": 1},
    "image_blocks": {"trials": 1},
    "labelme": {"signal.path": "gist.mat", "signal.key": "gist"},
    "mnist": {"signal.path": "images.npy", "sensing.*.delta": 0.9},
    "mnist_classify": {"signal.path": "images.npy", "signal.labels": "labels.npy"},
    "retrieval": {"signal.count": 200},
    "set11": {"signal.path": "train.npy", "task.path": "test.npy", "task.prior": "tv", "trials": 1},
    "squares": {"sensing.*.delta": 0.6},
}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, digits = tmp_path_factory.mktemp("data"), cssim.Digits().population
    np.save(folder / "images.npy", digits.X[:200].reshape(-1, 8, 8))
    np.save(folder / "train.npy", skimage.data.coins()[:297, :297])
    np.save(folder / "test.npy", skimage.data.camera()[100:150, 200:260])
    np.save(folder / "labels.npy", digits.labels[:200])
    scipy.io.savemat(folder / "gist.mat", {"gist": digits.X[:200], "other": np.eye(2)})
    views = np.vstack([shape(size=32).sample(72) for shape in (cssim.Disk, cssim.Square)])
    scipy.io.savemat(folder / "coil.mat", {"X": views, "Y": np.repeat([1, 2], 72)[:, None]})
    azimuths = np.linspace(0, 10, 100)
    for car in "sedan_a", "sedan_b":
        returns = cssim.SimulatedRadar(car).render(azimuths[:, None]).T
        scipy.io.savemat(folder / f"{car}.mat", {"data": {"azim": azimuths, "hh": returns}})
    return folder


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_scenario_runs(name, stand_ins, monkeypatch):
    monkeypatch.chdir(stand_ins)
    scenario = read_file(shipped()[name])[0].plain()
    assert scenario["name"] == name and scenario["description"]
    changes = {"trials": 20, "draws": 2}
    if "train" in scenario:
        changes["train"] = min(scenario["train"], 81)
    if rows := scenario.get("measurements"):
        changes["measurements"] = [rows["start"] if isinstance(rows, dict) else rows[0]]
        changes["pictures"] = changes["measurements"]
    results = cssim.run(name, overrides=changes | CHANGES.get(name, {}), jobs=1)
    assert results.failures == []
    assert set(results.table["sensing"]) == {entry["label"] for entry in scenario["sensing"]}
    assert np.isfinite(results.table["mean"]).all()
