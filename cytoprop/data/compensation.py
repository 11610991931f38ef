"""Which matrix each sample gets, so that all of them are compensated exactly once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cytoprop.data.channels import Channel, detector_key
from cytoprop.data.gating import Gating
from cytoprop.data.identity import find_sample
from cytoprop.data.sample import Sample
from cytoprop.data.scales import noise_width
from cytoprop.data.spillover import Spillover
from cytoprop.errors import InputError

_VISIBLE_SPILL = 0.03
_MIN_BRIGHT_EVENTS = 20


@dataclass(frozen=True, eq=False)
class Compensation:
    """What is done to one sample."""

    spillover: Spillover | None
    reason: str  # where the matrix comes from, or why there is none
    already_done: bool = False
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    def read(self, sample: Sample, columns: Sequence[int], rows: np.ndarray | None) -> np.ndarray:
        detectors, matrix = _present(self.spillover, sample.channels) if self.spillover else ([], np.eye(0))
        places = [place for place, column in enumerate(columns) if column in detectors]
        if not places:
            return sample.read(columns, rows)
        needed = [*columns, *(column for column in detectors if column not in columns)]
        values = sample.read(needed, rows)
        unmixing = np.linalg.inv(matrix)[:, [detectors.index(columns[place]) for place in places]]
        with np.errstate(all="ignore"):  # non-finite events are counted later
            values[:, places] = values[:, [needed.index(column) for column in detectors]] @ unmixing
        return values[:, : len(columns)]


@dataclass(frozen=True, eq=False)
class Compensator:
    """The rule for a run, fixed by the source."""

    source: Compensation
    given: Spillover | None = None  # from --compensation
    off: bool = False
    source_own: Spillover | None = None
    source_channels: tuple[Channel, ...] = ()
    source_probe: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    workspace: Gating | None = None

    @classmethod
    def never(cls, reason: str) -> "Compensator":
        return cls(Compensation(None, reason), off=True)

    @classmethod
    def for_source(
        cls, source: Sample, probe: np.ndarray, given: Spillover | None, gating: Gating | None
    ) -> "Compensator":
        if given:
            chosen = _checked(source, probe, given, "the given matrix")
        elif gating and gating.spillover:
            chosen = _checked(source, probe, gating.spillover, "the workspace's matrix")
        else:
            chosen = _own(source, probe)
        # Workers need the workspace's matrices, not a class for every event.
        workspace = replace(gating, classes=gating.classes[:0]) if gating and gating.spillover else None
        few = probe[:: 1 + len(probe) // 4000]
        return cls(chosen, given, False, _effective(source.spillover), source.channels, few, workspace)

    def for_sample(self, sample: Sample, probe: np.ndarray, gating: Gating | None) -> Compensation:
        if self.off:
            return self.source
        if self.given:
            return _checked(sample, probe, self.given, "the given matrix")
        if gating and gating.spillover:
            chosen = _checked(sample, probe, gating.spillover, "the workspace's matrix")
        else:
            chosen = self._from_workspace(sample, probe) or _own(sample, probe)
        if chosen.spillover and not (self.source.spillover or self.source.already_done):
            return self._beside_source_without_matrix(sample, chosen.spillover, chosen)
        if self.source.spillover and not (chosen.spillover or chosen.already_done):
            return self._without_matrix(sample, probe, self.source.spillover)
        if self.source.already_done != chosen.already_done and not (self.source.spillover or chosen.spillover):
            return self._neither_has_matrix(sample, probe, chosen)
        return chosen

    def _from_workspace(self, sample: Sample, probe: np.ndarray) -> Compensation | None:
        """The matrix that the workspace gives this sample, else the source's if they were acquired alike."""
        if not (self.workspace and self.workspace.spillover):
            return None
        listed = self.workspace.sample_spillovers
        found = find_sample(sample, [identity for identity, _ in listed], by_count_alone=False)
        own, edited = _effective(sample.spillover), self.workspace.spillover
        if len(found) == 1 and (its := listed[found[0]][1]):
            return _checked(sample, probe, its, "the workspace's matrix")
        if own is None and (self.source_own or shows_spillover(sample.channels, probe, edited) is False):
            return None
        if own is None or (self.source_own and own.same_as(self.source_own)):
            fits = None not in edited.columns(sample.channels)
            return _checked(sample, probe, edited, "the workspace's matrix") if fits else None
        if self.source_own and edited.same_as(self.source_own):
            return None
        note = "compensated from its own matrix: the workspace's was made for other instrument settings"
        chosen = _own(sample, probe)
        return replace(chosen, notes=(*chosen.notes, note)) if chosen.spillover else chosen

    def _beside_source_without_matrix(self, sample: Sample, spillover: Spillover, chosen: Compensation) -> Compensation:
        spillover = _carried_over(spillover, sample.channels, self.source_channels)
        if shows_spillover(self.source_channels, self.source_probe, spillover):
            flag = "left uncompensated, like the source, which has no spillover matrix"
            return Compensation(None, self.source.reason, flags=(flag,))
        return replace(chosen, flags=("compensated, but the source has no spillover matrix",))

    def _without_matrix(self, sample: Sample, probe: np.ndarray, borrowed: Spillover) -> Compensation:
        borrowed = _carried_over(borrowed, self.source_channels, sample.channels)
        fits = None not in borrowed.columns(sample.channels)
        if fits and shows_spillover(sample.channels, probe, borrowed) is not False:
            return Compensation(borrowed, "the source's matrix", flags=("no spillover matrix: the source's was used",))
        return Compensation(None, "no matrix", flags=("no spillover matrix: taken to be compensated already",))

    def _neither_has_matrix(self, sample: Sample, probe: np.ndarray, chosen: Compensation) -> Compensation:
        """One of the two was exported compensated, and nothing says so of the other."""
        if chosen.already_done:
            return replace(chosen, flags=("compensated, but the source has no spillover matrix",))
        if self.source_own:
            return self._without_matrix(sample, probe, self.source_own)
        return replace(chosen, flags=("no spillover matrix, but the source is compensated",))


