"""An --out-dir: a JSON file per target, and the list of targets that each command was given.

Every file is written whole under another name and then renamed, and tasks that write the same file write equivalent
content, so any number of tasks can share the folder without locks.
"""

import hashlib
import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from cytoprop import __version__
from cytoprop.batch.targets import Target, absolute, file_stem
from cytoprop.errors import InputError
from cytoprop.files import atomic_writer, folded, keep_copy, make_folder
from cytoprop.formats.access import unreadable
from cytoprop.output.documents import json_text, parse_document
from cytoprop.store.results import Run, SampleResult

Record = TypeVar("Record")


@dataclass(frozen=True)
class Origin:
    """What a stored result was made from. `recipe` stands for the version, settings, sources and labels."""

    recipe: str
    batch: str
    target_path: str | None = None
    target_sha256: str | None = None
    group_sha256: tuple[str | None, ...] = ()
    files_sha256: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StoredResult(Run):
    """A target's file: the JSON of `estimate` for that target alone, and its origin."""

    origin: Origin

    def __post_init__(self) -> None:
        if len(self.results) != 1 or not self.sources:
            raise ValueError("it does not hold one result")


@dataclass(frozen=True)
class ListedTarget:
    """`file` is as it was given, and `path` is absolute. `group` has the samples that share its gates.

    `stamp` is the file's size and times. `changed_to` is its digest, if that was seen to differ from its result's.
    A `former` one is no longer listed, and counts for as long as its result is there.
    """

    sample: str
    file: str
    path: str
    covariates: dict[str, str]
    stamp: str | None = None
    changed_to: str | None = None
    group: tuple[str, ...] = ()
    former: bool = False


@dataclass(frozen=True)
class Batch:
    """Every target of a command, in all its shards."""

    name: str
    recipe: str
    started: float
    targets: tuple[ListedTarget, ...]

    def replaced_by(self, name: str, paths: set[str]) -> bool:
        """By a later run of the command that has no new file. One that has, as next week's does, adds to it."""
        return name == self.name and paths <= {each.path for each in self.targets}

    def revised_by(self, name: str, paths: set[str]) -> bool:
        """By a later run that keeps most of its files, and so may give one of its names to another file."""
        seen = {each.path for each in self.targets if each.stamp}
        return self.replaced_by(name, paths) or (name == self.name and 2 * len(seen & paths) >= len(seen))


@dataclass(frozen=True)
class SourceRecords:
    """What the results of a recipe share. `settings` are the latest run's, with those that change no stored result."""

    settings: dict[str, Any] | None = None
    preview: dict[str, Any] | None = None
    gates: dict[str, Any] | None = None


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @property
    def records(self) -> Path:
        return self.path / ".cytoprop"

    def result_path(self, sample: str) -> Path:
        return self.path / f"{file_stem(sample)}.json"

    def read_result(self, path: Path) -> StoredResult:
        return _read(StoredResult, path)

    def stored(self, sample: str) -> StoredResult | None:
        try:
            return self.read_result(self.result_path(sample))
        except InputError:
            return None

    def write_result(self, run: Run, result: SampleResult, origin: Origin) -> None:
        stored = StoredResult(**vars(replace(run, results=(result,), preview=None, gates=None)), origin=origin)
        path, text = self.result_path(result.sample), json_text(stored, indent=None).encode()
        with suppress(OSError):
            if (content := path.read_bytes()) != _sealed(content[: -len(_sealed(b""))]):
                self.set_aside(result.sample, "were edited, or are of an older release,")
        with atomic_writer(path) as handle:
            handle.write(_sealed(text.removesuffix(b"}\n")))

    def set_aside(self, sample: str, why: str) -> None:
        make_folder(earlier := self.path / "earlier")
        keep_copy(self.result_path(sample), earlier)
        warnings.warn(f"Results that {why} are kept in {earlier}", stacklevel=1)

    def batches(self, *, strict: bool, suffix: str = "batch") -> dict[Path, Batch]:
        """Newest first. On NFS a list can be unreadable for the moment in which another task replaces it."""
        found = {}
        for path in self.records.glob(f"*.{suffix}"):
            try:
                found[path] = _read(Batch, path)
            except InputError:
                if strict:
                    raise
        return dict(sorted(found.items(), key=lambda each: -each[1].started))

    def source_records(self, recipe: str) -> SourceRecords:
        path = self.records / f"{file_stem(recipe)}.preview"
        return _read(SourceRecords, path) if path.exists() else SourceRecords()

    def lacking(self, targets: Sequence[Target]) -> list[str]:
        """The samples, of all shards, that have no file here."""
        present = {folded(path.name) for path in self.path.iterdir()}
        return [each.sample for each in targets if folded(self.result_path(each.sample).name) not in present]


def recipe_of(model_recipe: str, run: Run) -> str:
    """Changes with anything, other than the targets, that can change an estimate."""
    assay = [run.settings["requested"].get(name) for name in ("share_gates", "controls", "control_tail")]
    return digest_of([__version__, run.method, model_recipe, assay])


def batch_name(paths: Sequence[Path], sheet: Path | None) -> str:
    """The same for every shard of a command, and after its sheet or its folders have changed."""
    return digest_of(sorted(str(absolute(path)) for path in [*paths, sheet] if path))


def digest_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _sealed(start: bytes) -> bytes:
    """A JSON object, closed with the checksum of all before it."""
    return b'%s, "sha256": "%s"}\n' % (start, hashlib.sha256(start).hexdigest().encode())


def _read(kind: type[Record], path: Path) -> Record:
    try:
        return parse_document(kind, path.read_bytes())
    except OSError as error:
        raise unreadable(path, error) from error
    except ValueError as error:
        raise InputError(f"{path}: cannot be used: {error}. Delete it, and run estimate again.") from error
