"""Plot data from a model's sources and from a gated target."""

from collections.abc import Sequence

import numpy as np

from cytoprop.model.gated import GatedSource, GatedTarget
from cytoprop.model.model import Model
from cytoprop.model.partition import deepest
from cytoprop.output.report.preview import Preview, source_preview, target_preview


def source_plots(model: Model, sources: Sequence[GatedSource]) -> Preview:
    events, gating = sources[0].events, sources[0].gating
    values, rows = events.finite(events.draw(50_000))
    classes = deepest(gating.membership, model.populations).argmax(axis=0)[gating.classes[rows]]
    names = [population.name for population in model.populations]
    return source_preview(values, classes, names, model.panel.markers, rescale=model.panel.rescale)


def target_plots(model: Model, gated: GatedTarget) -> Preview:
    assert model.preview is not None
    values, rows = gated.events.finite(gated.events.draw(10_000))
    labels = deepest(gated.members(rows), model.populations).argmax(axis=0)
    order = np.random.default_rng(0).choice(len(rows), len(rows), replace=False)
    shares = np.bincount(labels, minlength=len(model.populations)) / len(labels)
    return target_preview(model.preview, values, gated.correct, lambda _: labels[order], shares)
