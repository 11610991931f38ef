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
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, MARKERS, SPILL, members_of, spill_keyword, spilled, write
from tests.sources.gate_xml import (
    CD3,
    CD4,
    DR,
    OTHER_SPILL,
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
    vertices,
    workspace,
)


def test_overlapping_siblings_and_events_in_no_child(gate, source, monkeypatch):
    monkeypatch.setattr(tree, "BLOCK_ROWS", 700)
    children = population("CD4", above("Comp-PE-A")), population("DR", above("Comp-APC-A"))
    gating = gate(workspace(entry(gates=population("T", above("Comp-FITC-A"), *children))))
    assert_members(gating, T=CD3, CD4=CD3 & CD4, DR=CD3 & DR, Ungated=~CD3)
    assert [population.parent for population in gating.populations] == [None, "T", "T", None]
    assert gating.patterns.shape[1] == 5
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


def test_notes_leave_out_the_sample_s_name_which_may_be_a_patient_s(gate):
    shape = f"<gating:PolygonGate>{dimension('FSC-A')}{dimension('SSC-A')}{vertices((0, 0), (1e6, 0), (0, 1e6))}"
    gating = gate(workspace(entry("Jane Roe.fcs", gates=population("P", f"{shape}</gating:PolygonGate>"))))
    assert gating.notes
    assert "Roe" not in str((gating.notes, gating.warnings))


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
