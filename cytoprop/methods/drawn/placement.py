"""Where one plot's gates go in a target: a log gain along each axis, which all the plot's gates share.

Three things are weighed: what the ungated events say of the detectors, how transport moves the source's populations
onto the target's, and where the borders cross few events.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cytoprop.drift.histograms import histogram, interpolation, warps
from cytoprop.methods.drawn.parameters import TUNING
from cytoprop.methods.drawn.plots import SourcePlot
from cytoprop.methods.drawn.transport import PlotTransport, transport_plot
from cytoprop.settings import ModelSettings


@dataclass(frozen=True)
class Prior:
    """What the ungated events say of one axis: its detector's `drift`, and the probability of a `change` at all.

    Without `log_probability` the axis is fixed.
    """

    drift: float = 0.0
    change: float = 0.0
    log_probability: Callable[[np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True, eq=False)
class Placement:
    """`covariance` is the doubt about the `gains`, and `unfollowed` how much further transport moved the cells.

    That and `misfit` are 0 where too few events show them.
    """

    gains: np.ndarray
    covariance: np.ndarray
    misfit: float = 0.0
    transport: PlotTransport | None = None
    unfollowed: np.ndarray = field(default_factory=lambda: np.zeros(2))


def place_gates(source: SourcePlot, columns: np.ndarray, priors: Sequence[Prior], settings: ModelSettings) -> Placement:
    """For the parent's linear values in the target, (2, events)."""
    x, y = (bins.gains_around(prior.drift) for bins, prior in zip(source.bins, priors, strict=True))
    along_x, along_y = (
        prior.log_probability(gains) if prior.log_probability else np.where(gains == 0, 0, -np.inf)
        for prior, gains in zip(priors, (x, y), strict=True)
    )
    comparable = source.comparable_with(columns.shape[1])
    crossing = _on_borders(source, columns, x, y) if comparable else np.ones((len(x), len(y)))
    logs = along_x[:, None] + along_y - TUNING.valley_evidence * np.log(crossing)
    gains, covariance = _moments(x, y, logs)
    transport = transport_plot(source, columns, gains, settings) if columns.size else None
    if transport and comparable:
        spread = np.hypot(transport.scatter, TUNING.transport_spread * source.units)
        gaps_x, gaps_y = ((tried - gain) / by for tried, gain, by in zip((x, y), transport.gains, spread, strict=True))
        # Student's distribution with four degrees of freedom: a plan that followed biology can be far out.
        gains, covariance = _moments(x, y, logs - 2.5 * (np.log1p(gaps_x**2 / 4)[:, None] + np.log1p(gaps_y**2 / 4)))
    misfit = source.misfit(columns, gains) if comparable else 0.0

    # Where a detector has not changed, the cells have, and a gate follows them only out of a cloud and into a valley.
    change = np.array([prior.change for prior in priors])
    held = gains * (change > 0.5)
    if_held, if_moved = (crossing[np.abs(x - at[0]).argmin(), np.abs(y - at[1]).argmin()] for at in (held, gains))
    if if_held < TUNING.clear_valley * if_moved:
        # The move that is forgone stays in the intervals, the more so the nearer the detector came to being changed.
        kept = np.clip((2 * change) ** 0.25, TUNING.least_doubt, 1)
        gains, covariance = held, (covariance + np.outer(gains - held, gains - held)) * np.outer(kept, kept)
    gains[np.abs(gains) < TUNING.least_move * source.units] = 0
    free = [prior.log_probability is not None for prior in priors]
    unfollowed = (transport.gains - gains) * free if transport and comparable else np.zeros(2)
    return Placement(gains, covariance, misfit, transport, unfollowed)


def _on_borders(source: SourcePlot, columns: np.ndarray, *tried: np.ndarray) -> np.ndarray:
    """The share of events on the borders, for each pair of the gains tried along the two axes."""
    events, (x, y), centre = columns.shape[1], source.bins, np.array([gains[len(gains) // 2] for gains in tried])
    counts = histogram((x.with_margins(), y.with_margins()), columns, centre) / np.float32(events)
    borders = source.smooth(source.borders, events)
    across, down = warps(x).transpose(0, 2, 1) @ borders, counts @ warps(y).transpose(0, 2, 1)
    coarse = across.reshape(len(across), -1) @ down.reshape(len(down), -1).T
    crossing = np.maximum(interpolation(x.count) @ coarse @ interpolation(y.count).T, 0)
    # A border that cuts through cells in the source was meant to, so nothing is gained by a cleaner one.
    drawn = np.vdot(borders, source.counts) / source.events
    return np.hypot(crossing, drawn) + TUNING.empty_border + 2 / events


def _moments(x: np.ndarray, y: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of pairs of gains with these log probabilities, (len(x), len(y))."""
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    along_x, along_y = weights.sum(axis=1), weights.sum(axis=0)
    mean = np.array([along_x @ x, along_y @ y])
    x, y = x - mean[0], y - mean[1]
    shared = x @ weights @ y
    return mean, np.array([[along_x @ x**2, shared], [shared, along_y @ y**2]])
