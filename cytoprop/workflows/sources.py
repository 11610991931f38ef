"""The gated samples that a command is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from cytoprop.errors import UsageError
from cytoprop.formats.gating import Gating
from cytoprop.formats.opening import XML_SUFFIXES, open_sample
from cytoprop.formats.sample import Sample
from cytoprop.settings import PanelSettings
from cytoprop.sources.reading import read_gating

Events = TypeVar("Events")


@dataclass(frozen=True)
class GatedSample:
    sample: Sample
    gating: Gating

    @classmethod
    def open(cls, source: Path, labels: Path, dataset: int | None) -> "GatedSample":
        sample = open_sample(source, dataset)
        return cls(sample, read_gating(labels, sample))


def pair_up(sources: Sequence[Events], labels: Sequence[Any]) -> list[tuple[Events, Any]]:
    """Each source with its labels. One workspace, or one channel's name, can serve them all; a table cannot."""
    if not (sources and labels):
        raise UsageError("Give both --source, the sample that was gated, and --labels, its gates.")
    if len(labels) == 1 and isinstance(labels[0], str | Path):
        path = Path(labels[0])
        if path.suffix.lower() in XML_SUFFIXES or not (path.suffix or path.exists()):
            labels = [*labels] * len(sources)
    if len(sources) != len(labels):
        raise UsageError(
            f"Each --source needs its own --labels, or one workspace for all, but there are {len(sources)} and "
            f"{len(labels)}."
        )
    return list(zip(sources, labels, strict=True))


def input_files(
    sources: Sequence[Path], labels: Sequence[Path], panel: PanelSettings, *others: Path | None
) -> list[Path]:
    """What a command reads besides its targets, and so must not write to."""
    given = [*sources, *labels, panel.compensation, panel.aliases, *others]
    exports = [path for folder in labels if folder.is_dir() for path in folder.iterdir()]
    return [path for path in given if isinstance(path, Path)] + exports
