"""The CPU time and peak memory of a whole process."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Cost:
    """`peak_mib` is that of the largest process."""

    case: str
    cpu: float
    wall: float
    peak_mib: float


def run(case: str, command: list[str | Path]) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{case}: ended with status {process.returncode}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(case, usage.ru_utime + usage.ru_stime, wall, peak_bytes / 2**20)


def in_own_process(work: Callable[..., Any], *arguments: object) -> Any:
    """For work that needs memory, since a measured child's peak starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)
