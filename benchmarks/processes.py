"""The CPU time and peak memory of a whole process on one thread, and tables to print them in."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

CYTOPROP = (sys.executable, "-m", "cytoprop")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_mib: float | None = None


def run(*command: object, allow_failure: bool = False) -> Cost:
    words = list(map(str, command))
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=os.environ | _ONE_THREAD
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status and not allow_failure:
        sys.exit(f"{' '.join(words)}\n{messages}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 2**20)


def in_own_process(work: Callable[..., Any], *arguments: object) -> Any:
    """For work that needs memory, since a measured child's peak starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, each row as soon as it is there."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
