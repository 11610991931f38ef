"""Everything that derives from a gated target, on the simulated study's workspace."""

import shutil
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest

from tests.builders import CHANNELS, MARKERS, spill_keyword, spilled, stained, write, write_raw

GATED = ("--source", "study/source.fcs", "--labels", "study/gates.wsp")
SHEET = ("--sheet", "study/samples.csv", "--jobs", "1")
TUBE = "study/targets/stimulated_1.fcs"


@pytest.fixture(autouse=True)
def _study(sample_data, tmp_path, monkeypatch):
    shutil.copytree(sample_data, tmp_path / "study")
    monkeypatch.chdir(tmp_path)


def counts(finished, sample):
    return {name: int(count) for name, count in finished.column("count", sample).items()}


def test_labels_copies_and_disjoint_counts_agree_with_the_table(cytoprop):
    finished = cytoprop("estimate", *GATED, TUBE, "--event-labels", "ev", "--gate-columns", "--fcs-out", "copies")
    members = pd.read_csv("ev/stimulated_1.predicted.csv").astype(bool)
    assert members.sum().to_dict() == counts(finished, "stimulated_1")

    parents = finished.column("parent", "stimulated_1")
    children = {name: [child for child in parents if parents[child] == name] for name in parents}
    deepest = pd.DataFrame({name: members[name] & ~members[children[name]].any(axis=1) for name in parents})
    names = np.array([f"rest of {name}" if children[name] else name for name in parents])
    expected = pd.Series([" & ".join(names[row]) for row in deepest.to_numpy()]).value_counts().to_dict()
    (row,) = cytoprop("estimate", *GATED, TUBE, "--wide", "count", "--disjoint").rows
    assert {name: int(cell) for name, cell in list(row.items())[2:] if cell != "0"} == expected
    assert sum(expected.values()) == 6000

    key = pd.read_csv("copies/populations.csv", index_col="number", keep_default_na=False)["population"]
    numbers = flowio.FlowData("copies/stimulated_1.fcs").as_array()[:, -1]
    assert [key[number] for number in numbers] == deepest.idxmax(axis=1).tolist()


