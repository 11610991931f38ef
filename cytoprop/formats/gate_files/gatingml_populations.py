"""Which elements of a Gating-ML file are populations, and how they nest."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.gate_files.document import DATA_TYPE, GATING, Element, local_name
from cytoprop.formats.sample import Sample
from cytoprop.gates.shapes import GatePath

MAX_DEPTH = 100
_CYTOBANK = f"{DATA_TYPE}custom_info/{{*}}cytobank/{{*}}"


@dataclass(frozen=True)
class Declared:
    """A population, and the element that gives its shape."""

    identifier: str
    name: str
    parent: str | None
    element: Element
    quadrant: Element | None = None
    inverted: bool = False
    fault: str = ""
    path: GatePath = ()


def declared_populations(path: Path, root: Element, sample: Sample | None) -> list[Declared]:
    """Parents before their children, in the file's order. A quadrant gate is no population; its quadrants are."""
    declared: dict[str, Declared] = {}
    for element in root.iterfind(f"{GATING}*[@{GATING}id]"):
        for quadrant in element.findall(GATING + "Quadrant") or [None]:
            own = element if quadrant is None else quadrant
            identifier = own.get(GATING + "id")
            if identifier is None or identifier in declared:
                raise InputError(f"{path}: the gate identifier {identifier!r} is missing or used twice. Export again.")
            name = own.findtext(f"{DATA_TYPE}custom_info//{{*}}name", "").strip() or identifier
            declared[identifier] = Declared(identifier, name, element.get(GATING + "parent_id"), element, quadrant)
    # cytoprop writes an inverted gate as its outline and a Boolean gate of the rest.
    for outline in list(declared.values()):
        if (rest := outline.element.findtext(f"{DATA_TYPE}custom_info/outline_of")) in declared:
            declared[rest] = replace(declared[rest], element=outline.element, inverted=True)
            del declared[outline.identifier]
    if any(_is_gate_set(each) for each in declared.values()):
        declared = _cytobank_populations(declared, sample)
    return _nested(declared)


def _nested(declared: dict[str, Declared]) -> list[Declared]:
    uses = Counter((each.parent, each.name) for each in declared.values())
    names = {key: each.name + f" ({key})" * (uses[each.parent, each.name] > 1) for key, each in declared.items()}
    place = {identifier: index for index, identifier in enumerate(declared)}
    lines = []
    for identifier, each in declared.items():
        line = [identifier]
        while (parent := declared[line[0]].parent) in declared and len(line) <= MAX_DEPTH:
            line.insert(0, str(parent))
        if len(line) > MAX_DEPTH:
            line, each = [identifier], replace(each, fault=f"is nested in itself, or over {MAX_DEPTH} deep")
        elif each.parent is not None and each.parent not in declared:
            each = replace(each, fault=f"has a parent, {each.parent!r}, that is not there")
        lines.append(([place[key] for key in line], replace(each, path=tuple(names[key] for key in line))))
    return [each for _, each in sorted(lines, key=lambda pair: pair[0])]


def _is_gate_set(gate: Declared) -> bool:
    return gate.identifier.startswith("GateSet_") and gate.element.find(_CYTOBANK + "name") is not None


def _cytobank_populations(declared: dict[str, Declared], sample: Sample | None) -> dict[str, Declared]:
    """Cytobank's gates are flat, and its populations are sets of them. A set that holds all of another's is its child.

    Where a set adds several gates to its parent's, all but the last become populations on the way to it.
    """
    gates = _for_file({key: each for key, each in declared.items() if not _is_gate_set(each)}, sample)
    sets = {
        key: list(
            dict.fromkeys(
                reference.get(GATING + "ref", "") for reference in each.element.iter(GATING + "gateReference")
            )
        )
        for key, each in declared.items()
        if _is_gate_set(each)
    }
    populations: dict[str, Declared] = {}
    held: dict[str, frozenset[str]] = {}
    for key in sorted(sets, key=lambda key: len(sets[key])):
        own = frozenset(sets[key])
        parent = max((other for other in held if held[other] < own), key=lambda other: len(held[other]), default=None)
        so_far = held[parent] if parent else frozenset()
        added = [gate for gate in sets[key] if gate not in so_far]
        element = declared[key].element
        plain = element.find(GATING + "and") is not None and not element.xpath(
            ".//@*[local-name()='use-as-complement'][.='true']"
        )
        if not (
            added
            and plain
            and all(gate in gates and local_name(gates[gate].element) != "BooleanGate" for gate in added)
        ):
            populations[key] = replace(declared[key], parent=parent, fault="is not a plain set of the file's gates")
            continue
        for gate in added:
            last = gate == added[-1]
            step, name = (key, declared[key].name) if last else (f"{key}_{gate}", gates[gate].name)
            populations[step] = replace(gates[gate], identifier=step, name=name, parent=parent)
            parent, so_far = step, so_far | {gate}
            held[step] = so_far
    return populations


def _for_file(gates: dict[str, Declared], sample: Sample | None) -> dict[str, Declared]:
    """Each gate, or the version of it that is tailored to this file."""

    def family(gate: Declared) -> tuple[str, str]:
        number = gate.element.findtext(_CYTOBANK + "gate_id", "").strip()
        return number or gate.name, "" if gate.quadrant is None else str(gate.element.index(gate.quadrant))

    versions = {
        (family(gate), gate.element.findtext(_CYTOBANK + "fcs_file_filename", "").strip().casefold()): gate
        for gate in gates.values()
    }
    names = [name.casefold() for name in (sample.path.name, sample.keywords.get("fil")) if name] if sample else []
    return {
        key: next((versions[family(gate), name] for name in names if (family(gate), name) in versions), gate)
        for key, gate in gates.items()
    }
