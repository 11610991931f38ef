"""Files that release 0.2.0 stored, from the simulated study. Never make them again: later releases must open them."""

from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).with_name("stored_0.2.0")


@pytest.mark.parametrize(
    ("model", "truth", "within"), [("drawn.cytoprop", "gate_truth.csv", 0.02), ("labels.cytoprop", "truth.csv", 0.04)]
)
def test_a_model_of_format_1_still_estimates(cytoprop, sample_data, tmp_path, model, truth, within):
    target = sample_data / "targets/stimulated_3.fcs"
    finished = cytoprop("estimate", "--model", STORED / model, target, "--report", tmp_path / "report.html")
    expected = pd.read_csv(sample_data / truth).query("sample == 'stimulated_3'").set_index("population")["proportion"]
    found = {name: float(cell) for name, cell in finished.column("proportion", "stimulated_3").items()}
    assert finished.status == 0
    assert {name: found[name] for name in expected.index} == pytest.approx(expected.to_dict(), abs=within)


def test_a_folder_with_gates_and_medians_still_merges(cytoprop, sample_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    merged = cytoprop("merge", STORED / "folder", "--gates-out", "g.wsp", "--medians", "m.csv", "--report", "r.html")
    assert merged.status == 0
    tube = sample_data / "targets/control_1.fcs"
    assert cytoprop("estimate", "--source", tube, "--labels", "g.wsp", tube).column("count") == merged.column("count")
    assert set(pd.read_csv("m.csv")["population"]) == set(merged.column("count", "control_1"))
