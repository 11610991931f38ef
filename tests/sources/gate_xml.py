"""Workspaces and Gating-ML put together as text, owing nothing to the writers."""

import numpy as np

from cytoprop.formats.gate_files.document import NAMESPACES
from tests.builders import CHANNELS, SPILL, members_of, stained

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


def entry(name="source.fcs", gates=T_CELLS, events=3000, matrix=SPILL, scales="", fil="", btim=""):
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
        f'<Transformations>{scales}</Transformations><Keywords><Keyword name="$FIL" value="{fil}"/>'
        f'<Keyword name="$BTIM" value="{btim}"/></Keywords>'
        f'<SampleNode name="{name}" count="{events}"><Subpopulations>{gates}</Subpopulations></SampleNode></Sample>'
    )


def workspace(*entries):
    return f'<Workspace flowJoVersion="10.8.1" {XMLNS}><SampleList>{"".join(entries)}</SampleList></Workspace>'


def gatingml(*elements):
    return f"<gating:Gating-ML {XMLNS}>{''.join(elements)}</gating:Gating-ML>"


def assert_members(gating, **expected):
    members = members_of(gating)
    for name, inside in expected.items():
        assert np.array_equal(members[name], inside), name
