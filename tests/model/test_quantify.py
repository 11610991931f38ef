from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from cytoprop.errors import InputError
from cytoprop.model.gaters.classifier.quantify import quantify
from cytoprop.model.gaters.classifier.reference import fit_reference
from cytoprop.model.gaters.classifier.template import GatedEvents
from cytoprop.settings import Loss, ModelSettings, Normalize
from cytoprop.simulation.mixtures import Mixture

GAINS = np.array([2.5, 0.4, 0.5, 1.8, 0.6])


def with_settings(reference, **changes):
    settings = replace(reference.settings, **changes)
    return replace(reference, settings=settings, transport=replace(reference.transport, settings=settings))


def fit_plain(values, classes, **settings):
    count, markers = classes.max() + 1, values.shape[1]
    source = GatedEvents(values.astype(np.float32), classes)
    names = [f"M{number}" for number in range(markers)]
    return fit_reference([source], np.eye(count, dtype=bool), names, np.zeros(markers, bool), ModelSettings(**settings))


def test_a_resampled_source_comes_back_unmoved(blood, source, reference):
    rows = np.random.default_rng(0).integers(6000, size=6000)
    copy = GatedEvents(source.values[rows], source.classes[rows])
    found = quantify(reference, copy.values)
    assert found.proportion == pytest.approx(blood.truth(copy), abs=0.001)
    assert found.align(copy.values) == pytest.approx(copy.values, abs=1e-4)
    assert (found.flags, found.unexplained) == ((), pytest.approx(0, abs=0.01))


def test_a_change_in_composition_is_not_taken_for_drift(blood, reference):
    target = blood.draw(blood.other_shares)
    assert not quantify(reference, target.values).consensus.readings[0].drift.terms.any()
    assert blood.error(reference, target) < 0.003


def test_drift_is_undone_while_the_composition_changes(blood, reference):
    drifted, steady = (blood.draw(blood.other_shares, gains=gains) for gains in (GAINS, 1.0))
    found = quantify(reference, drifted.values)
    assert np.abs(found.align(drifted.values) - steady.values).mean(axis=0).max() < 0.08
    assert blood.error(reference, drifted) < 0.004
    assert blood.error(with_settings(reference, normalize=Normalize.SOURCE), drifted) > 0.02
    assert found.flags == ()


@pytest.mark.parametrize("absent", [0, 2, 5])
def test_an_absent_population_gets_next_to_nothing(blood, reference, absent):
    target = blood.draw(blood.shares * (np.arange(6) != absent), gains=GAINS**0.5)
    assert quantify(reference, target.values).proportion[absent] < 0.002


def test_a_rare_population_is_counted_to_within_a_quarter(blood, reference):
    target = blood.draw(np.append(blood.other_shares[:5], 0.002), events=20_000, gains=GAINS)
    assert quantify(reference, target.values).proportion[5] == pytest.approx(blood.truth(target)[5], rel=0.25)


def test_the_seed_hardly_matters(blood, source, reference):
    values = blood.draw(blood.other_shares, gains=GAINS).values
    first, again, other = (quantify(each, values) for each in (reference, reference, blood.fit(source, seed=1)))
    assert np.array_equal(first.proportion, again.proportion)
    assert np.abs(first.proportion - other.proportion).sum() / 2 < 0.005
    assert not np.array_equal(first.transport, other.transport)


def test_twenty_channels_of_structured_noise_do_not_hurt(blood, source):
    fixed = np.random.default_rng(5)
    centres, mixing = fixed.normal(0, 2, (4, 20)), fixed.normal(0, 0.4, (20, 20))

    def padded(events, cluster_shares):
        count = len(events.classes)
        noise = centres[fixed.choice(4, count, p=cluster_shares)] + fixed.standard_t(5, (count, 20)) @ mixing
        return GatedEvents(np.hstack([events.values, noise.astype(np.float32)]), events.classes)

    reference = blood.fit(padded(source, [0.25] * 4))
    weights = list(reference.record()["marker_weights"].values())
    assert min(weights[:4]) > 0 == max(weights[4:])
    assert blood.error(reference, padded(blood.draw(blood.other_shares, gains=GAINS), [0.6, 0.2, 0.1, 0.1])) < 0.004


@pytest.mark.parametrize("loss", Loss)
def test_every_loss_gives_its_own_estimate_beside_the_refined_one(blood, reference, loss):
    target = blood.draw(blood.other_shares, gains=GAINS)
    refined = quantify(with_settings(reference, loss=loss, target_events=400), target.values)
    plain = quantify(with_settings(reference, loss=loss, target_events=400, refine=False), target.values)
    assert refined.proportion == pytest.approx(blood.truth(target), abs=0.003)
    assert refined.transport == pytest.approx(blood.truth(target), abs=0.05)
    assert np.array_equal(plain.proportion, refined.transport)


