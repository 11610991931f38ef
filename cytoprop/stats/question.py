"""What `compare` is given: a study's samples, and what is asked of them."""

from dataclasses import dataclass, field

from cytoprop.store.results import Status


@dataclass(frozen=True)
class CountedSample:
    """`events` are all that were counted, in a population or not. A failed or excluded sample has no `counts`.

    `medians` are by population and marker.
    """

    name: str
    file: str
    status: Status
    covariates: dict[str, str]
    events: int
    counts: dict[str, int]
    flags: tuple[str, ...] = ()
    negative_for: tuple[str, ...] = ()
    net: dict[str, float] = field(default_factory=dict)
    medians: dict[tuple[str, str], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    """Values times `factor` are in the `unit`. The `effect` is the natural log of a `ratio`, or else a difference."""

    unit: str
    factor: int = 100
    effect: str = "Odds ratio"
    ratio: bool = True


@dataclass(frozen=True)
class Question:
    """`by`, `pair` and `adjust` are covariates. Empty `groups` means all.

    `only` and `under` are lists of gates, as typed. `medians` is the column of them that is tested, if any.
    """

    by: str
    pair: str | None = None
    adjust: tuple[str, ...] = ()
    control: str | None = None
    groups: tuple[str, ...] = ()
    of_parent: bool = False
    ok_only: bool = False
    only: tuple[str, ...] = ()
    under: tuple[str, ...] = ()
    net: bool = False
    medians: str | None = None

    @property
    def measure(self) -> Measure:
        if self.medians:
            return Measure("median" if self.medians == "median" else "corrected median", 1, "Ratio")
        if self.net:
            return Measure("net % of parent", 100, "Difference", ratio=False)
        return Measure("% of parent" if self.of_parent else "% of all events")
