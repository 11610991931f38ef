"""Which samples are compared with which, and what is allowed for. A design that cannot be tested is refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.columns import in_order, is_blank, sheet_value
from cytoprop.formats.numbers import parse_number
from cytoprop.stats.controls import is_control_group, lacking_a_stain
from cytoprop.stats.linear import Terms
from cytoprop.stats.question import CountedSample, Question
from cytoprop.store.results import Status

_DONOR = re.compile(
    r"(donor|subject|patient|participant|volunteer|individual|animal|mouse|rat|pt?id)[\W_]*(id|no|number|code|name)?\W*",
    re.IGNORECASE,
)
_MOST_NUMBERED_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Design:
    """`groups` begin with the control. `left_out` gives the samples for each reason.

    Each sample belongs to a `unit`, since one donor's repeats in a group count once. `membership`, with a column for
    each group, and the `terms` that are allowed for have a row for each unit.
    """

    samples: tuple[CountedSample, ...]
    groups: tuple[str, ...]
    unit: np.ndarray
    membership: np.ndarray
    terms: Terms
    left_out: dict[str, list[str]]
    notes: tuple[str, ...]

    @property
    def paired(self) -> bool:
        return bool(self.terms.block.any())


def make_design(samples: Sequence[CountedSample], question: Question) -> Design:
    samples, groups, left_out = _usable(samples, question)
    by, pair = question.by, question.pair
    cells = [(each.covariates[pair] if pair else each.name, each.covariates[by]) for each in samples]
    units = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    sizes = Counter(group for _, group in units)
    absent = "".join(f" Left out ({reason}): {', '.join(names[:10])}." for reason, names in left_out.items())
    if small := [group for group in groups if sizes[group] < 2]:
        others = ", or name the others with --groups" if len(groups) - len(small) >= 2 else ""
        listed = ", ".join(f"{group!r} has {sizes[group]}" for group in sorted(groups, key=sizes.__getitem__)[:6])
        once = f", counting each {pair} once" if len(units) < len(cells) else ""
        raise InputError(
            f"Too few samples: a test needs at least two in each group{once}, and by {by}, {listed}.{absent} "
            f"Check the spelling, or add samples{others}."
        )

    unit, notes = np.array([units[cell] for cell in cells]), []
    membership = np.array([[group == each for each in groups] for _, group in units], float)
    donors, block = np.unique([donor for donor, _ in units], return_inverse=True)
    if len(donors) == len(units):
        block = np.zeros_like(block)
        notes += [f"Each {pair} is in one group only, so the test is between the {len(units)} of them."] * bool(pair)
    if len(units) < len(samples):
        notes.append(f"Samples of one {pair} in one group are averaged, since they are not independent.")
    terms, allowed = Terms(block, np.empty((len(units), 0))), [pair] if pair and block.any() else []

    def rank(terms: Terms) -> int:
        return int(np.linalg.matrix_rank(np.hstack([np.eye(block.max() + 1)[block], terms.columns])))

    def refuse_confounded(kind: str) -> None:
        if rank(terms.plus(membership)) < rank(terms) + len(groups) - 1:
            together = f" (with {', '.join(allowed[:-1])})" if allowed[1:] else ""
            raise InputError(
                f"{by} is confounded with {allowed[-1]}{together}, taken as {kind}: it tells which group a sample is "
                f"in, so their effects cannot be told apart.{absent} Choose other --groups, leave {allowed[-1]} out, "
                "or add samples that mix the two."
            )

    refuse_confounded("categories")
    for name in question.adjust:
        columns, kind = _columns([sample.covariates[name] for sample in samples])
        widened = terms.plus(np.array([columns[unit == place].mean(axis=0) for place in range(len(units))]))
        if rank(widened) == rank(terms):
            notes.append(f"Adjusting for {name} changes nothing: it is constant, or follows from the other columns.")
            continue
        terms, allowed = widened, [*allowed, name]
        refuse_confounded(kind)
        notes.append(f"Adjusted for {name}, as {kind}.")
    if len(units) <= rank(terms.plus(membership)):
        raise InputError(
            f"Too few samples: after allowing for {', '.join(allowed)}, these {len(samples)} leave nothing from which "
            f"to judge chance.{absent} Add samples, or adjust for less."
        )
    return Design(tuple(samples), groups, unit, membership, terms, left_out, tuple(notes))


def design_warnings(design: Design, question: Question) -> tuple[str, ...]:
    warnings = [f"Left out ({reason}): {', '.join(names)}." for reason, names in design.left_out.items()]
    if flagged := [sample.name for sample in design.samples if sample.status is Status.CHECK]:
        warnings.append(f"Flagged samples are in the tests: {', '.join(flagged)}. --ok-only leaves them out.")
    for column in [] if question.pair else filter(_DONOR.fullmatch, design.samples[0].covariates):
        cells = Counter((each.covariates.get(column, ""), each.covariates[question.by]) for each in design.samples)
        repeats = [(uses, *cell) for cell, uses in cells.items() if uses > 1 and not is_blank(cell[0])]
        if repeats and column != question.by:
            uses, donor, group = max(repeats)
            warnings.append(
                f"{column} repeats within a group: {donor} has {uses} samples in {group}. They were counted as "
                f"independent, which gives false findings. Add --pair {column}."
            )
    spellings, copies = defaultdict(list), defaultdict(list)
    for group in design.groups:
        spellings[group.casefold()].append(group)
    for sample in design.samples:
        copies[sample.events, *sample.counts.values()].append(sample.name)
    warnings += [
        f"{' and '.join(map(repr, alike))} are taken as different groups. If they are one, mend the {question.by}."
        for alike in spellings.values()
        if len(alike) > 1
    ]
    warnings += [
        f"{', '.join(names)} have the very same counts. If they are one file, keep one."
        for names in copies.values()
        if len(names) > 1
    ]
    return tuple(warnings)


def _groups(samples: Sequence[CountedSample], question: Question) -> tuple[str, ...]:
    """The control is the one asked for, else the first named, else the one that is called so, else the first."""
    found = [
        group for group in in_order([each.covariates.get(question.by, "") for each in samples]) if not is_blank(group)
    ]
    groups = list(dict.fromkeys(sheet_value("--groups", typed, found) for typed in question.groups)) or found
    if len(groups) < 2:
        against_background = " To test it against its background tubes, leave --net out." * question.net
        raise InputError(
            f"A test needs two groups or more, and {question.by} has {'only ' + repr(groups[0]) if groups else 'none'}"
            f". Choose another --by, or add samples.{against_background}"
        )
    control = groups[0]
    if question.control is not None:
        control = sheet_value("--control", question.control, groups)
    elif not question.groups:
        control = next(filter(is_control_group, groups), control)
    return (control, *(group for group in groups if group != control))


def _usable(
    samples: Sequence[CountedSample], question: Question
) -> tuple[list[CountedSample], tuple[str, ...], dict[str, list[str]]]:
    """The samples to test, their groups, and the others by reason."""
    # These come first, since they make no group of their own.
    unfit = dict.fromkeys(lacking_a_stain(samples, question.by), "a control that lacks a stain")
    for each in samples:
        if each.counts and question.net and not each.net:
            unfit[each.name] = "a background tube, or without one"
        elif each.counts and question.medians and not each.medians:
            unfit[each.name] = "no medians"
    groups = _groups([each for each in samples if each.name not in unfit], question)
    kept, left_out = [], defaultdict(list)
    needed = [*filter(None, [question.by, question.pair, *question.adjust])]
    for sample in samples:
        lacking = [name for name in needed if is_blank(sample.covariates.get(name, ""))]
        if sample.name in unfit:
            left_out[unfit[sample.name]].append(sample.name)
        elif question.by not in lacking and sample.covariates[question.by] not in groups:
            continue
        elif not sample.counts or not sample.events:
            left_out["excluded" if sample.status is Status.EXCLUDED else "failed"].append(sample.name)
        elif lacking:
            left_out[f"no {lacking[0]}"].append(sample.name)
        elif question.ok_only and sample.status is Status.CHECK:
            left_out["flagged"].append(sample.name)
        else:
            kept.append(sample)
    if pair := question.pair:
        spans = Counter(donor for donor, _ in {(each.covariates[pair], each.covariates[question.by]) for each in kept})
        if max(spans.values(), default=0) > 1:
            if alone := [sample.name for sample in kept if spans[sample.covariates[pair]] == 1]:
                left_out[f"no sample of the same {pair} in another group"] = alone
            kept = [sample for sample in kept if spans[sample.covariates[pair]] > 1]
    return kept, groups, dict(left_out)


def _columns(cells: list[str]) -> tuple[np.ndarray, str]:
    """A covariate's columns of the design, and what it was taken for. Batches and plates are often numbered."""
    levels, codes = np.unique(cells, return_inverse=True)
    numbers = np.array([parse_number(cell) for cell in cells], float)
    if np.isfinite(numbers).all():
        few = len(levels) <= _MOST_NUMBERED_LEVELS or (numbers.min() >= 0 and numbers.max() <= len(levels))
        if not (few and 2 * len(levels) <= len(cells) and (numbers % 1 == 0).all()):
            return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, None], "a number"
    return np.equal.outer(codes, np.arange(len(levels))).astype(float), f"{len(levels)} categories"
