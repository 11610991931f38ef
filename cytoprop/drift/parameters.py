"""What is assumed of detectors and cells. Gains are natural logarithms, in units of `Transform.unit`."""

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

    # A matrix is wrong where it moves negative cells by this many cofactors, of two noise widths each, and by this many
    # times the width of their lower edge. Cells that gain a marker spread more widely than that.
    spill_shift: float = 2.5
    spill_clarity: float = 4.0

    # An event is odd if the source's nearest are this share of a marker's range away, and this many times as remote as
    # for the sample's typical event. These, and the share that may be odd, flag one in 20 of other donors and tissues.
    odd_gap: float = 0.23
    odd_remoteness: float = 1.5
    odd_share: float = 0.04
    odd_per_looseness: float = 0.5


PARAMETERS = Parameters()
