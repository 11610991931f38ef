"""The plot data that a result carries, so that a report can be drawn without the samples' files.

A preview is a JSON-able dict. Every value in it is a byte: its place, from 0 to 255, along the marker's axis, which
the source fixes for the whole run. Arrays are base64, row by row; `labels` are little-endian 16-bit indices into the
source's `names`. Previews stay in --out-dir folders, so a change in their meaning must raise `FORMAT`.
"""

import base64
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from cytoprop.output.report.marker_pairs import telling_pairs

FORMAT = 1
LEVELS = 256
BINS = 64
EVENTS_KEPT = 3000
MARKERS_KEPT = 12
# The events from which a target's histograms and dots are made.
_EVENTS_EXAMINED = 10_000
_RARE_EVENTS = 30
_MOST_OVERLAPS = 24
_DECADES = 10.0 ** np.arange(-2, 10)

Preview = dict[str, Any]
ArrayMap = Callable[[np.ndarray], np.ndarray]


def source_preview(
    values: np.ndarray,
    classes: np.ndarray,
    names: Sequence[str],
    markers: Sequence[str],
    *,
    counts: np.ndarray | None = None,
    rescale: ArrayMap | None = None,
) -> Preview:
    """Axes, marker pairs, dots and each population's histograms for gated `values` (events, markers).

    `names` has one entry per class, and classes that share a name are drawn as one. `counts` are the events of each
    class in the whole file, if `values` is a draw. `rescale` is the transform that `values` went through, on
    (n, markers) arrays: with it the axes are marked in the instrument's units.
    """
    shown = list(dict.fromkeys(names))
    label_of_class = np.array([shown.index(name) for name in names])
    if counts is None:
        counts = np.bincount(classes, minlength=len(names))
    shares = np.bincount(label_of_class, counts) / np.sum(counts)
    labels = label_of_class[classes]
    members = [np.flatnonzero(labels == label) for label in range(len(shown))]
    examined = [values[rows[_examined(len(rows))]] for rows in members]

    marks = _decades(len(markers), rescale)
    low, high = _limits(examined, from_zero=np.array([decades is not None for decades in marks]))
    levels = [_levels(population, low, high) for population in examined]
    histograms = np.array([_histograms(population) for population in levels])
    pairs, ranking = telling_pairs(histograms, shares, MARKERS_KEPT)
    plotted = sorted(ranking)
    labels = np.repeat(np.arange(len(shown)), [len(population) for population in levels])
    rows = _dots(labels, shares)
    return {
        "format": FORMAT,
        "names": shown,
        "label_of_class": label_of_class.tolist(),
        "shares": shares.round(7).tolist(),
        "axes": [
            {"name": marker, "low": float(start), "high": float(end), "decades": decades}
            for marker, start, end, decades in zip(markers, low, high, marks, strict=True)
        ],
        "pairs": pairs,
        "plotted": plotted,
        "histograms": _encode_histograms(histograms),
        "dots": encode(np.concatenate(levels)[rows][:, plotted]),
        "labels": encode(labels[rows].astype("<u2")),
    }


def target_preview(
    source: Preview, values: np.ndarray, align: ArrayMap, label: ArrayMap, proportions: np.ndarray
) -> Preview:
    """Dots as measured, and histograms before and after `align`. `label` and `proportions` are in classes."""
    low, high = (np.array([axis[end] for axis in source["axes"]]) for end in ("low", "high"))
    label_of_class = np.array(source["label_of_class"])
    values = values[_examined(len(values))]
    levels = _levels(values, low, high)
    labels = label_of_class[label(values)]
    rows = _dots(labels, np.bincount(labels) / len(labels))
    return {
        "format": FORMAT,
        "shares": np.bincount(label_of_class, proportions).round(7).tolist(),
        "before": _encode_histograms(_histograms(levels)),
        "after": _encode_histograms(_histograms(_levels(align(values), low, high))),
        "dots": encode(levels[rows][:, source["plotted"]]),
        "labels": encode(labels[rows].astype("<u2")),
    }


