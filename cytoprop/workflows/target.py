"""From one target to its result and its files."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from cytoprop.batch.targets import Target, target_files
from cytoprop.errors import InputError
from cytoprop.files import write_each
from cytoprop.methods.gated import GatedTarget
from cytoprop.methods.model import Model
from cytoprop.methods.partition import counted_blocks, disjoint_counts, member_blocks
from cytoprop.output.event_labels import write_fcs_copy, write_gate_columns, write_populations
from cytoprop.panel.events import Events
from cytoprop.report.plots import target_plots
from cytoprop.runtime import StageTimer
from cytoprop.settings import Outputs
from cytoprop.stats.medians import population_medians
from cytoprop.store.results import PopulationEstimate, SampleResult, Status, Timings
from cytoprop.workflows.gates_out import stored_gates

# Of fewer events than this, one alone is over 5%, and a frequency would be noise.
FEWEST_IN_PARENT = 20


def gate_target(model: Model, target: Target, timer: StageTimer | None = None) -> GatedTarget:
    timer = timer or StageTimer()

    def read(tube: Target) -> Events:
        with timer.stage("read"):
            sample = tube.open(model.marker_options["dataset"])
        with timer.stage("prepare"):
            return model.panel.events(sample)

    events, group = read(target), []
    for tube in target.group:
        with suppress(InputError):  # It fails on its own, and the others go on without it.
            group.append(events if tube.sample == target.sample else read(tube))
    with timer.stage("solve"):
        return model.gate(events, group)


def estimate_target(model: Model, outputs: Outputs, target: Target) -> SampleResult:
    timer = StageTimer()
    gated = gate_target(model, target, timer)
    events, transport = gated.events, gated.transport
    timings = Timings(**timer.seconds, total=timer.total)
    flags, names = tuple(flag.text for flag in gated.flags), [population.name for population in model.populations]

    writers = {"labels": write_populations, "gate columns": write_gate_columns, "fcs": write_fcs_copy}
    files = target_files(outputs, target.sample)
    write_each(*(partial(writers[kind], path, gated, model.populations) for kind, path in files.items()))
    with_gates = model.counts_in_drawn_gates and (outputs.whole or outputs.gates_out)
    return SampleResult(
        sample=target.sample,
        file=str(target.path),
        status=Status.CHECK if flags else Status.OK,
        flags=flags,
        notes=events.notes,
        covariates=target.covariates,
        events=gated.usable,
        dropped_events=events.stable_count - gated.usable,
        unstable_events=events.sample.event_count - events.stable_count,
        unexplained=_finite(gated.unexplained),
        loss_value=_finite(transport.value),
        reg=float(transport.loss.reg),
        iterations=int(transport.loss.iterations or transport.iterations),
        solver_iterations=int(transport.iterations),
        converged=bool(transport.converged),
        timings=Timings(**{stage: round(spent, 4) for stage, spent in vars(timings).items()}),
        seconds_transport=round(transport.seconds, 4),
        populations=tuple(_populations(model, gated)),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        disjoint=_disjoint(model, gated) if model.nested and (outputs.whole or outputs.disjoint) else None,
        medians=population_medians(gated, names) if outputs.whole or outputs.medians else None,
        gates=stored_gates(model, events, gated.gates, gated.counts) if with_gates and gated.gates else None,
        preview=target_plots(model, gated) if outputs.whole or outputs.report else None,
    )


def _populations(model: Model, gated: GatedTarget) -> Iterator[PopulationEstimate]:
    of_all, of_parent = gated.of_all, gated.of_parent
    for at, (population, parent) in enumerate(zip(model.populations, model.parents, strict=True)):
        told = model.nested and (gated.usable if parent is None else gated.counts[parent]) >= FEWEST_IN_PARENT
        yield PopulationEstimate(
            name=population.name,
            proportion=float(of_all.value[at]),
            transport=float(gated.transport.proportions[at]),
            count=int(gated.counts[at]),
            low=float(of_all.low[at]),
            high=float(of_all.high[at]),
            parent=population.parent,
            of_parent=float(of_parent.value[at]) if told else None,
            of_parent_low=float(of_parent.low[at]) if told else None,
            of_parent_high=float(of_parent.high[at]) if told else None,
            unmoved=None if gated.unmoved is None else float(gated.unmoved[at] / gated.usable),
            doubt="; ".join(dict.fromkeys(flag.doubt for flag in gated.flags if at in flag.populations)),
            gate_state=str(gated.states[at]) if at < len(gated.states) else None,
            rule=gated.rules[at] if at < len(gated.rules) else None,
        )


def _disjoint(model: Model, gated: GatedTarget) -> dict[str, int]:
    return disjoint_counts(counted_blocks(gated, member_blocks(gated)), model.populations)


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
