import re
import shutil
from contextlib import suppress

import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings, Transform
from cytoprop.sources import tree
from cytoprop.formats.gate_files.document import NAMESPACES
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, MARKERS, SPILL, members_of, spill_keyword, spilled, stained, write, write_raw

XMLNS = " ".join(f'xmlns:{prefix}="{namespace}"' for prefix, namespace in NAMESPACES.items())
TRUE = stained()
CD3, CD4, DR = (TRUE[:, 2:5] >= 1000).T
OTHER_SPILL = np.array([[1, 0.1, 0], [0.05, 1, 0.1], [0, 0, 1]])


def dimension(name, attributes=""):
    return f'<gating:dimension {attributes}><data-type:fcs-dimension data-type:name="{name}"/></gating:dimension>'


def vertices(*points):
    return "".join(
        "<gating:vertex>" + "".join(f'<gating:coordinate data-type:value="{x}"/>' for x in point) + "</gating:vertex>"
        for point in points
    )


def above(channel, bound=1000, tag="RectangleGate", attributes=""):
    return f"<gating:{tag} {attributes}>{dimension(channel, f'gating:min={str(bound)!r}')}</gating:{tag}>"


def population(name, shape, *children, count=-1):
    inner = f"<Gate>{shape}</Gate><Subpopulations>{''.join(children)}</Subpopulations>"
    return f'<Population name="{name}" count="{count}">{inner}</Population>'


def boolean(tag, name, *operands):
    dependents = "".join(f'<Dependent name="{operand}"/>' for operand in operands)
    return f'<{tag} name="{name}"><Dependents>{dependents}</Dependents></{tag}>'


def scale(kind, channel, **parameters):
    attributes = " ".join(f'transforms:{name}="{value}"' for name, value in parameters.items())
    return f'<transforms:{kind} {attributes}><data-type:parameter data-type:name="{channel}"/></transforms:{kind}>'


T_CELLS = population("T", above("Comp-FITC-A"), population("CD4", above("Comp-PE-A")))


def entry(name="source.fcs", gates=T_CELLS, events=3000, matrix=SPILL, scales="", fil=""):
    rows = "".join(
        f'<transforms:spillover data-type:parameter="{dye}">'
        + "".join(
            f'<transforms:coefficient data-type:parameter="{detector}" transforms:value="{value}"/>'
            for detector, value in zip(CHANNELS[2:5], row, strict=True)
        )
        + "</transforms:spillover>"
        for dye, row in zip(CHANNELS[2:5], matrix, strict=False)
    )
    return (
        f'<Sample><DataSet uri="file:/D:/data/{name}"/>'
        f'<transforms:spilloverMatrix prefix="Comp-" suffix="" name="edited">{rows}</transforms:spilloverMatrix>'
        f'<Transformations>{scales}</Transformations><Keywords><Keyword name="$FIL" value="{fil}"/></Keywords>'
        f'<SampleNode name="{name}" count="{events}"><Subpopulations>{gates}</Subpopulations></SampleNode></Sample>'
    )


def workspace(*entries):
    return f'<Workspace flowJoVersion="10.8.1" {XMLNS}><SampleList>{"".join(entries)}</SampleList></Workspace>'


def gatingml(*elements):
    return f"<gating:Gating-ML {XMLNS}>{''.join(elements)}</gating:Gating-ML>"


@pytest.fixture
def source(tmp_path):
    return open_sample(write_raw(tmp_path / "source.fcs", TRUE, keywords={"$FIL": "Tube_001.fcs", "$TIMESTEP": 0.01}))


@pytest.fixture
def gate(tmp_path, source):
    def read(text, sample=source):
        (tmp_path / "gates.wsp").write_text(text)
        return read_gating(tmp_path / "gates.wsp", sample)

    return read


def assert_members(gating, **expected):
    members = members_of(gating)
    for name, inside in expected.items():
        assert np.array_equal(members[name], inside), name


def test_overlapping_siblings_and_events_in_no_child(gate, source, monkeypatch):
    monkeypatch.setattr(tree, "BLOCK_ROWS", 700)
    children = population("CD4", above("Comp-PE-A")), population("DR", above("Comp-APC-A"))
    gating = gate(workspace(entry(gates=population("T", above("Comp-FITC-A"), *children))))
    assert_members(gating, T=CD3, CD4=CD3 & CD4, DR=CD3 & DR, Ungated=~CD3)
    assert [population.parent for population in gating.populations] == [None, "T", "T", None]
    assert len(gating.class_keys) == 5
    assert gating.markers == CHANNELS[2:5]


