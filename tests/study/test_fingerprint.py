import dataclasses
import enum
import functools
import importlib
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

import cssim
from cssim.study.planning import versions
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.planning.versions import code_version

OPS = """
import functools, threading

GAIN = 1.0

def scale(x):
    return GAIN * x

@functools.cache
def cached_gain():
    return GAIN

class Guarded:
    def __init__(self):
        self.lock = threading.Lock()
        self.gain = GAIN

class Lazy:
    @functools.cached_property
    def gain(self):
        return GAIN

guarded = Guarded()
"""
USES = {
    "package": "import mylib.ops\ndef use(x): return mylib.ops.scale(x)",
    "function": "from mylib.ops import scale\ndef use(x): return scale(x)",
    "through another": "from mylib import outer\ndef use(x): return outer.twice(x)",
    "relative, inside a function": "from mylib import outer\ndef use(x): return outer.late(x)",
    "inside a function": "def use(x):\n from mylib.ops import scale\n return scale(x)",
    "dotted, inside a function": "def use(x):\n import mylib.ops\n return mylib.ops.scale(x)",
    "cached": "from mylib.ops import cached_gain\ndef use(x): return cached_gain() * x",
    "lock": "from mylib.ops import guarded\ndef use(x): return guarded.gain * x",
    "cached property": "from mylib.ops import Lazy\ndef use(x): return Lazy().gain * x",
}


def unload():
    for name in [name for name in sys.modules if name.startswith("mylib")]:
        del sys.modules[name]
    importlib.invalidate_caches()
    versions._installed_digest.cache_clear()


@pytest.fixture(params=["project", "site-packages"])
def ops(request, tmp_path, monkeypatch):
    """The file of a helper module, in a package that is the user's own or is installed."""
    package = tmp_path / request.param / "mylib"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("")
    (package / "ops.py").write_text(OPS)
    (package / "outer.py").write_text(
        "from mylib import ops\n"
        "def twice(x): return 2 * ops.scale(x)\n"
        "def late(x):\n from .ops import scale\n return scale(x)"
    )
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield package / "ops.py"
    unload()


def in_a_new_process(code):
    unload()
    namespace = {}
    exec(code, namespace)
    return fingerprint(namespace["use"])


@pytest.mark.parametrize("code", USES.values(), ids=USES)
def test_an_edited_helper_changes_the_name_and_an_unedited_one_does_not(ops, code):
    first = in_a_new_process(code)
    assert in_a_new_process(code) == first
    ops.write_text(OPS.replace("GAIN = 1.0", "GAIN = 2.0"))
    assert in_a_new_process(code) != first


@pytest.mark.parametrize("ops", ["project"], indirect=True)
def test_a_helpers_comments_do_not_count_but_stale_code_in_memory_does(ops):
    first = in_a_new_process(USES["package"])
    ops.write_text("# A comment\n" + OPS)
    assert in_a_new_process(USES["package"]) == first
    ops.write_text(OPS.replace("GAIN = 1.0", "GAIN = 2.0"))
    namespace = {}
    exec(USES["package"], namespace)  # It still runs the old helper.
    assert fingerprint(namespace["use"]) != in_a_new_process(USES["package"])


def test_a_study_is_computed_afresh_after_its_plugins_helper_is_edited(
    ops, study, plugin, tmp_path, no_figures
):
    old = "        X = trials.signals.X\n"
    new = "        from mylib.ops import scale\n        X = scale(trials.signals.X)\n"
    plugin.write_text(plugin.read_text().replace(old, new))
    first = cssim.run(study, tmp_path / "out").table.query("metric == 'first'")["mean"]
    assert cssim.run(study, tmp_path / "out").record["computed"] == 0
    ops.write_text(OPS.replace("GAIN = 1.0", "GAIN = 2.0"))
    unload()
    second = cssim.run(study, tmp_path / "out").table.query("metric == 'first'")["mean"]
    assert second.tolist() == pytest.approx((2 * first).tolist())


def holding_a_lock(gain):
    return {"lock": threading.RLock(), "gain": gain}


def behind_a_cache(gain):
    return functools.lru_cache(lambda: gain)


