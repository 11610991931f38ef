"""The estimate from a label table, on simulated tubes whose labels are known."""

import numpy as np
import pandas as pd
import pytest

import cytoprop
from cytoprop.formats.gating import from_membership
from cytoprop.formats.opening import open_sample
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.workflows.fit import learn_model
from cytoprop.workflows.sources import GatedSample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SKEWED = {"CD4 T": 0.05, "CD4 T CD69+": 0.3, "CD8 T": 0.1, "NK": 0.25, "Other": 0.3}
GAINS = {"CD3": 0.5, "CD4": 2.5, "CD8": 2.8, "CD19": 2.2, "CD69": 2.5}


def estimated(model, values, **options):
    return model.estimate(values, **options).set_index("population")


def error(rows, labels):
    return rows["proportion"].sub(labels.value_counts(normalize=True), fill_value=0).abs().sum() / 2


@pytest.fixture(scope="module")
def graded(tube):
    """CD8-dim and CD8-bright cells that differ in nothing else, so that a gain carries cells over their border."""
    signals = {"dim": [3000, 0, 1000, 0, 0, 0], "bright": [3000, 0, 4000, 0, 0, 0], "other": [0] * 6}
    usual = {"dim": 0.3, "bright": 0.3, "other": 0.4}

    def simulate(shares=usual, **options):
        return tube(shares, signals=signals, **options)

    return cytoprop.fit(*simulate(seed=0)), simulate


@pytest.mark.parametrize("shares", [{"dim": 3, "bright": 3, "other": 4}, {"dim": 6, "bright": 1, "other": 3}])
@pytest.mark.parametrize("gain", [0.45, 2.2])
def test_drift_is_corrected_whatever_the_composition(graded, shares, gain):
    model, simulate = graded
    values, labels = simulate(shares, CD8=gain)
    rows = estimated(model, values)
    assert error(rows, labels) < 0.02
    assert labels.value_counts(normalize=True)[rows.index].between(rows["low"], rows["high"]).all()
    assert error(estimated(model, values, fixed_markers=["CD8"]), labels) > 0.025


def test_a_fixed_marker_leaves_the_others_to_be_corrected(graded):
    model, simulate = graded
    values, labels = simulate(CD8=2.2)
    assert error(estimated(model, values, fixed_markers=["CD3"]), labels) < 0.02


def test_gains_on_every_marker_are_removed_from_the_medians(fitted, tube):
    plain, drifted = (fitted.gate(tube(SKEWED, **gains)[0]).medians for gains in ({}, GAINS))
    bright = (plain["median"] > 1000) & (plain["events"] > 100)
    assert drifted["median_corrected"][bright].tolist() == pytest.approx(plain["median"][bright].tolist(), rel=0.12)


@pytest.mark.parametrize("population", ["dim", "bright"])
def test_a_sorted_sample_has_not_drifted(graded, population):
    model, simulate = graded
    values, labels = simulate({population: 0.97, "other": 0.03})
    assert error(estimated(model, values), labels) < 0.015


def test_stimulation_is_not_drift(fitted, tube):
    values, labels = tube({"CD4 T CD69+": 0.9, "CD4 T": 0.1})
    rows = estimated(fitted, values)
    assert error(rows, labels) < 0.005
    assert set(rows["status"]) == {"ok"}


def test_every_event_of_a_rare_population_is_counted(fitted, tube):
    values, labels = tube({"CD4 T": 60_000, "CD8 T": 59_988, "CD4 T CD69+": 12}, events=120_000)
    rows = estimated(fitted, values)
    assert rows["count"].sum() == len(labels)
    assert rows["count"]["CD4 T CD69+"] == pytest.approx(12, abs=2)


def test_counts_are_those_of_the_labelled_events(graded):
    model, simulate = graded
    values, labels = simulate(CD8=1.5)
    values.iloc[:7, 2] = np.nan
    results = model.gate({"tube": values})
    found, rows = results.labels("tube"), results.table.set_index("population")
    assert found.value_counts().to_dict() == rows["count"].to_dict()
    assert found[:7].isna().all()
    assert (found[7:].astype(str) == labels[7:]).mean() > 0.96


def test_overlapping_labels_do_not_lean_towards_the_source(tube):
    signals = {"low": [1500, 0, 0, 0, 0, 0], "high": [3000, 0, 0, 0, 0, 0], "other": [0, 2000, 0, 0, 0, 0]}
    model = cytoprop.fit(*tube({"low": 4, "high": 4, "other": 2}, seed=0, signals=signals))
    values, labels = tube({"low": 0.5, "high": 7.5, "other": 2}, signals=signals)
    assert error(estimated(model, values, fixed_markers="all"), labels) < 0.03


def test_a_source_gets_its_own_labels(graded):
    model, simulate = graded
    values, labels = simulate(seed=0)
    assert model.gate({"source": values}).labels("source").astype(str).tolist() == labels.tolist()


