"""What the samples' gates teach. It is learnt by the functions that `estimate` uses, so their figures agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cytoprop.batch.targets import Target, sharing_gates
from cytoprop.errors import UsageError
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.tree import GateTree
from cytoprop.panel.events import Events
from cytoprop.panel.panel import Panel, choose_panel
from cytoprop.report.gate_plots import Record, layout
from cytoprop.review.channels import Choice, channel_choices
from cytoprop.review.setup import Setup
from cytoprop.settings import Assay
from cytoprop.workflows.assay import in_sheet_names, on_record, related
from cytoprop.workflows.fit import Analysis, fit
from cytoprop.workflows.gates_out import SOURCE_GROUP
from cytoprop.workflows.sources import study_sources
from cytoprop.workflows.target import Estimator


@dataclass(frozen=True, eq=False)
class Fitted:
    """`tree` has the study's gates as the `source` has them. With no gates yet there is no `analysis`.

    `targets` has one for each file, with the tubes that share its gates and its controls.
    """

    panel: Panel
    source: Events
    source_place: int
    tree: GateTree
    targets: Sequence[Target]
    assay: Assay
    analysis: Analysis | None = None

    @cached_property
    def estimator(self) -> Estimator:
        assert self.analysis
        return Estimator(self.analysis.model, self.assay)

    @cached_property
    def plots(self) -> list[Record]:
        return layout(self.tree, self.source) if self.tree.gates else []

    @cached_property
    def channels(self) -> dict[str, Choice]:
        return channel_choices(self.source, self.tree)

    def group_of(self, place: int) -> list[int]:
        """The other tubes that share this one's gates."""
        names = {tube.sample for tube in self.targets[place].group}
        return [at for at, target in enumerate(self.targets) if target.sample in names and at != place]

    def followers(self, place: int) -> list[int]:
        """The samples whose gates depend on this one's, though it is no source."""
        name = self.targets[place].sample
        tubes = ((*target.group, *target.controls) for target in self.targets)
        return [at for at, others in enumerate(tubes) if any(tube.sample == name for tube in others)]


def is_target(file: GatedFile) -> bool:
    """Otherwise it is here only as a source, and the results leave it out."""
    return SOURCE_GROUP not in file.groups


def fit_files(
    setup: Setup, files: Sequence[GatedFile], targets: Sequence[Target], first: int, *, previews: bool = False
) -> Fitted:
    """`first` is the sample to read the panel from while there are no gates."""
    wanted = [target for target, file in zip(targets, files, strict=True) if is_target(file)]
    assay = in_sheet_names(setup.assay, [target for target in wanted if target.covariates])
    if not any(file.teaches for file in files):
        sample = targets[first].open(setup.panel.dataset)
        panel, targets = choose_panel(sample, setup.panel), sharing_gates(targets, assay.share_gates or "")
        return Fitted(panel, panel.events(sample), first, GateTree((), ()), targets, assay)

    sources = study_sources(setup.workspace, files, setup.panel.dataset, [target.path for target in targets])
    analysis = fit(sources, setup.panel, setup.settings, previews=previews)
    model, warnings = analysis.model, list[str]()
    assert model.drawn
    try:
        wanted, more = related(wanted, assay, model)
    except UsageError as fault:  # These name gates, which may be still to draw.
        assay, warnings = replace(assay, combine=(), absolute=None), [str(fault)]
        wanted, more = related(wanted, assay, model)
    sheet = str(setup.sheet) if setup.sheet else None
    run = on_record(replace(analysis.run, sheet=sheet, warnings=(*analysis.run.warnings, *warnings, *more)), assay)
    by_name, source = {target.sample: target for target in wanted}, sources[0]
    return Fitted(
        panel=model.panel,
        source=model.panel.events(source.sample, source.gating),
        source_place=next((at for at, file in enumerate(files) if file.file == source.sample.path), first),
        tree=model.drawn.sources[0].tree,
        targets=[by_name.get(target.sample, target) for target in targets],
        assay=assay,
        analysis=replace(analysis, run=run),
    )
