"""What is assumed of detectors. Gains are natural logarithms, in units of `Transform.unit`."""

from dataclasses import dataclass

VERSION = 2


@dataclass(frozen=True)
class Parameters:
    # New voltages or another instrument change a detector by about a third; days and donors, by under a tenth.
    changed_spread: float = 0.3
    everyday_spread: float = 0.08
    # Log odds, before the events are seen, where the files' voltages are the same, are not given, and differ: that the
    # detectors changed together, and that one changed alone. A laser can fade while its voltages stay the same.
    joint_change_odds: tuple[float, float, float] = (-2.0, 1.5, 4.0)
    lone_change_odds: tuple[float, float, float] = (-5.0, -3.0, 1.0)
    # Below this probability of a change in the measured values, none is sought in the compensated ones.
    ruled_out: float = 0.01
    # Daily calibration alters a voltage by less than this share, in order to keep the gain as it was.
    same_voltage: float = 0.02

    # Biology limits a histogram more than counting does: however many its events, it is worth this many measurements.
    detector_evidence: float = 7.0
    # Between samples one kind of cell gets brighter or dimmer by this log gain, and its mean wanders by this share of
    # its spread. Between donors a marker differs in all cells alike by about twice as much.
    expression_spread: float = 0.05
    region_wander: float = 0.1
    donor_spread: float = 0.1

    # Between samples, the median of a dye's bright cells in another channel moves by this share of their
    # interquartile range, and of itself. A dye's spill varies by this log gain, between lots and as a tandem ages.
    median_spread: float = 0.3
    dye_spread: float = 0.03
    # The log odds on which a user's matrix is changed: three million to one.
    overwhelming: float = 15.0


PARAMETERS = Parameters()
