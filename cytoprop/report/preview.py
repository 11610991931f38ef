"""Plot data for events that have labels but no drawn gates: a draw of dots, and each marker's histogram.

`dots` has a byte for each event and `plotted` marker: its level on the marker's axis, which the source fixes for the
whole run. `labels` are little-endian 16-bit places in `classes`, each of which lists the deepest populations that hold
the event. An event is drawn and shared out as the first of them, so overlaps need no names of their own.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cytoprop.report.axes import ArrayMap, marker_axes
from cytoprop.report.marker_pairs import population_pairs, telling_pairs
from cytoprop.report.packing import LEVELS, decode, encode, encode_histograms

BINS = 64
EVENTS_KEPT = 4000
EVENTS_EXAMINED = 6000  # For a histogram.
RARE_EVENTS = 60
_ODD_EVENTS = 400

Preview = dict[str, Any]
Classes = Sequence[Sequence[int]]


def source_preview(
    values: np.ndarray,
    classes: np.ndarray,
    names: Sequence[str],
    markers: Sequence[str],
    *,
    counts: np.ndarray | None = None,
    rescale: ArrayMap | None = None,
    holders: Classes | None = None,
    parents: Sequence[int | None] | None = None,
    offered: Sequence[int] | None = None,
) -> Preview:
    """Axes, marker pairs, dots and each population's histograms for gated `values` (events, markers).

    Each class is one of the populations in `names`, unless `holders` lists its deepest ones. `counts` are the events
    of each class in the whole file, if `values` is a draw. With `rescale`, the transform that `values` went through,
    the axes are marked in the instrument's units. Targets will have dots only for the `offered` markers.
    """
    holders = holders or [[population] for population in range(len(names))]
    offered = list(offered or range(len(markers)))
    first = np.array([populations[0] for populations in holders])
    counts = np.bincount(classes, minlength=len(holders)) if counts is None else counts
    shares = np.bincount(first, counts, len(names)) / np.sum(counts)
    labels = first[classes]
    members = [np.flatnonzero(labels == label) for label in range(len(names))]
    members = [rows[_shuffled(len(rows))[:EVENTS_EXAMINED]] for rows in members]

    axes = marker_axes(markers, [values[rows] for rows in members], rescale)
    histograms = np.array([_histograms(_levels(values[rows], axes)) for rows in members])
    pairs, own_pairs = pairs_of(histograms, shares, parents or [None] * len(names), offered)
    rows = np.concatenate(members)
    rows = rows[_dots(labels[rows], shares)]
    return {
        "names": list(names),
        "axes": axes,
        "offered": offered,
        "pairs": pairs,
        "own_pairs": own_pairs,
        "histograms": encode_histograms(histograms),
        "shares": shares.round(6).tolist(),
        **_labelled_dots(_levels(values[rows], axes), list(range(len(markers))), classes[rows], holders),
    }


def target_dots(
    source: Preview,
    values: np.ndarray,
    classes: np.ndarray,
    holders: Classes,
    odd: np.ndarray | None = None,
    flagged: Sequence[int] = (),
) -> Preview:
    """Of a random draw. `odd` marks events to point out. `flagged` markers get dots though no population needs them."""
    axes, plotted, order = source["axes"], sorted({*source["offered"], *flagged}), _shuffled(len(values))
    labels = np.array([populations[0] for populations in holders])[classes[order]]
    rows = order[_dots(labels, np.bincount(labels) / len(labels))]
    preview = _labelled_dots(_levels(values[rows], axes), plotted, classes[rows], holders)
    if odd is not None and odd.any():
        preview["odd"] = encode(_levels(values[order[odd[order]][:_ODD_EVENTS]], axes)[:, plotted])
    return preview


def target_histograms(source: Preview, values: np.ndarray, align: ArrayMap) -> Preview:
    examined = values[_shuffled(len(values))[:EVENTS_EXAMINED]]
    both = {"before": examined, "after": align(examined)}
    return {name: encode_histograms(_histograms(_levels(each, source["axes"]))) for name, each in both.items()}


def pairs_of(
    histograms: np.ndarray, shares: np.ndarray, parents: Sequence[int | None], offered: list[int]
) -> tuple[list[list[int]], list[list[int]]]:
    """The pairs of `offered` markers that show all the populations best, and the pair that shows each best."""
    markers, shown = np.array(offered), histograms[:, offered]
    return markers[telling_pairs(shown, shares)].tolist(), markers[population_pairs(shown, shares, parents)].tolist()


def thinned(preview: Preview, length: int) -> Preview:
    """With no more dots than take `length` characters. Rare populations keep their part of them."""
    labels = decode(preview["labels"], "<u2")
    dots = decode(preview["dots"]).reshape(len(labels), -1)
    kept = max(300, 3 * length // (4 * (dots.shape[1] + 2)))
    odd = {"odd": encode(decode(preview["odd"])[: kept // 10 * dots.shape[1]])} if "odd" in preview else {}
    return preview | odd | {"dots": encode(dots[:kept]), "labels": encode(labels[:kept])}


def _labelled_dots(levels: np.ndarray, plotted: list[int], classes: np.ndarray, holders: Classes) -> Preview:
    present, labels = np.unique(classes, return_inverse=True)
    listed = [list(holders[at]) for at in present.tolist()]
    return {
        "plotted": plotted,
        "dots": encode(levels[:, plotted]),
        "labels": encode(labels.astype("<u2")),
        "classes": listed,
    }


def _shuffled(events: int) -> np.ndarray:
    """The seed is fixed, since the order changes no estimate."""
    return np.random.default_rng(0).permutation(events)


def _levels(values: np.ndarray, axes: Sequence[dict[str, Any]]) -> np.ndarray:
    low, high = (np.array([axis[end] for axis in axes], values.dtype) for end in ("low", "high"))
    return ((values.clip(low, high) - low) * (LEVELS / (high - low))).clip(0, LEVELS - 1).astype(np.uint8)


def _histograms(levels: np.ndarray) -> np.ndarray:
    """Counts (markers, BINS)."""
    return np.array([np.bincount(column, minlength=BINS) for column in levels.T // (LEVELS // BINS)])


def _dots(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rows to draw, from rows in random order: in proportion, but with a floor for rare populations.

    They are ordered so that any leading part of them has the same make-up.
    """
    sizes = np.bincount(labels, minlength=len(shares))
    floor = min(RARE_EVENTS, EVENTS_KEPT / (3 * np.count_nonzero(sizes)))
    quotas = np.maximum(shares * EVENTS_KEPT, floor)
    by_label = np.argsort(labels.astype(np.uint16), kind="stable")
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_label[np.argsort(rank / quotas[labels[by_label]], kind="stable")[:EVENTS_KEPT]]
