import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.opening import open_sample
from cytoprop.panel.axes import parameter_reader
from cytoprop.panel.gate_export import sample_gates
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.sources.reading import read_gating
from cytoprop.workflows.sources import GatedSample
from tests.builders import CHANNELS, MARKERS, write, write_raw
from tests.sources.gate_xml import (
    CD3,
    CD4,
    T_CELLS,
    TRUE,
    above,
    assert_members,
    boolean,
    dimension,
    entry,
    gatingml,
    population,
    scale,
    workspace,
)
from tests.sources.test_flowjo_rules import between, rectangle


def counted(drawing, source, sample):
    tree, events = drawing.tree_for(sample), choose_panel(source, PanelSettings()).events(sample)
    return dict(zip(tree.places, tree.membership(parameter_reader(tree, events).read()).sum(axis=1), strict=True))


def window(name, low, high, *children):
    return population(name, rectangle(between("Time", low, high)), *children)


@pytest.fixture
def other(tmp_path):
    values = np.column_stack([TRUE[::-1, :5], TRUE[:, 5]])
    return open_sample(write_raw(tmp_path / "other.fcs", values, keywords={"$TIMESTEP": 0.01}))


@pytest.mark.parametrize("children", [(T_CELLS,), ()])
def test_time_gates_side_by_side_are_windows_for_every_sample(tmp_path, gate, source, other, children):
    gating = gate(
        workspace(entry(gates=window("Before", 0, 9.995, *children) + window("After", 14.995, 99, *children)))
    )
    counts = counted(gating.drawing, source, other)
    assert (counts["Before",], counts["After",], gating.class_counts.sum()) == (1000, 1500, 3000)
    clockless = open_sample(write(tmp_path / "no.fcs", TRUE[:, :5], CHANNELS[:5], MARKERS[:5]))
    with pytest.raises(InputError, match="no time channel, which the window 'Before' needs"):
        counted(gating.drawing, source, clockless)


def test_time_gates_that_mark_or_join_good_stretches_are_no_windows(gate, source, other):
    marked = window("Good", 0, 20, T_CELLS) + window("Clog", 20, 99)
    joined = window("A", 0, 10) + window("B", 20, 99) + boolean("OrNode", "Good", "A", "B")
    for gates in (marked, joined):
        assert counted(gate(workspace(entry(gates=gates))).drawing, source, other)["Good",] == 3000


@pytest.mark.parametrize("plugin", ["flowClean", "FlowAI", "PeacoQC_1", "flowCut"])
def test_a_cleaning_plugin_s_gate_passes_every_event(gate, plugin):
    cells = population("T", above("Comp-FITC-A"), count=CD3[:2700].sum())
    gates = population("Kept", above(plugin), cells, count=2700) + population("Bad", above(plugin), cells)
    gating = gate(workspace(entry(gates=gates + population("Island", above("tSNE_1"), cells))))
    assert (gating.gates, gating.drawing.misread) == ((("Kept",), ("Kept", "T")), ())
    assert_members(gating, T=CD3)


def test_curly_quadrants_bend_by_a_parabola_and_leave_no_gap(gate):
    corners = {f"{x}{y}": (x, y) for x in ("min", "max") for y in ("min", "max")}
    gates = "".join(
        population(
            name,
            "<gating:CurlyQuad>"
            + dimension("FSC-A", f'gating:{x}="70000"')
            + dimension("SSC-A", f'gating:{y}="72000"')
            + "</gating:CurlyQuad>",
        )
        for name, (x, y) in corners.items()
    )
    scales = "".join(scale("linear", name, minRange=60_000, maxRange=100_000) for name in CHANNELS[:2])
    counts = gate(workspace(entry(gates=gates, scales=scales))).counts
    x, y = (TRUE[:, :2].clip(60_000, 100_000) - [70_000, 72_000]).T * 255 / 40_000
    curly = np.count_nonzero((x > 0.001 * y**2) & (y > 0.001 * x**2))
    assert counts[0] == pytest.approx(curly, abs=3)
    assert curly < np.count_nonzero((x > 0) & (y > 0)) - 50
    assert counts[:4].sum() == pytest.approx(3000, abs=3)


