"""Every number that decides where a drawn gate goes, and how sure that is.

Distances are in units of an axis: one is a factor of e among bright cells, and a third of that on scatter.
`benchmarks/drawn.py` derives those that are empirical.
"""

from dataclasses import dataclass

VERSION = 2


@dataclass(frozen=True)
class Parameters:
    gain_caution: float = 5.0
    clear_gain: float = 3.5
    setup_needed: float = 0.04
    least_move: float = 0.03
    fewest_events: int = 20
    nearly_empty: float = 0.01
    usual_move: float = 0.18
    neighbourhood: float = 0.7
    shape_evidence: float = 4.5
    shape_noise: float = 0.07
    valley_evidence: float = 2.5
    valley_depth: float = 0.4
    cells_share: float = 0.7
    stray_events: float = 7.0
    lesson_evidence: float = 3.0
    tree_share: float = 1.0
    agreement: float = 0.002
    hand_error: float = 0.03
    setup_error: float = 0.3
    reshaping: float = 0.25
    doubtful_error: float = 0.06
    few_in_parent: int = 50
    post: float = 0.5
    lean: float = 0.5
    gs: float = 0.5
    dis: float = 1.0
    pT: float = 0.03
    pD: float = 0.3
    pC: float = 0.5
    calib: float = 1.0
    least_scale: float = 0.5


PARAMETERS = Parameters()