def test_boolean_inverted_curly_uncompensated_and_time_gates(gate, source):
    gates = [
        population("a/b", above("Comp-FITC-A")),
        boolean("AndNode", "both", "a/b", "curly"),
        boolean("OrNode", "either", "a/b", "curly"),
        boolean("NotNode", "neither", "either"),
        population("curly", above("Comp-PE-A", tag="CurlyQuad")),
        population("outside", above("Comp-APC-A", attributes='eventsInside="0"')),
        population("raw", above("PE-A")),
        population("late", above("Time", 9.995)),
        population("nothing", above("FSC-A", 1e9), population("less", above("SSC-A"))),
    ]
    gating = gate(workspace(entry(gates="".join(gates))))
    assert_members(gating, both=CD3 & CD4, either=CD3 | CD4, neither=~(CD3 | CD4), outside=~DR, less=CD3 & ~CD3)
    assert_members(gating, raw=spilled(TRUE)[:, 3] >= 1000, late=np.arange(3000) >= 1000)
    assert "Time" not in choose_panel(source, PanelSettings(), gating).markers


def test_a_polygon_s_edges_are_straight_on_the_scale_of_its_axes(gate):
    axes = dimension("Comp-FITC-A") + dimension("Comp-PE-A")
    shape = f"<gating:PolygonGate>{axes}{vertices((10, 1e6), (1e6, 10), (1e6, 1e6))}</gating:PolygonGate>"
    scales = scale("log", "Comp-FITC-A", offset=1, decades=6) + scale("log", "PE-A", offset=1, decades=6)
    gating = gate(workspace(entry(gates=population("P", shape), scales=scales + scale("unheard-of", "APC-A"))))
    assert_members(gating, P=np.maximum(TRUE[:, 2:4], 1).prod(axis=1) > 1e7)


def test_an_ellipse_is_placed_on_the_display_s_grid(gate):
    foci, edge = vertices((96, 128), (160, 128)), vertices((88, 128), (168, 128), (128, 104), (128, 152))
    axes = dimension("FSC-A") + dimension("SSC-A")
    outline = f"<gating:foci>{foci}</gating:foci><gating:edge>{edge}</gating:edge>"
    shape = f"<gating:EllipsoidGate>{axes}{outline}</gating:EllipsoidGate>"
    scales = "".join(scale("linear", name, minRange=16_000, maxRange=144_000) for name in CHANNELS[:2])
    members = members_of(gate(workspace(entry(gates=population("E", shape), scales=scales))))["E"]
    expected = (((TRUE[:, :2] - 80_000) / [20_000, 12_000]) ** 2).sum(axis=1) < 1
    assert (members != expected).sum() <= 3 < expected.sum()


BROKEN = entry("other.fcs", population("x", "<gating:Spiral/>"), 77, np.zeros((3, 3)), scale("miltenyi", "PE-A"))


@pytest.mark.parametrize(
    "entries",
    [
        [entry("a.fcs", ""), entry("SOURCE"), BROKEN],
        [entry("a.fcs", ""), entry("b.fcs", fil="Tube_001.fcs")],
        [entry("a.fcs", "", events=2999), entry("b.fcs")],
        [entry(gates="", events=50), entry()],
        [entry("a.fcs", "", fil="Tube_001.fcs"), entry(fil="Tube_001.fcs")],
    ],
    ids=["file name", "$FIL", "event count", "name and count", "name and $FIL"],
)
def test_the_source_is_found_among_other_samples(gate, entries):
    assert_members(gate(workspace(*entries)), T=CD3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (workspace(entry("a.fcs", events=5)), "has no sample with the name.*3,000.*'a.fcs'"),
        (workspace(entry("a.fcs"), entry("b.fcs")), "2 of its samples could be"),
        (workspace(entry(gates=population("T", above("Comp-FITC-A"), count=9000), events=9999)), "9,999 events"),
        (workspace(entry("a.fcs", population("T", above("Comp-FITC-A"), count=5))), "another frequency of 'T'"),
        (workspace(entry(gates="")), "has 0 gates"),
        (workspace(entry(gates=T_CELLS * 2)), "'T' shares its name"),
        (workspace(entry(gates=population("U", above("UMAP1")))), "drawn on 'UMAP1'"),
        (workspace(entry(gates=population("S", above("PE-A", tag="Spiral")))), "'S' is a Spiral"),
        (workspace(entry(matrix=np.zeros((3, 3)))), "matrix of 'source.fcs' is damaged"),
        (workspace(entry()).replace("10.8.1", "7.6.5"), "FlowJo 10 or later"),
        (workspace(entry())[:-30], "not well-formed"),
        ("<html/>", "neither a FlowJo workspace nor Gating-ML"),
        (gatingml(above("PE-A", attributes='gating:id="a" gating:parent_id="a"')), "nested"),
    ],
    ids=lambda value: "" if value.startswith("<") else value,
)
def test_unusable_gates_name_their_fault(gate, text, message):
    with pytest.raises(InputError, match=rf"gates\.wsp: .*{message}"):
        gate(text)


