"""The samples of a FlowJo workspace. The file is streamed, and only each sample's identity, matrix and gates kept."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import numpy as np
from lxml import etree
from msgspec.structs import replace

from cytoprop.errors import InputError
from cytoprop.formats.access import read_bytes
from cytoprop.formats.gate_files.document import (
    DATA_TYPE,
    GATING,
    STANDARD,
    TRANSFORMS,
    Element,
    channel_names,
    coordinates,
    growing_root,
)
from cytoprop.formats.gate_files.record import REMARK, SampleRemark, read_sample_remark
from cytoprop.formats.identity import KEYWORDS, Acquisition
from cytoprop.formats.numbers import parse_number
from cytoprop.formats.spillover import Spillover, squared
from cytoprop.gates.shapes import GatePath

OPERATORS: dict[str, Literal["and", "or", "not"]] = {"AndNode": "and", "OrNode": "or", "NotNode": "not"}
_WANTED = {
    prefix + spelt: key
    for key in (*KEYWORDS, "tot", "timestep", REMARK)
    for prefix in ("$", "")
    for spelt in (key, key.upper())
}


@dataclass(frozen=True)
class Node:
    """A population, with FlowJo's count if it has made one."""

    path: GatePath
    count: int | None
    element: Element

    @property
    def shape(self) -> Element | None:
        return None if self.element.tag in OPERATORS else self.element.find(f"Gate/{GATING}*")


@dataclass(frozen=True)
class WorkspaceMatrix:
    name: str
    prefix: str
    suffix: str
    weighted: bool
    spillover: Spillover | None  # None if it is damaged


@dataclass(frozen=True)
class WorkspaceSample:
    name: str
    file: str  # as a path on the computer that saved the workspace
    acquisition: Acquisition
    markers: dict[str, str]  # by channel, as in the file or as typed in FlowJo
    time_step: float | None
    matrix: WorkspaceMatrix | None
    remark: SampleRemark  # empty unless cytoprop wrote it
    packed: bytes  # its scales and populations, as compressed XML

    @property
    def file_name(self) -> str:
        return _file_name(self.file)

    @property
    def path(self) -> Path:
        """Java puts a slash before a drive's letter, and two more before a server's name."""
        return Path(re.sub(r"^/+(?=[A-Za-z]:)|^//(?=/)", "", self.file))

    @property
    def spillover(self) -> Spillover | None:
        return self.matrix.spillover if self.matrix else None

    def shapes(self) -> tuple[tuple[GatePath, tuple[str, ...]], ...]:
        """Each population with its channels and coordinates, to tell whether two samples have the same gates."""
        return tuple(
            (node.path, () if node.shape is None else (*channel_names(node.shape), *coordinates(node.shape)))
            for node in self.unpack()[1]
        )

    def unpack(self) -> tuple[dict[str, Element], list[Node]]:
        """Each channel's scale, and the populations, parents before their children."""
        sample = etree.fromstring(zlib.decompress(self.packed))
        scales = {
            parameter.get(DATA_TYPE + "name"): parameter.getparent()
            for parameter in sample.iterfind(f"Transformations/*/{DATA_TYPE}parameter")
        }
        return scales, [node for top in sample.iterfind("SampleNode") for node in _descendants(top, ())]


def workspace_samples(path: Path) -> tuple[WorkspaceSample, ...]:
    """Several sources usually share one workspace, which is then read once."""
    status = path.stat()
    return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=2)
def _read(path: Path, version: tuple[int, ...]) -> tuple[WorkspaceSample, ...]:
    samples: list[WorkspaceSample] = []
    matrices: dict[bytes, Spillover | None] = {}
    for root in growing_root(path):
        if not re.match(r"[1-9]\d", root.get("flowJoVersion", "")):
            raise InputError(f"{path}: is not a workspace of FlowJo 10 or later. Open it there and save it as .wsp.")
        # The last sample may still be growing.
        for element in root.findall("SampleList/Sample")[:-1]:
            samples.append(_sample(element, matrices))
            element.clear()
            element.getparent().remove(element)
        for branch in root.xpath("*[not(self::SampleList)]"):
            while len(branch):
                del branch[:-1]
                branch = branch[0]
    return (*samples, *(_sample(element, matrices) for element in root.iterfind("SampleList/Sample")))


