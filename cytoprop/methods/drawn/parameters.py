"""The numbers that decide where a drawn gate goes, and how sure that is. `benchmarks/drawn.py` checks the empirical.

Distances are in units of an axis: one is a factor of e among bright cells, and a third of that on scatter.
"""

from dataclasses import dataclass

VERSION = 2


@dataclass(frozen=True)
class Parameters:
    # A gain is followed by this power of its probability: a gate that stays is never worse than what the user had.
    gain_caution: float = 4.0
    # A shift of like cells by this many standard errors is too exact to be biology, if several markers have one.
    clear_gain: float = 3.5
    # Below this probability of another setup, borders are only tidied. Equal voltages give a tenth of it.
    setup_needed: float = 0.04
    # No analyst would bother with a smaller move.
    least_move: float = 0.03
    # Nor with one that takes fewer than this share of the parent, for each unit, off a border.
    worth_tidying: float = 0.04
    # A side of a border with less than this share of the parent is empty: tails on controls are set at 0.1 to 1%.
    nearly_empty: float = 0.01
    # Fewer events show no shape; and a third as many for each unit are strays, which count as none.
    fewest_events: int = 20

    # How far analysts move a border between plots that are this unlike or more, and how far from it they look.
    usual_move: float = 0.16
    usual_misfit: float = 0.1
    neighbourhood: float = 0.7
    # The share of the parent that a border may pass under another setup. Into a valley, it is a third of that.
    usual_crossing: float = 0.55
    # A shift is as likely as these powers of the gap in shape, and of the events on the border.
    shape_evidence: float = 4.5
    valley_evidence: float = 2.5
    # The squared gap in log density that biology leaves at the right shift.
    shape_noise: float = 0.07
    # A dip of this much in log density, which is a third, is a valley.
    valley_depth: float = 0.4
    # The share of the cells' own move that a border in a valley is expected to make.
    cells_share: float = 0.6

    # The odds of each rule before the sources are seen. One that is under an eighth of the best gets no weight.
    rule_odds: tuple[float, ...] = (0.01, 0.1, 1.0, 2.0)
    # With two sources, a rule is as likely as this power of the events that it misplaces...
    source_evidence: float = 2.5
    # ...down to this share of the parent, which is as good as none.
    agreement: float = 0.002

    # The standard error of a border that is drawn by hand, and what another setup adds on a plot of the usual misfit.
    hand_error: float = 0.05
    setup_error: float = 0.24
    # The share of that variance that remains however like the setups seem, since stains differ from day to day.
    least_doubt: float = 0.15
    # A gate is in doubt past this standard error in its share of its parent, or with fewer events in that.
    doubtful_error: float = 0.07
    few_in_parent: int = 50


PARAMETERS = Parameters()
