import os
from types import SimpleNamespace

import psutil
import pytest

from cytoprop import runtime

GIB = 2**30


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """16 CPUs and 64 GiB, in the control groups that the test lays out."""

    def lay_out(membership, files):
        for name, text in (files | {"own": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(runtime, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(runtime, "_OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GIB))
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)
    runtime._memory_limits.cache_clear()
    yield lay_out
    runtime._memory_limits.cache_clear()


@pytest.mark.parametrize(
    ("variables", "cpus"),
    [
        ({}, 16),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ({"SLURM_CPUS_PER_TASK": "64"}, 16),
        ({"NSLOTS": "2", "NCPUS": "undefined"}, 2),
    ],
)
def test_a_scheduler_limits_the_cpus(machine, variables, cpus):
    os.environ.update(variables)
    assert runtime.cpus_given() == cpus


V1 = "5:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job\n1:name=systemd:/other\n0::/other"


@pytest.mark.parametrize(
    ("membership", "files", "cpus", "gib"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16, 64),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 2 * GIB}, 3, 2),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": 4 * GIB}, 2, 4),
        (
            V1,
            {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 1000, "memory/memory.limit_in_bytes": 2**63},
            16,
            64,
        ),
        (V1, {"cpu/slurm/cpu.cfs_quota_us": 4000, "cpu/slurm/cpu.cfs_period_us": 1000}, 4, 64),
        (V1, {"memory/slurm/job/memory.limit_in_bytes": 8 * GIB}, 16, 8),
    ],
)
def test_control_groups_of_either_version_and_any_depth(machine, membership, files, cpus, gib):
    machine(membership, files)
    assert (runtime.cpus_given(), runtime.memory_given()) == (cpus, gib * GIB)
