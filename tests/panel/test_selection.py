import numpy as np
import pytest

from cytoprop.formats.event_table import from_array
from cytoprop.formats.gating import from_sequence
from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from tests.builders import CHANNELS, stained, write

TRUE = stained()[:, :5]
RNG = np.random.default_rng(0)


def is_marker(name, values, labels=None, beside=TRUE):
    sample = from_array("x", [*CHANNELS[:5], name], np.column_stack([beside, values]))
    gating = None if labels is None else from_sequence(sample, labels)
    return len(choose_panel(sample, PanelSettings(), gating).markers) == 6


@pytest.mark.parametrize(
    "name", ["EventNumber0", "Event Count", "DeltaTime0", "Orig_Row_Number", "Regions0", "Sort Decision", "leiden_0.5"]
)
def test_bookkeeping_is_known_by_name(name):
    assert not is_marker(name, TRUE[:, 2])


@pytest.mark.parametrize(
    "values",
    [
        np.arange(3000) + 50_000,
        RNG.permutation(3000),
        RNG.exponential(3, 3000).cumsum(),
        RNG.integers(0, 2, 3000),
        RNG.integers(1, 40, 3000),
    ],
    ids=["counter", "shuffled counter", "clock", "decision", "cluster"],
)
def test_bookkeeping_is_known_by_its_values(values):
    assert not is_marker("P7", values)


@pytest.mark.parametrize(
    "name", ["IDO", "TIM-3", "CD45RO", "Sox2", "NOS2", "FSC Width", "SSC Count", "Cluster of diff. 4"]
)
def test_names_near_those_of_bookkeeping_are_markers(name):
    assert is_marker(name, TRUE[:, 2])


def test_sorted_whole_or_dim_values_are_markers():
    assert is_marker("Foxp3", np.sort(TRUE[:, 2].round()))
    assert is_marker("Foxp3", np.sort(RNG.normal(2000, 300, 3000)))
    assert is_marker("Foxp3", RNG.poisson(3, 3000), beside=TRUE.round())
    assert is_marker("CD69", RNG.poisson(3, 3000))
    assert is_marker("Y89Di", RNG.poisson(0.1, 3000))
    assert is_marker("P7 :: Foxp3", RNG.poisson(3, 3000))


def test_a_clean_up_channel_is_a_marker_only_if_the_labels_are_cut_on_it():
    length = RNG.poisson(20, 3000)
    cells = np.where(TRUE[:, 2] > 1000, "T", "B")
    assert is_marker("Event_length", length, np.where(length > 27, "Doublets", cells))
    assert not is_marker("Event_length", length, cells)
    assert not is_marker("Event_length", length)


def test_the_type_that_the_file_declares_comes_before_the_name(tmp_path):
    types = {"A": "Forward Scatter", "B1-A": "Raw Fluorescence", "Batch": "Unmixed Fluorescence", "D": "Time"}
    types |= {"E": "Index", "F": "Classification", "G": "Calculated"}
    keywords = {f"$P{number}TYPE": kind for number, kind in enumerate(types.values(), 1)}
    sample = open_sample(write(tmp_path / "x.fcs", np.tile(TRUE[:, 2:3], 7), list(types), keywords=keywords))
    panel = choose_panel(sample, PanelSettings())
    assert (panel.markers, panel.logarithmic.tolist()) == (("A", "Batch"), [False, True])
