"""Where each class lies on each marker: the points that drift correction brings together."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import rows_by_class

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
NORMAL_WIDTH = 2.563  # Standard deviations between the outer levels.
CORRELATION_KEPT = 0.6
PRIOR_EVENTS = 20
LEAST_SPREAD = 0.01  # In marker ranges.


@dataclass(frozen=True)
class Landmarks:
    """`quantiles` is (classes, levels, markers). Matching them is optimal transport in one dimension."""

    quantiles: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, classes: np.ndarray, class_count: int) -> "Landmarks":
        quantiles = np.zeros((class_count, len(LEVELS), points.shape[1]))
        for number, rows in enumerate(rows_by_class(classes, class_count)):
            if len(rows):
                quantiles[number] = np.sort(points[rows].T)[:, (LEVELS * len(rows)).astype(int)].T
        return cls(quantiles, np.bincount(classes, minlength=class_count))

    @property
    def medians(self) -> np.ndarray:
        return self.quantiles[:, len(LEVELS) // 2]

    @property
    def spreads(self) -> np.ndarray:
        """(classes, markers): robust standard deviations. A handful of events must not pass for a tight class."""
        own = ((self.quantiles[:, -1] - self.quantiles[:, 0]) / NORMAL_WIDTH) ** 2
        counts = self.counts[:, None]
        pooled = (counts * own).sum(axis=0) / counts.sum()
        return np.sqrt((counts * own + PRIOR_EVENTS * pooled) / (counts + PRIOR_EVENTS) + LEAST_SPREAD**2)


def class_covariances(points: np.ndarray, classes: np.ndarray, landmarks: Landmarks, used: np.ndarray) -> np.ndarray:
    """(classes, markers, markers). Markers that no gate uses are left uncorrelated, so that they sway no other."""
    linked = CORRELATION_KEPT * np.outer(used, used)
    covariances = []
    for rows, spreads in zip(rows_by_class(classes, len(landmarks.counts)), landmarks.spreads, strict=True):
        centred = points[rows] - points[rows].sum(axis=0) / max(len(rows), 1)
        centred /= np.linalg.norm(centred, axis=0) + 1e-9
        correlation = linked * (centred.T @ centred) * len(rows) / (len(rows) + PRIOR_EVENTS)
        np.fill_diagonal(correlation, 1)
        covariances.append(correlation * np.outer(spreads, spreads))
    return np.array(covariances)
