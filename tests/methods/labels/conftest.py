"""A simulated panel whose true labels are known, and a model of it."""

import numpy as np
import pandas as pd
import pytest

import cytoprop

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD69", "Spare"]
# Each population's median signal above the noise.
SIGNALS = {
    "CD4 T": [3000, 2000, 0, 0, 0, 0],
    "CD4 T CD69+": [3000, 2000, 0, 0, 2500, 0],
    "CD8 T": [3000, 0, 9000, 0, 0, 0],
    "NK": [0, 0, 900, 0, 0, 0],
    "B": [0, 0, 0, 1500, 0, 0],
    "Other": [0, 0, 0, 0, 0, 0],
}
USUAL = {"CD4 T": 0.35, "CD4 T CD69+": 0.03, "CD8 T": 0.2, "NK": 0.12, "B": 0.15, "Other": 0.15}


def simulate(shares=USUAL, events=6000, seed=1, signals=SIGNALS, **gains):
    """Raw values and their labels. Keywords are detector gains."""
    rng = np.random.default_rng(seed)
    counts = np.round(events * np.array([*shares.values()]) / sum(shares.values())).astype(int)
    labels = pd.Series(rng.permutation(np.repeat([*shares], counts)))
    values = np.array([signals[label] for label in labels]) * rng.lognormal(0, 0.35, (len(labels), len(MARKERS)))
    values += rng.normal(0, 100, values.shape)
    return pd.DataFrame(values * [gains.get(marker, 1) for marker in MARKERS], columns=MARKERS), labels


@pytest.fixture(scope="session")
def tube():
    return simulate


@pytest.fixture(scope="session")
def fitted():
    return cytoprop.fit(*simulate(seed=0))
