import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def evaluate(cytoprop, study):
    def run(samples, *arguments):
        Path("gated.csv").write_text("file,labels\n" + "".join(f"{name}.fcs,{name}.labels.csv\n" for name in samples))
        return cytoprop("evaluate", "--sheet", "gated.csv", "--jobs", "1", *arguments)

    return run


def test_figures_match_estimates_made_by_hand(cytoprop, evaluate, study):
    options = ("--seed", "4")
    Path("c.labels.csv").write_text(Path("c.labels.csv").read_text().replace("T", "B", 12))
    document = json.loads(evaluate("abc", "--format", "json", "--report", "report.html", *options).out)
    manual = np.array([study.counts["a"], study.counts["b"], (252, 60, 288)]) / 600
    found = []
    for name in "abc":
        others = [other for other in "abc" if other != name]
        gated = [word for other in others for word in ("--source", f"{other}.fcs", "--labels", f"{other}.labels.csv")]
        rows = cytoprop("estimate", *gated, f"{name}.fcs", *options).rows
        found.append([[float(row[column]) for row in rows] for column in ("proportion", "low", "high")])
    estimates, low, high = np.moveaxis(found, 1, 0)
    differences = estimates - manual
    assert np.abs(differences).max() > 1e-4

    def column(part, name):
        return pytest.approx([entry[name] for entry in document[part]], abs=1e-8)

    assert np.abs(differences).sum(axis=1) / 2 == column("samples", "error")
    assert differences.mean(axis=0) == column("populations", "bias")
    assert differences.mean(axis=0) + 1.96 * differences.std(axis=0, ddof=1) == column("populations", "upper_limit")
    assert document["coverage"] == pytest.approx(((low <= manual) & (manual <= high)).mean())
    assert document["mean_width"] == pytest.approx((high - low).mean())
    assert Path("report.html").stat().st_size > 0


def test_a_population_that_no_source_has_counts_as_an_error(evaluate, study):
    study.write("odd", (300, 120, 180), populations=("B", "ILC", "T"))
    finished = evaluate(["odd", "a", "b"], "--sources", "1")
    assert finished.column("estimate", "odd")["ILC"] == "0"
    assert float(finished.column("error", "odd")["ILC"]) == pytest.approx(0.2, abs=0.02)
    assert float(finished.column("error", "a")["ILC"]) < 0.02


def test_a_bad_sample_is_set_aside(evaluate):
    finished = evaluate(["absent", "a", "b"], "--jobs", "2")
    assert finished.status == 1
    assert {row["sample"]: row["status"] for row in finished.rows} == {"absent": "failed", "a": "ok", "b": "ok"}


def test_one_sample_is_too_few(evaluate):
    finished = evaluate(["a", "absent"])
    assert (finished.status, finished.out) == (1, "")
    assert "two or more" in finished.err
    assert "absent.fcs" in finished.err


def test_a_nearly_empty_gate_does_not_swing_the_f1_that_is_reported(evaluate, study):
    Path("c.labels.csv").write_text(Path("c.labels.csv").read_text().replace("T", "stray", 3))
    finished = evaluate("abc", "--format", "json")
    document = json.loads(finished.out)
    compared = [each for sample in document["samples"] for each in sample["populations"]]
    assert [each["manual_events"] for each in compared if each["name"] == "stray"] == [0, 0, 3]
    assert document["large_f1"] == pytest.approx(np.mean([each["f1"] for each in compared if each["name"] != "stray"]))
    assert document["mean_f1"] < document["large_f1"] - 0.05
    assert f"mean F1 {document['large_f1']:.3f}" in finished.err
