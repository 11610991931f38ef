"""Entering a command's targets in an --out-dir, without taking the place of another command's."""

import glob
import os
import random
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cytoprop.batch.folder import Batch, ListedTarget, Origin, ResultFolder, SourceRecords, digest_of
from cytoprop.batch.targets import Target, absolute
from cytoprop.errors import OutputError, some_of
from cytoprop.files import file_digest, folded, make_folder, write_text
from cytoprop.output.documents import json_text
from cytoprop.store.results import Run

_CLAIM_ATTEMPTS = 4


def recall(folder: ResultFolder, batch: str, targets: Sequence[Target]) -> list[Target]:
    """The targets, with what is out of reach standing for the files that it gave before, and under free names."""
    batches = folder.batches(strict=False).values()
    earlier, own = _latest(batches), _latest(each for each in batches if each.name == batch)
    found: dict[str, Target] = {}
    for target in targets:
        whole, before = absolute(target.path), filter(None, map(own.get, map(folded, _names(target))))
        if os.path.lexists(target.path):
            found[target.sample] = target
        elif file := next((Path(each.file) for each in before if whole.match(glob.escape(each.file))), None):
            # With none of its files in reach, a sheet cannot tell that its paths began in the working folder.
            found[target.sample] = replace(target, path=file)
        else:
            given = [each for each in earlier.values() if _gave(whole, Path(each.path))]
            for each in [Target(each.sample, Path(each.file), each.covariates) for each in given] or [target]:
                found.setdefault(each.sample, each)
    paths, named = _paths(found.values()), []
    others = _held(batches, lambda each: each.replaced_by(batch, paths))
    used = set(map(folded, found))
    for target in found.values():
        names = [name for name in _names(target) if name == target.sample or folded(name) not in used]
        # The name that it had comes first, since telling namesakes apart reads them both.
        had = [name for name in names if folded(name) in own and own[folded(name)].path == str(absolute(target.path))]
        names = had + names if folded(target.sample) in others else names
        name = next((name for name in names if not _is_taken(folder, others.get(folded(name)), target)), target.sample)
        used.add(folded(name))
        named.append(replace(target, sample=name))
    return named


def check_free(folder: ResultFolder, batch: str, targets: Sequence[Target]) -> None:
    """Refuse to replace a file that is not a result, or another command's result for another file."""
    batches = folder.batches(strict=False).values()
    _refuse_namesakes(folder, batch, targets, batches)
    listed = _latest(batches)
    for target in targets:
        path = folder.result_path(target.sample)
        if folded(target.sample) not in listed and path.exists() and not folder.stored(target.sample):
            raise OutputError(
                f"{path}: would be replaced, but is not a result of --out-dir. Move it, or use another folder."
            )


def announce(folder: ResultFolder, origin: Origin, targets: Sequence[Target], run: Run) -> None:
    """Record all the targets, so that `merge` can name those of a shard that never started.

    A command first lays down a claim and then looks for others, so of two that start together, at least one sees the
    other. It withdraws and looks again a moment later, by when the other has either gone on or withdrawn too.
    """
    make_folder(folder.records)
    earlier, paths = _latest(folder.batches(strict=False).values()), _paths(targets)
    listed = tuple(_listed(folder, target, earlier.get(folded(target.sample))) for target in targets)
    text = json_text(Batch(origin.batch, origin.recipe, time.time(), listed), indent=None)
    claim = folder.records / f"{uuid.uuid4().hex}.claim"
    for attempts_left in reversed(range(_CLAIM_ATTEMPTS)):
        write_text(claim, text)
        try:
            # Claims first: each goes only once its list is there.
            claims, batches = folder.batches(strict=False, suffix="claim"), folder.batches(strict=False)
            for others in (list(batches.values()), *([each] for each in claims.values())):
                _refuse_namesakes(folder, origin.batch, targets, others)
        except OutputError:
            if not attempts_left:
                raise
        else:
            records = SourceRecords(run.settings, run.preview, run.gates)
            write_text(folder.records / f"{origin.recipe}.preview", json_text(records, indent=None))
            write_text(own := folder.records / f"{origin.batch}-{digest_of(sorted(paths))}.batch", text)
            for path, batch in batches.items():
                if path != own and batch.name == origin.batch:
                    _supersede(folder, path, batch, targets)
            return
        finally:
            claim.unlink(missing_ok=True)
        time.sleep(random.SystemRandom().uniform(0, 0.3))


def _supersede(folder: ResultFolder, path: Path, batch: Batch, targets: Sequence[Target]) -> None:
    """Cut the command's earlier list down to the targets that stay in the folder without being listed again."""
    paths, names = _paths(targets), {folded(target.sample) for target in targets}
    left = [
        each for each in batch.targets if each.stamp and each.path not in paths and folded(each.sample) not in names
    ]
    kept = tuple(replace(each, former=each.former or folder.result_path(each.sample).exists()) for each in left)
    if not kept or batch.replaced_by(batch.name, paths):
        path.unlink(missing_ok=True)
    elif kept != batch.targets:
        write_text(path, json_text(replace(batch, targets=kept), indent=None))
        if batch.revised_by(batch.name, paths):
            warnings.warn(
                f"{folder.path}: keeps {some_of([each.sample for each in kept], 3)}, no longer listed, since the list "
                "has new files too. To drop one, delete its JSON file.",
                stacklevel=1,
            )


def _names(target: Target) -> tuple[str, ...]:
    return target.sample, *target.longer_names


def _paths(targets: Iterable[Target]) -> set[str]:
    return {str(absolute(target.path)) for target in targets}


def _latest(batches: Iterable[Batch]) -> dict[str, ListedTarget]:
    """What each name, folded, stands for in the newest list that has it."""
    return {folded(each.sample): each for batch in reversed(list(batches)) for each in batch.targets}


def _held(batches: Collection[Batch], gives_way: Callable[[Batch], bool]) -> dict[str, ListedTarget]:
    """The same for the names that must be left alone."""
    theirs = _latest(each for each in batches if not gives_way(each))
    return {name: each for name, each in _latest(batches).items() if theirs.get(name) is each}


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


def _refuse_namesakes(folder: ResultFolder, batch: str, targets: Sequence[Target], batches: Collection[Batch]) -> None:
    paths = _paths(targets)
    others = _held(batches, lambda each: each.revised_by(batch, paths))
    for target in targets:
        if (listed := others.get(folded(target.sample))) and _is_taken(folder, listed, target):
            raise OutputError(
                f"{folder.path}: its sample {listed.sample!r} is {listed.path}, and {target.path} would replace it. "
                "Give it another name in a --sheet, or use another --out-dir."
            )


def _is_taken(folder: ResultFolder, listed: ListedTarget | None, target: Target) -> bool:
    """A file that was moved or copied is still the same sample. One that is out of reach goes by its result."""
    if not listed or Path(listed.path) == absolute(target.path):
        return False
    if not (digest := file_digest(Path(listed.path))):
        stored = folder.stored(listed.sample)
        digest = stored.origin.target_sha256 if stored else None
    return digest is not None and digest != file_digest(target.path)
