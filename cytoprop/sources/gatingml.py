"""A source gated by a Gating-ML file."""

from dataclasses import replace
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel
from cytoprop.formats.gate_files.document import channel_names
from cytoprop.formats.gate_files.gatingml import is_flowjo_export, read_gates, read_root
from cytoprop.formats.gating import Gating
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
    gating = apply_gates(path, *read_gates(path, root, sample))
    return replace(gating, warnings=(*warnings, *gating.warnings))
