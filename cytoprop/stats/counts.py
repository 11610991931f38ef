"""Counts as logits that weigh what their events allow, by a binomial model whose logit varies normally among samples.

A plain logit will not do for a rare population: no cell in 10,000 events would rank above one in 100,000.
"""

import numpy as np
from scipy import special

from cytoprop.stats.linear import Terms, fit

_STEPS = 25
_SETTLED = 1e-3
_SPREADS = (1e-4, 9.0)  # The variance of a logit among samples: from that of replicates to a twentyfold spread.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def working_logits(counts: np.ndarray, totals: np.ndarray, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's value, the variance that counting gives it, and each population's variance beyond that.

    A value is the fitted logit plus the sample's score over its information. So it is the plain logit where events are
    many, and it is unbiased under the model however few they are. Samples whose total is zero have no part in the fit.
    """
    known, totals = totals > 0, totals.clip(1)
    start = fit(_logit(counts, totals), known / (1 + 1 / (counts + 0.5)), terms)
    level, leverage, spread = start.fitted, start.leverage, np.full((len(counts), 1), 0.25)
    for _ in range(_STEPS):
        # Firth's half an event for each term of the model keeps a group with no cells at a finite level.
        score, curvature, weights = known * _score(counts + leverage / 2, totals + leverage, level, spread)
        step = fit(score / weights.clip(1e-300), weights, terms)
        level, leverage = level + step.fitted.clip(-2, 2), step.leverage
        excess = (score - weights * step.fitted) ** 2 - curvature * (1 - leverage)
        change = excess.sum(axis=1, keepdims=True) / (weights**2 * (1 - leverage)).sum(axis=1, keepdims=True).clip(1e-9)
        spread, before = (spread + 0.8 * change).clip(spread / 3, spread * 3).clip(*_SPREADS), spread
        if max(np.abs(step.fitted * known).max(), np.abs(spread / before - 1).max()) < _SETTLED:
            break
    score = _score(counts + leverage / 2, totals + leverage, level, spread)[0]
    noise = 1 / _information(totals, level)
    return level + score * (spread + noise), noise, spread


def _score(counts: np.ndarray, totals: np.ndarray, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The slope and curvature of each sample's log likelihood, by adaptive quadrature, and Laplace's curvature."""
    own = _logit(counts, totals)
    mode = (own - level) * spread / (spread + 1 / _information(totals, own))
    for _ in range(3):
        precision = _information(totals, level + mode) + 1 / spread
        mode += ((counts - totals * special.expit(level + mode) - mode / spread) / precision).clip(-2, 2)
    offsets = mode + _NODES[:, None, None] / np.sqrt(precision)
    logs = counts * offsets - totals * np.logaddexp(0, level + offsets) - offsets**2 / (2 * spread)
    posterior = special.softmax(logs + (np.log(_NODE_WEIGHTS) + _NODES**2 / 2)[:, None, None], axis=0)
    mean = (posterior * offsets).sum(axis=0)
    variance = (posterior * (offsets - mean) ** 2).sum(axis=0)
    laplace = 1 / (spread + 1 / _information(totals, level + mode))
    return np.array([mean / spread, (1 - variance / spread) / spread, laplace])


def _logit(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return np.log((counts + 0.5) / (totals - counts + 0.5))


def _information(totals: np.ndarray, level: np.ndarray) -> np.ndarray:
    return totals / (2 + 2 * np.cosh(level.clip(-50, 50)))
