"""Sliding each straight gate to where the target's populations part, as an analyst does after loading a template."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cytoprop.model.gaters.classifier.gates import Gates
from cytoprop.model.gaters.classifier.network import softmax

# Distances are in marker ranges, counted in cells.
CELL = 0.005
REACH = 200
SLIDES = np.arange(-40, 41, 2)
BIN_EDGES = 12 * np.arange(10)
SLIDE_SPREAD = 0.04
# Either side may be wider or narrower in the target; these are in standard deviations of the log width.
STRETCHES = np.linspace(-2, 2, 7)
STRETCH_SPREAD = 0.14
# Samples differ in more than gate position, so no number of events says more than this many.
MOST_EVIDENCE = 80

FEWEST_BORDER_EVENTS = 5
LEAST_STEEPNESS = 20  # Log odds per marker range.
LEAST_PURITY = 0.9


@dataclass(frozen=True)
class Boundary:
    """A flat cut with class `above` where points @ normal > level, and class `below` on its other side.

    `source_profile` counts the source's events of the two classes up to each cell's distance from the cut.
    """

    above: int
    below: int
    normal: np.ndarray
    level: float
    source_profile: np.ndarray

    def distances(self, points: np.ndarray) -> np.ndarray:
        return points @ self.normal - self.level

    def best_slide(self, points: np.ndarray, probabilities: np.ndarray) -> float:
        """How far to move the cut so that both classes keep their shapes, whatever their sizes.

        Every position is weighed by how well the histograms on its two sides match the source's. The one returned
        moves the weighted mean number of events, which is steadier than the likeliest position.
        """
        profile = _profile(self.distances(points), probabilities[self.above] + probabilities[self.below])
        scores = -0.5 * (SLIDES * CELL / SLIDE_SPREAD) ** 2
        for side in (1, -1):
            scores += self._shape_scores(profile, side)
        passed = profile[REACH + SLIDES] + 1e-6 * SLIDES
        return float(CELL * np.interp(softmax(scores, axis=0) @ passed, passed, SLIDES))

    def slide(self, distance: float, points: np.ndarray, probabilities: np.ndarray) -> None:
        """Hand the events that the cut passes over to the other class, in `probabilities` itself."""
        loser, gainer = (self.above, self.below) if distance > 0 else (self.below, self.above)
        passed = np.flatnonzero(np.abs(self.distances(points) - distance / 2) < abs(distance) / 2)
        probabilities[gainer, passed] += probabilities[loser, passed]
        probabilities[loser, passed] = 0

    def _shape_scores(self, profile: np.ndarray, side: int) -> np.ndarray:
        stretched = (BIN_EDGES * np.exp(STRETCH_SPREAD * STRETCHES)[:, None]).round().astype(int)
        expected = np.abs(np.diff(self.source_profile[REACH + side * stretched])) + 0.5
        found = np.abs(np.diff(profile[REACH + SLIDES[:, None] + side * BIN_EDGES]))[:, None]
        expected_events, found_events = expected.sum(axis=1), found.sum(axis=2) + 1e-9
        expected /= expected_events[:, None]
        found = (found + expected) / (found_events[..., None] + 1)
        hellinger = ((np.sqrt(found) - np.sqrt(expected)) ** 2).sum(axis=2)
        evidence = 1 / (1 / found_events + 1 / expected_events + 1 / MOST_EVIDENCE)
        return np.logaddexp.reduce(-2 * evidence * hellinger - STRETCHES**2 / 2, axis=1)


def find_boundaries(gates: Gates, points: np.ndarray, classes: np.ndarray) -> tuple[Boundary, ...]:
    """The borders between two classes that are sharp and flat. Others, such as a polygon's, stay where they are."""
    probabilities = gates.probabilities(points)
    # Two classes that share an event both have over 2% of it.
    likely = (probabilities > 0.02).astype(np.float32)
    shared = likely @ likely.T
    pairs = (pair for pair in combinations(range(len(shared)), 2) if shared[pair] >= FEWEST_BORDER_EVENTS)
    found = (_boundary(gates, points, classes, probabilities, above, below) for above, below in pairs)
    return tuple(boundary for boundary in found if boundary)


def _boundary(
    gates: Gates, points: np.ndarray, classes: np.ndarray, probabilities: np.ndarray, above: int, below: int
) -> Boundary | None:
    either = probabilities[above] + probabilities[below]
    odds = np.log(probabilities[above] / probabilities[below])
    border = np.flatnonzero((either > 0.8) & (np.abs(odds) < 4))
    if len(border) < FEWEST_BORDER_EVENTS:
        return None
    normal = np.zeros(points.shape[1], np.float32)
    normal[gates.used] = gates.network.margin_gradients(points[border][:, gates.used], above, below).mean(axis=0)
    steepness = np.linalg.norm(normal)
    if steepness < LEAST_STEEPNESS:
        return None
    normal /= steepness
    level = float(np.median(points[border] @ normal - odds[border] / steepness))
    distances = points @ normal - level
    if min((distances[classes == above] > 0).mean(), (distances[classes == below] < 0).mean()) < LEAST_PURITY:
        return None
    return Boundary(above, below, normal, level, _profile(distances, either))


def _profile(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    cells = np.clip(distances / CELL + (REACH + 1), 0, 2 * REACH + 1).astype(np.intp)
    return np.cumsum(np.bincount(cells, weights, 2 * REACH + 2))
