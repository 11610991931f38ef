"""Entering a command's targets in an --out-dir, without taking the place of another command's."""

import os
import random
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cytoprop.batch.folder import Batch, ListedTarget, Origin, ResultFolder, SourceRecords
from cytoprop.batch.targets import Target, absolute
from cytoprop.errors import OutputError
from cytoprop.files import file_digest, folded, make_folder, write_text
from cytoprop.output.documents import json_text
from cytoprop.store.results import Run

_CLAIM_ATTEMPTS = 4


def recall(folder: ResultFolder, batch: str, targets: Sequence[Target]) -> list[Target]:
    """The targets, with a folder or pattern that is out of reach standing for the files that it gave before."""
    if all(os.path.lexists(target.path) for target in targets):
        return list(targets)
    batches = folder.batches(strict=False)
    earlier = {each.sample: each for other in reversed(batches) for each in other.targets}
    own = {each.sample: each for other in batches if other.name == batch for each in other.targets}
    found: dict[str, Target] = {}
    for target in targets:
        before, whole = own.get(target.sample), absolute(target.path)
        if os.path.lexists(target.path):
            found[target.sample] = target
        elif before and whole.parts[-len(Path(before.file).parts) :] == Path(before.file).parts:
            # With none of its files in reach, a sheet cannot tell that its paths began in the working folder.
            found[target.sample] = replace(target, path=Path(before.file))
        else:
            given = [] if before else [each for each in earlier.values() if _gave(whole, Path(each.path))]
            for each in [Target(each.sample, Path(each.file), each.covariates) for each in given] or [target]:
                found.setdefault(each.sample, each)
    return list(found.values())


def check_free(folder: ResultFolder, batch: str, targets: Sequence[Target]) -> None:
    """Refuse to replace a file that is not a result, or another command's result for another file."""
    batches = folder.batches(strict=False)
    _refuse_namesakes(folder, batch, targets, batches)
    listed = {each.sample for other in batches for each in other.targets}
    for target in targets:
        path = folder.result_path(target.sample)
        if target.sample in listed or not path.exists():
            continue
        if not folder.stored(target.sample):
            raise OutputError(
                f"{path}: would be replaced, but is not a result of --out-dir. Move it, or use another folder."
            )


def announce(folder: ResultFolder, origin: Origin, targets: Sequence[Target], run: Run) -> None:
    """Record all the targets, so that `merge` can name those of a shard that never started.

    A command first lays down a claim and then looks for others, so of two that start together, at least one sees the
    other. It withdraws and looks again a moment later, by when the other has either gone on or withdrawn too.
    """
    make_folder(folder.records)
    earlier = {each.sample: each for other in reversed(folder.batches(strict=False)) for each in other.targets}
    listed = tuple(_listed(folder, target, earlier.get(target.sample)) for target in targets)
    text = json_text(Batch(origin.batch, origin.recipe, time.time(), listed), indent=None)
    claim = folder.records / f"{uuid.uuid4().hex}.claim"
    for attempts_left in reversed(range(_CLAIM_ATTEMPTS)):
        write_text(claim, text)
        try:
            # Claims first: each goes only once its list is there.
            claims = folder.batches(strict=False, suffix="claim")
            for others in (folder.batches(strict=False), *([each] for each in claims)):
                _refuse_namesakes(folder, origin.batch, targets, others)
        except OutputError:
            if not attempts_left:
                raise
        else:
            records = SourceRecords(run.preview, run.gates)
            write_text(folder.records / f"{origin.recipe}.preview", json_text(records, indent=None))
            write_text(folder.records / f"{origin.batch}.batch", text)
            return
        finally:
            claim.unlink(missing_ok=True)
        time.sleep(random.SystemRandom().uniform(0, 0.3))


def _gave(given: Path, file: Path) -> bool:
    """Whether a folder, or a pattern that the shell left as typed, named this file."""
    return file != given and (file.parent == given or file.match(str(given)) or file.parent.match(str(given)))


def _listed(folder: ResultFolder, target: Target, before: ListedTarget | None) -> ListedTarget:
    """Only a file that was touched since it was last listed is read, since every shard lists every target."""
    path = absolute(target.path)
    stamp, changed = (before.stamp, before.changed_to) if before else (None, None)
    with suppress(OSError):
        status = path.stat()
        now = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if (changed or now != stamp) and (stored := folder.stored(target.sample)) and (digest := file_digest(path)):
            changed = None if stored.origin.target_sha256 in (None, digest) else digest
        stamp = now
    group = tuple(tube.sample for tube in target.group)
    return ListedTarget(target.sample, str(target.path), str(path), target.covariates, stamp, changed, group)


def _refuse_namesakes(folder: ResultFolder, batch: str, targets: Sequence[Target], batches: Sequence[Batch]) -> None:
    owners = {folded(each.sample): (other.name, each) for other in reversed(batches) for each in other.targets}
    for target in targets:
        owner, listed = owners.get(folded(target.sample), (batch, None))
        if listed and owner != batch and _are_two_samples(folder, listed, target.path):
            raise OutputError(
                f"{folder.path}: its sample {listed.sample!r} is {listed.path}, and {target.path} would replace it. "
                "Name the samples in a --sheet, or use another --out-dir."
            )


def _are_two_samples(folder: ResultFolder, listed: ListedTarget, path: Path) -> bool:
    """A file that was moved or copied is still the same sample. One that is out of reach goes by its result."""
    if Path(listed.path) == absolute(path):
        return False
    if not (digest := file_digest(Path(listed.path))):
        stored = folder.stored(listed.sample)
        digest = stored.origin.target_sha256 if stored else None
    return digest is not None and digest != file_digest(path)