def disguised_as_numpy(gain):
    return functools.wraps(np.sum)(lambda x: gain * x)


def with_an_attribute(gain):
    def function():
        return function.gain

    function.gain = gain
    return function


def in_a_dataclass(gain):
    return dataclasses.make_dataclass("Gain", [("gain", float, gain)], slots=True)


def in_an_enum(gain):
    return enum.Enum("Gain", {"HIGH": gain}).HIGH


def under_a_mask(gain):
    return np.ma.masked_equal([1, 2], gain)


def in_an_estimator(gain):
    return KernelPCA(kernel=lambda a, b: gain * a @ b)


def in_a_different_order(gain):
    f, g = (lambda: 1), (lambda: 2)
    return [f, g, f if gain == 1 else g]


@pytest.mark.parametrize(
    "make",
    [
        holding_a_lock,
        behind_a_cache,
        disguised_as_numpy,
        with_an_attribute,
        in_a_dataclass,
        in_an_enum,
        under_a_mask,
        in_an_estimator,
        in_a_different_order,
    ],
)
def test_a_value_counts_wherever_it_is_kept(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_a_file_that_the_code_names_counts(tmp_path, monkeypatch):
    def weights():
        return np.load("weights.npy")

    monkeypatch.chdir(tmp_path)
    np.save("weights.npy", [1.0])
    first = fingerprint(weights)
    assert fingerprint(weights) == first
    np.save("weights.npy", [2.0])
    assert fingerprint(weights) != first


@pytest.mark.parametrize(
    "value",
    [
        {"stream": (k for k in range(3))},
        lambda name: importlib.import_module(name),
        lambda text: eval(text),
    ],
)
def test_what_cannot_be_hashed_with_certainty_is_never_reused(value):
    assert fingerprint(value) != fingerprint(value)


def test_cssims_version_changes_only_with_code_that_computes(tmp_path):
    source = Path(cssim.__file__).parent
    files = ["core/memory.py", "study/report/style.py"]

    def version_after(name, *edits):
        root = tmp_path / name
        for file in files:
            (root / file).parent.mkdir(parents=True)
            shutil.copyfile(source / file, root / file)
        for file, edit in edits:
            path = root / file
            path.parent.mkdir(exist_ok=True)
            before = path.read_bytes() if path.exists() else b""
            assert edit(before) != before
            path.write_bytes(edit(before))
        return code_version(root)

    def add_code(text):
        return text + b"COLOUR = 'red'\n"

    harmless = [
        ("scenarios/__init__.py", add_code),  # An install has this folder, and a checkout has not.
        ("core/._memory.py", lambda _: b"\0 macOS leaves these on other file systems"),
        ("core/memory.py", lambda text: text.replace(b"\r", b"").replace(b"\n", b"\r\n")),
        ("core/memory.py", lambda text: b"# A comment\n\n" + text),
        ("core/memory.py", lambda text: text.replace(b'"""Return', b'"""Give')),
        ("study/report/style.py", add_code),
    ]
    plain = version_after("plain")
    assert version_after("harmless", *harmless) == plain
    assert version_after("changed", ("core/memory.py", add_code)) != plain


def test_the_code_version_is_parsed_once_and_again_after_an_edit(tmp_path, monkeypatch):
    def in_a_new_process():
        return code_version.__wrapped__(tmp_path)

    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "module.py").write_text("a = 1")
    first = in_a_new_process()
    with monkeypatch.context() as patch:
        patch.delattr("ast.parse")
        versions.source_digest.cache_clear()
        second = in_a_new_process()
    assert second == first

    (note,) = (tmp_path / "__pycache__").iterdir()
    for damaged in (note.read_bytes()[:-1], b"\xff"):
        note.write_bytes(damaged)
        assert in_a_new_process() == first
    (tmp_path / "module.py").write_text("a = 2")
    assert in_a_new_process() != first


def test_every_sample_of_a_recordings_windows_counts():
    def of(samples):
        return fingerprint(np.lib.stride_tricks.sliding_window_view(samples, 4))

    assert of(np.ones(9)) == of(np.ones(9))
    assert len({of(samples) for samples in np.eye(9)}) == 9
