"""Against R's limma 3.54: see limma_reference.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cytoprop.stats.comparison import compare_groups
from cytoprop.stats.design import CountedSample, Question
from cytoprop.stats.propeller import logits, moderated_tests
from cytoprop.store.results import Status

COUNTS = pd.read_csv(Path(__file__).with_name("limma_counts.csv"), index_col="study")
LIMMA = pd.read_csv(Path(__file__).with_name("limma_reference.csv"), index_col="study")
SHEET = {"two": "aaaaaabbbbbb", "three": "aaaabbbbcccc", "donor": "123456123456"}
SHEET["age"] = ["31", "45", "28", "52", "60", "39", "47", "33", "58", "41", "36", "64"]
QUESTIONS = {
    "groups": Question("two"),
    "paired": Question("two", pair="donor"),
    "adjusted": Question("two", adjust=("age",)),
    "three": Question("three"),
}


def assert_as_limma(found, study, design):
    np.testing.assert_allclose(found, LIMMA.query("design == @design").loc[study].iloc[:, 1:], rtol=1e-4)


@pytest.mark.parametrize("design", QUESTIONS)
@pytest.mark.parametrize("study", COUNTS.index.unique())
def test_the_tests_are_limmas(study, design):
    counts = COUNTS.loc[study].to_numpy().T
    names = [f"P{row}" for row in range(counts.shape[1])]
    sheet = pd.DataFrame({name: list(cells) for name, cells in SHEET.items()}).to_dict("records")
    samples = [
        CountedSample(f"s{place}", "", Status.OK, sheet[place], own.sum(), dict(zip(names, own, strict=True)))
        for place, own in enumerate(counts)
    ]
    tests = compare_groups(samples, dict.fromkeys(names), QUESTIONS[design]).populations
    found = [(each.effects[0].effect, each.effects[0].low, each.p_value, each.fdr) for each in tests]
    assert_as_limma(found, study, design)


@pytest.mark.parametrize("study", COUNTS.index.unique())
def test_missing_values_are_treated_as_limma_does(study):
    counts = COUNTS.loc[study].to_numpy()
    values = logits(counts, counts.sum(axis=0), len(counts))
    values[1, [0, 1, 8]] = np.nan
    tests = moderated_tests(values, np.repeat([[0.0], [1.0]], 6, axis=0), np.ones((12, 1)), np.zeros(len(values)))
    assert_as_limma(np.column_stack([tests.effect, tests.low, tests.p_value, tests.fdr]), study, "missing")


def test_a_handful_of_events_does_not_borrow_the_precision_of_thousands():
    rng = np.random.default_rng(0)
    counts = np.column_stack([rng.poisson(1000, (6, 8)), [2, 3, 2, 6, 7, 6]])
    samples = [
        CountedSample(
            str(place), "", Status.OK, {"arm": "ab"[place // 3]}, 10_000, dict(zip("ABCDEFGHr", own, strict=True))
        )
        for place, own in enumerate(counts)
    ]
    assert compare_groups(samples, dict.fromkeys("ABCDEFGHr"), Question("arm")).populations[-1].fdr > 0.05
