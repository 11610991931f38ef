"""The algorithm of Bigot, Freulon, Hejblum and Leclaire, written plainly over POT. It shares no code with cytoprop."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import ot

# The paper stops when the value changes by less than 1e-9. POT stops on the marginals' error, and this is about the
# same point; its default of 1e-9 would make this peer slower than it need be.
STOP = 1e-6


def published_estimate(
    source: np.ndarray,
    classes: np.ndarray,
    target: np.ndarray,
    loss: str = "divergence",
    reg: float = 0.1,
    iterations: int = 10,
    steps: int = 1000,
    step_size: float = 10.0,
) -> np.ndarray:
    """Proportions of classes 0 to K - 1 after `steps` steps; for the exact loss, the best iterate."""
    path = list(islice(published_path(source, classes, target, loss, reg, iterations, step_size), steps + 1))
    return min(path, key=lambda point: point[1])[0] if loss == "exact" else path[-1][0]


def published_path(
    source: np.ndarray,
    classes: np.ndarray,
    target: np.ndarray,
    loss: str,
    reg: float,
    iterations: int = 10,
    step_size: float = 10.0,
) -> Iterator[tuple[np.ndarray, float]]:
    """Each iterate, from equal proportions on, with the value of its transport from source to target."""
    source, target = source.astype(np.float64), target.astype(np.float64)
    cost, own_cost = ot.dist(source, target), ot.dist(source, source)
    sizes = np.bincount(classes)
    b = ot.unif(len(target))
    limit = iterations if loss.startswith("truncated") else None
    z = np.zeros(len(sizes))
    while True:
        theta = np.exp(z - z.max()) / np.exp(z - z.max()).sum()
        a = (theta / sizes)[classes]
        if loss == "exact":
            log = ot.emd(a, b, cost, numItermax=10**9, log=True)[1]
            phi, psi = log["u"], log["v"]
        else:
            phi, psi = sinkhorn_potentials(a, b, cost, reg, limit)
        value = float(a @ phi + b @ psi)
        if loss.endswith("divergence"):
            phi = phi - np.mean(sinkhorn_potentials(a, a, own_cost, reg, limit), axis=0)
        yield theta, value
        gradient = np.bincount(classes, phi) / sizes
        z -= step_size * theta * (gradient - theta @ gradient)


def sinkhorn_potentials(
    a: np.ndarray, b: np.ndarray, cost: np.ndarray, reg: float, limit: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """φ and ψ of the KL-regularised problem, from φ = 0, after `limit` iterations or at convergence."""
    _, log = ot.sinkhorn(
        a,
        b,
        cost,
        reg,
        numItermax=limit or 100_000,
        stopThr=0 if limit else STOP,
        warmstart=(np.log(a), np.log(b)),
        log=True,
        warn=False,
    )
    return reg * np.log(log["u"] / a), reg * np.log(log["v"] / b)
