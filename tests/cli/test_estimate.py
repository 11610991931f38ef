import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from cytoprop.simulation.fcs import write_fcs

GATING_ML = """<gating:Gating-ML xmlns:gating="http://www.isac-net.org/std/Gating-ML/v2.0/gating"
  xmlns:data-type="http://www.isac-net.org/std/Gating-ML/v2.0/datatypes">{}</gating:Gating-ML>"""
GATE = """<gating:RectangleGate gating:id="{}" {}>
  <gating:dimension gating:compensation-ref="uncompensated" gating:min="{}" gating:max="{}">
  <data-type:fcs-dimension data-type:name="{}"/></gating:dimension></gating:RectangleGate>"""


def numbers(cells):
    return [float(cell) for cell in cells.values()]


def test_csv_has_each_samples_composition(estimate, study):
    finished = estimate(*study.targets)
    assert finished.status == 0
    for sample in "abc":
        truth = np.array(study.counts[sample]) / 600
        assert tuple(finished.column("proportion", sample)) == study.populations
        np.testing.assert_allclose(numbers(finished.column("proportion", sample)), truth, atol=0.02)
        assert sum(map(int, finished.column("count", sample).values())) == 600
    for row in finished.rows:
        assert float(row["low"]) <= float(row["proportion"]) <= float(row["high"])
        assert (row["status"], row["parent"], row["of_parent"], row["loss"]) == ("ok", "", "", "auto")
        assert float(row["seconds_total"]) >= float(row["seconds_solve"]) > 0
    assert "3 markers" in finished.err


def test_json_records_what_auto_became(estimate):
    finished = estimate("a.fcs", "-o", "out.json", "--quiet")
    assert (finished.status, finished.out, finished.err) == (0, "", "")
    document = json.loads(Path("out.json").read_text())
    assert document["schema"] == 1
    assert document["settings"]["requested"]["reg"] == "auto"
    assert (document["settings"]["refine"], document["results"][0]["reg"] > 0) == (True, True)
    assert [population["count"] for population in document["sources"][0]["populations"]] == [200, 200, 200]
    (result,) = document["results"]
    assert (result["sample"], result["events"], result["flags"]) == ("a", 600, [])
    assert result["populations"][0]["proportion"] == pytest.approx(0.5, abs=0.02)
    assert "preview" not in result


def test_a_second_source_brings_a_population_that_the_first_lacks(cytoprop, study):
    study.write("first", (300, 0, 300))
    gated = ("--source", "first.fcs", "--labels", "first.labels.csv", "--source", "b.fcs", "--labels", "b.labels.csv")
    finished = cytoprop("estimate", *gated, "a.fcs")
    np.testing.assert_allclose(numbers(finished.column("proportion")), [0.5, 0.2, 0.3], atol=0.02)


def test_every_gate_of_a_hierarchy_has_a_row_and_counts_add_up(cytoprop, study):
    gates = [
        ("CD3-", "", -9, 2.5, "CD3"),
        ("B", 'gating:parent_id="CD3-"', 2.5, 9, "CD19"),
        ("NK", 'gating:parent_id="CD3-"', 2.5, 9, "CD56"),
    ]
    Path("gates.xml").write_text(GATING_ML.format("".join(GATE.format(*gate) for gate in gates)))
    finished = cytoprop("estimate", "--source", "source.fcs", "--labels", "gates.xml", "a.fcs", "--event-labels", "ev")
    assert finished.column("parent", "a") == {"CD3-": "", "B": "CD3-", "NK": "CD3-", "Ungated": ""}
    np.testing.assert_allclose(numbers(finished.column("of_parent")), [0.7, 5 / 7, 2 / 7, 0.3], atol=0.02)
    counts = {name: int(count) for name, count in finished.column("count", "a").items()}
    assert counts["B"] + counts["NK"] == counts["CD3-"] == 600 - counts["Ungated"]
    assert Path("ev/a.predicted.csv").read_text().split() == (
        Path("a.labels.csv").read_text().replace("T", "Ungated").split()
    )


def test_event_labels_keep_the_files_order_around_dropped_events(estimate, study, monkeypatch):
    values, classes = study.events((300, 120, 180))
    values[100:200, 1] = np.nan
    write_fcs(Path("holes.fcs"), values, study.markers)
    monkeypatch.setattr("cytoprop.panel.events.BLOCK_ROWS", 50)
    finished = estimate("holes.fcs", "--event-labels", "events", "--quiet")
    expected = np.array(study.populations)[classes]
    expected[100:200] = "NA"
    assert Path("events/holes.predicted.csv").read_text().split() == ["population", *expected]
    row = finished.rows[0]
    assert (row["events"], row["dropped_events"], row["status"]) == ("500", "100", "check")
    assert "100 events" in finished.err


