"""Gaussian-mixture EM, started from a clustering."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

MAX_STEPS = 200
# Of the pooled variance. Channels that are exactly zero in most events would otherwise collapse a component.
VARIANCE_FLOOR = 1e-3


def fit_mixture(points: np.ndarray, labels: np.ndarray) -> GaussianMixture:
    """A full-covariance component for each label. Whether EM converged is in the result's `converged_`."""
    groups = [points[labels == label] for label in np.unique(labels)]
    weights = np.array([len(group) for group in groups]) / len(points)
    covariances = np.array([np.atleast_2d(np.cov(group.T, bias=True)) for group in groups])
    floor = VARIANCE_FLOOR * weights @ covariances.diagonal(axis1=1, axis2=2).mean(axis=1) + 1e-8 * points.var()
    mixture = GaussianMixture(
        len(groups),
        max_iter=MAX_STEPS,
        reg_covar=floor or 1.0,
        init_params="random_from_data",
        random_state=0,
        weights_init=weights,
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=np.linalg.inv(covariances + (floor or 1.0) * np.eye(points.shape[1])),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(points)
