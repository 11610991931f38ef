"""Tests between groups as CSV, as a table for the eye, and in words."""

import math
from collections import Counter

from cytoprop.errors import some_of
from cytoprop.output.tables import Cell, Table
from cytoprop.stats.comparison import FDR_LEVEL, GroupComparison, PopulationTest

_FIGURES = ("effect", "low", "high")


def comparison_table(comparison: GroupComparison) -> Table:
    """A row per population. With over two groups, `effect` is the largest, and each group has its own columns too."""
    control, *others = comparison.groups
    each_group = [(figure, group) for group in others for figure in _FIGURES] if len(others) > 1 else []

    def row(test: PopulationTest) -> list[Cell]:
        effects = {effect.group: effect for effect in test.effects}
        return [
            test.name,
            *(getattr(test.largest, figure, None) for figure in _FIGURES),
            test.p_value,
            test.fdr,
            *test.means.values(),
            getattr(test.largest, "group", None),
            control,
            test.parent,
            test.doubt,
            *(getattr(effects.get(group), figure, None) for figure, group in each_group),
        ]

    means, own = [f"mean_{group}" for group in comparison.groups], ["_".join(pair) for pair in each_group]
    header = ["population", *_FIGURES, "p_value", "fdr", *means, "group", "control", "parent", "doubt", *own]
    return header, map(row, comparison.populations)


def print_comparison(comparison: GroupComparison) -> None:
    from cytoprop.output.terminal import print_table

    several = len(comparison.groups) > 2
    rows = (
        [
            test.name + " ?" * bool(test.doubt and test.effects),
            *[test.largest.group if test.largest else ""] * several,
            *("" if mean is None else _figure(100 * mean) for mean in test.means.values() if not several),
            odds_ratio(test) or "not tested",
            "" if test.fdr is None else probability(test.fdr) + (" *" if test.differs else "  "),
        ]
        for test in comparison.populations
    )
    middle = ["Furthest group"] if several else [f"{group} %" for group in comparison.groups]
    print_table(
        f"{heading(comparison)}, of {'parent' if comparison.question.of_parent else 'all events'}",
        ["Population", *middle, "Odds ratio (95% CI)", "FDR"],
        rows,
        text_columns=1 + several,
        notes=[f"? {test.name}: {test.doubt}" for test in comparison.populations if test.doubt and test.effects],
    )


def heading(comparison: GroupComparison) -> str:
    control, *others = comparison.groups
    return f"{', '.join(others)} against {control}"


def describe(comparison: GroupComparison) -> str:
    """What was compared, and which way round."""
    question, sizes = comparison.question, Counter(sample.group for sample in comparison.samples)
    control, *others = comparison.groups
    paired = f", paired by {question.pair}" if question.pair else ""
    return (
        f"By {question.by}{paired}: {', '.join(f'{group} ({sizes[group]} samples)' for group in others)} against the "
        f"control, {control} ({sizes[control]}). "
        f"A positive effect, or an odds ratio over 1, means more than in {control}."
    )


def findings(comparison: GroupComparison) -> str:
    tested = sum(test.fdr is not None for test in comparison.populations)
    found = [
        f"{test.name} ({'up' if test.largest.effect > 0 else 'down'})" if len(test.effects) == 1 else test.name
        for test in comparison.populations
        if test.differs and test.largest
    ]
    start = f"At a false discovery rate of {FDR_LEVEL:.0%}, {len(found) or 'none'} of {tested} populations"
    return f"{start} differ{'s' * (len(found) < 2)}{': ' * bool(found)}{some_of(found)}."


def odds_ratio(test: PopulationTest) -> str:
    if not test.largest:
        return ""
    ratio, low, high = (_figure(math.exp(min(getattr(test.largest, figure), 700))) for figure in _FIGURES)
    return f"{ratio} ({low} to {high})"


def probability(value: float) -> str:
    return "<0.0001" if value < 1e-4 else f"{value:#.2g}"


def _figure(value: float) -> str:
    return f"{value:.0f}" if value == 0 or 99.95 <= value < 1e6 else f"{value:#.{3 if round(value, 2) >= 1 else 2}g}"
