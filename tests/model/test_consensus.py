import numpy as np
import pytest

from cytoprop.model.gaters.classifier.intervals import widening
from cytoprop.model.gaters.classifier.quantify import quantify
from cytoprop.model.gaters.classifier.template import GatedEvents


def gated_by_analyst(blood, cut, seed):
    """Class 3 is split at a level of E, and its bright part is called class 5."""
    events = blood.draw(np.array([0.2, 0.2, 0.1, 0.4, 0.1, 0]), 3000, seed=seed)
    return GatedEvents(events.values, np.where((events.classes == 3) & (events.values[:, 4] > cut), 5, events.classes))


def test_three_sources_average_out_their_gating(blood):
    sources = [gated_by_analyst(blood, cut, seed) for seed, cut in enumerate((5.35, 5.85, 5.55))]
    target = gated_by_analyst(blood, 5.58, seed=9)
    together, alone = blood.fit(*sources), blood.fit(sources[0])
    assert blood.error(together, target) < blood.error(alone, target) / 3
    assert together.widening > 1.5 > alone.widening


@pytest.mark.parametrize("lacking", [(4, None), (4, 2)])
def test_a_population_missing_from_a_source_comes_from_the_others(blood, lacking):
    sources = [
        blood.draw(blood.shares * (np.arange(6) != k), 3000, 1 + seed / 2, seed) for seed, k in enumerate(lacking)
    ]
    target = blood.draw(blood.other_shares, gains=0.7, seed=9)
    found = quantify(blood.fit(*sources), target.values)
    assert found.proportion == pytest.approx(blood.truth(target), abs=0.004)
    assert found.transport == pytest.approx(blood.truth(target), abs=0.03)
    assert found.flags == ()


@pytest.mark.parametrize("true_factor", [0.7, 1, 3])
def test_widening_finds_how_far_the_errors_were_misjudged(true_factor):
    scores = np.random.default_rng(0).normal(0, true_factor, 5000)
    assert widening(scores) == pytest.approx(true_factor, rel=0.05)
