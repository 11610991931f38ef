"""One peer on arrays that `scenarios.write_case` saved: python peer_methods.py METHOD ARRAYS.npz SEED OUT.json"""

import contextlib
import io
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Estimator = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray, int], Estimator]


def forest() -> Fit:
    from sklearn.ensemble import RandomForestClassifier

    def fit(source: np.ndarray, classes: np.ndarray, seed: int) -> Estimator:
        model = RandomForestClassifier(100, random_state=seed).fit(source, classes)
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
    "cytopt": cytopt,
    "cytopt-readme": lambda: cytopt(nIter=10_000, eps=1e-4),
    "published": published,
}


def main(method: str, arrays: str, seed: str, out: str) -> None:
    fit = PEERS[method]()
    source, classes, *targets = np.load(arrays).values()
    clock = [time.process_time()]
    estimate = fit(source, classes, int(seed))
    clock.append(time.process_time())
    proportions = []
    for target in targets:
        proportions.append(estimate(target).tolist())
        clock.append(time.process_time())
    fitting, *seconds = np.diff(clock).tolist()
    Path(out).write_text(json.dumps({"fitting": fitting, "seconds": seconds, "proportions": proportions}))


if __name__ == "__main__":
    main(*sys.argv[1:])
