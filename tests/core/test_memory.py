import pytest

from cssim import InputError
from cssim.core import memory

LIMIT = 100 * 2**20


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Lay out control groups in a folder, and return the memory that cssim then finds."""
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS_ROOT", tmp_path)
    for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        monkeypatch.delenv(name, raising=False)

    def found(own_groups, files):
        for name, text in (files | {"cgroup": own_groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return memory.total_memory.__wrapped__()

    return found


@pytest.mark.parametrize(
    ("own_groups", "files"),
    [
        ("0::/", {"memory.max": LIMIT}),
        ("0::/job_7/step_0", {"job_7/memory.max": LIMIT, "job_7/step_0/memory.max": "max"}),
        ("4:memory:/docker/hidden\n3:cpu:/", {"memory/memory.limit_in_bytes": LIMIT}),
        (
            "4:memory:/slurm/job_7",
            {
                "memory/slurm/job_7/memory.limit_in_bytes": LIMIT,
                "memory/memory.limit_in_bytes": 2**63 - 4096,
            },
        ),
    ],
)
def test_a_control_groups_limit_counts(groups, own_groups, files):
    assert groups(own_groups, files) == LIMIT


@pytest.mark.parametrize("job", [{"MEM_PER_NODE": 100}, {"MEM_PER_CPU": 25, "CPUS_ON_NODE": 4}])
def test_a_slurm_jobs_allowance_counts(groups, monkeypatch, job):
    assert groups("0::/", {"memory.max": "max"}) > LIMIT
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert groups("0::/", {}) == LIMIT


def test_work_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match=r"a thing needs 1,000,000\.0 GB"):
        memory.require_memory(1e15, "a thing")
