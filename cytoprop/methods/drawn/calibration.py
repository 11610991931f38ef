"""What the sources show of their user: each is predicted from the others, under each rule."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from cytoprop.methods.drawn.following import Evidence, Rule, nearest, propose
from cytoprop.methods.drawn.parameters import PARAMETERS
from cytoprop.methods.drawn.sources import Columns, SourceGates

# So that learning stays quick with many sources: the latest are predicted, each from those that are most like it.
_MOST_PREDICTED, _MOST_PREDICTING = 8, 3


class Prediction(Struct, frozen=True, eq=False):
    """One source's plot as predicted from another's, in shares of its parent that are on the wrong side of a border.

    `misplaced` is (axes, rules), and `expected` is what the borders' errors would have led one to expect.
    """

    plot: int
    source: int
    predicted: int
    misplaced: np.ndarray
    expected: float


class LearntRule(Struct, frozen=True, eq=False):
    """For one plot: the `weights` of the rules, (axes, rules), and the factor on its borders' `errors`."""

    weights: np.ndarray
    errors: float = 1.0


USUAL_RULE = LearntRule(np.eye(len(Rule))[[Rule.VALLEYS] * 2])


def predict_sources(
    sources: Sequence[SourceGates], columns: Sequence[Columns], evidence: Callable[[int], Sequence[Evidence]]
) -> Iterator[Prediction]:
    """`evidence` gives one source's against every source."""
    for key in sorted({key for source in sources for key in source.plots}):
        plots = {at: source.plots[key] for at, source in enumerate(sources) if key in source.plots}
        for predicted in list(plots)[-_MOST_PREDICTED:] if len(plots) > 1 else ():
            for source in nearest(plots.keys() - {predicted}, evidence(predicted))[:_MOST_PREDICTING]:
                proposal = propose(plots[source], columns[predicted][key], evidence(predicted)[source])
                borders, drawn = proposal.plot.borders, proposal.offsets(plots[predicted].outlines)
                known, drawn = np.isfinite(drawn), np.nan_to_num(drawn)
                template = proposal.offsets(proposal.plot.outlines)
                tried = [drawn, template, *proposal.shifts[1:], drawn - proposal.errors, drawn + proposal.errors]
                changes = borders.changes(proposal.strips, np.nan_to_num(tried))
                wrong = (np.abs(changes[1:] - changes[0]).max(axis=1) * known) @ np.eye(2)[borders.axes]
                # The mean size of a normal error is 0.8 of its standard deviation.
                yield Prediction(key, source, predicted, wrong[:-2].T, 0.8 * float(wrong[-2:].sum()) / 2)


def learn_rules(predictions: Sequence[Prediction]) -> dict[int, LearntRule]:
    """For each plot. A user's way on the other plots counts too, since one plot shows little."""
    if not predictions:
        return {}
    plots, of_plot = np.unique([each.plot for each in predictions], return_inverse=True)
    # However many predictions there are of one source, it is one observation.
    _, pairs, repeats = np.unique([(each.plot, each.predicted) for each in predictions], False, True, True, axis=0)
    sums = (of_plot == np.arange(len(plots))[:, None]) / repeats[pairs.ravel()]
    seen, misplaced = sums.sum(axis=1)[:, None, None], np.array([each.misplaced for each in predictions])
    logs = -np.log(np.tensordot(sums, misplaced, 1) / seen + PARAMETERS.agreement)
    logs *= PARAMETERS.source_evidence * np.sqrt(seen - 1 + 1e-9)
    # Following cells can erase a response, so the plot itself must favour it, by odds of 3 to 2.
    logs_for_cells = logs[..., Rule.CELLS] - logs[..., Rule.VALLEYS]
    logs += logs.sum(axis=(0, 1)) / np.sqrt(2 * len(plots))
    logs[logs_for_cells < np.log(1.5), Rule.CELLS] = -np.inf
    rules = np.exp(logs - logs.max(axis=2, keepdims=True)) * PARAMETERS.rule_odds
    rules *= rules > rules.max(axis=2, keepdims=True) / 8
    rules /= rules.sum(axis=2, keepdims=True)
    # The usual errors count as one observation for the tree, and the tree's as two for each plot.
    found, due = sums @ (misplaced * rules[of_plot]).sum(axis=(1, 2)), sums @ [each.expected for each in predictions]
    usual = due.sum() / seen.sum() + 1e-6
    errors = (found + 2 * usual * (found.sum() + usual) / (due.sum() + usual)) / (due + 2 * usual)
    # A target may be less like the sources than they are like each other, which only a template can ignore.
    errors = np.maximum(errors, 1 - rules[..., Rule.TEMPLATE].mean(axis=1))
    return {int(plot): LearntRule(rules[at], float(errors[at])) for at, plot in enumerate(plots)}
