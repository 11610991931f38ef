"""A detector's gain multiplies every value, so on an arcsinh scale it moves bright events and leaves zero at zero."""

import numpy as np

from cytoprop.panel.scales import arcsinh

_LARGEST = 40  # The square of a larger value's sinh overflows single precision.


def remove_gains(logarithmic: np.ndarray, log_gains: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Scaled `values`, (events, markers), as they would be without these gains. Logicle is close enough to arcsinh."""
    factors = np.exp(-log_gains, dtype=np.float32)[:, None]
    removed = np.multiply(values.T, factors, dtype=np.float32, order="C")
    if (bent := logarithmic & (log_gains != 0)).any():
        grown = np.exp(values.T[bent].clip(-_LARGEST, _LARGEST), dtype=np.float32)
        grown -= 1 / grown
        grown *= factors[bent]
        removed[bent] = arcsinh(grown, 2)
    return removed.T
