"""The numbers that say how readily gates move. Gains are natural logarithms, in units of `Transform.unit`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # A plan's gain is known to within the scatter of its moves, and at best this well, since cells change too.
    transport_spread: float = 0.15
    # A move that halves the events along the borders is 2 to this power times as likely, until they are as few as
    # `empty_border` of the parent for each unit of gain, which is as good as none.
    valley_evidence: float = 8.0
    empty_border: float = 0.02
    # No analyst would bother with a smaller move, and none places a border more exactly.
    least_move: float = 0.03
    # With its detectors unchanged, a plot's gates move only if their borders cut this many times the events they might.
    clear_valley: float = 1.35
    # The share of a forgone move that stays in the intervals, however sure it is that the detector has not changed.
    least_doubt: float = 0.3

    # Fewer events than the first show no shape; from the second on, a plot can be judged.
    fewest_events: int = 30
    enough_events: int = 200
    # On a plot unlike the source's, analysts also reshape gates, small ones too. This times the squared misfit is the
    # standard error that it adds to a share p, in units of the fourth root of p(1 - p).
    reshaping: float = 0.25
    # A gate is in doubt past this standard error in its share of its parent, this misfit, or this move.
    doubtful_error: float = 0.04
    doubtful_misfit: float = 0.6
    doubtful_move: float = 1.2

    # A plot's gates are the mean of those of its nearest sources, weighted by the inverse of this power of distance.
    most_sources: int = 3
    likeness_power: float = 2.0
    least_weight: float = 0.1


TUNING = Tuning()
PARAMETERS = TUNING
VERSION = 1
