"""How well a scale suits a channel: on the right one, its populations are bell-shaped peaks of like width."""

import numpy as np

_PEAKS = 3  # negative, dim and bright, which a class may mix on a marker that its gates do not use
_ROUNDS = 10
# Compensation throws a few events far below zero, on any scale. Bright stragglers are telling: a transform has none.
_QUANTILES = np.linspace(0.005, 0.9995, 200)


def arcsinh_advantage(values: np.ndarray, cofactors: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
    """For each column, the log-likelihood that an event gains, in nats, if its peaks are fitted after arcsinh.

    It is positive for raw values, negative for transformed ones, and near zero where there is only noise.
    """
    classes = np.zeros(len(values), int) if classes is None else classes
    residuals, jacobians = np.zeros((2, len(cofactors), len(_QUANTILES))), np.zeros(len(cofactors))
    for place, (column, cofactor) in enumerate(zip(values.T, cofactors, strict=True)):
        finite = column[np.isfinite(column)]
        # Events piled on either end of the range have no true value.
        inner = (column > finite.min(initial=np.inf)) & (column < finite.max(initial=-np.inf))
        column, members = column[inner], classes[inner]
        if len(column):
            jacobians[place] = -np.log(np.hypot(column, cofactor)).mean()
            residuals[:, place] = (
                _about_classes(np.arcsinh(column / cofactor), members),
                _about_classes(column, members),
            )
    spread = (residuals.std(axis=2) > 0).all(axis=0)
    advantage = np.zeros(len(cofactors))
    advantage[spread] = (
        _log_likelihood(residuals[0, spread]) + jacobians[spread] - _log_likelihood(residuals[1, spread])
    )
    return advantage


def _about_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Quantiles of each event's distance from the mean of its class."""
    means = np.bincount(classes, values) / np.maximum(np.bincount(classes), 1)
    return np.sort(values - means[classes])[(_QUANTILES * len(values)).astype(int)]


def _log_likelihood(points: np.ndarray) -> np.ndarray:
    """The mean for each sorted row, under a mixture of normal peaks that share one width."""
    spread = points.std(axis=1, keepdims=True)
    values = (points / spread)[:, None, :]
    centres = values[:, :, (2 * np.arange(_PEAKS) + 1) * len(_QUANTILES) // (2 * _PEAKS)].swapaxes(1, 2)
    weights, variance = np.full_like(centres, 1 / _PEAKS), np.full((len(values), 1, 1), 0.5)
    for _ in range(_ROUNDS):
        joint = weights * np.exp(-0.5 * (values - centres) ** 2 / variance) / np.sqrt(variance) + 1e-300
        density = joint.sum(axis=1, keepdims=True)
        shares = joint / density
        weights = shares.mean(axis=2, keepdims=True)
        centres = (shares * values).mean(axis=2, keepdims=True) / weights
        variance = (shares * (values - centres) ** 2).mean(axis=2, keepdims=True).sum(axis=1, keepdims=True) + 1e-6
    return np.log(density).mean(axis=(1, 2)) - np.log(spread[:, 0])
