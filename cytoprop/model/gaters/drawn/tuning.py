"""The numbers that say how readily gates move. Gains are natural logarithms, in units of `Ruler.unit`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # New voltages or another instrument change a detector by about a third; days and donors, by under a tenth.
    changed_spread: float = 0.3
    everyday_spread: float = 0.08
    # The chance that one detector or stain was changed while the others were not.
    lone_change: float = 0.1
    # With the detectors unchanged, analysts leave gates alone on samples that are alike, and adjust them more the
    # less alike they are. This is the spread of those adjustments for each unit of misfit, and its limits.
    adjustment_per_misfit: float = 0.08
    least_adjustment: float = 0.022
    most_adjustment: float = 0.15

    # Biology limits a histogram more than counting does: however many its events, it is worth this many measurements.
    detector_evidence: float = 7.0
    # A plan's gain is known to within the scatter of its moves, and at best this well.
    transport_spread: float = 0.05
    # A move that halves the events along the borders is 2 to this power times as likely, until they are as few as
    # `empty_border` of the parent for each unit of gain, which is as good as none.
    valley_evidence: float = 8.0
    empty_border: float = 0.02
    # No analyst would bother with a smaller move, and none places a border more exactly.
    least_move: float = 0.03

    # Fewer events than the first show no shape; from the second on, a plot can be judged.
    fewest_events: int = 30
    enough_events: int = 200
    # On a plot unlike the source's, analysts also reshape gates, small ones too. This times the squared misfit is the
    # standard error that it adds to a share p, in units of the fourth root of p(1 - p).
    reshaping: float = 0.37
    # A gate is in doubt past this standard error in its share of its parent, this misfit, or this move.
    doubtful_error: float = 0.04
    doubtful_misfit: float = 0.6
    doubtful_move: float = 1.2

    # A plot's gates are the mean of those of its nearest sources, weighted by the inverse of this power of distance.
    most_sources: int = 3
    likeness_power: float = 2.0
    least_weight: float = 0.1


TUNING = Tuning()
