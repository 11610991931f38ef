import numpy as np

from cytoprop.simulation.mixtures import PAPER_TARGET_COUNTS, Mixture


def test_the_default_mixture_has_the_papers_shape():
    mixture = Mixture.random()
    values, classes = mixture.draw(PAPER_TARGET_COUNTS, np.random.default_rng(0))
    assert values.shape == (50, 6)
    assert np.bincount(classes).tolist() == [20, 5, 8, 7, 10]
    assert 0 <= mixture.means.min() < mixture.means.max() <= 1


def test_each_class_is_an_isotropic_gaussian_around_its_mean():
    mixture = Mixture.random(3, 4, spread=0.2, seed=1)
    values, classes = mixture.draw([20_000, 0, 20_000], np.random.default_rng(0))
    assert set(classes[:50]) == {0, 2}
    for index in (0, 2):
        np.testing.assert_allclose(values[classes == index].mean(axis=0), mixture.means[index], atol=0.006)
        np.testing.assert_allclose(np.cov(values[classes == index].T), 0.04 * np.eye(4), atol=0.002)
