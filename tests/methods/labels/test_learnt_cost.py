"""A named loss under the learnt cost."""

import numpy as np
import pytest

import cytoprop
from cytoprop.methods.labels.transport import Points
from cytoprop.settings import Loss

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# A small population in the tail of a large one, which differs on markers that no gate uses.
SIGNALS = {"rare": [3000, 0, 0, 0, 0, 0], "rest": [300, 2000, 2000, 0, 0, 0], "other": [0, 0, 0, 2000, 0, 0]}


@pytest.fixture(scope="module")
def tubes(tube):
    source = tube({"rare": 2, "rest": 80, "other": 18}, events=3000, seed=0, signals=SIGNALS)
    return source, *tube({"rare": 12, "rest": 20_000, "other": 9988}, events=30_000, signals=SIGNALS)


@pytest.mark.parametrize("loss", Loss)
def test_every_loss_finds_a_population_that_a_draw_would_miss(tubes, loss):
    source, values, labels = tubes
    rows = cytoprop.estimate(*source, values, loss=loss).set_index("population")
    truth = labels.value_counts(normalize=True)[rows.index]
    assert rows["proportion"].tolist() == rows["transport"].tolist()
    assert rows["proportion"].tolist() == pytest.approx(truth.tolist(), abs=0.003)
    assert rows["count"]["rare"] == pytest.approx(12, abs=4)
    assert truth.between(rows["low"], rows["high"]).all()


def test_the_interval_is_that_of_the_events_transported(tubes):
    source, values, _ = tubes
    whole, few = (cytoprop.estimate(*source, values, loss="divergence", target_events=size) for size in ("auto", 200))
    assert ((few["high"] - few["low"]) > 5 * (whole["high"] - whole["low"])).all()


def test_the_interval_shows_the_bias_of_a_blurred_loss(tubes):
    source, values, labels = tubes
    rows = cytoprop.estimate(*source, values, loss="entropic", reg=1.5).set_index("population")
    truth = labels.value_counts(normalize=True)[rows.index]
    assert (rows["proportion"] - truth).abs().max() > 0.03
    assert truth.between(rows["low"], rows["high"]).all()


def test_populations_of_different_sources_are_all_weighed(tube):
    shares = {"CD4 T": 5, "CD8 T": 3, "Other": 2}, {"CD4 T": 5, "B": 3, "Other": 2}
    sources = [tube(each, events=1500, seed=seed) for seed, each in enumerate(shares)]
    values, labels = tube({"CD4 T": 2, "CD8 T": 3, "B": 4, "Other": 1}, seed=3)
    rows = cytoprop.estimate(*map(list, zip(*sources, strict=True)), values, loss="divergence").set_index("population")
    assert rows["proportion"].to_dict() == pytest.approx(labels.value_counts(normalize=True).to_dict(), abs=0.01)


def test_weighted_points_keep_every_event_and_their_mean():
    probabilities = np.random.default_rng(0).dirichlet([0.2, 1, 0.5], 1000).T
    points = Points.around(np.vstack([np.eye(3), [9, 9, 9]]), np.hsplit(probabilities, 2))
    assert points.events == pytest.approx(np.bincount(probabilities.argmax(axis=0)))
    assert points.events @ points.places == pytest.approx(probabilities.sum(axis=1))


def test_a_population_too_small_to_learn_takes_no_others_events():
    source, target = np.random.default_rng(0).normal(0, 1, (2, 600, 3))
    labels = np.where(np.arange(600) == 0, "stray", np.where(source[:, 0] > 0, "high", "low"))
    rows = cytoprop.estimate(source, labels, target, loss="divergence").set_index("population")
    assert rows["proportion"]["stray"] < 0.005
