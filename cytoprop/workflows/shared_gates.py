"""Tubes that are to share their gates, but to which people gave different ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cytoprop.batch.targets import Target
from cytoprop.errors import InputError, some_of
from cytoprop.gates.tree import Gate
from cytoprop.store.model import StoredModel


def unshared_gates(stored: StoredModel, targets: Sequence[Target]) -> Iterator[str]:
    """A warning for each such group. Gates on time belong to one tube in any case."""
    drawing = stored.draws[0].drawing
    if not drawing or (len(stored.draws) == 1 and not any(each.settled for each in drawing.others)):
        return
    timed = {drawing.tree.gates[at].path for at in drawing.tree.time_gates}
    for group in {target.group[0].sample: target.group for target in targets if len(target.group) > 1}.values():
        tubes: dict[str, dict[object, str]] = defaultdict(dict)
        for tube in group:
            with suppress(InputError):  # It fails on its own.
                for gate in _placed_by_hand(stored, tube):
                    if gate.path not in timed:
                        tubes["/".join(gate.path)].setdefault((gate.shape, gate.inverted), tube.sample)
        if differing := {path: shapes for path, shapes in tubes.items() if len(shapes) > 1}:
            names = dict.fromkeys(name for shapes in differing.values() for name in shapes.values())
            yield (
                f"--share-gates: {some_of([*names], 4)} are of one group, but were gated differently by hand "
                f"({some_of([*differing], 2)}). Each keeps its own gates. To cut them alike, gate only one"
            )


def _placed_by_hand(stored: StoredModel, tube: Target) -> list[Gate]:
    sample, first = tube.open(stored.marker_options["dataset"]), stored.draws[0].drawing
    own = [draw.drawing for draw in stored.draws if draw.drawing and draw.fingerprint == sample.fingerprint]
    settled = [each.gate for each in first.settled_for(sample)] if first else []
    return settled or [gate for each in own[:1] for gate in each.tree.gates]
