import numpy as np
import pytest


@pytest.fixture
def mixture():
    """Round Gaussians of unit spread whose means are `apart` from each other; odd seeds turn them off the axes."""

    def draw(shares, apart, seed=0, events=1000, markers=10):
        rng = np.random.default_rng(seed)
        classes = rng.permutation(np.repeat(np.arange(len(shares)), np.rint(np.multiply(shares, events)).astype(int)))
        axes = np.linalg.qr(rng.normal(size=(markers, markers)))[0] if seed % 2 else np.eye(markers)
        return axes[classes] * apart / np.sqrt(2) + rng.normal(size=(len(classes), markers)), classes

    return draw
