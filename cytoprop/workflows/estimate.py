"""From one target to its result."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cytoprop.counts import apportion
from cytoprop.errors import CytopropError, SolverError
from cytoprop.formats.gating import Gating
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample import Sample
from cytoprop.model.draws import target_rows
from cytoprop.model.gaters.classifier.quantify import Quantification, quantify
from cytoprop.model.memory import check_memory
from cytoprop.output.report.preview import target_preview
from cytoprop.results import PopulationEstimate, SampleResult, Status, Timings
from cytoprop.runtime import StageTimer, memory_given
from cytoprop.workflows.fit import Prepared

# Events are not lost at random, so losing more than this share can move a proportion.
_TOLERATED_LOSS = 0.05


@dataclass(frozen=True)
class Estimate:
    result: SampleResult
    sample: Sample
    quantification: Quantification
    usable_row: int


def estimate_target(prepared: Prepared, target: Path | Sample, name: str) -> Estimate:
    timer = StageTimer()
    with timer.stage("read"):
        sample = open_sample(target, prepared.dataset) if isinstance(target, Path) else target
        markers = len(prepared.panel.markers)
        check_memory(prepared.settings, prepared.class_counts, sample.event_count, markers, memory_given())
        rows = target_rows(sample.event_count, prepared.settings)
    with timer.stage("prepare"):
        events = prepared.panel.events(sample)
        values, kept = events.finite(rows)
    # Exact unless only a draw of the file was read.
    dropped = round((len(rows) - len(kept)) * sample.event_count / len(rows))
    usable = sample.event_count - dropped
    with timer.stage("solve"):
        found = quantify(prepared.reference, values)
    if not np.isfinite([*found.proportion, *found.transport, *found.low, *found.high]).all():
        raise SolverError(f"{sample.path}: the estimate is not finite. Check its values, or try a larger --reg.")

    flags = (*events.flags, *found.flags)
    if dropped > _TOLERATED_LOSS * sample.event_count:
        flags += (f"{dropped / sample.event_count:.0%} of events have missing or infinite values",)
    source = prepared.run.preview
    preview = source and target_preview(source, values, found.align, found.label, found.proportion)
    result = SampleResult(
        sample=name,
        file=str(sample.path),
        status=Status.CHECK if flags else Status.OK,
        flags=flags,
        notes=events.notes,
        events=usable,
        dropped_events=dropped,
        unexplained=_finite(found.unexplained),
        loss_value=_finite(found.loss_value),
        reg=float(found.reg),
        iterations=int(found.sinkhorn_iterations or found.solver_iterations),
        solver_iterations=int(found.solver_iterations),
        converged=bool(found.converged),
        timings=Timings(**{stage: round(spent, 4) for stage, spent in {**timer.seconds, "total": timer.total}.items()}),
        populations=_populations(prepared.gating, found, usable),
        preview=preview,
    )
    return Estimate(result, sample, found, int(kept[0]))


def failure_reason(fault: Exception) -> str:
    """Whatever goes wrong with one target, even a fault of ours, must not cost the others."""
    if isinstance(fault, CytopropError):
        return str(fault)
    if isinstance(fault, MemoryError):
        return "out of memory. Use fewer --jobs or --target-events, or ask for more memory."
    return f"unexpected {type(fault).__name__}: {fault}. Please report this fault of cytoprop."


def _populations(gating: Gating, found: Quantification, events: int) -> tuple[PopulationEstimate, ...]:
    # Classes are rounded, not populations, so that a gate's count is exactly that of what lies inside it.
    counts = gating.membership @ apportion(found.proportion, events)
    proportions = np.clip(gating.membership @ found.proportion, 0, 1).tolist()
    transports = np.clip(gating.membership @ found.transport, 0, 1).tolist()
    places: dict[str | None, int] = {population.name: at for at, population in enumerate(gating.populations)}

    def of_parent(at: int, parent: str | None) -> float | None:
        if parent is None:
            return proportions[at] if gating.hierarchical else None
        # A fraction of less than one event would be noise.
        return min(1.0, proportions[at] / proportions[places[parent]]) if counts[places[parent]] else None

    return tuple(
        PopulationEstimate(
            name=population.name,
            proportion=proportions[at],
            transport=transports[at],
            count=int(counts[at]),
            low=min(float(found.low[at]), proportions[at]),
            high=max(float(found.high[at]), proportions[at]),
            parent=population.parent,
            of_parent=of_parent(at, population.parent),
        )
        for at, population in enumerate(gating.populations)
    )


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
