from dataclasses import dataclass

import numpy as np
import pytest

from cytoprop.model.gaters.classifier.quantify import quantify
from cytoprop.model.gaters.classifier.reference import fit_reference
from cytoprop.model.gaters.classifier.template import GatedEvents
from cytoprop.settings import ModelSettings

MARKERS = ("A", "B", "C", "D", "E")
# Bright (1) or dark (0) on each marker. E says nothing about the labels, and the last class is rare.
PATTERNS = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0], [1, 0, 1, 0], [1, 0, 0, 1]])
BRIGHT = np.array([4000, 1500, 9000, 2500])
SOURCE_SHARES = np.array([0.3, 0.25, 0.2, 0.14, 0.1, 0.01])


@dataclass
class Blood:
    """Simulated fluorescence on an arcsinh scale, with known classes."""

    shares = SOURCE_SHARES
    other_shares = np.array([0.08, 0.4, 0.05, 0.3, 0.14, 0.03])

    def draw(self, shares, events=6000, gains=1.0, seed=1):
        rng = np.random.default_rng(seed)
        classes = rng.choice(len(PATTERNS), events, p=shares / np.sum(shares))
        signal = np.column_stack([PATTERNS[classes] * BRIGHT, np.full(events, 20_000)])
        linear = signal * rng.lognormal(0, 0.45, signal.shape) + rng.normal(0, 90, signal.shape)
        return GatedEvents(np.arcsinh(linear * gains / 150).astype(np.float32), classes)

    def fit(self, *sources, **settings):
        markers = [*MARKERS, *(f"X{number}" for number in range(sources[0].values.shape[1] - len(MARKERS)))]
        logarithmic = np.arange(len(markers)) < len(MARKERS)
        return fit_reference(
            sources, np.eye(len(PATTERNS), dtype=bool), markers, logarithmic, ModelSettings(**settings)
        )

    def truth(self, target):
        return np.bincount(target.classes, minlength=len(PATTERNS)) / len(target.classes)

    def error(self, reference, target):
        return np.abs(quantify(reference, target.values).proportion - self.truth(target)).sum() / 2


@pytest.fixture(scope="session")
def blood():
    return Blood()


@pytest.fixture(scope="session")
def source(blood):
    return blood.draw(SOURCE_SHARES, seed=0)


@pytest.fixture(scope="session")
def reference(blood, source):
    return blood.fit(source)
