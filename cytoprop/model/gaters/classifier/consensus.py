"""Joining several templates' readings of one target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.model.gaters.classifier.gates import MOST_PROBABILITIES
from cytoprop.model.gaters.classifier.reading import Reading, read
from cytoprop.model.gaters.classifier.template import Template

ENOUGH_TO_KNOW = 20  # Events of a class.
LEAST_MISFIT = 0.02
FOREIGN_SHARE = 0.005
SORTED_EVENTS = 30_000
CHUNK = 30_000


@dataclass(frozen=True)
class Consensus:
    """`weights` sum to one, and `known[s, k]` says whether template s has seen enough of class k to judge it."""

    readings: tuple[Reading, ...]
    weights: np.ndarray
    known: np.ndarray

    @property
    def closest(self) -> int:
        """The best-fitting reading among those that know the most classes."""
        return int(np.argmax(self.known.sum(axis=1) + self.weights / 2))

    def familiar(self, number: int, values: np.ndarray) -> np.ndarray:
        """The events of the classes that one template knows, unless that is nearly all of them or none."""
        if self.known[number].all():
            return values
        head = values[:SORTED_EVENTS]
        known = self.known[number, self.label(head)]
        return head[known] if 0 < known.mean() < 1 - FOREIGN_SHARE else values

    def label(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([self._joined(chunk).argmax(axis=0) for chunk in self._chunks(values)])

    def shares(self, values: np.ndarray) -> np.ndarray:
        totals = sum(self._joined(chunk).sum(axis=1, dtype=np.float64) for chunk in self._chunks(values))
        return totals / np.sum(totals)

    def _chunks(self, values: np.ndarray) -> list[np.ndarray]:
        size = min(CHUNK, MOST_PROBABILITIES // self.known.size + 1)
        return np.split(values, range(size, len(values), size))

    def _joined(self, values: np.ndarray) -> np.ndarray:
        """(classes, events). A template that lacks a class takes the others' word on it, and divides the rest."""
        each = np.zeros((*self.known.shape, len(values)), np.float32)
        for probabilities, reading in zip(each, self.readings, strict=True):
            probabilities[reading.template.present] = reading.probabilities(values)
        if len(each) == 1:
            return each[0]
        votes = self.known * self.weights[:, None]
        informed = np.einsum("sk,ske->ke", (votes / (votes.sum(axis=0) + 1e-12)).astype(np.float32), each)
        for probabilities, known in zip(each, self.known, strict=True):
            probabilities *= np.maximum(1 - informed[~known].sum(axis=0), 0)
            probabilities[~known] += informed[~known]
        return np.tensordot(self.weights.astype(np.float32), each, 1)


def consult(templates: Sequence[Template], class_count: int, values: np.ndarray, correct_drift: bool) -> Consensus:
    """`values` are the target's events in random order."""
    counts = np.zeros((len(templates), class_count))
    for row, template in zip(counts, templates, strict=True):
        row[template.present] = template.counts
    known = counts >= np.minimum(ENOUGH_TO_KNOW, counts.max(axis=0) / 5)
    readings = [read(template, values, correct_drift) for template in templates]
    first = _weighed(readings, known)
    for number, template in enumerate(templates):
        # A population that a template has never seen would drag its alignment, so it reads again without it.
        if (familiar := first.familiar(number, values)) is not values:
            readings[number] = read(template, familiar, correct_drift)
    return _weighed(readings, known)


def _weighed(readings: list[Reading], known: np.ndarray) -> Consensus:
    """Errors grow with the misfit, so these are weights by inverse variance."""
    weights = np.array([1 / (reading.alignment.misfit**2 + LEAST_MISFIT**2) for reading in readings])
    return Consensus(tuple(readings), weights / weights.sum(), known)
