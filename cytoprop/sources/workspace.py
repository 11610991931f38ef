"""FlowJo workspaces: their samples, and the gates and compensation of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.gating import GatePath, Gating
from cytoprop.formats.identity import SampleIdentity, find_sample
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import MAX_CHANNELS, Spillover
from cytoprop.formats.tables import parse_number
from cytoprop.sources.document import DATA_TYPE, TRANSFORMS, Element, flowkit_faults, local_name
from cytoprop.sources.flowjo_shapes import channel_names, read_regions
from cytoprop.sources.tree import Axis, Combination, Gate, apply_gates, check_gate_count

# FlowJo tests polygons on a grid of 256 steps, so a few events near an edge fall differently.
COUNT_TOLERANCE = 0.002
_OTHER_SAMPLE = 0.02
_OPERATORS = {"AndNode": "and", "OrNode": "or", "NotNode": "not"}


@dataclass(frozen=True)
class Node:
    path: GatePath
    count: int | None
    element: Element

    @property
    def shape(self) -> Element | None:
        return None if self.element.tag in _OPERATORS else self.element.find("Gate/*")

    @property
    def channels(self) -> list[str]:
        return [] if self.shape is None else channel_names(self.shape)


@dataclass(frozen=True)
class WorkspaceSample:
    identity: SampleIdentity
    element: Element

    @property
    def nodes(self) -> list[Node]:
        """Parents before their children, in the workspace's order."""
        return [node for top in self.element.findall("SampleNode") for node in _descendants(top, ())]

    @property
    def matrix(self) -> Element | None:
        return self.element.find(TRANSFORMS + "spilloverMatrix")


def workspace_samples(path: Path, root: Element) -> list[WorkspaceSample]:
    if not re.match(r"[1-9]\d", root.get("flowJoVersion", "")):
        raise InputError(f"{path}: is not a workspace of FlowJo 10 or later. Open it there and save it as .wsp.")
    samples = []
    for element in root.iterfind("SampleList/Sample"):
        keywords = {each.get("name"): each.get("value", "") for each in element.iterfind("Keywords/Keyword")}
        identity = SampleIdentity(
            name=element.xpath("string(SampleNode/@name)", smart_strings=False),
            file_name=re.split(r"[/\\]", unquote(element.xpath("string(DataSet/@uri)")))[-1],
            acquired_name=keywords.get("$FIL", ""),
            event_count=_count(element.xpath("string(SampleNode/@count)")) or _count(keywords.get("$TOT", "")),
        )
        samples.append(WorkspaceSample(identity, element))
    return samples


def read_workspace(path: Path, root: Element, sample: Sample) -> Gating:
    samples = workspace_samples(path, root)
    entry = _entry_for(path, samples, sample)
    nodes = entry.nodes
    check_gate_count(path, len(nodes))
    spillover = _spillover(entry.matrix)
    if entry.matrix is not None and spillover is None:
        raise InputError(f"{path}: the compensation matrix of {entry.identity.name!r} is damaged. Apply it again.")
    with flowkit_faults(path):
        gating = apply_gates(path, _gates(path, entry, nodes, spillover), sample)
    gating = replace(
        gating,
        spillover=spillover,
        sample_spillovers=tuple((each.identity, _spillover(each.matrix)) for each in samples),
        recorded_counts=tuple(node.count for node in nodes),
        notes=(f"{len(nodes)} gates from the workspace's sample {entry.identity.name!r}",),
    )
    return replace(gating, warnings=_compare_counts(gating, entry.identity, sample))


def _entry_for(path: Path, samples: list[WorkspaceSample], sample: Sample) -> WorkspaceSample:
    identities = [each.identity for each in samples]
    found = find_sample(sample, identities, by_count_alone=True) or find_sample(
        sample, [replace(identity, event_count=None) for identity in identities], by_count_alone=False
    )
    if len(found) == 1:
        return samples[found[0]]
    listed = ", ".join(repr(identities[index].name) for index in (found or range(len(samples)))[:5]) or "none"
    if found:
        raise InputError(
            f"{path}: {len(found)} of its samples could be {sample.path} ({listed}). "
            "Give the file the name that it has in the workspace, and make that name unique there."
        )
    raise InputError(
        f"{path}: has no sample with the name, $FIL or event count ({sample.event_count:,}) of {sample.path}. "
        f"Give the file that was gated; the workspace has {listed}{' and more' * (len(samples) > 5)}."
    )


def _descendants(parent: Element, above: GatePath) -> Iterator[Node]:
    for element in parent.iterfind("Subpopulations/*"):
        if element.tag == "Population" or element.tag in _OPERATORS:
            node = Node(
                (*above, element.get("name", "").strip() or "unnamed"), _count(element.get("count", "")), element
            )
            yield node
            yield from _descendants(element, node.path)


def _count(text: str) -> int | None:
    """FlowJo writes -1 for a count that it has not made yet."""
    return int(text) if re.fullmatch(r"\s*[0-9]{1,18}\s*", text) else None


