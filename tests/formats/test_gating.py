from pathlib import Path

import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.event_table import from_array
from cytoprop.formats.gating import from_membership, from_sequence, unique_names, unite
from tests.builders import labels_of, members_of

GATES = [("T",), ("T", "CD4"), ("T", "CD8")]
INSIDE = np.array([[1, 1, 0], [1, 1, 1], [1, 0, 0], [0, 0, 0], [1, 0, 1], [1, 1, 0]], bool)


def nested(inside=INSIDE, gates=GATES):
    return from_membership(Path("x.wsp"), gates, np.packbits(inside, axis=1))


def flat(*labels):
    return from_sequence(from_array("x", ["CD3"], np.zeros((len(labels), 1))), labels)


def test_classes_are_membership_patterns_and_a_gate_is_the_sum_of_its_classes():
    gating = nested()
    assert gating.patterns.shape[1] == 5
    assert [(each["name"], each["parent"], each["events"]) for each in gating.record()] == [
        ("T", None, 5),
        ("CD4", "T", 3),
        ("CD8", "T", 2),
        ("Ungated", None, 1),
    ]


def test_names_take_as_much_of_their_path_as_makes_them_unique():
    gates = [("A",), ("A", "T"), ("A", "T", "x"), ("B",), ("B", "T"), ("B", "T", "x"), ("B", "y"), ("T",)]
    assert list(unique_names(gates).values()) == ["A", "A/T", "A/T/x", "B", "B/T", "B/T/x", "y", "T"]


def test_a_gate_cannot_take_the_name_of_the_ungated_events():
    assert list(unique_names([("Ungated",), ("A", "Ungated")]).values()) == ["/Ungated", "A/Ungated"]


def test_a_gate_cannot_take_the_name_of_a_missing_value():
    assert list(unique_names([("CD4",), ("CD4", "NA"), ("CD4", "CM")]).values()) == ["CD4", "CD4/NA", "CM"]


def test_united_labels_share_their_classes_and_keep_their_events():
    first, second = unite([flat("T", "B", "Nk"), flat("NK", None, "T", np.nan, "nk")])
    assert first.populations == second.populations
    assert labels_of(first) == ["T", "B", "Nk"]
    assert labels_of(second) == ["Nk", "Ungated", "T", "Ungated", "Nk"]


def test_united_trees_keep_their_events():
    first, second = unite([nested(INSIDE[:2]), nested(INSIDE[2:])])
    assert (first.gates, first.patterns.tolist()) == (second.gates, second.patterns.tolist())
    assert members_of(second)["CD8"].tolist() == INSIDE[2:, 2].tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_a_gate_that_only_one_source_has_costs_only_itself(order):
    whole, short = unite([nested(), nested(INSIDE[:, :2], GATES[:2])][::order])[::order]
    assert whole.gates == short.gates == tuple(GATES[:2])
    assert "not every source has them: 'CD8'" in whole.warnings[0]
    assert members_of(whole)["CD4"].tolist() == INSIDE[:, 1].tolist()


def test_sources_without_a_gate_in_common_are_refused():
    with pytest.raises(InputError, match="only one of them has 'B'"):
        unite([nested(), nested(INSIDE[:, :1], [("B",)])])


def test_labels_in_memory_are_counted():
    with pytest.raises(InputError, match="3 events, but 2 labels"):
        from_sequence(from_array("x", ["CD3"], np.zeros((3, 1))), ["a", "b"])


@pytest.mark.parametrize("gates", [20, 70])
def test_gates_may_overlap_in_any_number_of_ways(gates):
    inside = np.random.default_rng(0).random((20_000, gates)) < 0.5
    (gating,) = unite([nested(inside, [(str(gate),) for gate in range(gates)])])
    assert np.array_equal(gating.membership[:gates, gating.classes], inside.T)
