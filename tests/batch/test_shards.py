import pytest

from cytoprop.batch.shards import Shard, parse_shard
from cytoprop.errors import UsageError

NAMES = [f"tube{number}" for number in range(23)]


def slurm(tasks, step=1):
    facts = {"MIN": min(tasks), "MAX": max(tasks), "STEP": step, "COUNT": len(tasks)}
    return [
        {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in (facts | {"ID": task}).items()} for task in tasks
    ]


def grid_engine(first, last, step=1):
    facts = {"SGE_TASK_FIRST": str(first), "SGE_TASK_LAST": str(last), "SGE_TASK_STEPSIZE": str(step)}
    return [facts | {"SGE_TASK_ID": str(task)} for task in range(first, last + 1, step)]


def numbered(variable, tasks):
    return [{variable: str(task)} for task in tasks]


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("auto", slurm(range(5))),
        ("auto", slurm(range(1, 6))),
        ("auto", slurm(range(10, 31, 5), step=5)),
        ("auto", slurm([3, 4])),
        ("auto", slurm([3, 7], step=4)),
        ("auto", slurm([7])),
        ("auto/5", slurm(range(11, 16))),
        ("auto", grid_engine(1, 30)),
        ("auto", grid_engine(1, 10, 2)),
        ("auto/4", numbered("LSB_JOBINDEX", range(1, 5))),
        ("auto/4", numbered("PBS_ARRAYID", range(4))),
        ("auto/4", numbered("PBS_ARRAY_INDEX", range(1, 5))),
    ],
)
def test_the_tasks_of_an_array_take_each_target_once(text, tasks):
    taken = [name for task in tasks for name in parse_shard(text, task).select(NAMES)]
    assert sorted(taken) == sorted(NAMES)


@pytest.mark.parametrize("first", [0, 1])
def test_a_task_submitted_again_keeps_its_share(first):
    original = slurm(range(first, first + 10))
    again = [parse_shard("auto/10", task) for task in slurm([first, 3, 7])]
    assert again == [parse_shard("auto", original[task - first]) for task in (first, 3, 7)]


@pytest.mark.parametrize("task", [slurm([3, 7])[0], {"LSB_JOBINDEX": "2"}, {"PBS_ARRAYID": "0"}])
def test_an_unknown_size_is_asked_for(task):
    with pytest.raises(UsageError, match="auto/N"):
        parse_shard("auto", task)


@pytest.mark.parametrize("task", [{}, {"SGE_TASK_ID": "undefined"}, {"LSB_JOBINDEX": "0"}])
def test_outside_an_array(task):
    with pytest.raises(UsageError, match="not a task"):
        parse_shard("auto/3", task)


def test_a_task_beyond_the_stated_size():
    with pytest.raises(UsageError, match="task 5"):
        parse_shard("auto/4", slurm(range(1, 9))[4])


@pytest.mark.parametrize("text", ["0/3", "4/3", "1", "1/0", "auto/0", "-1/2", "a/b", ""])
def test_impossible_shards(text):
    with pytest.raises(UsageError, match="I/N"):
        parse_shard(text, slurm([1])[0])


def test_a_share_does_not_depend_on_the_order_of_the_targets():
    assert Shard(2, 3).select(list("edcba")) == Shard(2, 3).select(list("abcde")) == {"b", "e"}
