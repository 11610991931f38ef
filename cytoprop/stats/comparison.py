"""Testing every population of a study between groups of samples. Field names are the keys of the JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop import __version__
from cytoprop.errors import InputError, UsageError
from cytoprop.stats.design import CountedSample, Design, Question, make_design
from cytoprop.stats.propeller import Tests, counting_variances, logits, moderated_tests
from cytoprop.store.results import Status

FDR_LEVEL = 0.05
_SMALLEST_PARENT = 10
_FEW_EVENTS = 5

Parents = Mapping[str, str | None]  # Every population, in order, and its parent.


@dataclass(frozen=True)
class Effect:
    """The natural log of the odds ratio, `group` over the control, with its 95% interval."""

    group: str
    effect: float
    low: float
    high: float


@dataclass(frozen=True)
class PopulationTest:
    """`values` has each sample's fraction, or None where its parent is too small. `doubt` says why to be careful."""

    name: str
    parent: str | None
    effects: tuple[Effect, ...]
    p_value: float | None
    fdr: float | None
    means: dict[str, float | None]
    values: tuple[float | None, ...]
    doubt: str

    @property
    def differs(self) -> bool:
        return self.fdr is not None and self.fdr < FDR_LEVEL

    @property
    def largest(self) -> Effect | None:
        return max(self.effects, key=lambda each: abs(each.effect), default=None)


@dataclass(frozen=True)
class ComparedSample:
    name: str
    group: str
    pair: str | None
    status: Status


@dataclass(frozen=True)
class GroupComparison:
    """`groups` begin with the control."""

    version: str
    question: Question
    groups: tuple[str, ...]
    samples: tuple[ComparedSample, ...]
    left_out: dict[str, list[str]]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    populations: tuple[PopulationTest, ...]


def compare_groups(samples: Sequence[CountedSample], parents: Parents, question: Question) -> GroupComparison:
    if question.of_parent and not any(parents.values()):
        raise UsageError("--of-parent needs nested gates, and these populations are flat. Leave it out.")
    design = make_design(samples, question)
    counts, totals = _counts(design, parents, question)
    tests = _test(design, parents, question)
    compared = tuple(
        ComparedSample(each.name, each.covariates[question.by], each.covariates.get(question.pair or ""), each.status)
        for each in design.samples
    )
    in_group = np.equal.outer(design.groups, [sample.group for sample in compared])
    unsupported = _without_flagged(samples, parents, question, design, tests)
    populations = []
    for row, (name, parent) in enumerate(parents.items()):
        shares, known = counts[row] / totals[row], np.isfinite(totals[row])
        effects = np.column_stack([tests.effect[row], tests.low[row], tests.high[row]]).tolist()
        tested = np.isfinite(tests.p_value[row])
        doubts = [_doubt(counts[row], totals[row], in_group, tested), unsupported.get(row, "")]
        groups = dict(zip(design.groups, in_group & known, strict=True))
        populations.append(
            PopulationTest(
                name,
                parent,
                tuple(Effect(group, *each) for group, each in zip(design.groups[1:], effects, strict=True) if tested),
                _plain(tests.p_value[row]),
                _plain(tests.fdr[row]),
                {group: float(shares[inside].mean()) if inside.any() else None for group, inside in groups.items()},
                tuple(map(_plain, shares)),
                "; ".join(filter(None, doubts)),
            )
        )
    warnings = _warnings(design, question)
    return GroupComparison(
        __version__, question, design.groups, compared, design.left_out, design.notes, warnings, tuple(populations)
    )


def _counts(design: Design, parents: Parents, question: Question) -> tuple[np.ndarray, np.ndarray]:
    """Counts, (populations, samples), and what each is a part of: never their sum, since gates nest and overlap."""
    counts = np.array([[sample.counts[name] for sample in design.samples] for name in parents], float)
    totals = np.tile([float(sample.events) for sample in design.samples], (len(parents), 1))
    rows = {name: row for row, name in enumerate(parents)}
    for row, (name, parent) in enumerate(parents.items()):
        if question.of_parent and parent:
            if parent not in rows:
                raise InputError(f"--of-parent: the results lack {parent!r}, the parent of {name!r}. Give them whole.")
            totals[row] = np.where(counts[rows[parent]] < _SMALLEST_PARENT, np.nan, counts[rows[parent]])
    return np.minimum(counts, totals), totals


def _test(design: Design, parents: Parents, question: Question) -> Tests:
    counts, totals = _counts(design, parents, question)
    partition = not any(parents.values()) and (counts.sum(axis=0) == totals[0]).all()
    values = logits(counts, totals, max(len(parents), 2) if partition else 2)
    # Their logits would follow the number of events acquired, and nothing else.
    values[(np.nansum(counts, axis=1) == 0) | (np.nansum(totals - counts, axis=1) == 0)] = np.nan
    means = [np.ma.masked_invalid(values[:, unit]).mean(axis=1).filled(np.nan) for unit in design.units]
    floors = counting_variances(counts, totals) * len(design.units) / len(design.samples)
    return moderated_tests(np.column_stack(means), design.contrasts, design.nuisance, floors)


def _doubt(counts: np.ndarray, totals: np.ndarray, in_group: np.ndarray, tested: bool) -> str:
    small = np.count_nonzero(np.isnan(totals))
    if not tested and small:
        return "not tested: its parent has too few events"
    if not tested:
        return f"not tested: it holds {'every event' if counts.any() else 'no events'}"
    doubts = [f"without {small} of the samples, whose parent has too few events"] * bool(small)
    if (in_group @ np.nan_to_num(counts) < _FEW_EVENTS * (in_group @ np.isfinite(counts).astype(int))).all():
        doubts.append(f"under {_FEW_EVENTS} events a sample")
    return "; ".join(doubts)


def _without_flagged(
    samples: Sequence[CountedSample], parents: Parents, question: Question, design: Design, tests: Tests
) -> dict[int, str]:
    """The findings that do not stand once the flagged samples are left out."""
    found = np.flatnonzero(tests.fdr < FDR_LEVEL).tolist()
    if not found or all(sample.status is Status.OK for sample in design.samples):
        return {}
    stricter = replace(question, ok_only=True, groups=design.groups)
    try:
        fdr = _test(make_design(samples, stricter), parents, stricter).fdr
    except InputError:
        fdr = np.full(len(parents), np.nan)
    outcomes = {
        row: "too few others to test" if np.isnan(fdr[row]) else f"FDR {fdr[row]:.2g} without them" for row in found
    }
    return {row: f"rests on flagged samples ({text})" for row, text in outcomes.items() if not fdr[row] < FDR_LEVEL}


def _warnings(design: Design, question: Question) -> tuple[str, ...]:
    warnings = [f"Left out ({reason}): {', '.join(names)}." for reason, names in design.left_out.items()]
    if flagged := [sample.name for sample in design.samples if sample.status is Status.CHECK]:
        warnings.append(f"Flagged samples are in the tests: {', '.join(flagged)}. --ok-only leaves them out.")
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


def _plain(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