def _effective(spillover: Spillover | None) -> Spillover | None:
    """Instruments write the identity when no compensation was set up."""
    return None if spillover is None or spillover.is_identity else spillover


def _own(sample: Sample, probe: np.ndarray) -> Compensation:
    if spillover := _effective(sample.spillover):
        return _checked(sample, probe, spillover, "the file's own matrix")
    if any(channel.compensated for channel in sample.channels):
        return Compensation(None, "exported compensated", already_done=True)
    if sample.spillover_damaged:
        raise InputError(
            f"{sample.path}: its spillover matrix is damaged. Give --compensation a matrix file, or 'none'."
        )
    return Compensation(None, "no spillover matrix")


def _checked(sample: Sample, probe: np.ndarray, spillover: Spillover, origin: str) -> Compensation:
    """Compensation by this matrix, unless the sample has had it already."""
    exported = {detector_key(channel.name) for channel in sample.channels if channel.compensated}
    if exported.intersection(map(detector_key, spillover.channels)):
        return Compensation(None, "exported compensated", already_done=True)
    detectors, matrix = _present(spillover, sample.channels)
    remedy = "Give --compensation a matrix file that suits it, or 'none'."
    if not detectors:
        if exported:
            return Compensation(None, "exported compensated", already_done=True)
        names = ", ".join(map(repr, spillover.channels[:4]))
        raise InputError(f"{sample.path}: has none of the channels of {origin} ({names}). {remedy}")
    if len(set(detectors)) < len(detectors) or not Spillover((), matrix).is_invertible:
        raise InputError(f"{sample.path}: {origin} cannot be inverted. {remedy}")
    flags = []
    if shows_spillover(sample.channels, probe, spillover) is False:
        own = _effective(sample.spillover)
        if own is spillover or (own and shows_spillover(sample.channels, probe, own) is False):
            note = "not compensated again: the values show none of the spillover in the file's matrix"
            return Compensation(None, "compensated already", already_done=True, notes=(note,))
        flags.append(f"the values show none of the spillover in {origin}: is it transposed, or applied already?")
    columns = spillover.columns(sample.channels)
    if absent := [name for name, column in zip(spillover.channels, columns, strict=True) if column is None]:
        flags.append(f"compensated without {', '.join(absent)}, which the file lacks")
    return Compensation(spillover, origin, flags=tuple(flags))


def _carried_over(spillover: Spillover, origin: Sequence[Channel], channels: Sequence[Channel]) -> Spillover:
    """One file's matrix for another's channels, which may be named by their markers alone."""
    here, there = spillover.columns(channels), spillover.columns(origin)
    names = (
        origin[old].label if new is None and old is not None else name
        for name, new, old in zip(spillover.channels, here, there, strict=True)
    )
    return replace(spillover, channels=tuple(names))


def _present(spillover: Spillover, channels: Sequence[Channel]) -> tuple[list[int], np.ndarray]:
    """The columns of the matrix's detectors that the file has, and the matrix among those."""
    found = {row: column for row, column in enumerate(spillover.columns(channels)) if column is not None}
    return list(found.values()), spillover.matrix[np.ix_(list(found), list(found))]


def shows_spillover(channels: Sequence[Channel], probe: np.ndarray, spillover: Spillover) -> bool | None:
    """Whether values are uncompensated; None if no dye is bright enough to tell.

    A keyword cannot say, since programs keep it after compensating. But no dye gives negative light: before
    compensation, cells bright in one dye are at least as bright as its spill in every other detector.
    """
    detectors, matrix = _present(spillover, channels)
    measured = probe[:, detectors]
    measured = measured[np.isfinite(measured).all(axis=1)]
    if len(detectors) < 2 or len(measured) < 10 * _MIN_BRIGHT_EVENTS or not Spillover((), matrix).is_invertible:
        return None
    dyes = measured @ np.linalg.inv(matrix)
    noise = np.array([noise_width(column) or 0.0 for column in measured.T])
    count = max(_MIN_BRIGHT_EVENTS, len(measured) // 20)
    present = absent = 0.0
    for dye, spill in enumerate(matrix - np.diag(np.diag(matrix))):
        bright = np.argpartition(dyes[:, dye], -count)[-count:]
        telling = np.flatnonzero((spill >= _VISIBLE_SPILL) & (spill * dyes[bright, dye].min() > 2 * noise))
        if len(telling):
            expected = dyes[bright, dye, None] * spill[telling]
            seen = np.sort(measured[bright][:, telling] / expected, axis=0)[count // 4]
            present += spill[telling][seen > 0.6].sum()
            absent += spill[telling][seen < 0.35].sum()
    return None if present == absent == 0 else bool(present > absent)
