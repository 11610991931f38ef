import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cytoprop.simulation.fcs import write_fcs

MARKERS = ["CD3", "CD19", "CD56", "CD34"]
MEANS = np.array([[4, 1, 1, 1], [1, 4, 1, 1], [1, 1, 4, 1], [1, 4, 1, 4]])
COUNTS = {"h1": (500, 300, 200, 0), "h2": (600, 200, 200, 0), "p1": (300, 200, 100, 400), "p2": (500, 200, 250, 50)}
DRIFTS = {"h1": 0, "h2": [1.6, -1.2, 1, 1.4], "p1": [-1.2, 1, 0, 0.6], "p2": [0.6, 1.6, -1.4, -0.8]}


@pytest.fixture
def patients(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    rng = np.random.default_rng(0)
    for name, counts in COUNTS.items():
        write_fcs(Path(f"data/{name}.fcs"), rng.normal(np.repeat(MEANS, counts, axis=0), 0.2) + DRIFTS[name], MARKERS)
    Path("sheet.csv").write_text("file,group\n" + "".join(f"data/{name}.fcs,{name[0]}\n" for name in COUNTS))


def counts_in(rows):
    table = pd.DataFrame(rows).query("status != 'failed'").astype({"count": int})
    return {sample: sorted(own["count"]) for sample, own in table.groupby("sample")}


def test_a_population_of_patients_alone_survives_the_drift_correction(cytoprop, patients):
    finished = cytoprop("cluster", "--sheet", "sheet.csv", "--labels-out", "labels")
    assert counts_in(finished.rows) == {name: sorted(counts) for name, counts in COUNTS.items()}
    blasts = [(row["group"], row["count"], row["status"]) for row in finished.rows if "CD34+" in row["population"]]
    assert blasts == [("h", "0", "ok"), ("h", "0", "ok"), ("p", "400", "ok"), ("p", "50", "ok")]
    labels = pd.read_csv("labels/p1.labels.csv")["population"]
    assert labels.str.contains("CD34+", regex=False).tolist() == [False] * 600 + [True] * 400


def test_without_the_correction_samples_get_clusters_of_their_own(cytoprop, patients):
    finished = cytoprop("cluster", "data", "--fixed-markers", "all", "--wide", "count")
    assert len(finished.rows[0]) > 2 + 4
    assert "clusters that the other samples lack" in finished.err


@pytest.mark.parametrize("table", ["study.csv", "study.json"])
def test_compare_takes_the_table(cytoprop, patients, table):
    cytoprop("cluster", "--sheet", "sheet.csv", "-o", table)
    rows = cytoprop("compare", table, "--by", "group").rows
    assert "CD34+" in max(rows, key=lambda row: abs(float(row["effect"])))["population"]


def test_bad_files_cost_only_themselves(cytoprop, patients):
    Path("data/a_broken.fcs").write_bytes(b"FCS3.1 and no more")
    write_fcs(Path("data/b_stray.fcs"), np.random.default_rng(0).random((5000, 2)), ["CD14", "CD16"])
    finished = cytoprop("cluster", "data", "absent.fcs")
    failed = [row["sample"] for row in finished.rows if row["status"] == "failed"]
    assert (finished.status, failed) == (1, ["a_broken", "b_stray", "absent"])
    assert counts_in(finished.rows) == {name: sorted(counts) for name, counts in COUNTS.items()}


def test_a_folder_of_one_sample_is_a_study_and_can_be_run_again(cytoprop, patients):
    for name in ("h2", "p1", "p2"):
        Path(f"data/{name}.fcs").unlink()
    for _ in range(2):
        assert cytoprop("cluster", "data", "-o", "study.json", "--labels-out", "data").status == 0
    study = json.loads(Path("study.json").read_text())
    assert ([each["sample"] for each in study["results"]], study["pooled"]["clusters"]) == (["h1"], 3)


def test_manual_labels_are_not_replaced(cytoprop, patients):
    Path("data/h1.labels.csv").write_text("population\nT cells\n")
    assert cytoprop("cluster", "data", "--labels-out", "data").status == 1
    assert Path("data/h1.labels.csv").read_text() == "population\nT cells\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "No samples"),
        (("absent.fcs", "lost.fcs"), 1, "No sample can be used. The first: absent.fcs"),
        (("data", "--labels-out", "labels.csv"), 2, "is a folder"),
        (("data", "--fixed-markers", "CD99"), 2, "CD99"),
        (("data", "--wide", "of_parent"), 2, "no parents"),
        (("data/h1.fcs", "--wide", "count"), 2, "for several samples"),
        (("data/h1.fcs", "--bare", "--epsilon", "2"), 2, "grid search"),
    ],
)
def test_refusals(cytoprop, patients, arguments, status, message):
    finished = cytoprop("cluster", *arguments)
    assert (finished.status, finished.out) == (status, "")
    assert message in finished.err
