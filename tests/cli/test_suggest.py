import shutil
from pathlib import Path

import flowio
import numpy as np
import pytest

from cytoprop.simulation.fcs import write_fcs


@pytest.fixture
def tubes(study):
    """Three of each of two kinds of sample."""
    Path("raw").mkdir()
    for number in range(3):
        for kind, counts in (("blood", (1500, 1400, 100)), ("node", (100, 200, 2700))):
            write_fcs(Path(f"raw/{kind}{number}.fcs"), study.events(counts, number)[0], study.markers)


def kinds(finished):
    return [row["sample"].rstrip("012") for row in finished.rows]


def test_each_kind_of_sample_gets_a_source(cytoprop, tubes):
    finished = cytoprop("suggest", "raw", "-n", "2", "-j", "1")
    assert list(finished.rows[0]) == ["sample", "file", "reason"]
    assert sorted(kinds(finished)) == ["blood", "node"]
    assert all(kind in row["reason"] for kind, row in zip(kinds(finished), finished.rows, strict=True))


@pytest.mark.parametrize(("counts", "wanted"), [((1500, 1400, 100), "node"), ((100, 200, 2700), "blood")])
def test_the_next_sample_is_of_the_kind_that_the_sources_miss(cytoprop, study, tubes, counts, wanted):
    study.write("source", counts)
    assert kinds(cytoprop("suggest", "raw", "source.fcs", "-n", "1", "-j", "1", *study.gated)) == [wanted]


def test_controls_and_tiny_or_broken_files_are_passed_over(cytoprop, sample_data, tmp_path):
    shutil.copytree(sample_data / "targets", raw := tmp_path / "raw")
    fcs = flowio.FlowData(raw / "control_1.fcs")
    values, names = fcs.as_array(), (fcs.pnn_labels, fcs.pns_labels, {"SPILLOVER": fcs.text["spillover"]})
    write_fcs(raw / "tiny.fcs", values[:300], *names)
    unstained = values.copy()
    unstained[:, fcs.fluoro_indices] = np.random.default_rng(0).normal(0, 40, (len(values), len(fcs.fluoro_indices)))
    write_fcs(raw / "blank.fcs", unstained, *names)
    (raw / "broken.fcs").write_text("not FCS")
    finished = cytoprop("suggest", raw, "-n", "9", "-j", "1")
    assert {row["sample"] for row in finished.rows} == {path.stem for path in (sample_data / "targets").iterdir()}
    assert all(f"{name} is passed over" in finished.err for name in ("tiny", "blank", "broken"))
    assert "unstained" in finished.err


def test_more_suggestions_begin_with_fewer(cytoprop, tubes):
    one, four = ([row["sample"] for row in cytoprop("suggest", "raw", "-n", n, "-j", "1").rows] for n in "14")
    assert four[:1] == one and len(set(four)) == 4


def test_a_sample_in_which_a_gate_is_nearly_empty_is_passed_over(cytoprop, study, tubes):
    study.write("source", (1500, 1400, 100))
    write_fcs(Path("raw/depleted.fcs"), study.events((3, 2, 3000), 7)[0], study.markers)
    finished = cytoprop("suggest", "raw", "-n", "9", "-j", "1", *study.gated)
    assert sorted(kinds(finished)) == ["blood"] * 3 + ["node"] * 3
    assert "depleted is passed over: it has next to no events in" in finished.err
