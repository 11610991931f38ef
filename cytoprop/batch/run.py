"""Estimating many targets, none of which can cost the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from cytoprop.batch.folder import Origin, ResultFolder
from cytoprop.batch.targets import Target, absolute, target_files
from cytoprop.batch.workers import map_unordered
from cytoprop.errors import InputError, failure_reason
from cytoprop.files import file_digest
from cytoprop.results import Run, SampleResult, Status
from cytoprop.settings import Outputs


@dataclass(frozen=True)
class Outcome:
    """`reused` results come from the folder, and `stored` ones are in it just as they stand."""

    result: SampleResult
    origin: Origin | None = None
    reused: bool = False
    stored: bool = False


@dataclass(frozen=True)
class Runner:
    """`estimate` also writes the target's own files among the `outputs`. `header` is the run without its results."""

    estimate: Callable[[Target], SampleResult]
    header: Run
    targets: Sequence[Target]
    outputs: Outputs
    folder: ResultFolder | None = None
    origin: Origin | None = None

    def run(self, jobs: int) -> Iterator[Outcome]:
        """Each outcome as it finishes, by which time it is safe in the folder."""
        with closing(map_unordered(self._attempt, self.targets, jobs, self._failure)) as outcomes:
            for _, outcome in outcomes:
                if self.folder and outcome.origin and not outcome.stored:
                    self.folder.write_result(self.header, outcome.result, outcome.origin)
                yield outcome

    def _attempt(self, target: Target) -> Outcome:
        try:
            # Taken first: if the file changes while it is read, the result is not reused.
            checksum = None if target.events else file_digest(target.path)
            origin = self.origin and replace(
                self.origin,
                target_path=str(absolute(target.path)),
                target_sha256=checksum,
                group_sha256=tuple(file_digest(tube.path) for tube in target.group),
            )
            if reused := self._reuse(target, origin):
                return reused
            result = replace(self.estimate(target), target_sha256=checksum)
            return Outcome(result, origin and replace(origin, files_sha256=self._file_digests(target)))
        except Exception as fault:
            return self._failure(target, fault)

    def _failure(self, target: Target, fault: Exception) -> Outcome:
        reasons = (failure_reason(fault),)
        result = SampleResult(target.sample, str(target.path), Status.FAILED, reasons, covariates=target.covariates)
        return Outcome(result, self.origin)

    def _file_digests(self, target: Target) -> dict[str, str | None]:
        return {kind: file_digest(path) for kind, path in target_files(self.outputs, target.sample).items()}

    def _reuse(self, target: Target, origin: Origin | None) -> Outcome | None:
        if not (self.folder and origin and origin.target_sha256):
            return None
        try:
            stored = self.folder.read_result(self.folder.result_path(target.sample))
        except InputError:
            return None
        (earlier,) = stored.results
        origin = replace(origin, files_sha256=stored.origin.files_sha256)
        unchanged = origin == replace(stored.origin, batch=origin.batch, target_path=origin.target_path)
        if not unchanged or earlier.status is Status.FAILED:
            return None
        if not self._file_digests(target).items() <= origin.files_sha256.items():
            return None
        # The sheet may have been corrected since, which changes no estimate.
        result = replace(earlier, sample=target.sample, file=str(target.path), covariates=target.covariates)
        return Outcome(result, origin, reused=True, stored=(result, origin) == (earlier, stored.origin))
