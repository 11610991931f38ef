"""Placing one sample's gates, as `estimate` does."""

from dataclasses import replace

import numpy as np
from msgspec import UNSET, structs

from cytoprop.errors import failure_reason
from cytoprop.formats.drawing import GateState
from cytoprop.formats.sample_gates import GatedFile, SampleGates
from cytoprop.gates.shapes import GatePath
from cytoprop.panel.gate_export import sample_gates
from cytoprop.review.board import Entry, Figure
from cytoprop.review.fitting import Fitted
from cytoprop.review.setup import Setup
from cytoprop.runtime import StageTimer
from cytoprop.settings import Outputs
from cytoprop.sources.locating import changed_file
from cytoprop.store.results import SampleResult, Status
from cytoprop.workflows.gates_out import DOUBTFUL_GROUP


def place(setup: Setup, fitted: Fitted, at: int, entry: Entry) -> Entry:
    """A sample that fails keeps its gates in the workspace, and the others go on."""
    target = fitted.targets[at]
    try:
        return _placed(setup, fitted, at, entry)
    except Exception as fault:
        reason = failure_reason(fault)
        result = SampleResult(target.sample, str(target.path), Status.FAILED, (reason,), covariates=target.covariates)
        return Entry(entry.file, result=result, error=reason)


def with_gates(file: GatedFile, gates: SampleGates, states: dict[GatePath, GateState]) -> GatedFile:
    """`states` take the place of the file's own."""
    known = file.states | states
    listed = tuple(known.get(path, GateState.PROPOSED) for path in gates.tree.places)
    settled = any(state is not GateState.PROPOSED for state in listed)
    return replace(file, gates=gates, record=structs.replace(file.record, states=listed if settled else ()))


def _placed(setup: Setup, fitted: Fitted, at: int, entry: Entry) -> Entry:
    file, target, timer = entry.file, fitted.targets[at], StageTimer()
    sample = target.open(setup.panel.dataset)
    if file.gates.acquisition.marks and not file.gates.acquisition.is_unchanged_in(sample):
        if file.is_settled or file.record.excluded or file.record.pinned:
            raise changed_file(setup.workspace, target.path)
        # No one had judged its gates, so it is a new sample under the old name.
        entry = Entry(file := GatedFile(file.name, file.file, groups=file.groups), renewed=True)
    if not fitted.analysis:
        events, result = fitted.panel.events(sample), SampleResult(target.sample, str(target.path), Status.OK)
        return Entry(with_gates(file, sample_gates(fitted.tree, events, np.zeros(0)), {}), events, result=result)

    gated = fitted.estimator.gate(replace(target, events=sample), timer)
    result, tree = fitted.estimator.result(Outputs(), target, gated, timer), gated.gates
    assert tree is not None
    file = with_gates(file, sample_gates(tree, gated.events, gated.counts, fitted.panel.aliases), {})
    given = entry.file.as_given.matrix if entry.file.states else None
    file = replace(
        file, record=structs.replace(file.record, given_matrix=UNSET if given == file.gates.matrix else given)
    )
    groups = (*(group for group in file.groups if group != DOUBTFUL_GROUP), DOUBTFUL_GROUP)
    return Entry(
        file=replace(file, groups=groups if result.status is Status.CHECK else groups[:-1]),
        events=gated.events,
        tree=tree,
        figures=dict(zip(tree.places, map(Figure.of, result.populations), strict=False)),
        result=result,
        flags=tuple(flag.text for flag in gated.flags),
        before=entry.before,
        renewed=entry.renewed,
    )
