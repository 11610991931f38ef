"""The markers of a run and the way to their values: chosen once from the source, and applied to every sample."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cytoprop.errors import UsageError
from cytoprop.formats.channels import Channel
from cytoprop.formats.event_table import TableSample
from cytoprop.formats.gating import Gating
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover_file import read_spillover_file
from cytoprop.panel import scales
from cytoprop.panel.aliases import read_aliases
from cytoprop.panel.compensator import Compensator
from cytoprop.panel.events import Events
from cytoprop.panel.kinds import channel_kinds, shapes_of
from cytoprop.panel.marker import Marker, logarithmic
from cytoprop.panel.matching import find_named, match_channels
from cytoprop.panel.scale_check import check_scale
from cytoprop.panel.scales import RAW, Kind
from cytoprop.panel.selection import choose_columns, find_bookkeeping
from cytoprop.settings import PanelSettings, Transform

_SOURCE_PROBE = 20_000
_TARGET_PROBE = 2000


@dataclass(frozen=True, eq=False)
class Panel:
    entries: tuple[Marker, ...]
    compensator: Compensator
    aliases: dict[str, str]
    source_key: int
    scale_is_given: bool  # by --transform, so a difference of scale is the user's to judge
    warnings: tuple[str, ...]

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.entries)

    @property
    def logarithmic(self) -> np.ndarray:
        return logarithmic(self.entries)

    @property
    def required(self) -> np.ndarray:
        return np.array([entry.required for entry in self.entries])

    def requiring(self, mask: np.ndarray) -> "Panel":
        """The same panel, for gates that use only these markers. A sample may lack the others."""
        entries = (replace(entry, required=bool(needed)) for entry, needed in zip(self.entries, mask, strict=True))
        return replace(self, entries=tuple(entries))

    def rescale(self, linear: np.ndarray) -> np.ndarray:
        """Compensated values, (events, markers), on the panel's scales."""
        with np.errstate(all="ignore"):  # non-finite events are counted later
            return np.column_stack([entry.scale(column) for entry, column in zip(self.entries, linear.T, strict=True)])

    def describe(self) -> str:
        groups: dict[str, list[Marker]] = {}
        for entry in self.entries:
            how = str(entry.transform) if entry.cofactor else "left as they are"
            groups.setdefault("linear" if entry.kind is Kind.LINEAR else f"{entry.kind}, {how}", []).append(entry)
        parts = [f"{len(group)} {what}{_cofactor_range(group)}" for what, group in groups.items()]
        chosen = self.compensator.source
        compensation = f"compensated from {chosen.reason}" if chosen.spillover else f"no compensation ({chosen.reason})"
        return f"{len(self.entries)} marker{'s' * (len(self.entries) > 1)}: {'; '.join([*parts, compensation])}"

    def record(self) -> dict[str, object]:
        chosen = self.compensator.source
        return {
            "markers": [entry.record() for entry in self.entries],
            "compensation": {"applied": chosen.spillover is not None, "reason": chosen.reason},
        }

    def events(self, sample: Sample, gating: Gating | None = None) -> Events:
        """The sample as this panel reads it. Pass a source's own `gating`."""
        optional = {place for place, entry in enumerate(self.entries) if not entry.required}
        match = match_channels([entry.channel for entry in self.entries], sample, self.aliases, optional)
        if self.source_key == _identify(sample):
            compensation, columns, scale_flags = self.compensator.source, match.columns, list[str]()
        else:
            probe = sample.probe(_TARGET_PROBE)
            columns, scale_flags = check_scale(self.entries, sample, probe, match.columns, self.scale_is_given)
            compensation = self.compensator.for_sample(sample, probe, gating)
        notes = (*sample.notes, *match.notes, *compensation.notes)
        flags = (*match.flags, *scale_flags, *compensation.flags)
        return Events(sample, self.entries, tuple(columns), compensation, notes, flags)


def _identify(sample: Sample) -> int:
    """By content, since a saved model knows no paths."""
    matrix = sample.spillover.matrix.tobytes() if sample.spillover else b""
    return zlib.crc32(f"{sample.channels}{sample.fingerprint}".encode() + matrix)


def _cofactor_range(entries: Sequence[Marker]) -> str:
    cofactors = [entry.cofactor for entry in entries if entry.cofactor]
    if not cofactors:
        return ""
    low, high = min(cofactors), max(cofactors)
    return f" with cofactor {low:g}" if low == high else f" with cofactors {low:g} to {high:g}"


