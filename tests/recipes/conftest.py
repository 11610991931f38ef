import csv
import os
import sys
from pathlib import Path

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
    def check(text):
        rows = {row["sample"]: row for row in csv.DictReader(text.splitlines())}
        truth = list(csv.DictReader((sample_data / "truth.csv").read_text().splitlines()))
        assert set(rows) == {row["sample"] for row in truth} - {"source"}
        for row in truth:
            if row["sample"] in rows:
                assert int(rows[row["sample"]][row["population"]]) == pytest.approx(int(row["count"]), abs=600)

    return check