def test_merge_writes_the_gates_and_medians_of_one_run(cytoprop):
    cytoprop("fit", *GATED, "-o", "panel.cytoprop")
    shared = ("--model", "panel.cytoprop", *SHEET, "--share-gates", "donor")
    whole = cytoprop("estimate", *shared, "--gates-out", "whole.wsp", "--medians", "whole.csv")
    for shard in ("1/2", "2/2"):
        cytoprop("estimate", *shared, "--out-dir", "results", "--shard", shard)
    merged = cytoprop("merge", "results", "--gates-out", "merged.wsp", "--medians", "merged.csv")
    assert merged.column("count") == whole.column("count")
    assert Path("merged.wsp").read_bytes() == Path("whole.wsp").read_bytes()
    assert Path("merged.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_corrected_sample_joins_the_sources_under_one_workspace(cytoprop):
    first = cytoprop("estimate", *GATED, *SHEET, "--gates-out", "review.wsp")
    sources = ("--source", "study/source.fcs", "--source", TUBE, "--labels", "review.wsp")
    assert counts(cytoprop("estimate", *sources, TUBE), "stimulated_1") == counts(first, "stimulated_1")
    assert counts(first, "stimulated_1") != counts(
        cytoprop("estimate", *GATED, TUBE, "--fixed-markers", "all"), "stimulated_1"
    )


def test_saving_the_workspace_again_makes_no_result_stale(cytoprop):
    cytoprop("estimate", *GATED, TUBE, "--out-dir", "results")
    workspace = Path("study/gates.wsp")
    workspace.write_text(workspace.read_text().replace("<Workspace ", '<Workspace modDate="later" ', 1) + "\n")
    assert "1 reused" in cytoprop("estimate", *GATED, TUBE, "--out-dir", "results").err
    workspace.write_text(workspace.read_text().replace('gating:min="', 'gating:min="1', 1))
    assert "reused" not in cytoprop("estimate", *GATED, TUBE, "--out-dir", "results").err


def test_gates_cannot_be_written_for_labels_or_for_a_losss_own_estimate(cytoprop):
    for gated in ((*GATED[:3], "study/source.labels.csv"), (*GATED, "--loss", "entropic")):
        finished = cytoprop("estimate", *gated, TUBE, "--gates-out", "review.wsp")
        assert (finished.status, finished.out) == (2, "")


def test_a_parent_of_a_handful_gives_no_frequency(cytoprop):
    pd.DataFrame(flowio.FlowData(TUBE).as_array()[:40], columns=flowio.FlowData(TUBE).pnn_labels).to_csv(
        "few.csv", index=False
    )
    finished = cytoprop("estimate", *GATED, "few.csv")
    sizes = counts(finished, "few") | {"": 40}
    told = {
        (sizes[row["parent"]] >= 20, *(bool(row[f"of_parent{end}"]) for end in ("", "_low", "_high")))
        for row in finished.rows
    }
    assert told == {(True,) * 4, (False,) * 4}


def test_medians_cover_markers_that_the_source_lacks_or_that_are_left_out(cytoprop):
    values, names = stained(), (*CHANNELS[:5], "BV421-A", "Time", "cluster")
    write_raw(Path("source.fcs"), stained(seed=1))
    pd.DataFrame({"population": np.where(stained(seed=1)[:, 2] > 1500, "T", "other")}).to_csv("labels.csv", index=False)
    own = np.random.default_rng(0).normal(5000, 900, len(values))
    stored = np.column_stack([spilled(values)[:, :5], own, values[:, 5], values[:, 5] % 3])
    write(Path("a.fcs"), stored, names, (*MARKERS[:5], "Ki-67"), keywords=spill_keyword())
    gated = ("--source", "source.fcs", "--labels", "labels.csv", "--markers", "CD3,CD4")
    cytoprop("estimate", *gated, "a.fcs", "--medians", "medians.csv")
    found = pd.read_csv("medians.csv").query("population == 'T'").set_index("marker")
    expected = np.median(np.column_stack([values[:, [2, 3, 0, 1, 4]], own])[values[:, 2] > 1500], axis=0)
    assert found.index.tolist() == ["CD3", "CD4", "FSC-A", "SSC-A", "HLA-DR", "Ki-67"]
    assert found["median"].tolist() == pytest.approx(expected, rel=1e-3)
    assert found["median_corrected"].notna().tolist() == [True] * 2 + [False] * 4


def test_a_named_loss_gives_the_disjoint_counts_and_the_gates_give_the_medians(cytoprop):
    loss = (TUBE, "--loss", "entropic", "--per-class", "30", "--target-events", "500")
    by_loss = counts(cytoprop("estimate", *GATED, *loss, "--out-dir", "results", "--format", "csv"), "stimulated_1")
    by_gates = counts(cytoprop("estimate", *GATED, TUBE), "stimulated_1")
    (row,) = cytoprop("merge", "results", "--wide", "count", "--disjoint", "--medians", "medians.csv").rows
    assert int(row["CD8 naive"]) == by_loss["CD8 naive"] != by_gates["CD8 naive"]
    assert sum(map(int, list(row.values())[2:])) == 6000
    assert pd.read_csv("medians.csv").groupby("population")["events"].first().to_dict() == by_gates


def test_evaluate_scores_a_named_loss_on_nested_gates(cytoprop):
    cytoprop("estimate", *GATED, TUBE, "--gates-out", "review.wsp")
    Path("gated.csv").write_text(f"file,labels\nstudy/source.fcs,review.wsp\n{TUBE},review.wsp\n")
    loss = ("--loss", "entropic", "--reg", "100", "--per-class", "30", "--target-events", "500")
    rows = cytoprop("evaluate", "--sheet", "gated.csv", "--jobs", "1", *loss).rows
    # No population can be further out than the share of events that are misplaced.
    assert all(abs(float(row["estimate"]) - float(row["manual"])) <= float(row["error"]) + 1e-3 for row in rows)
    assert float(rows[0]["error"]) > 0.1


def rewrite(path, change=lambda values: values, markers=True):
    file = flowio.FlowData(path)
    keywords = {"$SPILLOVER": file.text["spillover"]}
    write(Path(path), change(file.as_array()), file.pnn_labels, file.pns_labels if markers else (), keywords=keywords)


def test_a_targets_markers_name_the_medians_and_axes_where_the_source_has_only_detectors(cytoprop):
    rewrite("study/source.fcs", markers=False)
    cytoprop("estimate", *GATED, TUBE, "--medians", "medians.csv", "--report", "report.html")
    assert pd.read_csv("medians.csv").groupby("channel")["marker"].first()["BV421-A"] == "CD3"
    assert '"name":"CD3"' in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("kept", [0.6, 0.06])
def test_missing_values_put_every_population_in_doubt_and_look_like_no_control(cytoprop, kept):
    rewrite(TUBE, lambda values: np.where(np.random.default_rng(0).random((len(values), 1)) < kept, values, np.nan))
    rows = cytoprop("estimate", *GATED, TUBE).rows
    assert all("missing values" in row["doubt"] for row in rows)
    assert "looks like" not in rows[0]["flags"]


def test_the_simulated_workspace_is_not_taken_for_an_earlier_output(cytoprop):
    before = Path(shutil.copy("study/gates.wsp", "mine.wsp")).read_bytes()
    assert cytoprop("estimate", *GATED, TUBE, "--gates-out", "mine.wsp").status == 1
    assert Path("mine.wsp").read_bytes() == before


@pytest.mark.parametrize("output", [("--medians", "m.xlsx"), ("--gates-out", "gates.xml"), ("--fcs-out", "copy.fcs")])
def test_a_name_that_promises_another_kind_of_file_is_refused(cytoprop, output):
    finished = cytoprop("estimate", *GATED, TUBE, *output)
    assert finished.status == 2 and output[0] in finished.err
    assert not Path(output[1]).exists()


def test_labels_without_a_source_are_explained(cytoprop):
    assert "--source" in cytoprop("estimate", "--labels", "study/source.labels.csv", TUBE).err
    assert cytoprop("estimate", *GATED[2:], TUBE).column("count") == cytoprop("estimate", *GATED, TUBE).column("count")


@pytest.mark.parametrize("labels", ["review.wsp", "gates/stimulated_1.xml", "ev/stimulated_1.predicted.csv"])
def test_a_sample_that_becomes_a_source_keeps_its_unstable_stretch_out(cytoprop, labels):
    def lose_a_laser(values):
        values[3500:5000, 3:6] *= 0.02
        return values

    rewrite(TUBE, lose_a_laser)
    drawn = not labels.endswith(".csv")
    written = ("--gates-out", labels.split("/")[0]) if drawn else ("--event-labels", "ev")
    first = cytoprop("estimate", *GATED[:3], GATED[3] if drawn else "study/source.labels.csv", TUBE, *written)
    cytoprop("fit", "--source", TUBE, "--labels", labels, "-o", "panel.cytoprop")
    again = cytoprop("estimate", "--model", "panel.cytoprop", TUBE)
    assert int(first.rows[0]["unstable_events"]) >= 1500
    for column in ("count", "proportion", "unstable_events"):
        assert again.column(column) == first.column(column)
    assert cytoprop("estimate", "--model", "panel.cytoprop", TUBE, "--no-clean").rows[0]["events"] == "6000"
    if drawn:  # As a source alone, it has the same gates in the next round's workspace.
        cytoprop("estimate", "--source", TUBE, "--labels", labels, "study/source.fcs", "--gates-out", "next.wsp")
        assert cytoprop("estimate", "--source", TUBE, "--labels", "next.wsp", TUBE).column("count") == first.column(
            "count"
        )
