import io
import os
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def recipes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return Path(__file__).resolve().parents[2] / "docs" / "recipes"


@pytest.fixture
def study_options(sample_data):
    files = {"--source": "source.fcs", "--labels": "source.labels.csv", "--sheet": "samples.csv"}
    return [word for option, name in files.items() for word in (option, str(sample_data / name))]


@pytest.fixture
def check_counts(sample_data):
    def check(text, truth="truth.csv", within=0.02):
        """`text` is a long or wide table of counts. The source's own would miss the bound in every sample."""
        table, expected = pd.read_csv(io.StringIO(text)), pd.read_csv(sample_data / truth)
        expected = expected.pivot(index="sample", columns="population", values="proportion")
        found = table.set_index("sample")
        found = found.pivot(columns="population", values="count") if "count" in table else found
        copied, expected = expected.loc["source"], expected.drop("source")
        assert set(found.index) == set(expected.index)
        assert (found[expected.columns] / 6000 - expected).abs().sum(axis=1, skipna=False).max(skipna=False) < within
        assert (expected - copied).abs().sum(axis=1).min() > within

    return check
