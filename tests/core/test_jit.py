import subprocess
import sys

CALLEE = "from cssim.core.jit import helper\n@helper\ndef answer():\n    return {}\n"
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
