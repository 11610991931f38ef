import re
import warnings

import numpy as np
import pytest

from cytoprop.formats.gate_files.document import NAMESPACES
from cytoprop.formats.opening import open_sample
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, SPILL, members_of, write
from tests.sources.gate_xml import (
    CD3,
    CD4,
    DR,
    TRUE,
    assert_members,
    dimension,
    gatingml,
    vertices,
)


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


def axis(name, transform="", limits="", compensation="uncompensated"):
    reference = f'gating:transformation-ref="{transform}"' * bool(transform)
    return dimension(name, f'gating:compensation-ref="{compensation}" {reference} {limits}')


def element(tag, identifier, *inner):
    return f'<gating:{tag} gating:id="{identifier}">{"".join(inner)}</gating:{tag}>'


def transformation(kind, bounds="", **values):
    attributes = " ".join(f'transforms:{name}="{value}"' for name, value in values.items())
    inner = f"<transforms:{kind} {attributes}/>"
    return f'<transforms:transformation transforms:id="{kind}" {bounds}>{inner}</transforms:transformation>'


def test_every_shape_on_every_scale_agrees_with_flowkit(gate, source, tmp_path):
    flowkit = pytest.importorskip("flowkit")
    scales = {
        "flin": {"T": 20_000, "A": 500},
        "flog": {"T": 262_144, "M": 5},
        "fasinh": {"T": 262_144, "M": 4, "A": 1},
        "logicle": {"T": 262_144, "W": 0.8, "M": 4.5, "A": 0},
        "hyperlog": {"T": 262_144, "W": 1, "M": 4.5, "A": 0.3},
    }
    mean = vertices((0.6, 0.5)).replace("vertex", "mean")
    rows = vertices((0.04, 0.01), (0.01, 0.09)).replace("vertex", "row").replace("coordinate", "entry")
    spread = f'<gating:covarianceMatrix>{rows}</gating:covarianceMatrix><gating:distanceSquare data-type:value="2"/>'
    elements = []
    for kind, values in scales.items():
        axes = axis("FITC-A", kind) + axis("PE-A", kind)
        elements += [
            transformation(kind, **values),
            element("RectangleGate", f"R{kind}", axis("PE-A", kind, 'gating:max="0.6"')),
            element("PolygonGate", f"P{kind}", axes, vertices((0.1, 0), (0.9, 0.2), (0.5, 0.45), (0.8, 0.9), (0, 0.7))),
            element("EllipsoidGate", f"E{kind}", axes, mean, spread),
        ]
    members = members_of(gate(gatingml(*elements)))
    with warnings.catch_warnings(action="ignore"):
        theirs = flowkit.parse_gating_xml(str(tmp_path / "gates.wsp")).gate_sample(flowkit.Sample(str(source.path)))
    for name in (shape + kind for shape in "RPE" for kind in scales):
        assert 0 < members[name].sum() < 3000
        assert np.array_equal(members[name], theirs.get_gate_membership(name)), name


def test_a_transformation_s_bounds_hold_the_events_beyond_them(gate):
    bounded = transformation("flin", 'transforms:boundMax="0.8"', T=100_000, A=0)
    gates = [
        element("RectangleGate", name, axis("FSC-A", "flin", f'gating:min="0.7" gating:max="{top}"'))
        for name, top in (("past", 0.85), ("at", 0.8))
    ]
    high = TRUE[:, 0] >= 70_000
    assert_members(gate(gatingml(bounded, *gates)), past=high, at=high & (TRUE[:, 0] < 80_000))


def test_whole_numbers_on_a_polygon_s_border_are_inside(gate, tmp_path):
    values = np.indices((13, 13)).reshape(2, -1).T
    sample = open_sample(write(tmp_path / "whole.fcs", values, ["A", "B"]))
    triangle = element("PolygonGate", "P", axis("A"), axis("B"), vertices((1, 1), (10, 1), (1, 10)))
    assert_members(gate(gatingml(triangle), sample), P=(values >= 1).all(axis=1) & (values.sum(axis=1) <= 11))


def test_cytobank_s_gate_sets_nest_and_take_the_gates_tailored_to_the_file(gate):
    def about(name, more=""):
        return f"<data-type:custom_info><cytobank><name>{name}</name>{more}</cytobank></data-type:custom_info>"

    def flat(number, name, channel, bound=1000, file=""):
        info = about(name, f"<gate_id>{number // 10}</gate_id><fcs_file_filename>{file}</fcs_file_filename>")
        return element("RectangleGate", f"Gate_{number}", info, axis(channel, "", f'gating:min="{bound}"', "FCS"))

    def gate_set(number, name, *gates):
        references = "".join(f'<gating:gateReference gating:ref="Gate_{each}"/>' for each in gates)
        return element("BooleanGate", f"GateSet_{number}", about(name), f"<gating:and>{references}</gating:and>")

    gating = gate(
        gatingml(
            flat(10, "CD3+", "FITC-A", 9000),
            flat(11, "CD3+", "FITC-A", file="source.fcs"),
            flat(12, "CD3+", "FITC-A", 5, file="other.fcs"),
            flat(20, "CD4+", "PE-A"),
            flat(30, "DR+", "APC-A"),
            gate_set(2, "Active CD4", 10, 20, 30),
            gate_set(1, "T", 10, 10),
        )
    )
    assert gating.gates == (("T",), ("T", "CD4+"), ("T", "CD4+", "Active CD4"))
    assert_members(gating, T=CD3, **{"Active CD4": CD3 & CD4 & DR})
