"""Which targets belong to this task of a job array."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cytoprop.errors import UsageError

_SYNTAX = re.compile(r"(?P<index>\d{1,9}|auto)(?:/(?P<count>\d{1,9}))?")


@dataclass(frozen=True)
class Shard:
    """Share `index`, from 1, of `count`."""

    index: int = 1
    count: int = 1

    def select(self, names: list[str]) -> set[str]:
        """Dealt in sorted order, so that tasks agree however their targets were listed."""
        return set(sorted(names)[self.index - 1 :: self.count])


def parse_shard(text: str, environment: Mapping[str, str]) -> Shard:
    """From `I/N`, `auto` or `auto/N`."""
    match = _SYNTAX.fullmatch(text.replace(" ", "").lower())
    count = int(match["count"]) if match and match["count"] else None
    if match and match["index"] == "auto" and count != 0:
        return _scheduled_shard(count, environment)
    if match and count and 1 <= int(match["index"]) <= count:
        return Shard(int(match["index"]), count)
    raise UsageError(f"--shard must be I/N with I from 1 to N, auto or auto/N, not {text!r}.")


def _scheduled_shard(count: int | None, environment: Mapping[str, str]) -> Shard:
    task, array = _array_task(environment)
    if array and count in (None, len(array)):
        # Any evenly spaced tasks, even a few submitted again, share out all the targets: none can be skipped.
        count = len(array)
        task = task if array.step == 1 else array.index(task) + 1
    elif count is None:
        raise UsageError(
            "--shard auto: the scheduler does not reveal the size of this array. "
            "Use --shard auto/N, where N is the number of tasks in the whole array as first submitted."
        )
    elif task > count:
        raise UsageError(
            f"--shard auto/{count}: this is task {task}. "
            f"Number the tasks from 1 to {count} or from 0 to {count - 1}, or give the array's real size."
        )
    # Task 0 takes the last share. A task thus keeps its share when it is submitted again, which hides whether the
    # array began at 0 or at 1.
    return Shard((task - 1) % count + 1, count)


def _array_task(environment: Mapping[str, str]) -> tuple[int, range | None]:
    """This task's number, and the numbers of all the tasks submitted with it if the scheduler reveals them."""

    def number(name: str) -> int | None:
        value = environment.get(name, "")
        return int(value) if value.isdecimal() else None

    def tasks(task: int, first: str, last: str, step: str) -> range | None:
        start, stop = number(first), number(last)
        array = range(0) if start is None or stop is None else range(start, stop + 1, number(step) or 1)
        return array if task in array else None

    if (task := number("SLURM_ARRAY_TASK_ID")) is not None:
        array = tasks(task, "SLURM_ARRAY_TASK_MIN", "SLURM_ARRAY_TASK_MAX", "SLURM_ARRAY_TASK_STEP")
        # A list such as 3,7 has gaps that only the count gives away.
        return task, array if array and len(array) == number("SLURM_ARRAY_TASK_COUNT") else None
    if task := number("SGE_TASK_ID"):
        return task, tasks(task, "SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE")
    for task in (number("LSB_JOBINDEX") or None, number("PBS_ARRAY_INDEX"), number("PBS_ARRAYID")):
        if task is not None:
            return task, None
    raise UsageError(
        "--shard auto: this is not a task of a Slurm, Grid Engine, LSF or PBS job array. "
        "Submit it as an array, or use --shard I/N."
    )
