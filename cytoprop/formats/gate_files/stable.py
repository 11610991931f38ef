"""Gates on time that keep a written sample's unstable stretches out. They are no populations when read back."""

import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from cytoprop.formats.sample_gates import SampleGates, Unstable
from cytoprop.gates.axis import Axis, Parameter
from cytoprop.gates.scales import Linear
from cytoprop.gates.shapes import Boolean, GatePath, Rectangle
from cytoprop.gates.tree import Gate, GateTree

STABLE = "Stable events (cytoprop)"
_OUTSIDE = re.compile(r"Outside unstable stretch \d+ \(cytoprop\)")


def under_stable_gate(gates: SampleGates) -> SampleGates:
    """With a gate above all others that holds the events outside the unstable stretches."""
    tree, events = gates.tree, gates.acquisition.events or 0
    parameters, clock = tree.parameters, next((each for each in gates.channels if each.time), None)
    axis = next(axis for gate in tree.gates for axis in gate.axes)
    if clock:
        parameters += (Parameter(clock.name, clock.marker, False, True, parameters[0].with_gain),)
        drawn = (axis for gate in tree.gates for axis in gate.axes if parameters[axis.parameter].channel == clock.name)
        axis = next(drawn, Axis(len(parameters) - 1, Linear(0.0, gates.duration or 1.0), 0.0, 1.0))
    added = [
        Gate((f"Outside unstable stretch {number} (cytoprop)",), Rectangle((each.seconds,)), (axis,), inverted=True)
        for number, each in enumerate(gates.unstable, 1)
    ]
    lost = [each.rows[1] - each.rows[0] for each in gates.unstable]
    if len(added) > 1:
        added.append(Gate((STABLE,), Boolean("and", tuple((gate.path, False) for gate in added))))
    else:
        added = [replace(added[0], path=(STABLE,)) if added else Gate((STABLE,), Rectangle.everything(1), (axis,))]
    counts = (*(events - each for each in lost[: len(added) - 1]), events - sum(lost), *gates.counts)
    nested = (with_paths(gate, lambda path: (STABLE, *path)) for gate in tree.gates)
    return replace(gates, tree=GateTree(parameters, (*added, *nested)), counts=counts)


def plain_path(path: GatePath) -> GatePath:
    return path[1:] if path[0] == STABLE else path


def without_stable_gate(gates: Sequence[Gate]) -> tuple[list[Gate], list[Gate]]:
    """The populations, and the gates on time that an event must pass to be counted."""
    added = [
        gate for gate in gates if len(gate.path) == 1 and (gate.path[0] == STABLE or _OUTSIDE.fullmatch(gate.path[0]))
    ]
    stable = next((gate for gate in added if gate.path == (STABLE,)), None)
    if stable is None:
        return list(gates), []
    populations = [with_paths(gate, plain_path) for gate in gates if gate not in added]
    return populations, [gate for gate in added if gate.axes and (gate is stable or gate.path in stable.needs)]


def stretch_of(gate: Gate, written: Sequence[Unstable]) -> Unstable | None:
    """The stretch that this gate was written for, unless it has been edited since."""
    if not (isinstance(gate.shape, Rectangle) and gate.inverted and len(gate.axes) == 1):
        return None
    limits = gate.shape.limits(gate.axes)
    return next((each for each in written if Rectangle((each.seconds,)).limits(gate.axes) == limits), None)


def with_paths(gate: Gate, change: Callable[[GatePath], GatePath]) -> Gate:
    shape = gate.shape
    if isinstance(shape, Boolean):
        shape = Boolean(shape.operator, tuple((change(path), negated) for path, negated in shape.operands))
    return replace(gate, path=change(gate.path), shape=shape)
