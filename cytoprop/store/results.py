"""The results from which every table, document and report derives.

Field names are the keys of the JSON, which later releases must still open: add fields with a default, and never
rename one or change its meaning without raising `SCHEMA`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

SCHEMA = 1


class Status(StrEnum):
    OK = "ok"
    CHECK = "check"
    FAILED = "failed"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class PopulationEstimate:
    """`proportion`, `transport`, `low`, `high` and `unmoved` are fractions of all the sample's events.

    With drawn gates, `gate_state` says who put the gate where it is, and `rule` what it follows. The net figures are
    fractions of the parent, less the background tube's.
    """

    name: str
    proportion: float
    transport: float | None
    count: int
    low: float
    high: float
    parent: str | None = None
    of_parent: float | None = None
    of_parent_low: float | None = None
    of_parent_high: float | None = None
    unmoved: float | None = None
    doubt: str = ""
    gate_state: str | None = None
    rule: str | None = None
    net_of_parent: float | None = None
    net_low: float | None = None
    net_high: float | None = None
    responder: bool | None = None
    per_ul: float | None = None


@dataclass(frozen=True)
class Combination(PopulationEstimate):
    """The parent's events that are `inside` just these of its `gates`. With `inside` empty, those in any of them."""

    gates: tuple[str, ...] = ()
    inside: tuple[bool, ...] = ()


@dataclass(frozen=True)
class Gain:
    """A detector's gain over the first source's, with its 95% interval."""

    marker: str
    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class ControlledGates:
    """The sample `control` set the threshold of these `gates` along `marker`."""

    control: str
    marker: str
    gates: tuple[str, ...]


@dataclass(frozen=True)
class Median:
    """Compensated and linear. None for a population without events."""

    population: str
    marker: str
    median: float | None
    median_corrected: float | None
    events: int
    channel: str = ""


@dataclass(frozen=True)
class Timings:
    """Wall-clock seconds."""

    read: float = 0.0
    prepare: float = 0.0
    solve: float = 0.0
    total: float = 0.0


@dataclass(frozen=True)
class SampleResult:
    """One target. A failed or excluded one has its reason in `flags`, and no populations.

    `disjoint` counts the events by their deepest gates. `gates` has the target's own, as `--gates-out` writes them.
    `date` is when it was estimated, and `acquired` when it was run. A declared control is `negative_for` some markers.
    `rescaled_spillover` has the `channels` and `rows` of the matrix that was used in place of a stale one.
    """

    sample: str
    file: str
    status: Status
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    covariates: dict[str, str] = field(default_factory=dict)
    events: int | None = None
    dropped_events: int | None = None
    unexplained: float | None = None
    loss_value: float | None = None
    reg: float | None = None
    iterations: int | None = None
    solver_iterations: int | None = None
    converged: bool | None = None
    timings: Timings = Timings()
    populations: tuple[PopulationEstimate, ...] = ()
    unstable_events: int | None = None
    seconds_transport: float | None = None
    date: str | None = None
    target_sha256: str | None = None
    disjoint: dict[str, int] | None = None
    medians: tuple[Median, ...] | None = None
    gates: dict[str, Any] | None = None
    preview: dict[str, Any] | None = None
    acquired: str | None = None
    volume_ul: float | None = None
    gains: tuple[Gain, ...] = ()
    rescaled_spillover: dict[str, Any] | None = None
    negative_for: tuple[str, ...] = ()
    controlled: tuple[ControlledGates, ...] = ()
    combinations: tuple[Combination, ...] = ()

    @property
    def rows(self) -> tuple[PopulationEstimate, ...]:
        return (*self.populations, *self.combinations)


@dataclass(frozen=True)
class GatedPopulation:
    name: str
    parent: str | None
    count: int
    proportion: float
    flowjo_count: int | None = None


def parent_places(populations: Sequence[GatedPopulation]) -> list[int | None]:
    places: dict[str | None, int] = {population.name: at for at, population in enumerate(populations)}
    return [places.get(population.parent) for population in populations]


@dataclass(frozen=True)
class Source:
    """A gated sample. Every source of a run lists the same populations, in the order of the results."""

    file: str
    labels: str
    events: int
    populations: tuple[GatedPopulation, ...]


@dataclass(frozen=True)
class Run:
    """What `estimate` and `merge` give.

    `settings` holds what each option became, and under "requested" what was asked for. `software` has the versions
    that cytoprop ran on, and `method` those of its own methods. The previews, here and in each result, are what a
    report draws, and the `gates` what `--gates-out` writes.
    """

    version: str
    settings: dict[str, Any]
    sources: tuple[Source, ...]
    software: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    seconds_sources: float = 0.0
    sheet: str | None = None
    model_file: str | None = None
    model_sha256: str | None = None
    results: tuple[SampleResult, ...] = ()
    gates: dict[str, Any] | None = None
    preview: dict[str, Any] | None = None
    method: dict[str, int] = field(default_factory=dict)
    methods_paragraph: str = ""
    named_sources: int | None = None  # The first so many were given as --source, and their workspace added the rest.


@dataclass(frozen=True)
class Comparison:
    """A population of a gated sample: its manual proportion, and the estimate made without that sample.

    `f1` compares the events themselves, and is None if neither has any. `unmoved` is under the source's drawn gates.
    """

    name: str
    manual: float
    estimate: float
    low: float
    high: float
    f1: float | None = None
    unmoved: float | None = None
    unmoved_f1: float | None = None
    manual_events: int | None = None

    @property
    def covered(self) -> bool:
        return self.low <= self.manual <= self.high


@dataclass(frozen=True)
class SampleAccuracy:
    """`error` is the total variation from the manual gating: the net share of events in the wrong population."""

    sample: str
    status: Status
    flags: tuple[str, ...] = ()
    error: float | None = None
    coverage: float | None = None
    populations: tuple[Comparison, ...] = ()
    mean_f1: float | None = None
    unmoved_error: float | None = None
    large_f1: float | None = None  # The mean over the gates that hold enough manual events to have one.


@dataclass(frozen=True)
class Agreement:
    """Bland-Altman figures of estimate minus manual: the mean, and 1.96 standard deviations either side of it."""

    name: str
    mean_manual: float
    bias: float
    lower_limit: float
    upper_limit: float
    coverage: float
    mean_f1: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` gives. The summaries are over the samples that did not fail, of which there are two or more."""

    version: str
    settings: dict[str, Any]
    mean_error: float
    coverage: float
    mean_width: float
    samples: tuple[SampleAccuracy, ...]
    populations: tuple[Agreement, ...]
    mean_f1: float | None = None
    unmoved_error: float | None = None
    unmoved_f1: float | None = None
    large_f1: float | None = None
    unmoved_large_f1: float | None = None


@dataclass(frozen=True)
class Suggestion:
    sample: str
    file: str
    reason: str


@dataclass(frozen=True)
class Suggestions:
    """What `suggest` gives: the samples to gate, best first, and why each unfit one was passed over."""

    samples: tuple[Suggestion, ...]
    passed_over: dict[str, str]