def test_a_gate_far_from_flowjo_s_count_is_misread_with_all_that_depends_on_it(gate):
    def misread(count):
        cells = population("T", above("Comp-FITC-A"), population("CD4", above("Comp-PE-A")), count=count)
        gates = cells + population("B", above("Comp-PE-A"), count=CD4.sum()) + boolean("NotNode", "Not T", "T")
        return gate(workspace(entry(gates=gates))).drawing.misread

    assert misread(CD3.sum() + 10) == ()
    assert misread(CD3.sum() + 100) == (("T",), ("T", "CD4"), ("Not T",))


def test_markers_typed_in_flowjo_name_the_channels_that_the_files_do_not(tmp_path, source):
    typed = {"$P1N": "Comp-FITC-A", "$P1S": "CD3", "$P2N": "PE-A", "$P2S": "typed"}
    keywords = "".join(f'<Keyword name="{name}" value="{value}"/>' for name, value in typed.items())
    (tmp_path / "gates.wsp").write_text(workspace(entry("a.fcs")).replace("<Keywords>", "<Keywords>" + keywords))
    path = write_raw(tmp_path / "a.fcs", TRUE, markers=("", "", "", "CD4", "", ""))
    gated = GatedSample.open(path, tmp_path / "gates.wsp", None)
    assert [channel.marker for channel in gated.sample.channels[2:5]] == ["CD3", "CD4", None]
    events = choose_panel(gated.sample, PanelSettings()).events(open_sample(path))
    assert sample_gates(gated.gating.drawing.tree, events, gated.gating.counts).channels[2].marker == "CD3"
    named = open_sample(write_raw(tmp_path / "b.fcs", TRUE, markers=("", "", "Lineage", "CD4", "", "")))
    assert choose_panel(gated.sample, PanelSettings()).events(named).columns == events.columns
    assert choose_panel(named, PanelSettings()).events(gated.sample).columns == events.columns


@pytest.mark.parametrize("copy", ["", T_CELLS])
def test_a_file_may_be_loaded_twice(gate, copy):
    for entries in ([entry(gates=copy), entry()], [entry(), entry(gates=copy)]):
        assert_members(gate(workspace(*entries)), CD4=CD3 & CD4)
    for other in (entry(gates="").replace("D:/data", "E:/old"), entry(gates="").replace('name="source', 'name="copy')):
        assert_members(gate(workspace(other, entry())), CD4=CD3 & CD4)
    with pytest.raises(InputError, match="2 of its samples could be"):
        gate(workspace(entry(), entry(gates=T_CELLS.replace("1000", "900"))))


@pytest.mark.parametrize("host", ["flowcyt.sourceforge.net", "www.isac-net.org"])
def test_a_workspace_of_flowjo_10_0_is_read(gate, host):
    text = workspace(entry(scales=scale("linear", "FSC-A", maxRange=1e5))).replace("10.8.1", "10.0.6")
    text = text.replace("www.isac-net.org/std/Gating-ML/v2.0", f"{host}/std/Gating-ML/v1.5")
    assert_members(gate(text.replace("fcs-dimension", "parameter")), CD4=CD3 & CD4)


def test_too_many_gates_are_refused_before_any_is_read(tmp_path, source, gate, monkeypatch):
    monkeypatch.setattr("cytoprop.formats.gate_files.building.TreeBuilder.add", None)
    side = dimension("FSC-A", 'gating:min="1" gating:compensation-ref="FCS"')
    gates = (f'<gating:RectangleGate gating:id="g{at}">{side}</gating:RectangleGate>' for at in range(1001))
    (tmp_path / "gates.xml").write_text(gatingml(*gates))
    with pytest.raises(InputError, match="has 1,001 gates"):
        read_gating(tmp_path / "gates.xml", source)
    with pytest.raises(InputError, match="has 1,001 gates"):
        gate(workspace(entry(gates="".join(population(at, above("FSC-A")) for at in range(1001)))))
