"""Every number that decides where a drawn gate goes, and how sure that is.

Distances are in units of an axis: one is a factor of e among bright cells, and a third of that on scatter.
`benchmarks/drawn.py` derives those that are empirical.
"""

from dataclasses import dataclass

VERSION = 2


@dataclass(frozen=True)
class Parameters:
    gain_caution: float = 5.0
    setup_needed: float = 0.02
    least_move: float = 0.02
    fewest_events: int = 20
    nearly_empty: float = 0.01
    usual_move: float = 0.15
    neighbourhood: float = 0.7
    shape_evidence: float = 5.0
    shape_noise: float = 0.04
    valley_evidence: float = 1.5
    valley_depth: float = 0.3
    cells_share: float = 0.6
    usual_crossing: float = 1.0
    likeness_power: float = 1.0
    lesson_evidence: float = 2.0
    tree_share: float = 1.0
    agreement: float = 0.005
    hand_error: float = 0.02
    setup_error: float = 0.1
    reshaping: float = 0.25
    doubtful_error: float = 0.05
    few_in_parent: int = 50
    floor: float = 0.01
    cnt: float = 7.0
    base: float = 0.55
    tol: float = 0.5
    cn: float = 0.1
    sharp: float = 1.5
    cc: float = 1.0
    cw: float = 1.5
    post: float = 0.5
    lean: float = 0.5
    gs: float = 0.5
    dis: float = 1.0
    pT: float = 0.03
    pD: float = 0.3
    pC: float = 0.3
    mis0: float = 0.01
    dpow: float = 1.0
    calib: float = 1.0


PARAMETERS = Parameters()
