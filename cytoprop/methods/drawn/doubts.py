"""Which gates the user should look at, in a target and in the sources."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cytoprop.drift.parameters import PARAMETERS
from cytoprop.drift.spillover import have_one_matrix, spills
from cytoprop.errors import some_of
from cytoprop.gates.tree import GateTree
from cytoprop.methods.drawn.counting import downstream
from cytoprop.methods.drawn.moving import PlacedPlot
from cytoprop.methods.drawn.parameters import TUNING
from cytoprop.methods.drawn.sources import MARKER_EVENTS, SourceGates
from cytoprop.methods.gated import RowsMap
from cytoprop.panel.events import Events
from cytoprop.trust.flags import Flag
from cytoprop.trust.markers import marker_flags

_NAMES_SHOWN = 5
_REMEDY = "Look at them in the report; if they are wrong, correct them and add this sample as a source"


def sharing_flags(group: Sequence[Events], populations: int) -> list[Flag]:
    if not all(map(spills, group)) or have_one_matrix(group):
        return []
    text = (
        "it shares its gates with a tube that has another spillover matrix, so they may have been acquired at other "
        "gains, which is not corrected. Look at them in the report, or leave out --share-gates"
    )
    return [Flag(text, "shared with a tube of other settings", tuple(range(populations)))]


def size_flags(usable: int, populations: int) -> Iterator[Flag]:
    if usable < TUNING.enough_events:
        text = f"too few events ({usable}) to tell drift from composition. Treat every population as rough"
        yield Flag(text, "too few events", tuple(range(populations)))


def plot_flags(tree: GateTree, plots: Sequence[PlacedPlot], errors: np.ndarray, names: Sequence[str]) -> Iterator[Flag]:
    """`errors` are those of each gate's share of its parent, from where it lies, (2, gates)."""
    unsure: list[int] = []
    for placed in plots:
        # With fewer events, counting noise hides any of these, and the interval shows it.
        if not placed.source or len(placed.parent) < TUNING.enough_events:
            continue
        gates = placed.plot.gates
        labels = [tree.parameters[axis.parameter].label for axis in placed.plot.axes]
        markers = tuple(marker for marker in placed.markers if marker is not None)
        far = np.abs(placed.placement.gains) > TUNING.doubtful_move * placed.source.units
        if placed.source.events >= TUNING.enough_events and placed.placement.misfit > TUNING.doubtful_misfit:
            parent = "the events" if placed.plot.parent is None else f"the events of {names[placed.plot.parent]}"
            text = (
                f"on {' and '.join(labels)}, {parent} lie unlike the source's, "
                f"so {_listed(names, gates)} may be misplaced. {_REMEDY}"
            )
            yield Flag(text, "its plot is unlike the source's", gates, markers)
        elif far.any():
            at = int(far.argmax())
            factor = f"{np.exp(placed.placement.gains[at]):.2g} times"
            text = f"{labels[at]} is {factor} the source's, and {_listed(names, gates)} moved with it. {_REMEDY}"
            yield Flag(text, f"moved far along {labels[at]}", gates, (markers[at],))
        elif _in_doubt(placed):
            unsure += [gate for gate in gates if errors[:, gate].mean() > TUNING.doubtful_error]
    if unsure:
        text = f"many events lie along the borders of {_listed(names, unsure)}, whose place is uncertain. {_REMEDY}"
        yield Flag(text, "its border's place is uncertain", tuple(unsure))


def _in_doubt(placed: PlacedPlot) -> bool:
    """A border that the user drew through a cloud is no cause for alarm until there is a reason to move it."""
    assert placed.source
    placement, units = placed.placement, placed.source.units
    uncertain = np.sqrt(np.diag(placement.covariance)) > TUNING.least_move * units
    cells_moved = np.abs(placement.unfollowed) > PARAMETERS.everyday_spread * units
    return len(placed.versions) > 1 or bool((uncertain | cells_moved).any())


def stain_flags(
    tree: GateTree, plots: Sequence[PlacedPlot], source: SourceGates, target: Events, correct: RowsMap
) -> Iterator[Flag]:
    """Failed stains and swapped names, laid on the gates that are drawn on them and on all that depend on those."""
    present = np.flatnonzero(target.present)
    values = target.scaled(target.draw(MARKER_EVENTS))
    values = values[np.isfinite(values).all(axis=1)]
    if not plots or not len(source.scaled):
        return
    names = [target.markers[marker].name for marker in present]
    used = np.isin(present, [marker for placed in plots for marker in placed.markers if marker is not None])
    for flag in marker_flags(source.scaled[:, present], values[:, present], correct(values)[:, present], names, used):
        markers = tuple(present[list(flag.markers)].tolist())
        gates = [gate for placed in plots if set(placed.markers) & set(markers) for gate in placed.plot.gates]
        yield replace(flag, populations=tuple(downstream(tree, gates)), markers=markers)


def source_warnings(sources: Sequence[SourceGates], names: Sequence[str]) -> tuple[str, ...]:
    counts = np.max([source.counts for source in sources], axis=0)
    tree = sources[0].tree
    few = [
        place for plot in tree.plots for place in plot.gates if counts[place] < TUNING.fewest_events and not plot.time
    ]
    if not few:
        return ()
    where = "the source has" if len(sources) == 1 else "every source has"
    return (
        f"{where} too few events (under {TUNING.fewest_events}) in {_listed(names, few)} to show where such cells "
        "lie. These gates are still counted, and move with the cells around them",
    )


def _listed(names: Sequence[str], gates: Sequence[int]) -> str:
    return some_of([names[gate] for gate in gates], _NAMES_SHOWN)
