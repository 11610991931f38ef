"""Workspace studies that are made from labelled ones. Their gates are drawn by this script, not by hand.

    python benchmarks/templates.py OUT LABELLED_STUDY...

STUDY-template has the first source's gates on every sample, as a user keeps a template. STUDY-redrawn has the same
plots, with each gate drawn again around that sample's own labelled cells.
"""

import shutil
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scenarios import read_labels
from workloads import labels_of, source_and_others

from cytoprop.formats.gate_files.workspace_writer import write_workspace
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.axis import Axis, Parameter
from cytoprop.gates.scales import Arcsinh, Linear
from cytoprop.gates.shapes import Polygon, Rectangle
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.panel.gate_export import gates_of_tree
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.workflows.sources import GatedSample

LEFT_OUT = 0.01  # Of a population, beyond each side of its gate.
FEWEST = 50
T_CELLS = ("CD4 T CD69-", "CD4 T CD69+", "CD8 T CD69-", "CD8 T CD69+", "T other")
LIVE = (*T_CELLS, "Dendritic cells", "Live other")
# The authors' order of gating for the mouse T cells. A gate on one channel is a threshold.
KNOWN = {
    "activation": (
        ("Cells", ("FSC-A", "SSC-A"), (*LIVE, "Dead cells")),
        ("Cells/Singlets", ("FSC-A", "FSC-H"), (*LIVE, "Dead cells")),
        ("Cells/Singlets/Live", ("Alexa Fluor 405-A", "Alexa Fluor 430-A"), LIVE),
        ("Cells/Singlets/Live/Dendritic", ("PE-A", "APC-Cy7-A"), ("Dendritic cells",)),
        ("Cells/Singlets/Live/T", ("PE-A", "APC-Cy7-A"), T_CELLS),
        ("Cells/Singlets/Live/T/CD4", ("Alexa Fluor 700-A", "Alexa Fluor 488-A"), T_CELLS[:2]),
        ("Cells/Singlets/Live/T/CD8", ("Alexa Fluor 700-A", "Alexa Fluor 488-A"), T_CELLS[2:4]),
        ("Cells/Singlets/Live/T/CD4/CD69+", ("7-AAD-A",), T_CELLS[1:2]),
        ("Cells/Singlets/Live/T/CD8/CD69+", ("7-AAD-A",), T_CELLS[3:4]),
    )
}

Step = tuple[str, tuple[int, ...], tuple[str, ...]]  # A gate's path, its axes and the labels that it is to hold.


@dataclass(frozen=True)
class Canvas:
    """A sample's linear values and labels, on the first source's axes."""

    axes: list[Axis]
    values: np.ndarray
    labels: np.ndarray

    def draw(self, step: Step, parent: np.ndarray) -> Gate | None:
        path, axes = tuple(step[0].split("/")), tuple(self.axes[at] for at in step[1])
        wanted = np.isin(self.labels, step[2])
        if len(axes) == 1:
            rest = axes[0].linear(self.values)[parent & ~wanted]
            return Gate(path, Rectangle(((float(np.quantile(rest, 0.995)), None),)), axes) if len(rest) else None
        if (parent & wanted).sum() < FEWEST:
            return None
        places = np.column_stack([axis.display(axis.linear(self.values)[parent & wanted]) for axis in axes])
        angles = np.arange(8) * np.pi / 4
        normals = np.column_stack([np.cos(angles), np.sin(angles)]) / (places.std(axis=0) + 1e-3)
        reach = np.quantile(places @ normals.T, 1 - LEFT_OUT, axis=0) + 0.3
        corners = np.array([np.linalg.solve(normals[[at - 1, at]], reach[[at - 1, at]]) for at in range(8)])
        columns = [axis.scale.inverse(column).tolist() for axis, column in zip(axes, corners.T, strict=True)]
        return Gate(path, Polygon(tuple(zip(*columns, strict=True))), axes)

    def steps(self) -> list[Step]:
        """For each population, the plot that sets it apart best, and then the best plot of the other markers."""
        steps = []
        for label in sorted(set(self.labels) - {"Ungated"}):
            path, parent, free = "", np.ones(len(self.values), bool), set(range(len(self.axes)))
            for name in (f"{label} region", f"/{label}"):
                path += name
                tried = [(path, pair, (label,)) for pair in combinations(sorted(free), 2)]
                held = {
                    step: parent & gate.contains(self.values) for step in tried if (gate := self.draw(step, parent))
                }
                if held:
                    steps.append(best := min(held, key=lambda step: held[step].sum()))
                    parent, free = held[best], free - set(best[1])
        return steps

    def gates(self, steps: list[Step], otherwise: tuple[Gate, ...] = ()) -> tuple[Gate, ...]:
        gates, inside = [], {(): np.ones(len(self.values), bool)}
        for at, step in enumerate(steps):
            parent = inside[tuple(step[0].split("/"))[:-1]]
            gates.append(gate := self.draw(step, parent) or otherwise[at])
            inside[gate.path] = parent & gate.contains(self.values)
        return tuple(gates)


def build(study: Path, out: Path) -> None:
    source, others = source_and_others(study)
    samples = {path: GatedSample.open(path, labels_of(path), None) for path in (source, *others)}
    panel = choose_panel(samples[source].sample, PanelSettings(), samples[source].gating)
    read = {path: panel.events(each.sample) for path, each in samples.items()}
    markers, axes = read[source].markers, []
    for at, (marker, column) in enumerate(zip(markers, read[source].linear().T, strict=True)):
        top = 2 * float(column.max())
        decades = marker.cofactor and float(np.log10(2 * top / marker.cofactor))
        axes.append(Axis(at, Arcsinh(top, decades, 1.0) if decades else Linear(-top / 4, top), 0.0, 1.0))
    canvases = {path: Canvas(axes, events.linear(), read_labels(path).to_numpy(str)) for path, events in read.items()}
    names = [marker.channel.name for marker in markers]
    steps = [(path, tuple(map(names.index, on)), held) for path, on, held in KNOWN.get(study.name, ())]
    steps = steps or canvases[source].steps()
    template = canvases[source].gates(steps)
    parameters = tuple(Parameter(each.channel.name, each.channel.marker, with_gain=True) for each in markers)
    for kind in ("template", "redrawn"):
        folder = out / f"{study.name}-{kind}"
        folder.mkdir(parents=True)
        shutil.copyfile(study / "study.json", folder / "study.json")
        files = []
        for path, canvas in canvases.items():
            (folder / path.name).symlink_to(path.resolve())
            tree = GateTree(parameters, template if kind == "template" else canvas.gates(steps, template))
            files.append(GatedFile(path.stem, Path(path.name), gates_of_tree(tree, samples[path].sample)))
        write_workspace(folder / "workspace.wsp", files)


if __name__ == "__main__":
    for each in sys.argv[2:]:
        build(Path(each), Path(sys.argv[1]))
