import re
import warnings
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from lxml import etree

from cytoprop.errors import InputError
from cytoprop.formats.gate_files.gatingml_writer import write_gatingml
from cytoprop.formats.gate_files.workspace_writer import write_workspace
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample_gates import GatedFile, SampleGates
from cytoprop.gates.axis import Axis, Parameter, Ratio
from cytoprop.gates.scales import Arcsinh, Biex, Linear, Log, Logicle
from cytoprop.gates.shapes import Boolean, Ellipse, Polygon, Rectangle
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.panel.axes import parameter_reader
from cytoprop.panel.gate_export import gates_of_tree, sample_gates
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, MARKERS, spill_keyword, spilled, write, write_raw
from tests.sources.gate_xml import TRUE

SCALES = (
    Linear(0, 90_000),
    Linear(0, 131_072),
    Biex(262_144, -100),
    Log(10, 4),
    Logicle(262_144, 1, 4.5),
    Linear(0, 30),
)
FSC, SSC, CD3, CD4, DR, TIME = (Axis(place, scale, 0.0, 1.0) for place, scale in enumerate(SCALES))
PARAMETERS = tuple(
    Parameter(name, marker or None, time=name == "Time", with_gain=True)
    for name, marker in zip(CHANNELS, MARKERS, strict=True)
)
CELLS = ("Good", "Cells")
TREE = GateTree(
    PARAMETERS,
    (
        Gate(("Good",), Rectangle(((1.005, None),)), (TIME,)),
        Gate(CELLS, Polygon(((6e4, 6e4), (9e4, 6.5e4), (9e4, 1e5), (6.5e4, 9.5e4)), 256), (FSC, SSC)),
        Gate((*CELLS, "T <&>"), Polygon(((900, 1), (6e4, 1), (6e4, 9e3), (2e3, 4e3)), 256), (CD3, CD4)),
        Gate((*CELLS, "DR-"), Rectangle(((1000.0, None),)), (DR,), inverted=True),
        Gate((*CELLS, "DR-", "Round"), Ellipse((0.8, 0.6), ((0.01, 0.002), (0.002, 0.004))), (FSC, SSC)),
        Gate((*CELLS, "Bright"), Ellipse((0.65, 0.65), ((0.003, 0), (0, 0.003))), (CD3, DR)),
        Gate((*CELLS, "Either"), Boolean("or", (((*CELLS, "DR-"), False), ((*CELLS, "Bright"), False)))),
        Gate((*CELLS, "Not T"), Boolean("not", (((*CELLS, "T <&>"), False),))),
    ),
)


def gated(sample, tree=TREE, unstable=(), source=None):
    """Moved, counted, and through JSON as a result folder keeps it."""
    events = replace(choose_panel(source or sample, PanelSettings()).events(sample), unstable=unstable)
    for plot in tree.plots:
        tree = tree if plot.time else tree.moved(plot, [lambda places: 1.02 * places - 0.007] * len(plot.axes))
    reader = parameter_reader(tree, events)
    counts = sum(tree.membership(reader.read(rows)).sum(axis=1) for rows in events.blocks())
    gates = msgspec.json.decode(msgspec.json.encode(sample_gates(tree, events, counts)), type=SampleGates)
    return GatedFile(f"{sample.path.parent.name}_{sample.path.stem}", sample.path, gates)


def written(folder, *files):
    write_workspace(folder / "out.wsp", files)
    write_gatingml(folder / "out.xml", files[0].gates)
    return folder / "out.wsp", folder / "out.xml"


def assert_reads_back(path, file):
    gating = read_gating(path, open_sample(file.file))
    assert gating.gates == tuple(gate.path for gate in file.gates.tree.gates)
    assert gating.counts[: len(gating.gates)].tolist() == list(file.gates.counts)
    assert not gating.warnings


UNSTABLE = [(), ((200, 700),), ((0, 150), (1001, 1500), (2800, 3000))]


