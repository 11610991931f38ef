"""The XML of gate files, read safely and a piece at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from cytoprop.errors import InputError
from cytoprop.formats.access import opened

MAX_XML_BYTES = 4 * 2**30
MAX_GATINGML_BYTES = 128 * 2**20
_CHUNK_BYTES = 2**18
STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0/"
NAMESPACES = {
    "gating": STANDARD + "gating",
    "transforms": STANDARD + "transformations",
    "data-type": STANDARD + "datatypes",
}
GATING, TRANSFORMS, DATA_TYPE = (f"{{{namespace}}}" for namespace in NAMESPACES.values())

Element: TypeAlias = etree._Element


class UnusableGateError(Exception):
    """Says why, in words that follow the gate's name."""


def is_workspace(path: Path) -> bool:
    return bool(next(growing_root(path)).tag == "Workspace")


def growing_root(path: Path) -> Iterator[Element]:
    """The root after each piece of the file, so that a caller can drop what it has finished with.

    Nothing that the file refers to is fetched, and a file that defines entities is refused.
    """
    parser = etree.XMLPullParser(
        ["start"],
        tag=["Workspace", GATING + "Gating-ML"],
        resolve_entities=False,
        no_network=True,
        load_dtd=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    root = None
    try:
        with opened(path) as handle:
            size = path.stat().st_size
            while chunk := handle.read(_CHUNK_BYTES):
                parser.feed(chunk)
                for _, element in parser.read_events():
                    root = _checked(path, element, size) if root is None and element.getparent() is None else root
                if root is None:
                    break
                yield root
            if root is not None or size <= _CHUNK_BYTES:
                parser.close()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: is not well-formed XML ({error.msg}). Save or export it again.") from error
    if root is None:
        raise InputError(
            f"{path}: is neither a FlowJo workspace nor Gating-ML 2.0. Save the gates in one of those forms."
        )


def _checked(path: Path, root: Element, size: int) -> Element:
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (declarations.entities() or declarations.system_url):
        raise InputError(f"{path}: declares XML entities, which files of gates never need. Save or export it again.")
    limit = MAX_XML_BYTES if root.tag == "Workspace" else MAX_GATINGML_BYTES
    if size > limit:
        raise InputError(f"{path}: is over {limit // 2**20:,} MiB, which is the limit. Save it with fewer samples.")
    return root


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def number(element: Element, attribute: str, default: float | None = None) -> float:
    text = element.get(attribute)
    if text is None and default is not None:
        return default
    try:
        value = float(text)
    except (TypeError, ValueError):
        value = math.nan
    if not abs(value) < 1e100:
        raise UnusableGateError(f"has a damaged {local_name(element)}")
    return value


def sides(dimension: Element) -> tuple[float | None, float | None]:
    """A side that is missing or infinite is open."""
    low, high = (
        None
        if dimension.get(GATING + end, "inf").lower().lstrip("+-") in ("inf", "infinity")
        else number(dimension, GATING + end)
        for end in ("min", "max")
    )
    return low, high


def points(parent: Element | None, least: int) -> tuple[tuple[float, float], ...]:
    found = [
        [number(coordinate, DATA_TYPE + "value") for coordinate in vertex.iterfind(GATING + "coordinate")]
        for vertex in (() if parent is None else parent.iterfind(GATING + "vertex"))
    ]
    if len(found) < least or any(len(point) != 2 for point in found):
        raise UnusableGateError("has lost some of its corners")
    return tuple((x, y) for x, y in found)


def channel_names(shape: Element) -> list[str]:
    return [dimension.get(DATA_TYPE + "name", "") for dimension in shape.iter(DATA_TYPE + "fcs-dimension")]


def coordinates(shape: Element) -> list[str]:
    names = (GATING + "min", GATING + "max", DATA_TYPE + "value")
    return [each.get(name) for each in shape.iter() for name in names if name in each.attrib]
