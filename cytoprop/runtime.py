"""What the process was given to work with: CPUs, memory, threads and time."""

import atexit
import gc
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
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUP = Path("/proc/self/cgroup")

_processes_sharing_memory = 1


def cpus_given() -> int:
    """The fewest CPUs that the affinity mask, a scheduler or a control group's quota allows this process."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [int(value) for name in _CPU_VARIABLES if (value := os.environ.get(name, "")).isdecimal()]
    for group in _control_groups("cpu"):
        quota = (
            _numbers(group / "cpu.max") + _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        )
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(limits))


def memory_given() -> int:
    """The fewest bytes that the machine, `ulimit -v` or a control group allows. A worker has only its share."""
    shared, own = _memory_limits()
    return min([shared // _processes_sharing_memory, *own])


def share_memory(workers: int) -> None:
    """Say that this process is one of so many."""
    global _processes_sharing_memory
    _processes_sharing_memory = workers


@cache
def _memory_limits() -> tuple[int, list[int]]:
    """The limit on all the job's processes together, and any on each."""
    import psutil

    shared = [psutil.virtual_memory().total]
    for group in _control_groups("memory"):
        shared += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    own = [psutil.Process().rlimit(psutil.RLIMIT_AS)[0]] if hasattr(psutil, "RLIMIT_AS") else []
    return min(shared), [limit for limit in own if limit > 0]


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of all above it, any of which can set a limit, in cgroup v1 and v2."""
    for line in _text(_OWN_GROUP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CONTROL_GROUPS / (controllers and controller) / each for each in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """No limit is written as `max` or -1."""
    return [int(word) for word in _text(path).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def exit_on_termination() -> None:
    """Schedulers end jobs with SIGTERM. As an exception, it stops the workers and removes partial files."""
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))


def collect_garbage_rarely() -> None:
    """Most objects here are imported modules, and searching them for cycles takes a fifth of a short run."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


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
