"""Accuracy on gated samples, each estimated from the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from cytoprop import __version__
from cytoprop.batch.workers import map_unordered
from cytoprop.errors import InputError
from cytoprop.formats.gating import unite
from cytoprop.panel.panel import choose_panel
from cytoprop.results import Agreement, Comparison, Evaluation, SampleAccuracy, Status
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.workflows.estimate import estimate_target, failure_reason
from cytoprop.workflows.fit import GatedSample, prepare, requested_settings

_ROWS_TRIED = 1000


@dataclass(frozen=True)
class LeaveOneOut:
    """Each sample is estimated just as `estimate` would, from the `sources` samples that follow it, in a ring."""

    names: tuple[str, ...]
    samples: Mapping[str, GatedSample]
    unusable: Mapping[str, SampleAccuracy]
    panel: PanelSettings
    model: ModelSettings
    sources: int
    warnings: tuple[str, ...]

    @classmethod
    def open(
        cls, files: Mapping[str, tuple[Path, Path]], panel: PanelSettings, model: ModelSettings, sources: int | None
    ) -> "LeaveOneOut":
        """A sample that cannot serve as a source is set aside here, or it would fail all the others."""
        samples: dict[str, GatedSample] = {}
        unusable = {}
        markers = None
        for name, (file, labels) in files.items():
            try:
                gated = GatedSample.open(file, labels, panel.dataset)
                first = next(iter(samples.values()), gated)
                unite([first.gating, gated.gating])
                chosen = markers or choose_panel(gated.sample, panel, gated.gating)
                events = chosen.events(gated.sample, gated.gating)
                events.finite(events.draw(_ROWS_TRIED))
                samples[name], markers = gated, chosen
            except InputError as fault:
                unusable[name] = _failure(name, fault)
        if len(samples) < 2 or markers is None:
            raise _too_few(list(unusable.values()))
        others = len(samples) - 1
        warnings = (*markers.warnings, *(warning for gated in samples.values() for warning in gated.gating.warnings))
        return cls(tuple(files), samples, unusable, panel, model, min(sources or others, others), warnings)

    def describe(self) -> str:
        return f"{len(self.samples)} gated samples, each estimated from {self.sources} of the others"

    def run(self, jobs: int, advance: Callable[[], None]) -> Evaluation:
        outcomes = dict(self.unusable)
        for _, outcome in map_unordered(self._attempt, list(self.samples), jobs, _failure):
            outcomes[outcome.sample] = outcome
            advance()
        samples = tuple(outcomes[name] for name in self.names)
        scored = [sample for sample in samples if sample.status is not Status.FAILED]
        if len(scored) < 2:
            raise _too_few(samples)
        compared = [comparison for sample in scored for comparison in sample.populations]
        return Evaluation(
            version=__version__,
            settings=requested_settings(self.panel, self.model) | {"sources": self.sources},
            mean_error=fmean(sample.error or 0 for sample in scored),
            coverage=fmean(comparison.covered for comparison in compared),
            mean_width=fmean(comparison.high - comparison.low for comparison in compared),
            samples=samples,
            populations=tuple(map(_agreement, *(sample.populations for sample in scored))),
        )

    def _attempt(self, name: str) -> SampleAccuracy:
        try:
            return self._score(name)
        except Exception as fault:
            return _failure(name, fault)

    def _score(self, name: str) -> SampleAccuracy:
        names = list(self.samples)
        at = names.index(name)
        chosen = (names[at + 1 :] + names[:at])[: self.sources]
        prepared = prepare([self.samples[other] for other in names if other in chosen], self.panel, self.model)
        estimate = estimate_target(prepared, self.samples[name].sample, name)

        # Over the populations of all the samples, so that one which the sources lack counts as an error.
        manual = unite([sample.gating for sample in self.samples.values()])[at]
        shares = manual.class_counts / manual.class_counts.sum()
        found = dict(zip(prepared.gating.class_keys, estimate.quantification.proportion.tolist(), strict=True))
        error = sum(abs(found.get(key, 0) - share) for key, share in zip(manual.class_keys, shares, strict=True)) / 2
        ranges = {each.name: (each.proportion, each.low, each.high) for each in estimate.result.populations}
        totals = (manual.membership @ manual.class_counts / manual.class_counts.sum()).tolist()
        comparisons = tuple(
            Comparison(population.name, total, *ranges.get(population.name, (0.0, 0.0, 0.0)))
            for population, total in zip(manual.populations, totals, strict=True)
        )
        coverage = fmean(comparison.covered for comparison in comparisons)
        return SampleAccuracy(name, estimate.result.status, estimate.result.flags, float(error), coverage, comparisons)


def _failure(name: str, fault: Exception) -> SampleAccuracy:
    return SampleAccuracy(name, Status.FAILED, (failure_reason(fault),))


def _too_few(samples: Sequence[SampleAccuracy]) -> InputError:
    reasons = "".join(f"\n{each.sample}: {each.flags[0]}" for each in samples if each.status is Status.FAILED)
    return InputError(f"--sheet must list two or more gated samples that can be estimated.{reasons}")


def _agreement(*comparisons: Comparison) -> Agreement:
    differences = [comparison.estimate - comparison.manual for comparison in comparisons]
    bias, reach = fmean(differences), 1.96 * stdev(differences)
    return Agreement(
        name=comparisons[0].name,
        mean_manual=fmean(comparison.manual for comparison in comparisons),
        bias=bias,
        lower_limit=bias - reach,
        upper_limit=bias + reach,
        coverage=fmean(comparison.covered for comparison in comparisons),
    )
