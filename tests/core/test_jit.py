import subprocess
import sys

import numpy as np

from cssim.core.jit import inlined, kernel

CALLEE = "from cssim.core.jit import inlined\n@inlined\ndef answer():\n    return {}\n"
CALLER = """
from _low_kernels import answer
from cssim.core.jit import kernel
@kernel
def ask():
    return answer()
print(ask(), sum(ask.stats.cache_hits.values()))
"""


def test_a_cached_kernel_sees_a_change_in_another_file_that_it_calls(tmp_path):
    (tmp_path / "_high_kernels.py").write_text(CALLER)
    for value, cached in (1, 0), (1, 1), (22, 0):
        (tmp_path / "_low_kernels.py").write_text(CALLEE.format(value))
        command = [sys.executable, "-c", "import _high_kernels"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"{value} {cached}\n"


def test_python_can_call_every_kind_of_kernel():
    for compile_ in kernel, inlined:

        @compile_
        def doubled(values):
            return values[0] * 2

        assert doubled(np.array([21.0])) == 42
