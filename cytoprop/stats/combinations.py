"""`--combine`: the events in each combination of some gates of one parent, from a result's disjoint counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from cytoprop.errors import InputError, UsageError, some_of
from cytoprop.store.gate_names import find_gates
from cytoprop.store.results import Combination, GatedPopulation, SampleResult, parent_places
from cytoprop.trust.intervals import FEWEST_IN_PARENT, NORMAL_QUANTILE, shares

MAX_GATES = 8
MAX_COMBINATIONS = 2000


def combined_gates(typed: Sequence[str], populations: Sequence[GatedPopulation]) -> list[tuple[str, ...]]:
    """The sets of gates that the options name. Names that recur under several parents give a set for each."""
    parents, found = {each.name: each.parent for each in populations}, list[tuple[str, ...]]()
    for text in typed:
        meant = find_gates("--combine", text, list(parents))
        if not 2 <= len(meant) <= MAX_GATES or len({tuple(names) for names in meant}) < len(meant):
            raise UsageError(f"--combine takes from 2 to {MAX_GATES} different gates, not {text!r}.")
        by_parent = [{parents[name]: name for name in names} for names in meant]
        shared = [parent for parent in by_parent[0] if all(parent in each for each in by_parent)]
        if not shared:
            raise UsageError(f"--combine takes gates of one parent, and {some_of([m[0] for m in meant])} are not.")
        found += [tuple(each[parent] for each in by_parent) for parent in shared]
    if (count := sum(2 ** len(gates) for gates in found)) > MAX_COMBINATIONS:
        raise UsageError(f"--combine would give {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}.")
    return list(dict.fromkeys(found))


def with_combinations(
    result: SampleResult, sets: Sequence[tuple[str, ...]], populations: Sequence[GatedPopulation]
) -> SampleResult:
    if not (sets and result.populations):
        return result
    if not result.disjoint:
        raise InputError("--combine needs gates that can overlap, and results that say how. These labels are flat.")
    members = np.array([_membership(label, populations) for label in result.disjoint]).T
    counts = np.array([*result.disjoint.values()])
    found = (each for gates in sets for each in _combinations(result, gates, members, counts))
    return replace(result, combinations=tuple(found))


def _membership(label: str, populations: Sequence[GatedPopulation]) -> np.ndarray:
    """The populations that hold the events whose deepest gates `label` lists."""
    parents, inside = parent_places(populations), np.zeros(len(populations), bool)
    names = [f"rest of {each.name}" if at in parents else each.name for at, each in enumerate(populations)]
    for at, name in enumerate(names):
        if label == name or (label.startswith(f"{name} & ") and label not in names):
            label, place = label[len(name) + 3 :], at
            while place is not None:
                inside[place], place = True, parents[place]  # type: ignore[assignment]
    return inside


def _combinations(
    result: SampleResult, gates: tuple[str, ...], members: np.ndarray, counts: np.ndarray
) -> Iterator[Combination]:
    places = {each.name: at for at, each in enumerate(result.populations)}
    own, events = [result.populations[places[name]] for name in gates], counts.sum()
    parent = own[0].parent
    within = counts if parent is None else counts * members[places[parent]]
    total, shape = int(within.sum()), (2,) * len(gates)
    cells = np.bincount(
        np.ravel_multi_index(~members[[places[name] for name in gates]], shape), within, 2 ** len(gates)
    )
    cells = cells.reshape(shape)

    # A border that lies elsewhere takes cells from each combination on one side of it, in proportion to its size.
    variances = np.zeros(shape)
    for axis, gate in enumerate(own):
        counted = shares(np.array(gate.count), max(total, 1), np.zeros(()))
        width = (gate.of_parent_high or 0) - (gate.of_parent_low or 0)
        placement = max(width**2 - float(counted.high - counted.low) ** 2, 0) / (2 * NORMAL_QUANTILE) ** 2
        sides = cells.sum(axis=tuple(other for other in range(len(gates)) if other != axis), keepdims=True)
        variances += placement * (cells / np.maximum(sides, 1)).max(axis=axis, keepdims=True) ** 2
    # "Any of" is the complement of the last combination, which is in none.
    found = np.append(cells, total - cells.flat[-1])
    errors = np.sqrt(np.append(variances, variances.flat[-1]))
    of_parent, of_all = shares(found, total, errors), shares(found, events, errors * total / events)

    told, doubt = total >= FEWEST_IN_PARENT, "; ".join(dict.fromkeys(each.doubt for each in own if each.doubt))
    for at, inside in enumerate([*product((True, False), repeat=len(gates)), ()]):
        words = [name if held else f"not {name}" for name, held in zip(gates, inside, strict=False)]
        yield Combination(
            name=" and ".join(words) if inside else f"any of {', '.join(gates)}",
            proportion=float(of_all.value[at]),
            transport=None,
            count=int(found[at]),
            low=float(of_all.low[at]),
            high=float(of_all.high[at]),
            parent=parent,
            of_parent=float(of_parent.value[at]) if told else None,
            of_parent_low=float(of_parent.low[at]) if told else None,
            of_parent_high=float(of_parent.high[at]) if told else None,
            doubt=doubt,
            gates=gates,
            inside=inside,
        )
