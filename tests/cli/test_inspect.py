import json
from pathlib import Path

import flowio
import numpy as np
import pytest

from tests.builders import SPILL, spilled, stained, write, write_raw


def test_json_gives_linear_uncompensated_medians_and_what_auto_would_do(cytoprop, tmp_path):
    values = stained()
    finished = cytoprop("inspect", write_raw(tmp_path / "x.fcs", values), "--format", "json")
    (dataset,) = json.loads(finished.out)["datasets"]
    channels = dataset["channels"]
    assert dataset["events"] == 3000
    assert [channel["marker"] for channel in channels] == [None, None, "CD3", "CD4", "HLA-DR", None]
    assert [channel["median"] for channel in channels] == pytest.approx(np.median(spilled(values), axis=0), rel=1e-5)
    assert [channel["transform"] for channel in channels] == ["none", "none", "asinh", "asinh", "asinh", None]
    assert dataset["spillover"]["matrix"] == SPILL.tolist()


def test_names_are_shown_as_text_and_other_keywords_not_at_all(cytoprop, tmp_path):
    path = write(tmp_path / "x.fcs", stained()[:, 2:4], ("A", "B"), ("[cd4+]", "\x1b[31mred"), keywords={"$SRC": "Doe"})
    shown = cytoprop("inspect", path).out
    assert "[cd4+]" in shown
    assert "\x1b" not in shown
    assert "Doe" not in shown + cytoprop("inspect", path, "--format", "json").out


def test_a_file_that_cannot_be_used_is_still_described(cytoprop, tmp_path):
    finished = cytoprop("inspect", write(tmp_path / "x.fcs", []), "--format", "json")
    assert json.loads(finished.out)["datasets"][0]["auto"] == "cannot be used: it has no events"


@pytest.mark.parametrize("text", ["population\nT\nB\nT\nNA\n", '"","x"\n"1","T"\n"2","B"\n"3","T"\n"4",NA\n'])
def test_a_label_table_shows_its_populations(cytoprop, tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    populations = json.loads(cytoprop("inspect", tmp_path / "labels.csv", "--format", "json").out)["populations"]
    assert {each["name"]: each["events"] for each in populations} == {"B": 1, "T": 2, "Ungated": 1}
    assert "50.00" in cytoprop("inspect", tmp_path / "labels.csv").out


def test_an_event_table_shows_its_channels(cytoprop, tmp_path):
    (tmp_path / "events.csv").write_text("CD3,CD4\n1,2\n3,NA\n5,6\n")
    channels = json.loads(cytoprop("inspect", tmp_path / "events.csv", "--format", "json").out)["datasets"][0][
        "channels"
    ]
    assert [(channel["name"], channel["median"]) for channel in channels] == [("CD3", 3), ("CD4", 4)]


def test_a_file_that_is_not_fcs_gets_one_line(cytoprop, tmp_path):
    (tmp_path / "x.fcs").write_text("hello")
    finished = cytoprop("inspect", tmp_path / "x.fcs")
    assert (finished.status, finished.out) == (1, "")
    assert "x.fcs: is not an FCS file" in finished.err


def test_both_data_sets_of_an_lmd_file_are_listed(cytoprop, shared):
    shown = cytoprop("inspect", shared / "fcs" / "beckman_gallios.lmd").out
    assert "FL1 INT LOG" in shown
    assert "FL1-A" in shown


def test_a_workspace_shows_its_samples_and_gate_tree(cytoprop, shared):
    path = shared / "workspaces" / "flowsom_68983.wsp"
    (sample,) = json.loads(cytoprop("inspect", path, "--format", "json").out)["samples"]
    assert (sample["name"], sample["events"], len(sample["gates"])) == ("68983.fcs", 19_225, 15)
    assert "  Singlets " in cytoprop("inspect", path).out
    assert "FlowJo" in cytoprop("inspect", shared / "fcs" / "bd_lsr2_flowsom_68983.fcs", "--labels", path).out


def test_half_of_the_gated_file_gives_flowjo_s_frequencies(cytoprop, shared, tmp_path):
    source, gates = shared / "fcs" / "bd_lsr2_flowsom_68983.fcs", shared / "workspaces" / "flowsom_68983.wsp"
    fcs = flowio.FlowData(source)
    half = np.random.default_rng(0).permutation(fcs.as_array(False))[: fcs.event_count // 2]
    target = write(tmp_path / "half.fcs", half, fcs.pnn_labels, keywords={"SPILL": fcs.text["spill"]})
    estimated = cytoprop("estimate", "--source", source, "--labels", gates, target).column("proportion", "half")
    for gate in json.loads(cytoprop("inspect", gates, "--format", "json").out)["samples"][0]["gates"]:
        assert float(estimated[gate["name"]]) == pytest.approx(gate["events"] / fcs.event_count, abs=0.01)


def test_a_table_with_only_a_header_is_refused(cytoprop, tmp_path):
    (tmp_path / "labels.csv").write_text("event,population\n\n")
    finished = cytoprop("inspect", tmp_path / "labels.csv")
    assert finished.status == 1
    assert "gives no event a population" in finished.err


def test_a_saved_model_shows_its_checksum_options_markers_and_populations(cytoprop, study):
    assert cytoprop("fit", *study.gated, "--seed", "3", "-o", "model").status == 0
    model = json.loads(cytoprop("inspect", "model", "--format", "json").out)
    assert model["model_sha256"].encode() == Path("model").read_bytes().split(b"\n")[1]
    assert "NK" in [each["name"] for each in model["sources"][0]["populations"]]
    shown = cytoprop("inspect", "model").out
    assert all(word in shown for word in ("Options: --seed 3", "CD56", "NK"))
