"""How an instrument's drift moves each marker."""

from dataclasses import dataclass, replace

import numpy as np

from cytoprop.model.drift.scaling import FURTHEST, Scaling

# The spread expected of the log gain, the shift (in marker ranges) and the log stretch.
PRIOR_SPREADS = np.array([0.3, 0.15, 0.15])
LARGEST_TERM = 4.0


@dataclass(frozen=True)
class Drift:
    """For each marker, a detector gain on the linear scale, then a shift and a stretch on the displayed scale.

    `terms` is (markers, 3). A gain moves bright events of an arcsinh marker but not those near zero.
    """

    scaling: Scaling
    logarithmic: np.ndarray
    terms: np.ndarray

    @classmethod
    def none(cls, scaling: Scaling, logarithmic: np.ndarray) -> "Drift":
        return cls(scaling, logarithmic, np.zeros((len(logarithmic), 3)))

    def with_terms(self, terms: np.ndarray) -> "Drift":
        return replace(self, terms=terms.clip(-LARGEST_TERM, LARGEST_TERM))

    def remove(self, values: np.ndarray) -> np.ndarray:
        """The target's values as scaled points, where the source's instrument would have put them."""
        points = self._unclipped(values)
        return points.clip(-FURTHEST, FURTHEST, out=points)

    def corrected(self, values: np.ndarray) -> np.ndarray:
        """The same in the panel's units, with outliers left where they fall."""
        return self.scaling.undo(self._unclipped(values))

    def add(self, points: np.ndarray) -> np.ndarray:
        """The source's scaled points as values that the target's instrument would have given."""
        gain, shift, stretch = self.terms.T.astype(np.float32)
        return self._amplified(self.scaling.undo(points * np.exp(stretch) + shift), gain)

    def effects(self, points: np.ndarray) -> np.ndarray:
        """(..., markers, 3): how far a small increase in each term moves these scaled points."""
        values = self.scaling.undo(points)
        gain = np.where(self.logarithmic, np.tanh(values), values) / self.scaling.spread
        return np.stack([gain, np.ones_like(gain), points], axis=-1)

    def distances(self, values: np.ndarray) -> np.ndarray:
        """For each marker, how far the drift moved these events (root mean square, in marker ranges)."""
        return np.sqrt(((self.remove(values) - self.scaling.apply(values)) ** 2).mean(axis=0))

    def _unclipped(self, values: np.ndarray) -> np.ndarray:
        gain, shift, stretch = self.terms.T.astype(np.float32)
        points = (self._amplified(values, -gain) - self.scaling.centre) / self.scaling.spread
        points -= shift
        points *= np.exp(-stretch)
        return points

    def _amplified(self, values: np.ndarray, gain: np.ndarray) -> np.ndarray:
        factors = np.exp(gain)
        amplified = values * factors
        bent = self.logarithmic & (gain != 0)
        # Single precision overflows beyond sinh(89).
        amplified[:, bent] = np.arcsinh(np.sinh(values[:, bent].clip(-60, 60)) * factors[bent])
        return amplified
