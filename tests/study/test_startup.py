import subprocess
import sys

import pytest

from cssim.study.startup import postponed


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "heavy").mkdir()
    (tmp_path / "heavy/__init__.py").write_text("")
    (tmp_path / "heavy/part.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("heavy", "heavy.part"):
        sys.modules.pop(name, None)


def test_a_postponed_module_is_imported_when_it_is_used(package):
    with postponed("heavy.part"):
        early = __import__("heavy.part").part
    assert "heavy.part" not in sys.modules and not hasattr(sys.modules["heavy"], "part")
    assert early.VALUE == 7 and "VALUE" in vars(sys.modules["heavy.part"])


def test_a_postponed_module_that_is_used_at_once_is_the_real_one(package):
    with postponed("heavy.part"):
        value = __import__("heavy.part", fromlist=["VALUE"]).VALUE
    assert value == 7 and sys.modules["heavy"].part is sys.modules["heavy.part"]


def test_the_components_load_without_the_heavy_libraries_which_still_work():
    python("""
import sys
from cssim.study.startup import import_components
import_components()
import cssim.study.run
heavy = {"scipy.stats", "scipy.optimize", "pandas"} & set(sys.modules)
if [*map(int, sys.modules["sklearn"].__version__.split(".")[:2])] < [1, 9]:
    heavy -= {"scipy.optimize", "pandas"}  # which its own imports may use
assert not heavy, heavy
import cssim, numpy as np, pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
X = pd.DataFrame(np.eye(4), columns=list("abcd"))
model = make_pipeline(cssim.Fourier(3).set_output(transform="pandas"), KNeighborsClassifier(1))
assert model.fit(X, range(4)).score(X, range(4)) == 1
np.testing.assert_allclose(cssim.DCT(4).analyze(np.ones((1, 4))), [[2, 0, 0, 0]], atol=1e-12)
""")


def test_painters_load_neither_numba_nor_scipy():
    python(
        "import sys, cssim.study.report.figures; assert not {'numba', 'scipy'} & set(sys.modules)"
    )
