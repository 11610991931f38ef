"""Accuracy against the manual gating of public studies, at the defaults."""

import json

import pandas as pd
import pytest

import cytoprop


@pytest.mark.parametrize(
    ("study", "most_error", "most_width"), [("hipc", 0.048, 0.08), ("cytof", 0.032, 0.12), ("activation", 0.003, 0.02)]
)
def test_estimates_and_intervals_agree_with_manual_gating(shared, study, most_error, most_width):
    folder = shared / "studies" / study
    source = folder / f"{json.loads((folder / 'study.json').read_text())['source']}.fcs"
    targets = sorted(set(folder.glob("*.fcs")) - {source})
    table = cytoprop.estimate(source, source.with_suffix(".labels.csv"), targets).set_index(["sample", "population"])
    labels = {path.stem: pd.read_csv(path.with_suffix(".labels.csv"))["population"] for path in targets}
    manual = pd.concat({name: each.value_counts(normalize=True) for name, each in labels.items()})
    manual = manual.reindex(table.index, fill_value=0)

    assert (table["proportion"] - manual).abs().sum() / 2 / len(targets) < most_error
    assert manual.between(table["low"], table["high"]).mean() >= 0.9
    assert (table["high"] - table["low"]).mean() < most_width
    errors = (table["proportion"] - manual).abs().groupby("sample").sum() / 2
    flagged = table["status"].groupby("sample").first() != "ok"
    assert flagged[errors < 0.03].sum() <= 1
    assert flagged[errors > 0.1].all()
    rare = manual < 0.01
    if study == "activation":
        rare &= table.index.get_level_values("population").str.endswith("+")
        seen = rare & (manual > 0.001)
        assert table["proportion"][seen].tolist() == pytest.approx(manual[seen].tolist(), rel=0.25)
        assert table["proportion"][rare & ~seen].max() < 0.001