def test_without_normalising_the_exact_loss_is_the_linear_programme():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], 8)
    source = (30 * classes[:, None] + rng.normal(0, 25, (24, 2))).astype(np.float32)
    target = rng.normal(40, 30, (15, 2)).astype(np.float32)
    settings = {"loss": Loss.EXACT, "normalize": Normalize.NONE, "per_class": "all", "target_events": "all"}
    found = quantify(fit_plain(source, classes, **settings), target)

    cost = ((source[:, None] - target) ** 2).sum(axis=2)
    rows = np.hstack([np.kron(np.eye(24), np.ones(15)), -np.eye(3)[classes] / 8])
    columns = np.hstack([np.tile(np.eye(15), 24), np.zeros((15, 3))])
    best = linprog([*cost.flat, 0, 0, 0], A_eq=np.vstack([rows, columns]), b_eq=[0] * 24 + [1 / 15] * 15)
    assert found.loss_value == pytest.approx(best.fun, rel=1e-3)
    assert found.transport == pytest.approx(best.x[-3:], abs=0.01)


def test_overlapping_labels_are_not_counted_as_in_the_source():
    rng = np.random.default_rng(0)
    classes, wanted = (rng.random(8000) < 0.5).astype(int), (rng.random(20_000) < 0.1).astype(int)
    reference = fit_plain(2.5 * classes[:, None] + rng.normal(size=(8000, 1)), classes, normalize=Normalize.SOURCE)
    target = (2.5 * wanted[:, None] + rng.normal(size=(20_000, 1))).astype(np.float32)
    assert (target > 1.25).mean() > 0.17
    assert quantify(reference, target).proportion[1] == pytest.approx(wanted.mean(), abs=0.015)


def test_drift_that_is_left_uncorrected_widens_the_intervals(blood, reference):
    target = blood.draw(blood.other_shares, gains=GAINS)
    corrected, left = (quantify(with_settings(reference, normalize=each), target.values) for each in ("auto", "source"))
    assert np.mean(left.high - left.low) > 1.5 * np.mean(corrected.high - corrected.low)


def test_markers_that_stand_in_for_each_other_are_not_all_dropped():
    rng, mixture = np.random.default_rng(0), Mixture.random(populations=10, markers=70, spread=0.1)
    reference = fit_plain(*mixture.draw([500] * 10, rng))
    counts = 60 * np.arange(1, 11)
    found = quantify(reference, mixture.draw(counts, rng)[0].astype(np.float32))
    assert found.proportion == pytest.approx(counts / counts.sum(), abs=0.002)


def test_a_small_source_of_overlapping_classes_raises_no_false_alarm():
    rng, mixture = np.random.default_rng(0), Mixture.random(spread=0.2)
    counts = np.array([2000, 500, 800, 700, 1000])
    found = quantify(fit_plain(*mixture.draw([80] * 5, rng)), mixture.draw(counts, rng)[0].astype(np.float32))
    assert found.flags == ()
    assert np.all((found.low < counts / 5000) & (counts / 5000 < found.high))


def test_labels_agree_with_the_proportions(blood, reference):
    target = blood.draw(blood.other_shares, gains=GAINS)
    assert (quantify(reference, target.values).label(target.values) == target.classes).mean() > 0.995


def test_intervals_cover_the_true_shares_and_narrow_with_more_events(blood, reference):
    covered, widths = [], {}
    for seed in range(10):
        events = 1000 if seed % 2 else 8000
        found = quantify(reference, blood.draw(blood.other_shares, events, GAINS ** (seed / 10), seed).values)
        covered += list((found.low <= blood.other_shares) & (blood.other_shares <= found.high))
        widths[events] = np.mean(found.high - found.low)
    assert np.mean(covered) >= 0.9
    assert widths[8000] < widths[1000] < 0.06


@pytest.mark.parametrize("sizes", [(300,), (300, 1), (1, 1, 2), (200, 3, 200)])
@pytest.mark.parametrize("markers", [1, 3])
def test_tiny_classes_and_panels_still_work(sizes, markers):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    values = 5.0 * classes[:, None] + np.random.default_rng(0).normal(0, 0.3, (len(classes), markers))
    reference = fit_plain(values, classes)
    found = quantify(reference, values.astype(np.float32))
    assert found.proportion == pytest.approx(np.divide(sizes, sum(sizes)), abs=0.01)
    assert quantify(reference, values[:1].astype(np.float32)).proportion.sum() == pytest.approx(1)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="2,001 kinds of event"):
        fit_plain(np.zeros((2001, 2)), np.arange(2001))
