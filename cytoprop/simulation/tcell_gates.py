"""Gates for the simulated T-cell panel, placed as an analyst would place them on a tube without drift."""

from pathlib import Path

import numpy as np

from cytoprop.formats.drawing import GateState
from cytoprop.formats.gate_files.workspace_writer import WorkspaceWriter
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample_gates import GatedFile, Record
from cytoprop.gates.axis import Axis, Parameter
from cytoprop.gates.scales import Biex, Linear
from cytoprop.gates.shapes import Polygon, Rectangle
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.panel.gate_export import gates_of_tree
from cytoprop.simulation.tcells import CHANNELS, SPILLOVER, STAINS

_TOP = 262144.0
_BLOCK = 100_000
_PARAMETERS = tuple(
    Parameter(name, STAINS.get(name), compensated=name in STAINS, with_gain=True) for name in CHANNELS[:-1]
)
_AXES = {
    parameter.label: Axis(place, Biex(_TOP, -100.0) if parameter.compensated else Linear(0.0, _TOP), 0.0, 1.0)
    for place, parameter in enumerate(_PARAMETERS)
}


def _polygon(path: str, x: str, y: str, *vertices: tuple[float, float]) -> Gate:
    """Vertices are in thousands."""
    shape = Polygon(tuple((1000.0 * across, 1000.0 * up) for across, up in vertices), grid=256)
    return Gate(tuple(path.split("/")), shape, (_AXES[x], _AXES[y]))


def _rectangle(path: str, **sides: tuple[float | None, float | None]) -> Gate:
    return Gate(tuple(path.split("/")), Rectangle(tuple(sides.values())), tuple(_AXES[name] for name in sides))


def _quadrant(parent: str, lineage: str) -> list[Gate]:
    ra_high, ra_low, ccr7_high, ccr7_low = (2800.0, None), (None, 2800.0), (1300.0, None), (None, 1300.0)
    return [
        _rectangle(f"{parent}/{lineage} naive", CD45RA=ra_high, CCR7=ccr7_high),
        _rectangle(f"{parent}/{lineage} central memory", CD45RA=ra_low, CCR7=ccr7_high),
        _rectangle(f"{parent}/{lineage} effector memory", CD45RA=ra_low, CCR7=ccr7_low),
        _rectangle(f"{parent}/{lineage} effector", CD45RA=ra_high, CCR7=ccr7_low),
    ]


_LIVE = "Cells/Singlets/Live"
_T = f"{_LIVE}/T cells"
_CD4, _CD8 = f"{_T}/CD4 T", f"{_T}/CD8 T"

TREE = GateTree(
    _PARAMETERS,
    (
        _polygon("Cells", "FSC-A", "SSC-A", (52, 4), (50, 40), (90, 170), (235, 210), (240, 60), (150, 8)),
        _polygon("Cells/Singlets", "FSC-A", "FSC-H", (40, 27), (40, 42), (225, 220), (250, 178)),
        _rectangle(_LIVE, Viability=(None, 2500.0)),
        _polygon(_T, "CD3", "SSC-A", (4, 8), (3.5, 40), (7, 70), (45, 70), (45, 8)),
        _polygon(_CD4, "CD4", "CD8", (4, -0.6), (4, 0.6), (9, 1.2), (30, 1.2), (30, -0.6)),
        *_quadrant(_CD4, "CD4"),
        _rectangle(f"{_CD4}/CD4 activated", CD69=(2000.0, None)),
        _polygon(_CD8, "CD4", "CD8", (-0.5, 5), (-0.5, 90), (1, 90), (1, 12), (0.5, 5)),
        *_quadrant(_CD8, "CD8"),
        _polygon(f"{_LIVE}/Monocytes", "CD3", "SSC-A", (-0.4, 56), (-0.4, 200), (1.2, 200), (1.2, 56)),
    ),
)


def count_gates(values: np.ndarray) -> np.ndarray:
    """The events in each gate of `TREE`, for raw values of the panel's channels."""
    counts, unmixing = np.zeros(len(TREE.gates), np.int64), np.linalg.inv(SPILLOVER)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK, :-1].astype(float)
        block[:, -len(STAINS) :] = block[:, -len(STAINS) :] @ unmixing
        counts += TREE.membership(block).sum(axis=1)
    return counts


def source_workspace(source: Path) -> bytes:
    """A FlowJo workspace of the source alone, to lie beside it."""
    gates = gates_of_tree(TREE, open_sample(source))
    record = Record((GateState.DRAWN,) * len(gates.counts), source=1)
    return WorkspaceWriter().render([GatedFile(source.stem, Path(source.name), gates, record=record)])
