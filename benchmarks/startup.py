"""Start-up: commands in a new process, on small and large inputs, beside the usual imports.

Words on the command line, such as run or design, choose the commands that start with them.
"""

import compileall
import contextlib
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import header, row
from sklearn.datasets import load_digits
from study import measure

import cssim

SKLEARN = "import sklearn"
PLOTS = "import sklearn, matplotlib.pyplot"
ONE_POINT = "run digits --set sensing=gaussian --set measurements=8 --set trials=100"
#: Each command, and the imports that a script for the same job would start with.
CASES = {
    "--help": "import numpy",
    "run digits": PLOTS,
    ONE_POINT: PLOTS,
    f"{ONE_POINT} --set signal.kind=file --set signal.path=large.npy": PLOTS,
    "design small.npy --delta 0.3": SKLEARN,
    "design large.npy --method pca --rows 20": SKLEARN,
}
#: Each run has an output of its own, so that nothing is resumed.
FRESH = itertools.count()


def command(words):
    output = [] if words == "--help" else ["--out", f"{next(FRESH)}.npz"]
    return ["-m", "cssim", *words.split(), *output]


def race(words, code):
    """Return the least seconds of a command and of its yardstick, run in turns."""
    turns = [(measure(command(words))[0], measure(["-c", code])[0]) for _ in range(3)]
    return map(min, zip(*turns, strict=True))  # The first turn may compile.


compileall.compile_dir(Path(cssim.__file__).parent, quiet=1)  # pip did so for the peers.
with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    np.save("small.npy", load_digits().data[:200])
    np.save("large.npy", np.random.default_rng(0).random((20_000, 784)))
    header("command", "seconds", "yardstick", "seconds", "ratio")
    for words, code in CASES.items():
        if sys.argv[1:] and words.split()[0] not in sys.argv[1:]:
            continue
        seconds, yardstick = race(words, code)
        row(f"`cssim {words}`", seconds, f"`{code}`", yardstick, seconds / yardstick)
