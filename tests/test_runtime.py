import os

import pytest

from cytoprop import runtime


@pytest.mark.parametrize(
    ("variables", "quota", "cpus"),
    [
        ({}, "max 100000", 16),
        ({}, "250000 100000", 3),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, "max 100000", 4),
        ({"SLURM_CPUS_PER_TASK": "64"}, "max 100000", 16),
        ({"NSLOTS": "2", "NCPUS": "undefined"}, "max 100000", 2),
    ],
)
def test_the_tightest_limit_on_cpus_holds(monkeypatch, tmp_path, variables, quota, cpus):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(runtime, "_CONTAINER_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(os, "environ", variables)
    assert runtime.cpus_given() == cpus
