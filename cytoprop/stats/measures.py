"""What is tested: each row's value in each sample, and the tests of those between the groups."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.errors import InputError
from cytoprop.stats.counts import working_logits
from cytoprop.stats.design import Design
from cytoprop.stats.linear import Observed, welch
from cytoprop.stats.question import CountedSample, Question

FEWEST_EVENTS = 10  # In a parent, for a frequency; in a population, for a median.
_LINEAR_ZONE = 0.02  # Of a marker's brightest median. Below it, medians are noise about zero and have no ratio.

Parents = Mapping[str, str | None]  # Every population, in order, and its parent.


@dataclass(frozen=True, eq=False)
class Measured:
    """`rows` are populations, each with a marker or "". Arrays are (rows, samples), and `values` NaN where unknown."""

    rows: list[tuple[str, str]]
    values: np.ndarray
    counts: np.ndarray
    totals: np.ndarray | None = None


def measure(samples: Sequence[CountedSample], parents: Parents, question: Question) -> Measured:
    rows = [(name, "") for name in parents]
    if question.medians:
        rows = list(dict.fromkeys(row for sample in samples for row in sample.medians if row[0] in parents))
    counts = np.array([[sample.counts[name] for sample in samples] for name, _ in rows], float)
    if question.medians:
        values = np.array([[sample.medians.get(row) for sample in samples] for row in rows], float)
        return Measured(rows, np.where(counts < FEWEST_EVENTS, np.nan, values), counts)
    if question.net:
        return Measured(rows, np.array([[each.net.get(name) for each in samples] for name in parents], float), counts)
    # Never the sum of the counts, since gates nest and overlap.
    totals = np.tile([float(sample.events) for sample in samples], (len(rows), 1))
    for row, (name, parent) in enumerate(parents.items()):
        if question.of_parent and parent:
            if parent not in parents:
                raise InputError(f"--of-parent: the results lack {parent!r}, the parent of {name!r}. Give them whole.")
            totals[row] = [sample.counts[parent] * (sample.counts[parent] >= FEWEST_EVENTS) for sample in samples]
    counts = np.minimum(counts, totals)
    return Measured(rows, counts / np.where(totals > 0, totals, np.nan), counts, totals)


def run_tests(measured: Measured, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Each row's p-value, and (rows, groups but the control, 3) effects with their intervals. NaN where untested."""
    tested = design.membership[:, 1:]
    p_values, effects = np.full(len(measured.rows), np.nan), np.full((len(measured.rows), tested.shape[1], 3), np.nan)
    masked = np.ma.masked_invalid(measured.values)
    rows = np.flatnonzero((masked.max(axis=1) > masked.min(axis=1)).filled(False))
    if not len(rows):
        return p_values, effects
    # Net responses differ too much in size to lend each other their variances.
    moderated = measured.totals is not None or bool(measured.rows[0][1])
    if measured.totals is not None:
        null, full = _counted(measured.counts[rows], measured.totals[rows], design)
    else:
        values = (_log_like(measured) if moderated else measured.values)[rows]
        known = np.isfinite(values)
        null = full = _by_unit(np.nan_to_num(values), known, np.zeros(known.shape), 1, 1, design)
    p_values[rows] = welch(null, design.terms, tested, design.membership, moderated)[0]
    for place in range(tested.shape[1]):
        others = design.terms.plus(np.delete(tested, place, axis=1))
        _, effect, reach = welch(full, others, tested[:, [place]], design.membership, moderated)
        effects[rows, place] = np.column_stack([effect, effect - reach, effect + reach])
    p_values[np.isnan(effects).any(axis=(1, 2))] = np.nan
    return p_values, effects


def _counted(counts: np.ndarray, totals: np.ndarray, design: Design) -> tuple[Observed, Observed]:
    """As fitted without the groups, for a score test that holds where a group has no cells; and with them."""
    both = design.terms, design.terms.plus(design.membership[:, 1:])
    (null, null_noise, _), (full, noise, spread) = (
        working_logits(counts, totals, each.at(design.unit)) for each in both
    )
    # The better counted populations tell what spread is typical.
    rarity = np.median(noise, axis=1)
    typical = float(np.median(spread[rarity <= np.median(rarity)]))
    rest = np.maximum(spread, typical), typical, design
    return _by_unit(null, totals > 0, null_noise, *rest), _by_unit(full, totals > 0, noise, *rest)


def _by_unit(
    values: np.ndarray, known: np.ndarray, noise: np.ndarray, spread: np.ndarray | float, typical: float, design: Design
) -> Observed:
    """A donor's repeats in a group are averaged: they lessen the noise of counting, and add no donor."""
    member = np.equal.outer(design.unit, np.arange(len(design.membership))).astype(float)
    weights = known / (spread + noise)
    sums = weights @ member
    share = weights / sums.clip(1e-300)[:, design.unit]
    noise = (share**2 * noise) @ member
    return Observed((share * values) @ member, (sums > 0) / (spread + noise), noise, typical + noise)


def _log_like(measured: Measured) -> np.ndarray:
    """Medians on an arcsinh scale, on which a difference between bright ones is the log of their ratio."""
    brightest: dict[str, float] = defaultdict(lambda: 1e-12)
    levels = np.ma.masked_invalid(np.abs(measured.values)).mean(axis=1).filled(0)
    for (_, marker), level in zip(measured.rows, levels, strict=True):
        brightest[marker] = max(brightest[marker], level)
    return np.arcsinh(measured.values / [[_LINEAR_ZONE * brightest[marker]] for _, marker in measured.rows])
