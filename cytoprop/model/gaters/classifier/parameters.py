"""The estimator's parameters. Distances are in marker ranges: the source's 1st to 99th percentile."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """The empirical ones are derived by benchmarks/parameters.py; the others say what instruments and samples do."""

    # The spread expected of a detector's log gain, and of a marker's shift and log stretch.
    gain_spread: float = 0.3
    shift_spread: float = 0.12
    # Between samples a subset of cells moves by about the error of the mean of this many events, whatever its size.
    biological_events: float = 30
    # No difference smaller than this means anything.
    resolution: float = 0.02

    # Empirical. The drift that an analyst would follow half of the time.
    noticeable_drift: float = 0.022
    # The change in composition, as a total variation, from which the source's proportions no longer inform the count.
    changed_composition: float = 0.2
    # The misfit from which the soft classifier alone counts a sample whose composition has changed altogether.
    loose_fit: float = 0.025

    # Empirical. A share's standard error, per unit of: the events near its borders; the gap between the sharp and the
    # soft count; and the gap between the count and the plan's weight.
    border_error: float = 1.4
    softness_error: float = 1.2
    plan_error: float = 0.15
    # The part of the first two that remains if no drift is noticed.
    steady_error: float = 0.2
    # The expected error, as a total variation, from which a sample is flagged.
    tolerated_error: float = 0.065


PARAMETERS = Parameters()