def test_entities_are_neither_expanded_nor_fetched(gate, tmp_path):
    (tmp_path / "private.txt").write_text("private text")
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (laughs, f'<!ENTITY e9 SYSTEM "{(tmp_path / "private.txt").as_uri()}">'):
        with pytest.raises(InputError, match=r"(?i)entit") as refusal:
            gate(f"<!DOCTYPE Workspace [{entities}]>" + workspace(entry(gates=T_CELLS + "&e9;")))
        assert "private text" not in str(refusal.value)


@pytest.mark.parametrize(("surplus", "warned"), [(4, False), (60, True)])
def test_both_counts_are_recorded_and_only_a_real_difference_warns(gate, surplus, warned):
    gating = gate(workspace(entry(gates=population("T", above("Comp-FITC-A"), count=CD3.sum() + surplus))))
    assert gating.record()[0] == {
        "name": "T",
        "parent": None,
        "events": CD3.sum(),
        "flowjo_events": CD3.sum() + surplus,
    }
    assert bool(gating.warnings) == warned


def test_targets_get_the_workspace_s_matrix_unless_they_were_acquired_otherwise(gate, tmp_path):
    def acquired(name, true_matrix, keyword_matrix):
        keywords = spill_keyword(keyword_matrix)
        return open_sample(write(tmp_path / name, spilled(TRUE, true_matrix), CHANNELS, MARKERS, keywords=keywords))

    third = (SPILL + OTHER_SPILL) / 2
    source = acquired("source.fcs", SPILL, OTHER_SPILL)
    gating = gate(workspace(entry(), entry("listed.fcs", matrix=third)), source)
    panel = choose_panel(source, PanelSettings(transform=Transform.NONE), gating)
    for target in (
        source,
        acquired("alike.fcs", SPILL, OTHER_SPILL),
        acquired("listed.fcs", third, OTHER_SPILL),
        acquired("another day.fcs", third, third),
        acquired("exported compensated.fcs", np.eye(3), np.eye(3)),
    ):
        assert np.allclose(panel.events(target).linear()[:, 2:4], TRUE[:, 2:4], atol=0.05), target.path.name


def test_a_spectral_matrix_is_unmixed_by_least_squares(gate, source):
    unmixed = np.linalg.lstsq(SPILL[:2].T, spilled(TRUE)[:, 2:5].T)[0]
    assert_members(gate(workspace(entry(matrix=SPILL[:2]))), CD4=(unmixed >= 1000).all(axis=0))


def test_standard_gatingml_with_a_matrix_a_transform_a_ratio_and_a_boolean(gate):
    def names(tag, *channels):
        listed = "".join(f'<data-type:fcs-dimension data-type:name="{name}"/>' for name in channels)
        return f"<transforms:{tag}>{listed}</transforms:{tag.split()[0]}>"

    def rectangle(attributes, inner):
        return f"<gating:RectangleGate {attributes}>{inner}</gating:RectangleGate>"

    spectra = "".join(
        "<transforms:spectrum>"
        + "".join(f'<transforms:coefficient transforms:value="{x}"/>' for x in row)
        + "</transforms:spectrum>"
        for row in SPILL
    )
    ratio = names('fratio transforms:A="1" transforms:B="0" transforms:C="0"', "FSC-A", "SSC-A")
    text = gatingml(
        f'<transforms:spectrumMatrix transforms:id="M">{names("fluorochromes", "F", "P", "A")}'
        f"{names('detectors', *CHANNELS[2:5])}{spectra}</transforms:spectrumMatrix>",
        '<transforms:transformation transforms:id="L"><transforms:flin transforms:T="2000" transforms:A="0"/>'
        f'</transforms:transformation><transforms:transformation transforms:id="R">{ratio}</transforms:transformation>',
        rectangle(
            'gating:id="g2" gating:parent_id="T"',
            "<data-type:custom_info><name>CD4</name></data-type:custom_info>"
            + dimension("P", 'gating:compensation-ref="M" gating:transformation-ref="L" gating:min="0.5"'),
        ),
        rectangle('gating:id="T"', dimension("FITC-A", 'gating:compensation-ref="FCS" gating:min="1000"')),
        rectangle(
            'gating:id="long"',
            '<gating:dimension gating:compensation-ref="uncompensated" gating:min="1">'
            '<data-type:new-dimension data-type:transformation-ref="R"/></gating:dimension>',
        ),
        '<gating:BooleanGate gating:id="rest"><gating:and><gating:gateReference gating:ref="T"/>'
        '<gating:gateReference gating:ref="g2" gating:use-as-complement="true"/></gating:and></gating:BooleanGate>',
    )
    assert_members(gate(text), T=CD3, CD4=CD3 & CD4, rest=CD3 & ~CD4, long=TRUE[:, 0] >= TRUE[:, 1])


