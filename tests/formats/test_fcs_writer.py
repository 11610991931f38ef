import flowio
import numpy as np
import pytest

from cytoprop.formats.event_table import from_array
from cytoprop.formats.fcs_writer import write_labelled
from cytoprop.formats.opening import open_sample
from tests.builders import CHANNELS, MARKERS, SPILL, stained, write, write_raw

LABELS = np.arange(3000) % 5


def copied(sample, folder, labels=LABELS):
    write_labelled(folder / "copy.fcs", sample, np.array_split(labels, 3), 4)
    return flowio.FlowData(str(folder / "copy.fcs"))


def test_a_copy_has_the_values_the_matrix_and_the_labels_but_no_names_of_people(tmp_path):
    keywords = {"$P3G": 2.5, "$TIMESTEP": 0.01, "PATIENT ID": "Smith", "$FIL": "Smith.fcs", "$P5S": "γδ|TCR"}
    sample = open_sample(write_raw(tmp_path / "x.fcs", stained(), keywords=keywords))
    copy, original = copied(sample, tmp_path), flowio.FlowData(str(sample.path))
    assert np.array_equal(copy.as_array(), np.column_stack([original.as_array(), LABELS]))
    assert (copy.pnn_labels, copy.pns_labels) == ([*CHANNELS, "population"], [*MARKERS[:4], "γδ|TCR", "", ""])
    assert np.array_equal(open_sample(tmp_path / "copy.fcs").spillover.matrix, SPILL)
    assert b"Smith" not in (tmp_path / "copy.fcs").read_bytes()


def test_log_amplified_and_whole_numbers_keep_their_values(tmp_path):
    keywords = {"$DATATYPE": "I", "$P1E": "4,1", "$P1R": 1024, "$P2R": 2**32}
    data = np.array([[512, 2**31]] * 3, "<u4").tobytes()
    sample = open_sample(write(tmp_path / "x.fcs", np.zeros((3, 2)), "AB", keywords=keywords, data=data))
    assert copied(sample, tmp_path, LABELS[:3]).as_array()[2].tolist() == [100, 2**31, 2]


def test_a_table_s_own_population_column_is_replaced(tmp_path):
    values = stained()[:, 2:4]
    copy = copied(from_array("x", ["Population", "PE-A :: CD4"], values), tmp_path)
    assert copy.pnn_labels == ["PE-A", "population"]
    assert copy.as_array() == pytest.approx(np.column_stack([values[:, 1], LABELS]))


def test_too_few_labels_leave_no_file(tmp_path):
    with pytest.raises(ValueError, match="2999"):
        copied(from_array("x", CHANNELS, stained()), tmp_path, LABELS[1:])
    assert not list(tmp_path.iterdir())


def test_a_fingerprint_follows_the_events_not_their_names(tmp_path):
    values = stained()
    sample = open_sample(write(tmp_path / "x.fcs", values))
    assert sample.fingerprint == from_array("y", list("ABCDEF"), values).fingerprint
    assert sample.fingerprint != from_array("y", CHANNELS, values[::-1]).fingerprint


def test_whole_numbers_that_a_copy_must_round_are_named(tmp_path):
    values = np.array([[2**24 + 1, 2**24 + 1, np.inf]] * 3)
    with pytest.warns(UserWarning, match="seven digits of Time$"):
        copied(from_array("x", ["CD4", "Time", "CD8"], values), tmp_path, LABELS[:3])
