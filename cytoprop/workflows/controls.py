"""`--controls`: which tubes are controls, for which markers, and for which other tubes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cytoprop.batch.targets import Target
from cytoprop.errors import UsageError, some_of
from cytoprop.formats.columns import is_blank
from cytoprop.methods.model import Model, named_markers

_NO_MARKER = ("-", "no", "none", "false", "0")


def with_controls(targets: Sequence[Target], column: str, shared: bool, model: Model) -> list[Target]:
    """Each target with the controls among the tubes that share its gates or, if none are `shared`, among all."""
    if not model.counts_in_drawn_gates:
        raise UsageError("--controls moves drawn gates. Give a workspace or Gating-ML as --labels, and no --loss.")
    declared = {each.sample: replace(each, negative_for=_markers(each, column, model)) for each in targets}
    everyone = tuple(declared[name] for name in sorted(declared) if declared[name].negative_for)
    if not everyone:
        raise UsageError(f"--controls: the column {column!r} is empty. In a control's row, list its negative markers.")

    def controls(target: Target) -> tuple[Target, ...]:
        return tuple(filter(lambda each: each.negative_for, (declared[tube.sample] for tube in target.group)))

    return [replace(each, controls=controls(each) if shared else everyone) for each in declared.values()]


def without_control(targets: Sequence[Target]) -> Iterator[str]:
    """A warning for the tubes that lack a control which others have."""
    markers = dict.fromkeys(marker for target in targets for marker in target.negative_for)
    lacking = defaultdict(list)
    for target in targets:
        known = {marker for control in target.controls for marker in control.negative_for}
        lacking[", ".join(marker for marker in markers if marker not in known)].append(target.sample)
    for names, samples in lacking.items():
        if names:
            yield f"--controls: no control for {names} shares the gates of {some_of(samples)}, so none sets theirs."


def _markers(target: Target, column: str, model: Model) -> tuple[str, ...]:
    """A marker's own name may hold a space or a sign, so the cell is cut at those only where it must be."""
    cell = target.covariates.get(column, "")
    if is_blank(cell) or cell.casefold() in _NO_MARKER:
        return ()
    found: list[int] = []
    for piece in filter(str.strip, re.split("[,;|]", cell)):
        whole = named_markers(model.panel, piece)
        for word in [piece] if whole else filter(None, re.split(r"\s+and\s+|[\s/&+]+", piece)):
            if not (places := named_markers(model.panel, word)):
                raise UsageError(
                    f"--controls: {target.sample} is a control for {word.strip()!r}, which is no marker. In the column "
                    f"{column!r}, list some of {', '.join(model.panel.markers)}, or nothing."
                )
            found += places
    return tuple(model.panel.markers[place] for place in dict.fromkeys(found))
