"""The numbers that say how readily gates move. Gains are natural logarithms, in units of `Ruler.unit`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # New voltages or another instrument change a detector by about a third; days and donors, by about a tenth.
    changed_spread: float = 0.3
    everyday_spread: float = 0.08
    # The chance that one detector was changed while the others were not.
    lone_change: float = 0.03
    # With the detectors unchanged, analysts leave gates alone on samples that are alike, and adjust them more the
    # less alike they are. This is the spread of those adjustments for each unit of misfit, and its limits.
    adjustment_per_misfit: float = 0.08
    least_adjustment: float = 0.02
    most_adjustment: float = 0.15
    # Biology, not counting noise, limits a histogram: however many its events, it is worth this many measurements.
    detector_evidence: float = 6.0
    pooled_evidence: float = 8.0
    # A move that halves the events along the borders is 2 to this power times as likely...
    valley_evidence: float = 8.0
    # ...until they are as few as this share of the parent for each unit of gain, which is as good as none.
    empty_border: float = 0.02
    transport_scatter: float = 1.0
    transport_spread: float = 0.1
    sample_weight: float = 1.0
    # No analyst would bother with a smaller move.
    least_move: float = 0.03
    # How far two analysts would put a border from each other, at the least.
    analyst_spread: float = 1.0
    drift_doubt: float = 1.0
    # Fewer events than this show no shape.
    fewest_events: int = 30


TUNING = Tuning()
