"""What the process was given to work with: CPUs, memory, threads and time."""

import math
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

# Slurm (twice), Grid Engine, LSF, PBS Pro and Torque. Not every site also pins a job to its CPUs.
_CPU_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "LSB_DJOB_NUMPROC", "NCPUS", "PBS_NUM_PPN")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUP = Path("/proc/self/cgroup")


def cpus_given() -> int:
    """The fewest CPUs that the affinity mask, a scheduler or a container's quota allows this process."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(value) for name in _CPU_VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
    if os.access(_CONTAINER_QUOTA, os.R_OK):
        quota, period = _CONTAINER_QUOTA.read_text().split()
        if quota != "max":
            limits.append(math.ceil(int(quota) / int(period)))
    return max(1, min(limits))


@cache
def memory_given() -> int:
    """The fewest bytes that the machine, `ulimit -v` or the control group of a job or container allows."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    if os.access(_OWN_GROUP, os.R_OK):
        group = Path(_OWN_GROUP.read_text().strip().rpartition(":/")[2])
        files = (_CONTROL_GROUPS / folder / "memory.max" for folder in (group, *group.parents))
        texts = (file.read_text().strip() for file in files if os.access(file, os.R_OK))
        limits += [int(text) for text in texts if text.isdecimal()]
    return min(limit for limit in limits if limit > 0)


def exit_on_termination() -> None:
    """Schedulers end jobs with SIGTERM. As an exception, it stops the workers and removes partial files."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))


def start_no_threads() -> None:
    """Keep numerical libraries that are not yet loaded to one thread, for the rest of the process.

    Sums split over threads round differently, so results would depend on the machine and on `--jobs`.
    """
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep numerical libraries that are already loaded to one thread, for a while."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


class StageTimer:
    """Wall-clock seconds spent in each named stage, and since the timer was made."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._start = time.perf_counter()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start

    @property
    def total(self) -> float:
        return time.perf_counter() - self._start
