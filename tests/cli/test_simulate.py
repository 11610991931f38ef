import csv
from collections import Counter

import flowio
import numpy as np
import pytest

SMALL = ("--events", "300", "--source-events", "500")


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_defaults_reproduce_sample_data(cytoprop, tmp_path, sample_data):
    assert cytoprop("simulate", tmp_path).status == 0
    made = contents(tmp_path)
    assert len(made) == 19
    assert sum(map(len, made.values())) < 3_000_000
    for name in made:
        if name.suffix == ".fcs":
            new, kept = flowio.FlowData(tmp_path / name), flowio.FlowData(sample_data / name)
            assert new.text == kept.text
            # The last digit of exp and of a matrix product depends on the processor.
            np.testing.assert_allclose(new.events, kept.events, rtol=1e-5, atol=1e-2)
        else:
            assert (tmp_path / name).read_text() == (sample_data / name).read_text()


@pytest.mark.parametrize("kind", ["tcell", "gaussian"])
def test_the_truth_is_the_count_of_the_labels(cytoprop, tmp_path, kind):
    cytoprop("simulate", tmp_path, "--kind", kind, "--targets", "3", *SMALL)
    truth = rows(tmp_path / "truth.csv")
    gated = rows(tmp_path / "gated.csv")
    assert [row["file"] for row in gated[1:]] == [row["file"] for row in rows(tmp_path / "samples.csv")]
    assert len(gated) == 4
    for sample in gated:
        file = tmp_path / sample["file"]
        labels = Counter(row["population"] for row in rows(tmp_path / sample["labels"]))
        assert labels.total() == flowio.FlowData(file).event_count
        stated = [row for row in truth if row["sample"] == file.stem]
        assert Counter({row["population"]: int(row["count"]) for row in stated}) == labels
        for row in stated:
            assert float(row["proportion"]) == pytest.approx(labels[row["population"]] / labels.total())


def test_flowkit_finds_the_workspaces_counts(sample_data):
    import flowkit

    workspace = flowkit.Workspace(str(sample_data / "gates.wsp"), str(sample_data / "source.fcs"))
    workspace.analyze_samples(use_mp=False)
    found = workspace.get_analysis_report().set_index("gate_name")["count"].to_dict()
    stated = {
        row["population"]: int(row["count"])
        for row in rows(sample_data / "gate_truth.csv")
        if row["sample"] == "source"
    }
    # FlowJo tests polygons on a grid, and FlowKit exactly.
    assert found == pytest.approx(stated, rel=0.01, abs=3)
    assert stated["CD4 activated"] == pytest.approx(120, abs=10)


def test_the_truth_of_the_gates_is_that_without_drift(cytoprop, tmp_path):
    for drift in "03":
        cytoprop("simulate", tmp_path / drift, "--drift", drift, *SMALL)
    still, drifted = contents(tmp_path / "0"), contents(tmp_path / "3")
    assert {name.parts[0] for name in still if still[name] != drifted[name]} == {"targets"}


def test_a_donors_tubes_are_alike(cytoprop, tmp_path):
    cytoprop("simulate", tmp_path, "--targets", "20", "--variation", "0.5", *SMALL)
    shares = {
        row["sample"]: float(row["proportion"]) for row in rows(tmp_path / "truth.csv") if row["population"] == "Non-T"
    }
    sheet = sorted(rows(tmp_path / "samples.csv"), key=lambda row: (row["group"], row["donor"]))
    assert np.corrcoef(np.reshape([shares[row["sample"]] for row in sheet], (2, 10)))[0, 1] > 0.7


def test_gaussian_defaults_are_the_published_experiment(cytoprop, tmp_path):
    cytoprop("simulate", tmp_path, "--kind", "gaussian")
    assert [int(row["count"]) for row in rows(tmp_path / "truth.csv")] == [50] * 5 + [20, 5, 8, 7, 10]
    assert flowio.FlowData(tmp_path / "source.fcs").channel_count == 6


def test_given_proportions_are_exact(cytoprop, tmp_path):
    shape = ("--kind", "gaussian", "--populations", "3", "--markers", "2")
    cytoprop("simulate", tmp_path, *shape, "--proportions", "75, 0, 25", "--events", "200", "--targets", "2")
    assert [int(row["count"]) for row in rows(tmp_path / "truth.csv")[3:]] == [150, 0, 50] * 2


def test_the_seed_decides_the_files_and_more_targets_keep_the_earlier_ones(cytoprop, tmp_path):
    for name, options in {"a": (), "more": ("--targets", "8"), "other": ("--seed", "1")}.items():
        cytoprop("simulate", tmp_path / name, *SMALL, *options)
    first, more, other = ((tmp_path / name / "targets/control_2.fcs").read_bytes() for name in ("a", "more", "other"))
    assert first == more != other


def test_existing_files_are_kept_unless_asked(cytoprop, tmp_path):
    (tmp_path / "samples.csv").write_text("mine")
    refused = cytoprop("simulate", tmp_path, *SMALL)
    assert refused.status == 1
    assert "--overwrite" in refused.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert cytoprop("simulate", tmp_path, *SMALL, "--overwrite").status == 1
    assert (tmp_path / "samples.csv").read_text() == "mine"

    study = tmp_path / "study"
    assert [cytoprop("simulate", study, *SMALL).status for _ in range(2)] == [0, 1]
    assert cytoprop("simulate", study, *SMALL, "--targets", "4", "--overwrite").status == 0
    assert len(rows(study / "samples.csv")) == 4


def test_a_file_is_not_a_folder(cytoprop, tmp_path):
    (tmp_path / "taken").write_text("mine")
    refused = cytoprop("simulate", tmp_path / "taken")
    assert refused.status == 1
    assert "cannot be used as a folder" in refused.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--proportions", "0.5,0.5"), "2 numbers for 8 populations"),
        (("--proportions", "1,-1,1"), "negative"),
        (("--proportions", "1,nan"), "numbers separated by commas"),
        (("--proportions", "half"), "numbers separated by commas"),
        (("--drift", "nan"), "--drift"),
        (("--markers", "3"), "--kind gaussian"),
        (("--source-events", "5"), "without events"),
        (("--events", "1000000000"), "at most"),
    ],
)
def test_impossible_options_write_nothing(cytoprop, tmp_path, options, cause):
    refused = cytoprop("simulate", tmp_path / "study", *options)
    assert refused.status == 2
    assert cause in refused.err
    assert not (tmp_path / "study").exists()
