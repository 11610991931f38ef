"""Which matrix each sample gets, so that all of them are compensated exactly once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cytoprop.formats.channels import Channel
from cytoprop.formats.drawing import Drawing
from cytoprop.formats.gating import Gating
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.panel.compensation import Compensation, by_matrix, by_own_matrix, effective, shows_spillover


@dataclass(frozen=True, eq=False)
class Compensator:
    """The rule for a run, fixed by the source."""

    source: Compensation
    given: Spillover | None = None  # from --compensation
    off: bool = False
    source_own: Spillover | None = None
    source_channels: tuple[Channel, ...] = ()
    source_probe: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    edited: Spillover | None = None  # what the gates' file gives the source
    drawing: Drawing | None = None

    @classmethod
    def never(cls, reason: str) -> "Compensator":
        return cls(Compensation(None, reason), off=True)

    @classmethod
    def for_source(
        cls, source: Sample, probe: np.ndarray, given: Spillover | None, gating: Gating | None
    ) -> "Compensator":
        if given:
            chosen = by_matrix(source, probe, given, "the given matrix")
        elif gating and gating.spillover:
            chosen = by_matrix(source, probe, gating.spillover, "the workspace's matrix")
        else:
            chosen = by_own_matrix(source, probe)
        edited, drawing = (gating.spillover, gating.drawing) if gating else (None, None)
        few = probe[:: 1 + len(probe) // 4000]
        return cls(chosen, given, False, effective(source.spillover), source.channels, few, edited, drawing)

    def for_sample(self, sample: Sample, probe: np.ndarray, gating: Gating | None) -> Compensation:
        if self.off:
            return self.source
        if self.given:
            return by_matrix(sample, probe, self.given, "the given matrix")
        if gating and gating.spillover:
            chosen = by_matrix(sample, probe, gating.spillover, "the workspace's matrix")
        else:
            chosen = self._from_workspace(sample, probe) or by_own_matrix(sample, probe)
        if chosen.spillover and not (self.source.spillover or self.source.already_done):
            return self._beside_source_without_matrix(sample, chosen.spillover, chosen)
        if self.source.spillover and not (chosen.spillover or chosen.already_done):
            return self._without_matrix(sample, probe, self.source.spillover)
        if self.source.already_done != chosen.already_done and not (self.source.spillover or chosen.spillover):
            return self._neither_has_matrix(sample, probe, chosen)
        return chosen

    def _from_workspace(self, sample: Sample, probe: np.ndarray) -> Compensation | None:
        """The matrix that the workspace gives this sample, else the source's if they were acquired alike."""
        own, edited = effective(sample.spillover), self.edited
        if its := self.drawing and self.drawing.matrix_for(sample):
            return by_matrix(sample, probe, its, "the workspace's matrix")
        if edited is None:
            return None
        if own is None and (self.source_own or shows_spillover(sample.channels, probe, edited) is False):
            return None
        if own is None or (self.source_own and own.same_as(self.source_own)):
            fits = None not in edited.columns(sample.channels)
            return by_matrix(sample, probe, edited, "the workspace's matrix") if fits else None
        if self.source_own and edited.same_as(self.source_own):
            return None
        note = "compensated from its own matrix: the workspace's was made for other instrument settings"
        chosen = by_own_matrix(sample, probe)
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


def _carried_over(spillover: Spillover, origin: Sequence[Channel], channels: Sequence[Channel]) -> Spillover:
    """One file's matrix for another's channels, which may be named by their markers alone."""
    here, there = spillover.columns(channels), spillover.columns(origin)
    names = (
        origin[old].label if new is None and old is not None else name
        for name, new, old in zip(spillover.channels, here, there, strict=True)
    )
    return replace(spillover, channels=tuple(names))