def test_names_stay_text_everywhere(estimate, study):
    names = ("=SUM(1,2)", "[/red]:b:", "x\x1b[31m")
    study.write("source", (200, 200, 200), populations=names)
    assert set(estimate("a.fcs").column("count", "a")) == {"'=SUM(1,2)", "[/red]:b:", "x\\x1b[31m"}
    (result,) = json.loads(estimate("a.fcs", "--format", "json").out)["results"]
    assert {population["name"] for population in result["populations"]} == set(names)
    table = estimate("a.fcs", "--format", "table").out
    assert "[/red]:b:" in table
    assert "x\\x1b[31m" in table


def test_bad_targets_cost_only_their_own_rows(estimate, study):
    Path("cut.fcs").write_bytes(Path("a.fcs").read_bytes()[:-500])
    write_fcs(Path("other.fcs"), study.events((50, 50, 50))[0], ("CD19", "CD14", "CD3"))
    finished = estimate("absent.fcs", "cut.fcs", "b.fcs", "other.fcs", "--jobs", "2")
    assert finished.status == 1
    assert [(row["sample"], row["status"]) for row in finished.rows] == [
        ("absent", "failed"),
        ("cut", "failed"),
        *[("b", "ok")] * 3,
        ("other", "failed"),
    ]
    assert "CD56" in finished.rows[-1]["flags"]
    assert all(name in finished.err for name in ("absent.fcs", "cut.fcs", "other.fcs"))
    assert "unexpected" not in finished.err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (("--reg", "nan"), "--reg"),
        (("--reg", "0"), "--reg"),
        (("--per-class", "2.5"), "--per-class"),
        (("--iterations", "0"), "--iterations"),
        (("--step-size", "inf"), "--step-size"),
        (("--markers", ","), "--markers"),
        (("--cofactor", "5", "--transform", "none"), "--cofactor"),
        (("--source", "b.fcs"), "--labels"),
        (("-o", "out.xls"), ".csv, .json or .xlsx"),
        (("-o", "out.json", "--wide", "count"), "--wide"),
        (("-o", "out.json", "--format", "csv"), "--format"),
        (("--wide", "of_parent"), "flat"),
        (("--report", "r.html", "--group-by", "donor"), "--sheet"),
        (("--shard", "0/2"), "--shard"),
    ],
)
def test_wrong_usage_names_the_option_and_writes_nothing(estimate, arguments, named):
    before = set(Path().iterdir())
    finished = estimate("a.fcs", "--out-dir", "results", *arguments)
    assert (finished.status, finished.out) == (2, "")
    assert named in finished.err
    assert set(Path().iterdir()) == before


def test_a_fault_in_the_labels_writes_nothing(estimate):
    Path("source.labels.csv").write_text("population\n" + "B\nT\n" * 20)
    before = set(Path().iterdir())
    finished = estimate("a.fcs", "-o", "out.csv", "--out-dir", "results", "--event-labels", "events")
    assert finished.status == 1
    assert "40 labels" in finished.err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "arguments",
    [("-o", "source.labels.csv"), ("--report", "a.fcs"), ("-o", "sheet.csv", "--sheet", "sheet.csv")],
)
def test_an_output_never_replaces_an_input(estimate, arguments):
    Path("sheet.csv").write_text("file\nb.fcs\n")
    before = Path(arguments[1]).read_bytes()
    assert estimate("a.fcs", *arguments).status == (2 if "--report" in arguments else 1)
    assert Path(arguments[1]).read_bytes() == before


def test_an_estimate_depends_on_no_other_target_nor_on_jobs(estimate, study):
    options = ("--loss", "divergence", "--target-events", "200", "--per-class", "50", "--format", "json")

    def populations(*arguments):
        results = json.loads(estimate(*arguments, *options).out)["results"]
        return {result["sample"]: result["populations"] for result in results}

    together = populations(*study.targets)
    assert populations(*reversed(study.targets), "--jobs", "2") == together
    shutil.copy("b.fcs", "renamed.fcs")
    assert populations("renamed.fcs")["renamed"] == together["b"]
    assert populations("b.fcs", "--seed", "1")["b"] != together["b"]


def test_wide_counts_carry_the_sheets_columns(estimate):
    Path("sheet.csv").write_text("sample,file,status,dose\n=P1,a.fcs,treated,-1.5\nP2,absent.fcs,control,007\n")
    finished = estimate("--sheet", "sheet.csv", "--wide", "count")
    header, first, second = (line.split(",") for line in finished.out.splitlines())
    assert header == ["sample", "sheet_status", "dose", "status", "B", "NK", "T"]
    assert first[:4] == ["'=P1", "treated", "-1.5", "ok"]
    np.testing.assert_allclose(list(map(int, first[4:])), [300, 120, 180], atol=12)
    assert second == ["P2", "control", "007", "failed", "", "", ""]


@pytest.mark.parametrize(("columns", "status"), [("CD4+,CD4-", 0), ("CD4-,donor", 2)])
def test_a_sheets_column_is_named_in_any_case_but_with_its_signs(estimate, columns, status):
    Path("signs.csv").write_text(f"file,{columns}\na.fcs,high,low\n")
    assert estimate("--sheet", "signs.csv", "--report", "r.html", "--group-by", "cd4+").status == status
