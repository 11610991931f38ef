"""FlowJo's gate shapes and axis scales, read by FlowKit."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from lxml import etree

from cytoprop.errors import InputError
from cytoprop.sources.document import DATA_TYPE, GATING, NAMESPACES, TRANSFORMS, Element, as_file, local_name
from cytoprop.sources.tree import Axis, Region

_KNOWN_SCALES = ("linear", "log", "logicle", "biex", "fasinh")


def channel_names(shape: Element) -> list[str]:
    return [dimension.get(DATA_TYPE + "name") for dimension in shape.iter(DATA_TYPE + "fcs-dimension")]


def default_scale() -> Element:
    """A usual fluorescence axis: arcsinh with a cofactor near 150. Unlike FlowJo's biex, it has no ends to clip at."""
    parameters = {"T": "262144", "M": "3.5", "A": "0"}
    return etree.Element(TRANSFORMS + "fasinh", {TRANSFORMS + name: value for name, value in parameters.items()})


def read_regions(
    path: Path, shapes: Sequence[Element], scales: Mapping[str, Element], axis_of: Callable[[str], Axis]
) -> list[Region]:
    """Each shape with its axes. `scales` gives a channel's scale, on which a polygon's edges are straight.

    FlowKit refuses a whole workspace over one sample, scale or name, so it is given one that holds only these shapes.
    """
    import flowkit

    root = etree.Element("Workspace", flowJoVersion="10.0", nsmap=NAMESPACES)
    etree.SubElement(root, "Groups")
    sample = etree.SubElement(etree.SubElement(root, "SampleList"), "Sample")
    etree.SubElement(sample, "DataSet")
    etree.SubElement(sample, "Keywords")
    names = {name for shape in shapes for name in channel_names(shape)}
    usable = {name: scale for name in names & scales.keys() if (scale := _usable(scales[name], name)) is not None}
    etree.SubElement(sample, "Transformations").extend(usable.values())
    node = etree.SubElement(sample, "SampleNode", name="source", sampleID="1")
    populations = etree.SubElement(node, "Subpopulations")
    for number, shape in enumerate(map(deepcopy, shapes)):
        if local_name(shape) == "CurlyQuad":
            # Taken as straight; the comparison with FlowJo's counts shows whether the curl matters.
            shape.tag = GATING + "RectangleGate"
        if local_name(shape) == "EllipsoidGate" and not usable.keys() >= set(channel_names(shape)):
            raise InputError(
                f"{path}: has an ellipse on {' and '.join(channel_names(shape))}, whose axis scale is missing or "
                "unsupported. Give a workspace in which those axes are linear, log, biex, logicle or arcsinh."
            )
        population = etree.SubElement(populations, "Population", name=f"g{number}", owningGroup="")
        etree.SubElement(population, "Gate").append(shape)

    strategy = flowkit.parse_wsp(as_file(root))["samples"]["source"]["gating_strategy"]
    axes = {name: axis_of(name) for name in names}
    axes |= {name: replace(axes[name], transform=strategy.get_transform(name).apply) for name in usable}
    return [
        Region({dimension.id: axes[dimension.id] for dimension in gate.dimensions}, gate)
        for gate in strategy.get_root_gates()
    ]


def _usable(scale: Element, name: str) -> Element | None:
    """A copy of the scale for the channel `name`, mended where FlowKit would refuse or misread it."""
    kind = local_name(scale)
    if kind not in _KNOWN_SCALES:
        return None
    mended = etree.Element(scale.tag, scale.attrib)
    etree.SubElement(mended, DATA_TYPE + "parameter", {DATA_TYPE + "name": name})
    if kind == "biex":
        mended.set(TRANSFORMS + "length", "256")  # the axis's length in pixels, which leaves its shape alone
    if kind == "linear":
        low, high = (float(scale.get(TRANSFORMS + end, 0)) for end in ("minRange", "maxRange"))
        if high <= max(low, 0):
            return None
        mended.set(TRANSFORMS + "minRange", str(-low))  # FlowKit adds it where FlowJo subtracts
    return mended
