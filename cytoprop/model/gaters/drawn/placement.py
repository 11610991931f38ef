"""Where one plot's gates go in a target: a log gain along each axis, which all the plot's gates share.

Three things are weighed: what the ungated events say of the detectors, how transport moves the source's populations
onto the target's, and where the borders cross few events.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.model.gaters.drawn.grids import between, histogram, warps
from cytoprop.model.gaters.drawn.templates import Template
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.model.gaters.drawn.weights import PlotTransport, transport_plot
from cytoprop.settings import ModelSettings


@dataclass(frozen=True)
class Prior:
    """What is believed of one axis's log gain before the plot is seen. Without `log_chance` the axis is fixed."""

    mean: float = 0.0
    log_chance: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Placement:
    """`covariance` is the doubt about the `gains`. `misfit` is 0 where too few events show it."""

    gains: np.ndarray
    covariance: np.ndarray
    misfit: float = 0.0
    transport: PlotTransport | None = None


def place_gates(template: Template, columns: np.ndarray, priors: Sequence[Prior], settings: ModelSettings) -> Placement:
    """For the parent's linear values in the target, (2, events)."""
    x, y = (bins.gains_around(prior.mean) for bins, prior in zip(template.bins, priors, strict=True))
    along_x, along_y = (
        prior.log_chance(gains) if prior.log_chance else np.where(gains == 0, 0, -np.inf)
        for prior, gains in zip(priors, (x, y), strict=True)
    )
    logs = along_x[:, None] + along_y
    comparable = template.comparable_with(columns.shape[1])
    if comparable:
        logs += _valleys(template, columns, np.array([np.median(x), np.median(y)]))
    gains, covariance = _moments(x, y, logs)
    transport = transport_plot(template, columns, gains, settings) if columns.size else None
    if transport and comparable:
        spread = np.hypot(transport.scatter, TUNING.transport_spread * template.units)
        gaps_x, gaps_y = ((tried - gain) / by for tried, gain, by in zip((x, y), transport.gains, spread, strict=True))
        # Student's distribution with four degrees of freedom: a plan that followed biology can be far out.
        gains, covariance = _moments(x, y, logs - 2.5 * (np.log1p(gaps_x**2 / 4)[:, None] + np.log1p(gaps_y**2 / 4)))
        # A clean plan that was overruled may still be right.
        free = [prior.log_chance is not None for prior in priors]
        overruled = (transport.gains - gains) * free * (TUNING.transport_spread * template.units / spread) ** 2
        covariance += np.outer(overruled, overruled)
    gains[np.abs(gains) < TUNING.least_move * template.units] = 0
    return Placement(gains, covariance, template.misfit(columns, gains) if comparable else 0.0, transport)


def _valleys(template: Template, columns: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The log likelihood of each pair of gains around `centre`, by the share of events on the moved borders."""
    events, (x, y) = columns.shape[1], template.bins
    counts = histogram((x.with_margins(), y.with_margins()), columns, centre) / np.float32(events)
    borders = template.smooth(template.borders, events)
    across, down = warps(x).transpose(0, 2, 1) @ borders, counts @ warps(y).transpose(0, 2, 1)
    tried = across.reshape(len(across), -1) @ down.reshape(len(down), -1).T
    crossing = np.maximum(between(x.count) @ tried @ between(y.count).T, 0)
    # A border that cuts through cells in the source was meant to, so nothing is gained by a cleaner one.
    drawn = np.vdot(borders, template.counts) / template.events
    return -TUNING.valley_evidence * np.log(np.hypot(crossing, drawn) + TUNING.empty_border + 2 / events)


def _moments(x: np.ndarray, y: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of pairs of gains with these log chances, (len(x), len(y))."""
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    along_x, along_y = weights.sum(axis=1), weights.sum(axis=0)
    mean = np.array([along_x @ x, along_y @ y])
    x, y = x - mean[0], y - mean[1]
    shared = x @ weights @ y
    return mean, np.array([[along_x @ x**2, shared], [shared, along_y @ y**2]])
