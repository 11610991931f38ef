"""The gates that a workspace's other samples have: used with `--own-gates`, and otherwise warned of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cytoprop.errors import InputError, some_of
from cytoprop.formats.gate_files.stable import plain_path
from cytoprop.formats.gate_files.workspace import WorkspaceSample, workspace_samples
from cytoprop.formats.opening import FCS_SUFFIXES, open_sample
from cytoprop.formats.sample import Sample
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.shapes import GatePath
from cytoprop.sources.locating import open_listed
from cytoprop.sources.study import drawn_by_hand
from cytoprop.sources.teaching import MAX_TEACHERS
from cytoprop.sources.workspace import entry_of


def read_own_gates(
    path: Path, wanted: Sequence[GatePath], dataset: int | None, targets: Sequence[Path], warnings: list[str]
) -> list[GatedFile]:
    """The targets that have gates, and sources from all over the workspace, whatever the targets are.

    Without `wanted` gates, the tree that accounts for most of the workspace's gates is the study's.
    """
    entries = workspace_samples(path)
    trees = [frozenset(plain_path(node.path) for node in entry.unpack()[1]) - {()} for entry in entries]
    uses = Counter(trees)
    usual = frozenset(wanted) or max(uses, key=lambda tree: uses[tree] * len(tree), default=frozenset())
    found: dict[int, Path] = {}
    for places, sample in _listed_targets(entries, dataset, targets):
        if len(places) > 1 and any(trees[at] for at in places):
            raise InputError(
                f"{path}: has {sample.path} {len(places)} times, with different gates. Remove all but one."
            )
        found |= {at: sample.path for at in places if trees[at]}
    # Controls and other panels have other gates. Samples in a row tend to be alike, so they are taken far apart.
    able = [at for at, tree in enumerate(trees) if 2 * len(tree & usual) > len(usual)]
    able.sort(key=lambda at: (trees[at] != usual, at * 0.618034 % 1 if len(trees) > MAX_TEACHERS else at))
    files: dict[int, GatedFile] = {}
    folders, missing = dict.fromkeys(target.parent for target in targets), []
    for at in able:
        if len(files) < MAX_TEACHERS:
            near = [found[at]] if at in found else [folder / entries[at].file_name for folder in folders]
            try:
                sample = open_listed(path, entries[at].path, entries[at].acquisition, dataset, near)
            except InputError:
                missing.append(entries[at].name)
                continue
            files[at] = drawn_by_hand(path, entries[at], sample, len(files) + 1)
    if not (files or wanted):
        raise InputError(f"{path}: has no gated sample whose file is at hand. Give those files among the targets.")
    if missing:
        warnings.append(f"{path}: the gates of {some_of(missing, 3)} are not used, since those files were not found")
    for at in sorted(found.keys() - files.keys()):
        files[at] = drawn_by_hand(path, entries[at], open_sample(found[at], dataset), 0)
    return sorted(files.values(), key=lambda file: bool(file.record.excluded))


def unused_gates(path: Path, sources: Sequence[Sample], dataset: int | None, targets: Sequence[Path]) -> list[str]:
    """A warning if targets have gates of their own that no source has."""
    entries = workspace_samples(path)
    own = {at for source in sources for at in entry_of(entries, source)}
    if len(own) == len(entries):
        return []
    drawn = {shape for at in own for shape in entries[at].shapes()}
    names = [
        sample.path.name
        for places, sample in _listed_targets(entries, dataset, targets)
        if any(not drawn.issuperset(entries[at].shapes()) for at in places)
        and sample.fingerprint not in (source.fingerprint for source in sources)
    ]
    unused = f"{path}: gives {some_of(names, 3)} other gates than the source's, and those are not used"
    return [f"{unused}. To count each sample in its own gates, add --own-gates"] * bool(names)


def _listed_targets(
    entries: Sequence[WorkspaceSample], dataset: int | None, targets: Sequence[Path]
) -> Iterator[tuple[list[int], Sample]]:
    names = {entry.file_name for entry in entries}
    for target in targets:
        # Unlike an FCS file, a table must be read whole to be opened.
        if target.suffix.lower() in FCS_SUFFIXES or target.name in names:
            with suppress(InputError):  # It fails on its own.
                sample = open_sample(target, dataset)
                yield entry_of(entries, sample), sample
