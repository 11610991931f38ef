"""A source gated by a Gating-ML file."""

from dataclasses import replace
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel
from cytoprop.formats.drawing import Drawing, Listed
from cytoprop.formats.gate_files.document import channel_names
from cytoprop.formats.gate_files.gatingml import is_flowjo_export, read_gates, read_root
from cytoprop.formats.gating import Gating
from cytoprop.formats.identity import Acquisition
from cytoprop.formats.sample import Sample
from cytoprop.sources.tree import apply_gates


def read_gatingml(path: Path, sample: Sample) -> Gating:
    root = read_root(path)
    warnings: tuple[str, ...] = ()
    if is_flowjo_export(root):
        needs_matrix = any(Channel(name).compensated for name in channel_names(root))
        if needs_matrix and not sample.spillover and not any(each.compensated for each in sample.channels):
            raise InputError(
                f"{path}: has gates on compensated channels, but neither it nor {sample.path} has a spillover matrix. "
                "Give the FlowJo workspace (.wsp) instead."
            )
        warnings = (
            f"{path}: FlowJo's Gating-ML export lacks the gates' names, axis scales and compensation, so its counts "
            "are approximate. The workspace (.wsp) has all three",
        )
    builder, spillover = read_gates(path, root, sample)
    gating, tree = apply_gates(path, builder)
    own = Listed(Acquisition.of(sample), 0 if spillover else None, tuple(tree.gates[at] for at in tree.time_gates))
    drawing = Drawing(tree, (own,), (spillover,) if spillover else ())
    return replace(gating, drawing=drawing, spillover=spillover, warnings=(*warnings, *gating.warnings))
