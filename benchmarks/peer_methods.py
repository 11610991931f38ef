"""The peers that learn from labels. Each is imported first, so that its time holds no imports."""

import contextlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.runtime import one_thread
from cytoprop.settings import PanelSettings
from cytoprop.sources.reading import read_gating

Estimator = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray, int], Estimator]


def forest() -> Fit:
    from sklearn.ensemble import RandomForestClassifier

    return _counting(lambda seed: RandomForestClassifier(100, random_state=seed))


def discriminant() -> Fit:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return _counting(lambda seed: LinearDiscriminantAnalysis())


def _counting(classifier: Callable[[int], Any]) -> Fit:
    def fit(source: np.ndarray, classes: np.ndarray, seed: int) -> Estimator:
        model = classifier(seed).fit(source, classes)
        return lambda target: np.bincount(model.predict(target), minlength=classes.max() + 1) / len(target)

    return fit


def cytopt(**settings: float) -> Fit:
    from CytOpT import CytOpT

    def fit(source: np.ndarray, classes: np.ndarray, seed: int) -> Estimator:
        np.random.seed(seed)  # noqa: NPY002  (CytOpT draws from the global generator)

        def estimate(target: np.ndarray) -> np.ndarray:
            with contextlib.redirect_stdout(io.StringIO()):
                found = CytOpT(source.astype(float), target.astype(float), classes + 1, method="minmax", **settings)
            return found["proportions"]["minmax"].to_numpy()

        return estimate

    return fit


def published() -> Fit:
    """S_λ at λ = 0.1 between 50 events of each class and 1,000 of the target; 100 steps, as 1,000 take minutes."""
    from published import published_estimate

    def fit(source: np.ndarray, classes: np.ndarray, seed: int) -> Estimator:
        rng = np.random.default_rng(seed)
        low, high = np.percentile(source, [1, 99], axis=0)
        rows = np.concatenate([rng.permutation(np.flatnonzero(classes == each))[:50] for each in np.unique(classes)])

        def scaled(values: np.ndarray) -> np.ndarray:
            return np.clip((values - low) / (high - low), -1, 2)

        return lambda target: published_estimate(
            scaled(source[rows]), classes[rows], scaled(rng.permutation(target)[:1000]), steps=100
        )

    return fit


PEERS: dict[str, Callable[[], Fit]] = {
    "forest": forest,
    "discriminant": discriminant,
    "cytopt": cytopt,
    "cytopt-readme": lambda: cytopt(nIter=10_000, eps=1e-4),
    "published": published,
}


@dataclass(frozen=True)
class PeerRun:
    proportions: list[dict[str, float]]
    fitting: float  # CPU seconds, on arrays in memory
    predicting: float  # the same, for the mean target


def run_peer(name: str, source: Path, labels: Path, targets: list[Path], seed: int = 0) -> PeerRun:
    """On the markers that cytoprop would choose, compensated and transformed as it would."""
    fit, sample = PEERS[name](), open_sample(source)
    gating = read_gating(labels, sample)
    panel, kept = choose_panel(sample, PanelSettings(), gating), gating.classes >= 0
    known = panel.events(sample, gating).scaled()[kept]
    unknown = [panel.events(open_sample(target)).scaled() for target in targets]
    with one_thread():
        start = time.process_time()
        estimate = fit(known, gating.classes[kept], seed)
        fitted = time.process_time()
        shares = [gating.membership @ estimate(values) for values in unknown]
        predicting = (time.process_time() - fitted) / len(targets)
    names = [population.name for population in gating.populations]
    return PeerRun([dict(zip(names, each.tolist(), strict=True)) for each in shares], fitted - start, predicting)