def _spillover(matrix: Element | None) -> Spillover | None:
    """None if there is none or it is damaged, so that no other sample's matrix can stop the source from loading."""
    if matrix is None:
        return None
    rows = {
        row.get(DATA_TYPE + "parameter"): {
            cell.get(DATA_TYPE + "parameter"): cell.get(TRANSFORMS + "value") for cell in row
        }
        for row in matrix.iterfind(TRANSFORMS + "spillover")
    }
    try:
        detectors = tuple(map(str, dict.fromkeys([*rows, *next(iter(rows.values()))])))
        values = np.array([[float(row[detector]) for detector in detectors] for row in rows.values()])
    except (StopIteration, KeyError, TypeError, ValueError):
        return None
    if len(detectors) > MAX_CHANNELS or not (np.abs(values) < 1e9).all():
        return None
    # Spectral matrices have more detectors than dyes. With these rows added, the inverse is least squares.
    spillover = Spillover(detectors, np.vstack([values, np.linalg.svd(values)[2][len(values) :]]))
    return spillover if spillover.is_invertible else None


def _gates(path: Path, entry: WorkspaceSample, nodes: list[Node], spillover: Spillover | None) -> list[Gate]:
    prefix, suffix = (
        ("Comp-", "") if entry.matrix is None else (entry.matrix.get(end, "") for end in ("prefix", "suffix"))
    )
    scales = {
        parameter.get(DATA_TYPE + "name"): parameter.getparent()
        for parameter in entry.element.iterfind(f"Transformations/*/{DATA_TYPE}parameter")
    }

    def plain(name: str) -> str:
        return name.removeprefix(prefix).removesuffix(suffix) if name.startswith(prefix) else name

    def axis_of(name: str) -> Axis:
        compensated = name == prefix + plain(name) + suffix
        # FlowJo spreads the events over the clock time of the acquisition, and keeps that step as the axis's gain.
        step = parse_number(scales[name].get("gain", "")) if name in scales else None
        return Axis((plain(name),), (spillover or "own") if compensated else None, time_step=step)

    drawn = [node for node in nodes if node.element.tag not in _OPERATORS]
    for node in drawn:
        if node.shape is None or not node.channels:
            raise InputError(f"{path}: the population {node.path[-1]!r} has no gate. Delete it or draw it again.")
        if local_name(node.shape) not in ("RectangleGate", "PolygonGate", "EllipsoidGate", "CurlyQuad"):
            raise InputError(
                f"{path}: the gate {node.path[-1]!r} is a {local_name(node.shape)}, which is not supported. "
                "Redraw it, or export a file per population and give their folder as --labels."
            )
        scales = {name: scales[plain(name)] for name in node.channels if plain(name) in scales} | scales
    regions = iter(read_regions(path, [node.shape for node in drawn], scales, axis_of))
    return [
        Gate(node.path, _combination(path, node, nodes) if node.element.tag in _OPERATORS else next(regions))
        for node in nodes
    ]


def _combination(path: Path, node: Node, nodes: list[Node]) -> Combination:
    # Names may hold slashes, so paths are compared joined, never split.
    by_text = {"/".join(each.path): each.path for each in nodes}
    operands = []
    for name in node.element.xpath("Dependents/Dependent/@name") or [""]:
        found = by_text.get(name.strip("/ ")) or by_text.get("/".join((*node.path[:-1], name)))
        if found is None:
            raise InputError(
                f"{path}: the Boolean gate {node.path[-1]!r} refers to {name!r}, which is not there. Make it again."
            )
        operands.append((found, False))
    return Combination(_OPERATORS[node.element.tag], tuple(operands))


def _compare_counts(gating: Gating, identity: SampleIdentity, sample: Sample) -> tuple[str, ...]:
    theirs = identity.event_count or sample.event_count
    counts = (gating.membership @ gating.class_counts).tolist()
    gap, index = max(
        (
            (abs(counts[index] / sample.event_count - recorded / theirs), index)
            for index, recorded in enumerate(gating.recorded_counts)
            if recorded is not None
        ),
        default=(0.0, 0),
    )
    name = gating.populations[index].name
    if theirs != sample.event_count:
        sizes = f"its sample {identity.name!r} has {theirs:,} events, but {sample.path} has {sample.event_count:,}"
        # A random part of the gated file has the same frequencies; another tube of the same name does not.
        if gap > COUNT_TOLERANCE + 2 / np.sqrt(min(theirs, sample.event_count)):
            raise InputError(f"{gating.origin}: {sizes}, and {name!r} differs too. Give the file that was gated.")
        return (f"{gating.origin}: {sizes}; the gates' frequencies agree",)
    if gap > _OTHER_SAMPLE and not find_sample(sample, [identity], by_count_alone=False):
        raise InputError(
            f"{gating.origin}: its sample {identity.name!r} has as many events as {sample.path}, but another name "
            f"and another frequency of {name!r}. Give the file that was gated, under its name in the workspace."
        )
    if gap <= max(COUNT_TOLERANCE, 2.5 / theirs):
        return ()
    return (
        f"{gating.origin}: {name!r} holds {counts[index]:,} events here but {gating.recorded_counts[index]:,} in "
        "FlowJo. To use FlowJo's own events, export a file per population and give their folder as --labels",
    )