def choose_panel(source: Sample, settings: PanelSettings, gating: Gating | None = None) -> Panel:
    if settings.cofactor is not None and not 0 < settings.cofactor < np.inf:
        raise UsageError(f"--cofactor must be a positive number, not {settings.cofactor}.")
    if settings.cofactor is not None and settings.transform is Transform.NONE:
        raise UsageError("--cofactor has no meaning with --transform none. Leave one of them out.")
    aliases = read_aliases(settings.aliases) if settings.aliases else {}
    rows = source.probe_rows(_SOURCE_PROBE)
    classes = None if gating is None else gating.classes if rows is None else gating.classes[rows]
    if classes is not None and (classes < 0).any():
        rows, classes = (np.arange(len(classes)) if rows is None else rows)[classes >= 0], classes[classes >= 0]
    probe = source.read(range(len(source.channels)), rows)
    shapes = shapes_of(probe)
    gated = find_named(source, gating.markers, {}) if gating else []
    label_channel = gating.label_channel if gating else None
    named = find_named(source, settings.markers or (), aliases)
    unused = find_bookkeeping(source, probe, None if gated else classes, label_channel)
    columns = choose_columns(source, probe, named, gated, unused, label_channel)
    kinds = channel_kinds(source.channels, probe, classes, unused - set(columns))
    compensator = _choose_compensator(source, probe, kinds, columns, settings, gating)

    forced = settings.transform in (Transform.ASINH, Transform.LOGICLE)
    scaled = [
        column
        for column in range(len(kinds))
        if settings.transform is not Transform.NONE
        and (kinds[column] in RAW or (forced and kinds[column] is Kind.TRANSFORMED))
    ]
    probed = TableSample(path=source.path, channels=source.channels, event_count=len(probe), values=probe)
    compensated = compensator.source.read(probed, scaled, None)
    cofactors = {
        column: settings.cofactor or (scales.COUNTS_COFACTOR if kinds[column] is Kind.COUNTS else cofactor)
        for column, cofactor in zip(scaled, scales.fluorescence_cofactors(compensated), strict=True)
    }
    transform = settings.transform if forced else Transform.ASINH
    names = _distinct_names([source.channels[column] for column in columns])
    entries = tuple(
        Marker(
            name,
            source.channels[column],
            kinds[column],
            shapes[column],
            transform if column in cofactors else Transform.NONE,
            cofactors.get(column),
            required=not gated or column in gated,
        )
        for name, column in zip(names, columns, strict=True)
    )
    key, given = _identify(source), settings.transform is not Transform.AUTO
    return Panel(entries, compensator, aliases, key, given, _warnings(entries, compensator, settings))


def _choose_compensator(
    source: Sample,
    probe: np.ndarray,
    kinds: list[Kind],
    columns: list[int],
    settings: PanelSettings,
    gating: Gating | None,
) -> Compensator:
    if settings.compensation == "none":
        return Compensator.never("turned off")
    given = read_spillover_file(settings.compensation) if isinstance(settings.compensation, Path) else None
    spillover = given or (gating and gating.spillover) or source.spillover
    involved = [at for at in spillover.columns(source.channels) if at is not None] if spillover else columns
    insisted = given and settings.transform is not Transform.AUTO
    transformed = sum(kinds[column] is Kind.TRANSFORMED for column in involved)
    if transformed > sum(kinds[column] in RAW for column in involved) / 3 and not insisted:
        return Compensator.never("values are already transformed")
    return Compensator.for_source(source, probe, given, gating)


def _distinct_names(channels: Sequence[Channel]) -> list[str]:
    uses = Counter(channel.label for channel in channels)
    return [
        channel.label if uses[channel.label] == 1 else f"{channel.label} ({place})"
        for place, channel in enumerate(channels, 1)
    ]


def _warnings(entries: Sequence[Marker], compensator: Compensator, settings: PanelSettings) -> tuple[str, ...]:
    """Options that were obeyed against the look of the data, or had nothing to act on."""
    warnings = []
    if twice := [entry.name for entry in entries if entry.kind is Kind.TRANSFORMED and entry.cofactor]:
        warnings.append(f"--transform {settings.transform} is applied to {', '.join(twice)}, which seem transformed")
    if settings.cofactor and not any(entry.cofactor for entry in entries):
        warnings.append("--cofactor is not used, since no marker seems raw; --transform asinh would force it")
    if isinstance(settings.compensation, Path) and not compensator.source.spillover:
        warnings.append(f"--compensation is not applied to the source: {compensator.source.reason}")
    return tuple(warnings)