@pytest.mark.parametrize("unstable", UNSTABLE, ids=len)
def test_written_gates_read_back_to_the_same_populations_and_counts(tmp_path, unstable):
    values = np.column_stack([TRUE[:, :5], np.arange(3000) // 7 * 7])
    sample = open_sample(write_raw(tmp_path / "a.fcs", values, keywords={"$TIMESTEP": 0.01, "$P3G": 2}))
    file = gated(sample, unstable=unstable)
    assert min(file.gates.counts) > 20
    for path in written(tmp_path, file):
        assert_reads_back(path, file)


def counts_by_flowkit(path, fcs):
    flowkit = pytest.importorskip("flowkit")
    with warnings.catch_warnings(action="ignore"):
        sample = flowkit.Sample(str(fcs), sample_id=fcs.name, use_flowjo_labels=path.suffix == ".wsp")
        if path.suffix == ".xml":
            report = flowkit.parse_gating_xml(str(path)).gate_sample(sample).report
        else:
            workspace = flowkit.Workspace(str(path), fcs_samples=[sample])
            workspace.analyze_samples(sample_id=fcs.name, use_mp=False)
            report = workspace.get_gating_results(fcs.name).report
    return zip(report["gate_name"], report["count"], strict=True)


def counts_by_openreadout(path, fcs):
    option = {"workspace" if path.suffix == ".wsp" else "gatingml": str(path)}
    found = pytest.importorskip("openreadout").analyze(str(fcs), "gate", **option)["populations"]
    return [(each.get("gate_id") or each["name"], each["count"]) for each in found]


def assert_agrees(reader, path, file):
    theirs = sorted(count for name, count in reader(path, file.file) if not re.search("cytoprop|_inside", name))
    assert theirs == pytest.approx(sorted(file.gates.counts), abs=0.005 * file.gates.acquisition.events)


@pytest.mark.parametrize("reader", [counts_by_flowkit, counts_by_openreadout])
@pytest.mark.parametrize("unstable", UNSTABLE, ids=len)
def test_other_programs_count_nearly_the_same(tmp_path, source, reader, unstable):
    file = gated(source, unstable=unstable)
    for path in written(tmp_path, file):
        assert_agrees(reader, path, file)


@pytest.mark.parametrize("reader", [counts_by_flowkit, counts_by_openreadout])
@pytest.mark.parametrize("study", ["seb-wsp", "tissues-wsp"])
def test_other_programs_agree_on_the_public_studies(tmp_path, shared, study, reader):
    sample = open_sample(min((shared / "flowjo" / study).glob("*.fcs")))
    file = gated(sample, read_gating(sample.path.with_name("workspace.wsp"), sample).drawing.tree)
    for path in written(tmp_path, file):
        assert_reads_back(path, file)
        assert_agrees(reader, path, file)


def test_a_workspace_serves_each_of_its_samples_under_their_own_detectors(tmp_path, source):
    (tmp_path / "day 2").mkdir()
    names = ("FSC-A", "SSC-A", "B 530/30-A", "YG-A", "R-A")
    keywords = spill_keyword(names=names[2:]) | {"$SRC": "Jane Smith", "$FIL": "Jane Smith.fcs"}
    other = write(tmp_path / "day 2" / "source.fcs", spilled(TRUE[::-1])[:, :5], names, MARKERS[:5], keywords=keywords)
    files = [gated(source, unstable=UNSTABLE[1]), gated(open_sample(other), TREE.without_time(), source=source)]
    path, _ = written(tmp_path, files[0], replace(files[1], groups=["To check"]))
    for file in files:
        assert_reads_back(path, file)
    text = path.read_text()
    assert '"Comp-B 530_30-A"' in text
    assert re.search(r'uri="file:/[^/].*/day%202/source.fcs"', text)
    assert re.findall(r'sampleID="(\d)"', re.search('(?s)<Group name="To check".*?</Group>', text)[0]) == ["2"]
    assert "Smith" not in text


def test_an_edit_to_a_written_gate_counts(tmp_path, source):
    file = gated(source, unstable=UNSTABLE[1])
    (dull,) = (gate.shape.sides[0][0] for gate in file.gates.tree.gates if gate.inverted)
    for path in written(tmp_path, file):
        text = path.read_text().replace(f'min="{dull}"', 'min="1e5"')
        path.write_text(re.sub(r'max="6\.99\d*"', 'max="9.995"', text))
        good, cells, _, dim = read_gating(path, source).counts[:4]
        assert good == 3000 - 101 - 800
        assert dim == cells


def test_gates_from_gatingml_keep_their_counts_in_a_workspace(tmp_path):
    sample = open_sample(write_raw(tmp_path / "a.fcs", TRUE, keywords={"$P3G": 4}))
    x, y, other = Axis(0, Arcsinh(1e4, 2)), Axis(1, Linear(0, 4096)), Axis(0, Linear(0, 1024))
    gates = (
        Gate(("P",), Polygon(((200, -900), (9e3, -900), (9e3, 2e4))), (x, y)),
        Gate(("E",), Ellipse((2, 0.4), ((0.5, 0), (0, 0.3))), (other, y)),
        Gate(("R",), Rectangle(((2000.0, 3000.0),)), (other,)),
    )
    file = GatedFile("a", sample.path, gates_of_tree(GateTree((Parameter("FITC-A"), Parameter("PE-A")), gates), sample))
    assert min(file.gates.counts) > 100
    for path in written(tmp_path, file):
        assert_reads_back(path, file)


def test_a_ratio_goes_to_gatingml_but_not_to_flowjo(tmp_path, source):
    gate = Gate(("Long",), Rectangle(((1.0, None),)), (Axis(0, Linear(0, 4), ratio=Ratio(1)),))
    file = GatedFile("a", source.path, gates_of_tree(GateTree(PARAMETERS[:2], (gate,)), source))
    assert file.gates.counts == ((TRUE[:, 0] >= TRUE[:, 1]).sum(),)
    write_gatingml(tmp_path / "a.xml", file.gates)
    assert_reads_back(tmp_path / "a.xml", file)
    with pytest.raises(InputError, match="FlowJo has no gate like 'Long'"):
        write_workspace(tmp_path / "a.wsp", [file])


def test_a_sample_s_own_name_is_its_annotation(tmp_path, source):
    gate = Gate(("Bright",), Rectangle(((1.0, None),)), (Axis(0, Linear(0, 4)),))
    gates = gates_of_tree(GateTree(PARAMETERS[:1], (gate,)), source)
    write_workspace(tmp_path / "a.wsp", [GatedFile("P1 <before>\0", source.path, gates)])
    assert 'annotation="P1 &lt;before&gt;\ufffd"' in (tmp_path / "a.wsp").read_text("utf-8")


def test_damaged_gate_files_are_read_or_refused(tmp_path):
    rng = np.random.default_rng(0)
    sample = open_sample(write_raw(tmp_path / "a.fcs", TRUE[::10], keywords={"$TIMESTEP": 0.01}))
    for path in written(tmp_path, gated(sample, unstable=((20, 50), (90, 99)))):
        sound, read = path.read_text(), 0
        spans = [match.span(1) for match in re.finditer(r' (?!xmlns)[\w:-]+="([^"]*)"', sound)]
        for start, end in rng.permutation(spans)[:80]:
            path.write_text(sound[:start] + rng.choice(["", "x", "-1", "0", "nan", "1e90", "1e-300"]) + sound[end:])
            with suppress(InputError):
                read += len(read_gating(path, sample).classes) == 300
        assert read > 40


def test_what_other_programs_need_is_written(tmp_path):
    keywords = {"$TIMESTEP": 0.01, "$BTIM": "10:00:01", "$ETIM": "Jane Smith"}
    sample = open_sample(write_raw(tmp_path / "a.fcs", TRUE, keywords=keywords))
    under = [Gate((*CELLS, name, "Large"), Rectangle(((8e4, None),)), (FSC,)) for name in ("Either", "Not T")]
    file = gated(sample, GateTree(PARAMETERS, (*TREE.gates, *under)))
    workspace, gatingml = map(etree.parse, written(tmp_path, file))
    kept = {each.get("name"): each.get("value") for each in workspace.iter("Keyword")}
    assert (kept["$BTIM"], kept["$P1E"], "$ETIM" in kept) == ("10:00:01", "0,0", False)
    own, operands = (workspace.xpath(f"//*[@name='{name}']/Gate/*")[0] for name in ("Not T", "T <&>"))
    assert [each.attrib for each in own.iter()] == [each.attrib for each in operands.iter()]
    identifiers = workspace.xpath("//Gate/@*[local-name()='id']")
    assert len(identifiers) == len({*identifiers, *workspace.xpath("//Gate/@*[local-name()='parent_id']")})
    dyes = gatingml.xpath("//*[local-name()='fluorochromes']/*/@*")
    compensated = gatingml.xpath("//*[@*[local-name()='compensation-ref']='Matrix']/*/@*")
    assert {*compensated} == {*dyes}


def test_namesakes_are_told_apart_by_their_folders(tmp_path, source):
    files = [GatedFile("A1", tmp_path / folder / "A1.fcs") for folder in ("CMV", "DMSO")]
    write_workspace(tmp_path / "a.wsp", [*files, GatedFile("B1", tmp_path / "B1.fcs")])
    assert etree.parse(tmp_path / "a.wsp").xpath("//SampleNode/@name") == ["CMV_A1.fcs", "DMSO_A1.fcs", "B1.fcs"]
