"""Against R (see reference.R) and SciPy, and on simulated studies in which nothing differs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from cytoprop.stats.comparison import compare_groups
from cytoprop.stats.question import CountedSample, Question
from cytoprop.store.results import Status

REFERENCE = pd.read_csv(Path(__file__).with_name("reference.csv"), index_col="study")


def samples_of(counts, events, **columns):
    events = np.broadcast_to(events, len(counts[0]))
    return [
        CountedSample(
            f"s{at}",
            "",
            Status.OK,
            {name: str(cells[at]) for name, cells in columns.items()},
            events[at],
            {f"P{row}": count for row, count in enumerate(own)},
        )
        for at, own in enumerate(np.transpose(counts))
    ]


def figures(samples, **question):
    tests = compare_groups(samples, dict.fromkeys(samples[0].counts), Question("group", **question)).populations
    return np.array([(each.effects[0].effect, each.effects[0].low, each.p_value) for each in tests if each.effects])


def beside_r(study):
    table = REFERENCE.loc[study]
    counts, events = (np.array(table[name].str.split().tolist(), int) for name in ("counts", "events"))
    samples = samples_of(counts, events[0], group="aaaaaabbbbbb", donor="123456123456")
    return figures(samples, pair="donor" if "paired" in study else None), table.iloc[:, 2:].to_numpy()


@pytest.mark.parametrize("study", ["groups", "paired few", "paired alike", "paired outlier"])
def test_with_many_events_and_equal_groups_the_tests_are_limmas(study):
    ours, limma = beside_r(study)
    np.testing.assert_allclose(ours[:, :2], limma[:, :2], atol=0.005)
    np.testing.assert_allclose(np.log(ours[:, 2]), np.log(limma[:, 2]), rtol=0.02)


def test_with_few_events_they_follow_the_likelihood_of_the_counts():
    ours, likelihood = beside_r("rare")
    errors = (ours[:, 0] - ours[:, 1]) / 2
    assert (np.abs(ours[:, 0] - likelihood[:, 0]) < 0.4 * errors).all()
    assert stats.spearmanr(ours[:, 2], likelihood[:, 2]).statistic > 0.9


def test_one_population_gets_welchs_test():
    logits = np.random.default_rng(0).normal(-3, np.repeat([0.2, 0.9], [9, 4]))
    welch = stats.ttest_ind(logits[9:], logits[:9], equal_var=False)
    found = figures(samples_of([(special.expit(logits) * 1e8).round()], 1e8, group="a" * 9 + "b" * 4))
    assert found[0, 1:] == pytest.approx([welch.confidence_interval().low, welch.pvalue], rel=1e-3)


def test_net_responses_get_welchs_test_or_the_paired_one():
    net = np.random.default_rng(0).normal(np.repeat([0.001, 0.004], 5), np.repeat([0.001, 0.003], 5))
    samples = samples_of([range(10, 20)], 1000, group="aaaaabbbbb", donor="1234512345")
    samples = [replace(sample, net={"P0": own}) for sample, own in zip(samples, net, strict=True)]
    for pair, test in (
        (None, stats.ttest_ind(net[5:], net[:5], equal_var=False)),
        ("donor", stats.ttest_rel(net[5:], net[:5])),
    ):
        expected = [net[5:].mean() - net[:5].mean(), test.confidence_interval().low, test.pvalue]
        assert figures(samples, net=True, pair=pair)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sizes", "events", "spreads", "share", "visits"),
    [
        ((10, 10), (100_000, 10_000), (0.3, 0.3), 1e-5, 1),
        ((20, 20), (1_000_000, 10_000), (1, 1), 3e-5, 1),
        ((12, 4), (200_000, 200_000), (0.2, 0.6), 1e-3, 1),
        ((12, 10, 3), (50_000, 50_000, 5000), (0.2, 0.3, 0.9), 1e-2, 1),
        ((6, 6), (50_000, 50_000), (0.4, 0.4), 1e-2, 3),
    ],
)
def test_the_level_holds(sizes, events, spreads, share, visits):
    rng, group = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    logits = np.repeat(special.logit(share) + rng.normal(0, np.take(spreads, group), (400, len(group))), visits, axis=1)
    group, donor = np.repeat(group, visits), np.repeat(range(len(group)), visits)
    counts = rng.binomial(np.take(events, group), special.expit(logits))
    p_values = figures(samples_of(counts, np.take(events, group), group=group, donor=donor), pair="donor")[:, 2]
    assert np.mean(p_values < 0.05) < 0.075 and stats.false_discovery_control(p_values).min() > 0.05


def test_a_response_from_no_cells_at_all_is_found():
    rng = np.random.default_rng(0)
    counts = [*rng.poisson(1000 * rng.lognormal(0, 0.2, (8, 6))), [0, 0, 0, 31, 55, 24]]
    effect, low, p_value = figures(samples_of(counts, 50_000, group="aaabbb"))[-1]
    assert 0 < low < effect < 7 and p_value < 0.001


def test_a_handful_of_events_does_not_borrow_the_precision_of_thousands():
    counts = [*np.random.default_rng(0).poisson(1000, (8, 6)), [2, 3, 2, 6, 7, 6]]
    assert figures(samples_of(counts, 10_000, group="aaabbb"))[-1, 2] > 0.02


def test_a_sample_of_few_events_weighs_little():
    events = np.array([100_000] * 7 + [20])
    counts = [[1000, 1100, 900, 1050, 2000, 2200, 1900, 0]]
    assert figures(samples_of(counts, events, group="aaaabbbb"))[0, 0] == pytest.approx(np.log(2), abs=0.05)