def test_gatingml_may_use_the_default_namespace(gate):
    inner = dimension("FITC-A", 'gating:compensation-ref="FCS" gating:min="1000"')
    text = gatingml(f'<gating:RectangleGate gating:id="T">{inner}</gating:RectangleGate>')
    unprefixed = re.sub(r"(</?)gating:", r"\1", text).replace(" ", f' xmlns="{NAMESPACES["gating"]}" ', 1)
    assert_members(gate(unprefixed), T=CD3)


def test_damaged_workspaces_are_read_or_refused(gate):
    rng = np.random.default_rng(0)
    scales = scale("biex", "Comp-PE-A", length=512, maxRange=262144, neg=0, width=-100, pos=4.42)
    sound = workspace(entry(gates=T_CELLS + boolean("NotNode", "N", "T/CD4"), scales=scales))
    attributes = [match.span() for match in re.finditer(r' (?!xmlns)[\w:-]+="[^"]*"', sound)]
    read = 0
    for start, end in attributes:
        name = sound[start:end].partition("=")[0]
        for changed in ("", f'{name}="{rng.choice(["", "x", "-1", "nan", "1e400"])}"'):
            with suppress(InputError):
                read += len(gate(sound[:start] + changed + sound[end:]).classes) == 3000
    assert 0 < read < 2 * len(attributes)


def test_the_public_workspace_agrees_with_flowjo_under_another_file_name(shared, tmp_path):
    sample = open_sample(shutil.copy(shared / "fcs" / "bd_lsr2_flowsom_68983.fcs", tmp_path / "renamed.fcs"))
    gating = read_gating(shared / "workspaces" / "flowsom_68983.wsp", sample)
    assert len(gating.gates) == 15
    assert gating.counts[:15].tolist() == list(gating.recorded_counts)
    assert not gating.warnings


def test_flowjo_s_gatingml_export_finds_the_events_of_the_published_labels(shared):
    sample = open_sample(shared / "fcs" / "bd_lsr2_flowsom_68983.fcs")
    gating = read_gating(shared / "workspaces" / "flowsom_68983_flowjo_gatingml.xml", sample)
    drawn = members_of(gating)
    labelled = members_of(read_gating(shared / "workspaces" / "flowsom_68983_labels.csv", sample))
    for identifier, name in [("ID52300206", "B cells"), ("ID1229333490", "NK cells"), ("ID188379411", "gd T cells")]:
        assert (drawn[identifier] != labelled[name]).mean() < 0.002
    assert "approximate" in gating.warnings[0]


def test_the_public_quadrants_equal_a_direct_evaluation(shared):
    sample = open_sample(shared / "fcs" / "bd_facscalibur_gatingml.fcs")
    fl2, fl4 = sample.read([3, 6]).T
    right, top = fl2 >= 12.14748, fl4 >= 14.22417
    expected = {
        "FL2P-FL4P": right & top,
        "FL2N-FL4P": ~right & top,
        "FL2N-FL4N": ~right & ~top,
        "FL2P-FL4N": right & ~top,
    }
    gating = read_gating(shared / "workspaces" / "gatingml_quadrant_plus_rect.xml", sample)
    assert_members(gating, **expected, ParRectangle1=right & top & (fl2 < 14.5) & (fl4 < 16))