def _sample(element: Element, matrices: dict[bytes, Spillover | None]) -> WorkspaceSample:
    if any("/Gating-ML/v1.5/" in namespace for namespace in element.nsmap.values()):
        element = _in_gatingml_2(element)
    listed = {each.get("name", ""): each.get("value", "") for each in element.iter("Keyword")}
    keywords = {key: listed[name] for name, key in _WANTED.items() if name in listed}
    names = takewhile(listed.__contains__, map("$P{}N".format, count(1)))
    markers = {listed[name]: marker for name in names if (marker := listed.get(name[:-1] + "S"))}
    name = element.xpath("string(SampleNode/@name)", smart_strings=False)
    file = unquote(element.xpath("string(DataSet/@uri)", smart_strings=False), errors="surrogateescape")
    file = file.removeprefix("file:")
    events = _count(element.xpath("string(SampleNode/@count)")) or _count(keywords.get("tot", ""))
    # No name may hold the matrix's element, or lxml takes ten times as long to strip it.
    matrix = _matrix(element.find(TRANSFORMS + "spilloverMatrix"), matrices)
    etree.strip_elements(element, "Keywords", "Graph", TRANSFORMS + "spilloverMatrix", etree.Entity)
    acquisition = Acquisition.described(events, [name, _file_name(file)], keywords)
    remark = read_sample_remark(keywords.get(REMARK))
    return WorkspaceSample(
        name,
        file,
        replace(acquisition, marks=acquisition.marks | remark.marks),
        markers,
        parse_number(keywords.get("timestep", "")),
        matrix,
        remark,
        zlib.compress(etree.tostring(element, with_tail=False), 1),
    )


def _in_gatingml_2(element: Element) -> Element:
    """FlowJo 10.0 wrote Gating-ML 1.5, which has other names for the same things."""
    etree.strip_elements(element, etree.Entity)
    written = etree.tostring(element, with_tail=False)
    element = etree.fromstring(re.sub(rb'http://[^"]*/Gating-ML/v1\.5/', STANDARD.encode(), written))
    for parameter in element.findall(f".//{GATING}dimension/{DATA_TYPE}parameter"):
        parameter.tag = DATA_TYPE + "fcs-dimension"
    return element


def _file_name(file: str) -> str:
    return re.split(r"[/\\]", file)[-1]


def _descendants(parent: Element, above: GatePath) -> Iterator[Node]:
    for element in parent.iterfind("Subpopulations/*"):
        if element.tag == "Population" or element.tag in OPERATORS:
            path = (*above, element.get("name", "").strip() or "unnamed")
            yield Node(path, _count(element.get("count", "")), element)
            yield from _descendants(element, path)


def _count(text: str) -> int | None:
    """FlowJo writes -1 for a count that it has not made yet."""
    return int(text) if re.fullmatch(r"\s*[0-9]{1,18}\s*", text) else None


def _matrix(element: Element | None, known: dict[bytes, Spillover | None]) -> WorkspaceMatrix | None:
    if element is None:
        return None
    key = hashlib.sha256(etree.tostring(element).partition(b">")[2]).digest()
    if key not in known:
        known[key] = read_matrix(element)
    weighted = element.get("spectral") == "1" and element.get("weightOptAlgorithmType", "OLS") not in ("OLS", "")
    name, prefix, suffix = (element.get(attribute, "") for attribute in ("name", "prefix", "suffix"))
    return WorkspaceMatrix(name, prefix, suffix, weighted, known[key])


def read_mtx(path: Path) -> Spillover:
    """A matrix that FlowJo saved by itself."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
    try:
        found = next(etree.fromstring(read_bytes(path, 2**27), parser).iter(TRANSFORMS + "spilloverMatrix"), None)
    except etree.XMLSyntaxError:
        found = None
    if found is None or (spillover := read_matrix(found)) is None:
        raise InputError(f"{path}: holds no usable matrix of FlowJo 10. Save it again, or export it as CSV.")
    return spillover


def read_matrix(element: Element) -> Spillover | None:
    """A `spilloverMatrix`; None if it is damaged, so that no other sample's can stop the source from loading."""
    parameter, value = DATA_TYPE + "parameter", TRANSFORMS + "value"
    rows = {
        row.get(parameter): {cell.get(parameter): cell.get(value) for cell in row}
        for row in element.iterfind(TRANSFORMS + "spillover")
    }
    try:
        detectors = tuple(map(str, dict.fromkeys([*rows, *next(iter(rows.values()))])))
        values = np.array([[float(row[detector]) for detector in detectors] for row in rows.values()])
    except (StopIteration, KeyError, TypeError, ValueError):
        return None
    return squared(detectors, values)
