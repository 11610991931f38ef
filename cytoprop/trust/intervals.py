"""How far a share could be from the one that the source's analyst would get by gating the target."""

from dataclasses import dataclass

import numpy as np

NORMAL_QUANTILE = 1.96
# Of fewer events than this, one alone is over 5%, and a frequency would be noise.
FEWEST_IN_PARENT = 20


@dataclass(frozen=True, eq=False)
class Shares:
    """Fractions with their 95% intervals."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def shares(
    counts: np.ndarray, totals: np.ndarray | int, placement: np.ndarray | tuple[np.ndarray, np.ndarray]
) -> Shares:
    """`counts / totals`, with Wilson's interval for the counting noise, widened in quadrature by `placement`.

    That is the standard error that comes from where the gates lie, or a pair of them: downwards and upwards.
    A share of no events is NaN.
    """
    down, up = placement if isinstance(placement, tuple) else (placement, placement)
    events = np.where(np.asarray(totals) > 0, totals, np.nan)
    value, added = counts / events, NORMAL_QUANTILE**2 / events
    centre = (value + added / 2) / (1 + added)
    reach = np.sqrt(added * value * (1 - value) + added**2 / 4) / (1 + added)
    low = value - np.hypot(value - centre + reach, NORMAL_QUANTILE * down)
    high = value + np.hypot(centre + reach - value, NORMAL_QUANTILE * up)
    return Shares(value, low.clip(0, 1), high.clip(0, 1))