def fold_overlaps(names: Sequence[str], counts: np.ndarray, populations: Container[str]) -> list[str]:
    """Class names for a legend. Overlapping gates can make thousands of classes, so only the largest keep theirs."""
    overlaps = [index for index in np.argsort(-counts, kind="stable").tolist() if names[index] not in populations]
    folded = set(overlaps[_MOST_OVERLAPS:])
    return ["other overlaps" if index in folded else name for index, name in enumerate(names)]


def thinned(preview: Preview, events: int) -> Preview:
    """The preview with at most `events` dots. Rare populations keep their part of them."""
    dots, labels = base64.b64decode(preview["dots"]), np.frombuffer(base64.b64decode(preview["labels"]), "<u2")
    rows = np.frombuffer(dots, np.uint8).reshape(len(labels), -1)
    return preview | {"dots": encode(rows[:events]), "labels": encode(labels[:events])}


def encode(array: np.ndarray) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _examined(events: int) -> np.ndarray:
    """Rows in random order. The seed is fixed, since the choice changes no estimate."""
    return np.random.default_rng(0).choice(events, min(events, _EVENTS_EXAMINED), replace=False)


def _limits(populations: Sequence[np.ndarray], from_zero: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes that hold nearly all of every population whatever its outliers, with room for a target to drift."""
    ends = np.array([np.quantile(each, [0.02, 0.98], axis=0, method="nearest") for each in populations if len(each)])
    # A far outlier is 2% of a small population, so the fence is set by the populations' middles.
    middles = np.array([np.quantile(each, [0.1, 0.9], axis=0, method="nearest") for each in populations if len(each)])
    inner_low, inner_high = middles[:, 0].min(axis=0), middles[:, 1].max(axis=0)
    fence = np.where(inner_high > inner_low, inner_high - inner_low, np.inf)
    low = np.maximum(ends[:, 0].min(axis=0), inner_low - 0.3 * fence).astype(float)
    high = np.minimum(ends[:, 1].max(axis=0), inner_high + fence).astype(float)
    low = np.where(from_zero, np.minimum(low, 0), low)
    span = np.where(high > low, high - low, 10.0)
    return low - 0.08 * span, high + 0.14 * span


def _levels(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Events off the scale pile up on its edge, as cytometry software shows them."""
    return ((values.clip(low, high) - low) * (LEVELS / (high - low))).clip(0, LEVELS - 1).astype(np.uint8)


def _histograms(levels: np.ndarray) -> np.ndarray:
    """Counts (markers, BINS)."""
    return np.array([np.bincount(column, minlength=BINS) for column in levels.T // (LEVELS // BINS)])


def _encode_histograms(counts: np.ndarray) -> str:
    """Each histogram's square root with its peak at 255, which keeps the low tails in a byte."""
    peaks = np.maximum(counts.max(axis=-1, keepdims=True), 1)
    return encode(np.rint(255 * np.sqrt(counts / peaks)).astype(np.uint8))


def _dots(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rows to draw, from rows in random order: in proportion, but with a floor for rare populations.

    They are ordered so that any leading part of them has the same make-up.
    """
    sizes = np.bincount(labels, minlength=len(shares))
    floor = min(_RARE_EVENTS, EVENTS_KEPT / (3 * np.count_nonzero(sizes)))
    quotas = np.maximum(shares * EVENTS_KEPT, floor)
    by_label = np.argsort(labels, kind="stable")
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_label[np.argsort(rank / quotas[labels[by_label]], kind="stable")[:EVENTS_KEPT]]


def _decades(markers: int, rescale: ArrayMap | None) -> list[list[list[float]] | None]:
    """For each transformed marker, [value on the instrument, value on the axis] at 0 and the powers of ten."""
    if rescale is None:
        return [None] * markers
    marks = np.concatenate([[0], _DECADES, -_DECADES])
    places = rescale(np.repeat(marks[:, None], markers, axis=1))
    return [
        None if np.allclose(column, marks) else np.column_stack([marks, column])[np.isfinite(column)].round(4).tolist()
        for column in places.T
    ]
