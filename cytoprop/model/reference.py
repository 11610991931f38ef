"""Everything learnt from the gated sources, once a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cytoprop.model.scaling import Scaling
from cytoprop.settings import ModelSettings
from cytoprop.solver.losses import TransportLoss, choose_loss


@dataclass(frozen=True)
class GatedEvents:
    """Events in the panel's units with their classes. `class_counts` are the whole file's, if these are a draw."""

    values: np.ndarray
    classes: np.ndarray
    class_counts: np.ndarray | None = None


@dataclass(frozen=True)
class Reference:
    settings: ModelSettings
    membership: np.ndarray
    scaling: Scaling
    points: np.ndarray
    classes: np.ndarray
    present: np.ndarray
    loss: TransportLoss
    marker_weights: np.ndarray
    notes: tuple[str, ...] = ()

    def record(self) -> dict[str, Any]:
        return {"reg": self.loss.reg, "iterations": self.loss.iterations, "per_class": 100, "target_events": 2000}


def source_rows(classes: np.ndarray, settings: ModelSettings) -> np.ndarray:
    rng = np.random.default_rng(settings.seed)
    return np.sort(np.concatenate([rng.permutation(np.flatnonzero(classes == k))[:30000] for k in np.unique(classes)]))


def fit_reference(
    sources: Sequence[GatedEvents],
    membership: np.ndarray,
    markers: Sequence[str],
    logarithmic: np.ndarray,
    settings: ModelSettings,
) -> Reference:
    values = np.concatenate([source.values for source in sources])
    present, classes = np.unique(np.concatenate([source.classes for source in sources]), return_inverse=True)
    rng = np.random.default_rng(settings.seed)
    rows = np.concatenate([rng.permutation(np.flatnonzero(classes == k))[:100] for k in range(len(present))])
    scaling = Scaling.fit(values)
    loss = choose_loss(settings.loss, settings.reg, settings.iterations, len(markers), 100)
    points = scaling.apply(values[rows])
    return Reference(settings, membership, scaling, points, classes[rows], present, loss, np.ones(len(markers)))
