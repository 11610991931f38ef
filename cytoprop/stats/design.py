"""Which samples are compared with which, and what is allowed for. A design that cannot be tested is refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.errors import InputError, UsageError
from cytoprop.formats.channels import name_key
from cytoprop.formats.numbers import parse_number
from cytoprop.store.results import Status

_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan")
_CONTROL = re.compile(
    r"controls?|ctrl|ctl|healthy.*|hc|un(stim|treated|infected|vaccinated).*|(no|non)stim.*|resting|baseline|before"
    r"|pre|vehicle|dmso|pbs|mock|sham|placebo|wt|wildtype|none|neg(ative)?"
)
_MOST_NUMBERED_LEVELS = 10


@dataclass(frozen=True)
class CountedSample:
    """`events` are all that were counted, in a population or not. A failed sample has no `counts`."""

    name: str
    file: str
    status: Status
    covariates: dict[str, str]
    events: int
    counts: dict[str, int]


@dataclass(frozen=True)
class Question:
    """`by`, `pair` and `adjust` are covariates. Empty `groups` means all."""

    by: str
    pair: str | None = None
    adjust: tuple[str, ...] = ()
    control: str | None = None
    groups: tuple[str, ...] = ()
    of_parent: bool = False
    ok_only: bool = False


@dataclass(frozen=True, eq=False)
class Design:
    """`groups` begin with the control. `left_out` gives the samples for each reason.

    `units` lists the samples behind each row of the two matrices: one donor's repeats in a group count once.
    """

    samples: tuple[CountedSample, ...]
    groups: tuple[str, ...]
    units: tuple[list[int], ...]
    contrasts: np.ndarray
    nuisance: np.ndarray
    left_out: dict[str, list[str]]
    notes: tuple[str, ...]


def make_design(samples: Sequence[CountedSample], question: Question) -> Design:
    groups = _groups(samples, question)
    samples, left_out = _usable(samples, question, groups)
    sizes = Counter(sample.covariates[question.by] for sample in samples)
    absent = "".join(f" Left out ({reason}): {', '.join(names[:10])}." for reason, names in left_out.items())
    if small := [group for group in groups if sizes[group] < 2]:
        others = ", or name the others with --groups" if len(groups) - len(small) >= 2 else ""
        listed = ", ".join(f"{group!r} has {sizes[group]}" for group in sorted(groups, key=sizes.__getitem__)[:6])
        raise InputError(
            f"Too few samples: a test needs at least two in each group, and by {question.by}, {listed}.{absent} "
            f"Check the spelling, or add samples{others}."
        )

    cells = defaultdict(list)
    for place, sample in enumerate(samples):
        cells[sample.covariates[question.pair] if question.pair else place, sample.covariates[question.by]].append(
            place
        )
    units, notes = tuple(cells.values()), []
    if len(units) < len(samples):
        notes.append(f"Samples of one {question.pair} in one group are averaged, since they are not independent.")
    contrasts = np.array([[group == each for each in groups[1:]] for _, group in cells], float)
    nuisance = np.ones((len(units), 1))
    allowed: list[str] = []
    for name in filter(None, [question.pair, *question.adjust]):
        columns, kind = _columns([sample.covariates[name] for sample in samples], name == question.pair)
        widened = np.hstack([nuisance, [columns[unit].mean(axis=0) for unit in units]])
        rank = np.linalg.matrix_rank(widened)
        if rank == np.linalg.matrix_rank(nuisance) and name != question.pair:
            notes.append(f"Adjusting for {name} changes nothing: it is constant, or follows from the other columns.")
            continue
        if np.linalg.matrix_rank(np.hstack([widened, contrasts])) < rank + contrasts.shape[1]:
            together = f" (with {', '.join(allowed)})" if allowed else ""
            raise InputError(
                f"{question.by} is confounded with {name}{together}, taken as {kind}: it tells which group a sample is "
                f"in, so their effects cannot be told apart.{absent} Leave {name} out, or add samples that mix the two."
            )
        nuisance = widened
        allowed.append(name)
        notes += [f"Adjusted for {name}, as {kind}."] * (name != question.pair)
    if len(units) <= np.linalg.matrix_rank(nuisance) + contrasts.shape[1]:
        raise InputError(
            f"Too few samples: after allowing for {', '.join(allowed)}, these {len(samples)} leave nothing from which "
            f"to judge chance.{absent} Add samples, or adjust for less."
        )
    return Design(tuple(samples), groups, units, contrasts, nuisance, left_out, tuple(notes))


def _groups(samples: Sequence[CountedSample], question: Question) -> tuple[str, ...]:
    """The control is the one asked for, else the first named, else the one that is called so, else the first."""
    found = sorted({sample.covariates.get(question.by, "") for sample in samples} - {*_MISSING}, key=_natural_order)

    def spelt(option: str, typed: str, among: list[str]) -> str:
        alike = [typed] if typed in among else [each for each in among if each.casefold() == typed.casefold()]
        if len(alike) != 1:
            raise UsageError(f"{option} must be among {', '.join(among[:20])}, not {typed!r}.")
        return alike[0]

    groups = list(dict.fromkeys(spelt("--groups", typed, found) for typed in question.groups)) or found
    if len(groups) < 2:
        raise InputError(
            f"A test needs two groups or more, and {question.by} has {'only ' + repr(groups[0]) if groups else 'none'}"
            ". Choose another --by, or add samples."
        )
    if question.control is not None:
        control = spelt("--control", question.control, groups)
    else:
        control = groups[0] if question.groups else next(filter(_named_as_control, groups), groups[0])
    return (control, *(group for group in groups if group != control))


def _named_as_control(group: str) -> bool:
    return any(map(_CONTROL.fullmatch, [name_key(group), *re.findall(r"[a-z]+", group.casefold())]))


def _natural_order(text: str) -> list[tuple[str, int]]:
    """`day 2` comes before `day 10`."""
    return [(word, int(number or -1)) for word, number in re.findall(r"(\D*)(\d{0,18})", text.casefold())] + [(text, 0)]


def _usable(
    samples: Sequence[CountedSample], question: Question, groups: tuple[str, ...]
) -> tuple[list[CountedSample], dict[str, list[str]]]:
    kept, left_out = [], defaultdict(list)
    needed = [*filter(None, [question.by, question.pair, *question.adjust])]
    for sample in samples:
        lacking = [name for name in needed if sample.covariates.get(name, "") in _MISSING]
        if question.by not in lacking and sample.covariates[question.by] not in groups:
            continue
        if sample.status is Status.FAILED or not sample.events:
            left_out["failed"].append(sample.name)
        elif lacking:
            left_out[f"no {lacking[0]}"].append(sample.name)
        elif question.ok_only and sample.status is Status.CHECK:
            left_out["flagged"].append(sample.name)
        else:
            kept.append(sample)
    if pair := question.pair:
        spans = Counter(donor for donor, _ in {(each.covariates[pair], each.covariates[question.by]) for each in kept})
        # With no pair at all, the design is refused as confounded.
        if max(spans.values(), default=0) > 1:
            if alone := [sample.name for sample in kept if spans[sample.covariates[pair]] == 1]:
                left_out[f"no sample of the same {pair} in another group"] = alone
            kept = [sample for sample in kept if spans[sample.covariates[pair]] > 1]
    return kept, dict(left_out)


def _columns(cells: list[str], categorical: bool) -> tuple[np.ndarray, str]:
    """A covariate's columns of the design, and what it was taken for. Batches and plates are often numbered."""
    levels, codes = np.unique(cells, return_inverse=True)
    numbers = np.array([parse_number(cell) for cell in cells], float)
    if not categorical and np.isfinite(numbers).all():
        few = len(levels) <= _MOST_NUMBERED_LEVELS or (numbers.min() >= 0 and numbers.max() <= len(levels))
        if not (few and 2 * len(levels) <= len(cells) and (numbers % 1 == 0).all()):
            return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, None], "a number"
    return np.equal.outer(codes, np.arange(len(levels))).astype(float), f"{len(levels)} categories"
