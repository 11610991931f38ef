import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest


def test_the_recipes_of_the_guide_to_assays_run(cytoprop, sample_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_data, "sample_data")
    page = (Path(__file__).parents[2] / "docs/assays.md").read_text(encoding="utf-8")
    for command in re.findall(r"^cytoprop (.*)", page, re.MULTILINE):
        assert cytoprop(*shlex.split(command), "-j", 1).status == 0, command
    net, absolute = (pd.read_csv(name).query("population == 'CD4 activated'") for name in ("net.csv", "absolute.csv"))
    assert list(net["responder"].dropna()) == [True] * 3
    assert list(absolute["per_ul"]) == pytest.approx(list(10 * absolute["count"] / absolute["volume_ul"]))
    assert pd.read_excel("results.xlsx")["group"].is_monotonic_increasing
