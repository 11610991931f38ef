"""A detector's gain multiplies every value, so on an arcsinh scale it moves bright events and leaves zero at zero."""

import numpy as np

from cytoprop.panel.scales import arcsinh

_LARGEST = 40  # The square of a larger value's sinh overflows single precision.


def remove_gains(logarithmic: np.ndarray, log_gains: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Scaled `values`, (events, markers), as they would be without these gains. Logicle is close enough to arcsinh."""
    removed = np.array(values, np.float32, order="F")
    for marker in np.flatnonzero(log_gains):
        column, gain = removed[:, marker], float(np.exp(log_gains[marker]))
        if logarithmic[marker]:
            grown = np.exp(column.clip(-_LARGEST, _LARGEST))
            column[:] = arcsinh(grown - 1 / grown, 2 * gain)
        else:
            column /= gain
    return removed
