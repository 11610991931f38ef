"""What the sources show of their user: each is predicted from the others, under each rule."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from cytoprop.methods.drawn.following import Evidence, Proposal, Rule, nearest, propose
from cytoprop.methods.drawn.parameters import Parameters
from cytoprop.methods.drawn.plots import SourcePlot
from cytoprop.methods.drawn.sources import SourceGates

# So that learning stays quick with many sources: the latest are predicted, each from those that are most like it.
_MOST_PREDICTED, _MOST_PREDICTING = 8, 3


class Lesson(Struct, frozen=True, eq=False):
    """One source's plot as predicted from another's, in shares of its parent that are on the wrong side of a border.

    `misplaced` is (axes, rules), and `expected` is what the borders' errors would have led one to expect.
    """

    plot: int
    source: int
    predicted: int
    misplaced: np.ndarray
    expected: np.ndarray


class Habit(Struct, frozen=True, eq=False):
    """For one plot: the weight of each of the `rules`, (axes, rules), and the factor on its borders' `errors`."""

    rules: np.ndarray
    errors: float = 1.0


UNTAUGHT = Habit(np.eye(len(Rule))[[Rule.VALLEYS] * 2])


def learn_lessons(
    sources: Sequence[SourceGates],
    columns: Sequence[Mapping[int, np.ndarray]],
    evidence: Callable[[int], Sequence[Evidence]],
    tuning: Parameters,
) -> Iterator[Lesson]:
    """`columns` are each source's events on each of its plots, and `evidence` gives its own against every source."""
    for key in sorted({key for source in sources for key in source.plots}):
        plots = {at: source.plots[key] for at, source in enumerate(sources) if key in source.plots}
        for predicted in list(plots)[-_MOST_PREDICTED:] if len(plots) > 1 else ():
            against = evidence(predicted)
            for source in nearest(plots.keys() - {predicted}, against)[:_MOST_PREDICTING]:
                proposal = propose(plots[source], columns[predicted][key], against[source], tuning)
                yield Lesson(key, source, predicted, *_misplaced(proposal, plots[predicted]))


def _misplaced(proposal: Proposal, predicted: SourcePlot) -> tuple[np.ndarray, np.ndarray]:
    borders, drawn = proposal.plot.borders, proposal.offsets(predicted.outlines)
    known, drawn = np.isfinite(drawn), np.nan_to_num(drawn)
    tried = np.vstack([drawn, proposal.shifts, drawn - proposal.errors, drawn + proposal.errors])
    changes = borders.changes(proposal.strips, tried)
    wrong = (np.abs(changes[1:] - changes[0]).max(axis=1) * known) @ np.eye(2)[borders.axes]
    return wrong[:-2].T, wrong[-2:].mean(axis=0)


def habits_of(lessons: Sequence[Lesson], tuning: Parameters) -> dict[int, Habit]:
    """For each plot. A user's habit on the other plots counts too, since one plot shows little."""
    if not lessons:
        return {}
    plots, of_lesson = np.unique([each.plot for each in lessons], return_inverse=True)
    misplaced, expected = np.array([each.misplaced for each in lessons]), np.array([each.expected for each in lessons])
    # However many predictions there are of one source, it is one observation.
    _, pairs, repeats = np.unique([(each.plot, each.predicted) for each in lessons], False, True, True, axis=0)
    sums = (of_lesson == np.arange(len(plots))[:, None]) / repeats[pairs.ravel()]
    seen = sums.sum(axis=1)[:, None, None]
    own = -tuning.lesson_evidence * (seen - 1) * np.log(np.tensordot(sums, misplaced, 1) / seen + tuning.agreement)
    logs = own + tuning.tree_share * own.sum(axis=(0, 1)) / np.sqrt(2 * len(plots))
    rules = np.exp(logs - logs.max(axis=2, keepdims=True)) * [tuning.pT, tuning.pD, 1, tuning.pC]
    rules *= rules > rules.max(axis=2, keepdims=True) / 8
    rules /= rules.sum(axis=2, keepdims=True)
    found, due = sums @ (misplaced * rules[of_lesson]).sum(axis=(1, 2)), sums @ expected.sum(axis=1)
    prior = tuning.calib * due.mean() / seen.mean() + 1e-4
    overall = (found.sum() + prior) / (0.8 * due.sum() + prior)
    errors = (found + 2 * prior * overall) / (0.8 * due + 2 * prior)
    return {int(plot): Habit(rules[at], float(max(errors[at], tuning.least_scale))) for at, plot in enumerate(plots)}
