"""XML files of gates: reading them safely, and handing parts of them to FlowKit."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from cytoprop.errors import CytopropError, InputError
from cytoprop.formats.access import read_bytes

MAX_XML_BYTES = 512 * 2**20
_STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0/"
NAMESPACES = {
    "gating": _STANDARD + "gating",
    "transforms": _STANDARD + "transformations",
    "data-type": _STANDARD + "datatypes",
}
GATING, TRANSFORMS, DATA_TYPE = (f"{{{namespace}}}" for namespace in NAMESPACES.values())

Element: TypeAlias = etree._Element


def read_xml(path: Path) -> Element:
    """The root element. Nothing that the file refers to is fetched, and a file that defines entities is refused."""
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, load_dtd=False, remove_blank_text=True, remove_comments=True
    )
    try:
        root = etree.fromstring(read_bytes(path, MAX_XML_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: is not well-formed XML ({error.msg}). Save or export it again.") from error
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (declarations.entities() or declarations.system_url):
        raise InputError(f"{path}: declares XML entities, which files of gates never need. Save or export it again.")
    if not is_workspace(root) and root.tag != GATING + "Gating-ML":
        raise InputError(
            f"{path}: is neither a FlowJo workspace nor Gating-ML 2.0. Save the gates in one of those forms."
        )
    return root


def is_workspace(root: Element) -> bool:
    return bool(root.tag == "Workspace")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def as_file(root: Element) -> io.BytesIO:
    """The document under the usual namespace prefixes, without which FlowKit finds nothing."""
    copies = {root: etree.Element(root.tag, root.attrib, nsmap=NAMESPACES)}
    for element in root.iterdescendants(etree.Element):
        copies[element] = etree.SubElement(copies[element.getparent()], element.tag, element.attrib)
        copies[element].text = element.text
    return io.BytesIO(etree.tostring(copies[root]))


@contextmanager
def flowkit_faults(path: Path) -> Iterator[None]:
    """FlowKit meets gates that it cannot use with built-in errors of every kind, and with warnings of its own."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (CytopropError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path}: its gates cannot be read ({type(error).__name__}: {str(error)[:200]}). "
            "Save it again, or export a file per population and give their folder as --labels."
        ) from error
