"""One call of `estimate`: its files, checked before anything is written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cytoprop.batch.folder import Origin, ResultFolder, batch_name, make_folder, recipe_of
from cytoprop.batch.run import Runner
from cytoprop.batch.shards import Shard
from cytoprop.batch.targets import Target, absolute, event_labels_path, gather_targets
from cytoprop.errors import InputError
from cytoprop.files import check_outputs
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.workflows.fit import GatedSample, Prepared, input_files, pair_up, prepare


@dataclass(frozen=True)
class Request:
    sources: Sequence[Path]
    labels: Sequence[Path]
    paths: Sequence[Path]
    sheet: Path | None
    panel: PanelSettings
    model: ModelSettings
    out_dir: Path | None
    event_labels: Path | None

    @cached_property
    def gated(self) -> list[tuple[Path, Path]]:
        return pair_up(self.sources, self.labels)

    @cached_property
    def targets(self) -> list[Target]:
        return gather_targets(self.paths, self.sheet)

    @cached_property
    def folder(self) -> ResultFolder | None:
        return ResultFolder(self.out_dir) if self.out_dir else None

    @cached_property
    def origin(self) -> Origin | None:
        if not self.folder:
            return None
        return Origin(recipe_of(self.gated, self.panel, self.model), batch_name(self.paths, self.sheet))

    def check_outputs(self, outputs: Sequence[Path | None]) -> None:
        inputs = [*input_files(self.gated, self.panel, self.sheet), *(target.path for target in self.targets)]
        samples = [target.sample for target in self.targets]
        per_target = [self.folder.result_path(sample) for sample in samples] if self.folder else []
        per_target += [event_labels_path(self.event_labels, sample) for sample in samples] if self.event_labels else []
        written = [*per_target, *filter(None, outputs)]
        # In a folder that this command is yet to make, only its own outputs can be in the way.
        unmade = {absolute(folder) for folder in (self.out_dir, self.event_labels) if folder and not folder.exists()}
        check_outputs([path for path in written if absolute(path).parent not in unmade], inputs)
        for path, uses in Counter([*unmade, *map(absolute, written)]).items():
            if uses > 1:
                raise InputError(f"{path}: is also another output of this command. Choose another name.")
        if self.folder and self.origin:
            self.folder.check_free(self.origin.batch, self.targets)

    def prepare(self, *, previews: bool) -> Prepared:
        sources = [GatedSample.open(source, labels, self.panel.dataset) for source, labels in self.gated]
        return prepare(sources, self.panel, self.model, previews=previews)

    def start(self, prepared: Prepared, shard: Shard) -> Runner:
        """The first step that writes anything."""
        if self.event_labels:
            make_folder(self.event_labels)
        if self.folder and self.origin:
            self.folder.announce(self.origin, self.targets, prepared.run)
        own = shard.select([target.sample for target in self.targets])
        targets = [target for target in self.targets if target.sample in own]
        return Runner(prepared, targets, self.folder, self.origin, self.event_labels)

    def lacking(self) -> list[str]:
        """The samples, of all shards, that have no file in the folder."""
        if not self.folder:
            return []
        present = {path.name for path in self.folder.path.iterdir()}
        return [each.sample for each in self.targets if self.folder.result_path(each.sample).name not in present]
