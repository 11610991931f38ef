import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from cytoprop.methods.clustering import mixture as em
from cytoprop.solver.kmeans import k_means


def test_em_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(em, "TOLERANCE", 1e-9)
    monkeypatch.setattr(em, "VARIANCE_FLOOR", 0)
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(size=(700, 3)) @ rng.normal(size=(3, 3)), rng.normal(2, 0.4, (300, 3))])
    found, converged = em.fit_mixture(points, (points.sum(axis=1) > 4).astype(int))
    expected = GaussianMixture(2, tol=1e-9, max_iter=500, means_init=[[0] * 3, [2] * 3], random_state=0).fit(points)
    assert converged
    assert found.weights == pytest.approx(expected.weights_, abs=1e-4)
    assert found.covariances == pytest.approx(expected.covariances_, abs=1e-3)
    assert (found.predict(points) == expected.predict(points)).all()


def test_k_means_fits_as_well_as_scikit_learns(mixture):
    points, _ = mixture([0.4, 0.3, 0.2, 0.1], 4)
    labels = k_means(points, 4, np.random.default_rng(0), starts=5)
    squares = sum((labels == label).sum() * points[labels == label].var(axis=0).sum() for label in range(4))
    assert squares == pytest.approx(KMeans(4, n_init=10, random_state=0).fit(points).inertia_, rel=0.005)
