"""Where one plot's gates go in a target: a gain along each axis, which all the plot's gates share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cytoprop.model.gaters.drawn.grids import between, histogram, smoother, warps
from cytoprop.model.gaters.drawn.rulers import bell
from cytoprop.model.gaters.drawn.templates import Template
from cytoprop.model.gaters.drawn.tuning import TUNING

_PERFECT_FIT = 0.003  # A misfit below this is lost in the bins.
_LEAST_BLUR = 1.3


@dataclass(frozen=True)
class Prior:
    """What is believed of one axis's log gain before the plot is seen. Without `log_chance` the axis is fixed."""

    mean: float = 0.0
    log_chance: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Chances:
    """The log chance of each pair of log gains, (len(x), len(y)), up to a constant."""

    x: np.ndarray
    y: np.ndarray
    logs: np.ndarray

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance."""
        weights = np.exp(self.logs - self.logs.max())
        weights /= weights.sum()
        along_x, along_y = weights.sum(axis=1), weights.sum(axis=0)
        mean = np.array([along_x @ self.x, along_y @ self.y])
        x, y = self.x - mean[0], self.y - mean[1]
        shared = x @ weights @ y
        return mean, np.array([[along_x @ x**2, shared], [shared, along_y @ y**2]])

    def times(self, logs: np.ndarray) -> "Chances":
        return Chances(self.x, self.y, self.logs + logs)


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A template, blurred as much as the smaller of the two samples needs. Histograms are flat, over its cells."""

    across: np.ndarray
    down: np.ndarray
    basis: np.ndarray
    borders: np.ndarray

    def cells(self, counts: np.ndarray) -> np.ndarray:
        return self.across @ counts @ self.down.T

    def misfit(self, shares: np.ndarray) -> np.ndarray:
        """From 0 to 1: the part of each target histogram that no mixture of the source's populations explains."""
        return np.maximum(1 - ((np.sqrt(shares) @ self.basis) ** 2).sum(axis=-1), 0)


def smoothed(template: Template, events: int) -> Smoothed:
    fewest = max(min(events, template.events), 1)
    return _smoothed(template, _LEAST_BLUR * 1.2 ** round(max(np.log(1000 / fewest) / 6 / np.log(1.2), 0)))


@lru_cache(maxsize=256)
def _smoothed(template: Template, width: float) -> Smoothed:
    across, down = (smoother(bins.count, width) for bins in template.bins)
    masks = template.masks.astype(np.float32)
    # One event spread over each region lets an empty one take a weight too.
    parts = masks * (template.counts + 1 / masks.sum(axis=(1, 2), keepdims=True))
    parts = (across @ parts @ down.T).reshape(len(masks), -1).astype(float)
    whole = np.sqrt(parts.sum(axis=0))
    regions = parts / whole
    regions /= np.linalg.norm(regions, axis=1, keepdims=True)
    # Each region's weight is free. Within regions, cells may grow or shrink smoothly, and some may be new.
    x, y = (bell(np.linspace(0, 1, 5), np.linspace(0, 1, len(each)), 0.18) for each in (across, down))
    bumps = (x[:, None, :, None] * y[None, :, None, :]).reshape(25, -1)
    basis = np.vstack([100 * regions, 10 * bumps * whole / np.linalg.norm(whole), bumps * NEW])
    whitened = np.linalg.solve(np.linalg.cholesky(basis @ basis.T + np.eye(len(basis))), basis)
    borders = template.borders.reshape(len(across), -1, len(down), template.bins[1].count // len(down))
    return Smoothed(across, down, whitened.T.astype(np.float32), borders.mean(axis=(1, 3)).ravel())


NEW = 1.0


def plot_misfit(template: Template, columns: np.ndarray, gains: np.ndarray) -> float:
    """Of the target's linear values, (2, events), once these log gains are removed."""
    source = smoothed(template, columns.shape[1])
    shares = source.cells(histogram(template.bins, columns, gains)).ravel() / columns.shape[1]
    return float(source.misfit(shares))


def prior_chances(template: Template, priors: Sequence[Prior]) -> Chances:
    grids, logs = [], []
    for bins, prior in zip(template.bins, priors, strict=True):
        offsets = bins.offsets
        # No move at all must be among those that are weighed.
        grids.append(
            offsets[np.abs(offsets - prior.mean % bins.step).argmin()] + prior.mean // bins.step * bins.step + offsets
        )
        logs.append(prior.log_chance(grids[-1]) if prior.log_chance else np.where(offsets == 0, 0, -np.inf))
    return Chances(grids[0], grids[1], logs[0][:, None] + logs[1])


def plot_evidence(template: Template, columns: np.ndarray, chances: Chances) -> tuple[np.ndarray, np.ndarray]:
    """For the gains of `chances`, the log likelihoods of two things that analysts look for.

    One is that the populations lie in their gates as the source's do, and the other that few events lie on borders.
    """
    events = columns.shape[1]
    source, (x, y) = smoothed(template, events), template.bins
    centre = np.array([chances.x[len(chances.x) // 2], chances.y[len(chances.y) // 2]])
    counts = histogram((x.with_margins(), y.with_margins()), columns, centre) / np.float32(events)
    across, down = source.across @ warps(x), source.down @ warps(y)
    shares = (across @ counts)[:, None] @ np.ascontiguousarray(down.transpose(0, 2, 1))
    shares = shares.reshape(len(across) * len(down), -1)
    misfit, crossing = (
        np.maximum(between(x.count) @ tried.reshape(len(across), -1) @ between(y.count).T, tried.min() / 2)
        for tried in (source.misfit(shares), shares @ source.borders)
    )
    return (
        -TUNING.plot_evidence / 2 * np.log(misfit + _PERFECT_FIT),
        -TUNING.valley_evidence * np.log(crossing + TUNING.empty_border + 2 / events),
    )
