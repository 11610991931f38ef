import re

import msgspec
import numpy as np
import pytest

from cytoprop.formats.gating import REMOVED, unite
from cytoprop.formats.opening import open_sample
from cytoprop.panel.axes import parameter_reader
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from tests.builders import SPILL, write_raw
from tests.sources.gate_xml import (
    CD3,
    CD4,
    OTHER_SPILL,
    T_CELLS,
    TRUE,
    above,
    boolean,
    dimension,
    entry,
    population,
    workspace,
)

ROWS = np.arange(3000)
CLEANED = population("Good", above("Time", 9.995), T_CELLS)


@pytest.fixture
def tube(tmp_path):
    def acquired(name, values=TRUE, **keywords):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        keywords = {f"${key}": value for key, value in keywords.items()}
        return open_sample(write_raw(path, values, keywords={"$TIMESTEP": 0.01} | keywords))

    return acquired


def counted(gating, source, sample):
    tree, events = gating.drawing.tree_for(sample), choose_panel(source, PanelSettings(), gating).events(sample)
    inside = tree.membership(parameter_reader(tree, events).read())
    return {each.path[-1]: row for each, row in zip(tree.gates, inside, strict=True)}


def test_a_matrix_goes_to_its_acquisition_under_any_name_and_never_to_a_namesake(gate, tube):
    listed = entry("Tube_002.fcs", "", matrix=OTHER_SPILL, fil="Tube_002.fcs", btim="10:00:00")
    drawing = gate(workspace(entry(), listed)).drawing
    for name in ("Tube_002.fcs", "renamed.fcs"):
        its = drawing.matrix_for(tube(name, FIL="Tube_002.fcs", BTIM="10:00:00"))
        assert np.array_equal(its.matrix, OTHER_SPILL)
    assert drawing.matrix_for(tube("day2/Tube_002.fcs", TRUE * 1.1, FIL="Tube_002.fcs", BTIM="15:30:00")) is None
    assert drawing.matrix_for(tube("day3/Tube_002.fcs", TRUE * 1.1)) is None
    assert drawing.matrix_for(tube("day2/source.fcs", TRUE * 1.1, FIL="Tube_001.fcs")) is None


def test_the_drawing_names_no_one_and_survives_saving_again(gate):
    def stored(*entries):
        return msgspec.msgpack.encode(gate(workspace(*entries)).drawing, enc_hook=np.ndarray.tolist)

    others = [
        entry(f"Smith {n}.fcs", matrix=matrix, btim=f"1{n}:00:00") for n, matrix in enumerate([SPILL, OTHER_SPILL])
    ]
    first = stored(entry(), *others)
    assert not re.search(rb"(?i)smith|source\.|tube|:00:", first)
    assert (
        stored(*reversed(others), entry().replace('count="-1"', 'count="-1" expanded="0"').replace("D:/data", "E:"))
        == first
    )
    assert stored(entry(gates=T_CELLS.replace("1000", "1001")), *others) != first


def test_a_time_gate_cleans_its_own_acquisition_and_passes_all_of_another(gate, source, tube):
    own = entry("own.fcs", CLEANED.replace("9.995", "19.995"), btim="11:00:00")
    gating = gate(workspace(entry(gates=CLEANED), own))
    assert np.array_equal(gating.classes == REMOVED, ROWS < 1000)
    assert [each.name for each in gating.populations] == ["Good", "T", "CD4"]
    assert gating.class_counts.sum() == 2000
    assert np.array_equal(counted(gating, source, source)["Good"], ROWS >= 1000)
    assert np.array_equal(
        counted(gating, source, tube("own.fcs", TRUE * [1.1, 1, 1, 1, 1, 1], BTIM="11:00:00"))["Good"], ROWS >= 2000
    )
    assert np.array_equal(counted(gating, source, tube("day2/source.fcs", TRUE[::-1]))["T"], CD3[::-1])


def test_a_stretch_cut_out_by_a_boolean_gate_deep_in_the_tree(gate, source, tube):
    rest = boolean("NotNode", "Good", "T/Clog").replace(
        "</NotNode>", f"<Subpopulations>{population('CD4', above('Comp-PE-A'))}</Subpopulations></NotNode>"
    )
    gating = gate(
        workspace(entry(gates=population("T", above("Comp-FITC-A"), population("Clog", above("Time", 24.995)), rest)))
    )
    assert np.array_equal(gating.classes == REMOVED, ROWS >= 2500)
    assert gating.counts[:2].tolist() == [CD3.sum(), CD3[2500:].sum()]
    assert np.array_equal(counted(gating, source, tube("other.fcs", TRUE[::-1]))["CD4"], (CD3 & CD4)[::-1])


def test_a_time_gate_that_also_selects_cells_keeps_selecting_them(gate, source, tube):
    axes = dimension("Time", 'gating:min="9.995"') + dimension("Comp-FITC-A", 'gating:min="1000"')
    shape = f"<gating:RectangleGate>{axes}</gating:RectangleGate>"
    gating = gate(workspace(entry(gates=population("T", shape, population("CD4", above("Comp-PE-A"))))))
    assert np.array_equal(gating.classes == REMOVED, ROWS < 1000)
    assert np.array_equal(counted(gating, source, tube("other.fcs", TRUE[::-1]))["T"], CD3[::-1])


def test_another_source_keeps_the_matrix_of_its_own_workspace(gate, tube):
    second = tube("second.fcs", TRUE[::-1])
    gatings = [gate(workspace(entry())), gate(workspace(entry("second.fcs", matrix=OTHER_SPILL)), second)]
    assert np.array_equal(unite(gatings)[0].drawing.matrix_for(second).matrix, OTHER_SPILL)