def test_a_target_may_lack_a_marker_that_the_gates_do_not_use(fitted, tube):
    values = tube(SKEWED, **GAINS)[0]
    whole, lacking = estimated(fitted, values), estimated(fitted, values.drop(columns="Spare"))
    assert lacking["count"].tolist() == whole["count"].tolist()
    assert set(lacking["status"]) == {"ok"}


def test_a_named_loss_weighs_the_classes_for_the_alignment(graded):
    simulate = graded[1]
    values, labels = simulate({"dim": 6, "bright": 2, "other": 2}, CD8=2.2)
    sharp, blurred = (
        cytoprop.estimate(*simulate(events=2000, seed=0), values, loss="entropic", reg=reg, refine=True)
        for reg in (0.002, 5.0)
    )
    assert error(sharp.set_index("population"), labels) < 0.03
    assert (sharp["reg"][0], blurred["reg"][0]) == (0.002, 5.0)
    assert sharp["count"].tolist() != blurred["count"].tolist()


def test_a_like_source_rules_and_one_that_alone_has_a_population_supplies_it(tube):
    usual = {"CD4 T": 0.4, "CD8 T": 0.2, "NK": 0.2, "Other": 0.2}
    sources = [tube(usual, events=1500, seed=seed, **(GAINS if seed else {})) for seed in range(4)]
    for _, labels in sources[1:]:
        labels.replace({"NK": "CD8 T", "CD8 T": "NK"}, inplace=True)
    sources.append(tube({"B": 0.5, "Other": 0.5}, events=1500, seed=5, **GAINS))
    model = cytoprop.fit(*map(list, zip(*sources[::-1], strict=True)))
    values, labels = tube(usual | {"CD8 T": 0.3, "NK": 0.05, "B": 0.05}, seed=9)
    assert error(estimated(model, values), labels) < 0.03


def test_tubes_that_share_gates_give_the_same_event_the_same_label(graded, tmp_path):
    model, simulate = graded
    common = simulate(events=1000, seed=3, CD8=1.4)[0]
    for name, gain in (("a", 1.0), ("b", 2.0)):
        pd.concat([common, simulate(CD8=gain)[0]]).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "sheet.csv").write_text("file,donor\na.csv,1\nb.csv,1\n")

    def agreement(**options):
        results = model.gate(sheet=tmp_path / "sheet.csv", clean=False, **options)
        return np.mean(results.labels("a")[:1000].astype(str) == results.labels("b")[:1000].astype(str))

    assert agreement(share_gates="donor") == 1
    assert agreement() < 0.95


def inside(labels):
    return np.column_stack([labels.str.contains(part, regex=False) for part in (" T", "CD4 T", "+")])


@pytest.fixture(scope="module")
def nested(tube, tmp_path_factory):
    """Gates a tube by a source with nested populations, none of which holds its early events, which were removed."""
    folder = tmp_path_factory.mktemp("nested")

    def opened(values):
        values.to_csv(folder / "tube.csv", index=False)
        return open_sample(folder / "tube.csv")

    values, labels = tube(seed=0)
    gates, removed = [("T",), ("T", "CD4"), ("T", "CD4", "CD69+")], np.arange(len(labels)) < 4000
    source = opened(values)
    gating = from_membership(folder, gates, np.packbits(inside(labels) & ~removed[:, None], axis=1))
    gating = gating.without(removed, "they came early")
    model = learn_model([GatedSample(source, gating)], PanelSettings(), ModelSettings())[0]
    return lambda values: model.gate(model.panel.events(opened(values)))


def test_nested_populations_have_intervals_within_their_parents(nested, tube):
    values, labels = tube(SKEWED, CD4=1.5)
    gated = nested(values)
    counts = inside(labels).sum(axis=0)
    assert gated.counts[:3] == pytest.approx(counts, abs=20)
    truth = counts / [len(labels), *counts[:2]]
    assert (gated.of_parent.low[:3] < truth).all()
    assert (truth < gated.of_parent.high[:3]).all()
    assert (gated.of_parent.high - gated.of_parent.low).max() < 0.08


def test_the_unexplained_events_are_marked(nested, tube):
    values = tube()[0]
    new = values.index % 20 == 0
    values.loc[new, "Spare"] += 2000
    odd = nested(values).odd(np.arange(len(values)))
    assert odd[new].mean() > 0.8
    assert odd[~new].mean() < 0.03


def test_a_threshold_on_a_negative_control_does_not_follow_cells_that_respond():
    def well(median, seed):
        rng = np.random.default_rng(seed)
        scatter = rng.lognormal([11, 10], 0.2, (6000, 2))
        reporter = rng.lognormal(np.log(median), 0.5, 6000) + rng.normal(0, 10, 6000)
        return pd.DataFrame(np.column_stack([scatter, reporter]), columns=["FSC-A", "SSC-A", "GFP"])

    control, dosed = well(60, 0), well(200, 1)
    threshold = control["GFP"].quantile(0.997)
    table = cytoprop.estimate(control, np.where(control["GFP"] > threshold, "positive", "negative"), dosed)
    true, found = (dosed["GFP"] > threshold).mean(), table.set_index("population").loc["positive"]
    assert found["proportion"] > true / 2 > 0.03
    assert found["low"] < true < found["high"]
