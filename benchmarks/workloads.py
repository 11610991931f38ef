"""Inputs of a chosen size, made from real files or simulated."""

import array
import copy
import json
from pathlib import Path
from urllib.parse import unquote

import flowio
import numpy as np
from lxml import etree

from cytoprop.simulation.fcs import write_fcs
from cytoprop.simulation.mixtures import Mixture


def labels_of(sample: Path) -> Path:
    return sample.with_suffix(".labels.csv")


def source_and_others(study: Path) -> tuple[Path, list[Path]]:
    source = study / f"{json.loads((study / 'study.json').read_text())['source']}.fcs"
    return source, sorted(set(study.glob("*.fcs")) - {source})


def write_like(original: flowio.FlowData, path: Path, values: np.ndarray, **keywords: str) -> None:
    """Other values under the original's channels and keywords."""
    data = array.array("f", values.astype(np.float32, copy=False).tobytes())
    with path.open("wb") as handle:
        flowio.create_fcs(handle, data, original.pnn_labels, original.pns_labels, original.text | keywords)


def resample(originals: list[Path], folder: Path, count: int, events: int, labelled: bool = False) -> list[Path]:
    """Files drawn from the originals in turn. A little noise keeps the copies of an event apart."""
    folder.mkdir()
    rng, paths = np.random.default_rng(0), [folder / f"sample{number:04}.fcs" for number in range(count)]
    for number, path in enumerate(paths):
        original = originals[number % len(originals)]
        fcs = flowio.FlowData(original)
        stored = fcs.as_array(preprocess=False).astype(np.float32)
        rows = rng.integers(len(stored), size=events)
        values = rng.random((events, fcs.channel_count), np.float32) - 0.5
        values *= 0.02 * np.subtract(*np.quantile(stored, [0.75, 0.25], axis=0)).astype(np.float32)
        values += stored[rows]
        if fcs.time_index is not None:
            values[:, fcs.time_index] = np.linspace(0, stored[:, fcs.time_index].max(), events)
        write_like(fcs, path, values)
        if labelled:
            header, *labels = labels_of(original).read_text().splitlines()
            labels_of(path).write_text("\n".join([header, *map(labels.__getitem__, rows.tolist()), ""]))
    return paths


def mixtures(folder: Path, events: int, markers: int, populations: int) -> list[Path]:
    """Two labelled samples of the same round Gaussians, in different proportions."""
    folder.mkdir()
    rng, paths = np.random.default_rng(0), [folder / "source.fcs", folder / "target.fcs"]
    for path in paths:
        counts = rng.multinomial(events, rng.dirichlet(np.full(populations, 5)))
        values, classes = Mixture.random(populations, markers, spread=0.1).draw(counts, rng)
        write_fcs(path, values, [f"M{number}" for number in range(markers)])
        labels_of(path).write_text("population\n" + "".join(f"P{each}\n" for each in classes))
    return paths


def event_table(sample: Path, path: Path) -> None:
    fcs = flowio.FlowData(sample)
    np.savetxt(path, fcs.as_array(), "%.6g", ",", header=",".join(fcs.pnn_labels), comments="")


def with_more_samples(workspace: Path, path: Path, samples: int) -> None:
    """The workspace with its samples repeated, under other names and event counts, until it has so many."""
    tree = etree.parse(workspace)
    entries = tree.findall("SampleList/Sample")
    head, end, tail = etree.tostring(tree, encoding="UTF-8", xml_declaration=True).rpartition(b"</SampleList>")
    with path.open("wb") as handle:
        handle.write(head)
        for number in range(len(entries), samples):
            entry = entries[number % len(entries)]
            entry.find("DataSet").attrib.update({"uri": f"file:copy{number}.fcs", "sampleID": str(1000 + number)})
            entry.find("SampleNode").attrib.update({"name": f"copy{number}.fcs", "count": str(10**6 + number)})
            handle.write(etree.tostring(entry, encoding="UTF-8"))
        handle.write(end + tail)


def with_more_gates(workspace: Path, path: Path, times: int) -> None:
    """The workspace with each sample's whole tree of gates repeated."""
    tree = etree.parse(workspace)
    for top in tree.iterfind("SampleList/Sample/SampleNode/Subpopulations"):
        for number, gate in enumerate(list(top) * (times - 1)):
            top.append(copy.deepcopy(gate))
            top[-1].set("name", f"{gate.get('name')} {number}")
    tree.write(path, encoding="UTF-8", xml_declaration=True)


def with_only_gates_of(workspace: Path, path: Path, source: Path) -> None:
    """The workspace as it was when the source alone had been gated."""
    tree = etree.parse(workspace)
    own = entry_of(tree, source).find("SampleNode")
    for node in [*tree.iter("SampleNode", "GroupNode")]:
        if node is not own:
            etree.strip_elements(node, "Subpopulations")
    tree.write(path, encoding="UTF-8", xml_declaration=True)


def entry_of(workspace: etree._ElementTree, sample: Path) -> etree._Element:
    entries = workspace.iterfind("SampleList/Sample")
    return next(each for each in entries if unquote(each.find("DataSet").get("uri")).endswith(sample.name))
