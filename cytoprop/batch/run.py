"""Estimating many targets, none of which can cost the others."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from cytoprop.batch.folder import Origin, ResultFolder, file_digest
from cytoprop.batch.targets import Target, absolute, event_labels_path
from cytoprop.batch.workers import map_unordered
from cytoprop.errors import InputError
from cytoprop.output.event_labels import write_event_labels
from cytoprop.results import SampleResult, Status
from cytoprop.workflows.estimate import estimate_target, failure_reason
from cytoprop.workflows.fit import Prepared
from cytoprop.workflows.labelling import label_stretches


@dataclass(frozen=True)
class Outcome:
    """`reused` results come from the folder, and `stored` ones are in it just as they stand."""

    result: SampleResult
    origin: Origin | None = None
    reused: bool = False
    stored: bool = False


@dataclass(frozen=True)
class Runner:
    prepared: Prepared
    targets: Sequence[Target]
    folder: ResultFolder | None = None
    origin: Origin | None = None
    event_labels: Path | None = None

    def run(self, jobs: int) -> Iterator[Outcome]:
        """Each outcome as it finishes, by which time it is safe in the folder."""
        with closing(map_unordered(self._attempt, self.targets, jobs, self._failure)) as outcomes:
            for _, outcome in outcomes:
                if self.folder and outcome.origin and not outcome.stored:
                    self.folder.write_result(self.prepared.run, outcome.result, outcome.origin)
                yield outcome

    def _attempt(self, target: Target) -> Outcome:
        try:
            # Taken first: if the file changes while it is read, the result is not reused.
            origin = self.origin and replace(
                self.origin, target_path=str(absolute(target.path)), target_sha256=file_digest(target.path)
            )
            return self._reuse(target, origin) or self._estimate(target, origin)
        except Exception as fault:
            return self._failure(target, fault)

    def _failure(self, target: Target, fault: Exception) -> Outcome:
        reasons = (failure_reason(fault),)
        result = SampleResult(target.sample, str(target.path), Status.FAILED, reasons, covariates=target.covariates)
        return Outcome(result, self.origin)

    def _estimate(self, target: Target, origin: Origin | None) -> Outcome:
        estimate = estimate_target(self.prepared, target.events or target.path, target.sample)
        if self.event_labels:
            path = event_labels_path(self.event_labels, target.sample)
            label = estimate.quantification.label
            stretches = label_stretches(self.prepared.panel.events(estimate.sample), label)
            write_event_labels(path, self.prepared.class_names, stretches)
            origin = origin and replace(origin, event_labels_sha256=file_digest(path))
        return Outcome(replace(estimate.result, covariates=target.covariates), origin)

    def _reuse(self, target: Target, origin: Origin | None) -> Outcome | None:
        if not (self.folder and origin and origin.target_sha256):
            return None
        try:
            stored = self.folder.read_result(self.folder.result_path(target.sample))
        except InputError:
            return None
        (earlier,) = stored.results
        unchanged = (stored.origin.recipe, stored.origin.target_sha256) == (origin.recipe, origin.target_sha256)
        if not unchanged or earlier.status is Status.FAILED:
            return None
        labels = stored.origin.event_labels_sha256
        if self.event_labels and not (
            labels and labels == file_digest(event_labels_path(self.event_labels, target.sample))
        ):
            return None
        # The sheet may have been corrected since, which changes no estimate.
        result = replace(earlier, sample=target.sample, file=str(target.path), covariates=target.covariates)
        origin = replace(origin, event_labels_sha256=labels)
        return Outcome(result, origin, reused=True, stored=(result, origin) == (earlier, stored.origin))
