import textwrap

import numpy as np
import pytest

PLUGIN = """
import os, time
import numpy as np
import cssim
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.base import Metric, Task

@cssim.register("signal", "white")
class White(SignalModel):
    def __init__(self, size: int = 6, scale: float = 1.0):
        self.shape, self.scale = (size,), scale
    def draw(self, n, rng):
        return Samples(self.scale * rng.standard_normal((n, *self.shape)))

@cssim.register("designer", "axes")
class Axes(cssim.Designer):
    def __init__(self, n_components: int | None = None, gain: float = 1.0, fail_at: int = 0):
        self.n_components, self.gain, self.fail_at = n_components, gain, fail_at
    def _design(self, X, y):
        if self.n_components == self.fail_at:
            raise RuntimeError("no design today")
        return self.gain * np.eye(X.shape[1])[np.argsort(-X.var(axis=0))[: self.n_components]]

@cssim.register("task", "energy")
class Energy(Task):
    batch_size = 100
    def __init__(self, pause: float = 0.0, crash_at: int = 0):
        self.pause, self.crash_at = pause, crash_at
    def metrics(self, model):
        return [Metric("energy"), Metric("loud", "rate"), Metric("first"), Metric("noise")]
    def score(self, sensor, prepared, trials):
        time.sleep(self.pause * len(trials))
        X = trials.signals.X
        Y = sensor.measure(X, trials.rng)
        if Y.shape[1] == self.crash_at:
            os._exit(3)
        energy, noise = (Y**2).mean(axis=1), (Y - X @ sensor.Phi.T)[:, 0]
        return {"energy": energy, "loud": energy > 2, "first": X[:, 0], "noise": noise}
"""


@pytest.fixture
def plugin(tmp_path):
    """A plug-in with a signal model, a designer and a task, none of which needs compiling."""
    path = tmp_path / "parts.py"
    path.write_text(PLUGIN)
    return path


@pytest.fixture
def study(plugin):
    return {
        "plugins": [str(plugin)],
        "signal": "white",
        "train": 20,
        "sensing": ["axes", "gaussian"],
        "measurements": [2, 4],
        "task": "energy",
        "noise": {"snr_db": 10},
        "trials": 300,
        "draws": 5,
    }


@pytest.fixture
def scenario_file(tmp_path):
    """Write a scenario beside a small data file."""
    np.save(tmp_path / "data.npy", np.random.default_rng(0).standard_normal((40, 8)))

    def write(text):
        path = tmp_path / "s.yaml"
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the drawing, which takes most of a tiny study's time."""
    monkeypatch.setattr("cssim.study.report.figures.draw_figures", lambda results: [])
