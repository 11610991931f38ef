"""Names for clusters in the immunologist's shorthand, such as `CD3+ CD4+ CD45RA-`."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

ONLY_CLUSTER = "All events"
# The share of a cluster's events that must lie on one side of a marker's threshold for it to get that sign.
CLEAR_SHARE = 0.75
SHORTEST_NAME = 3
LONGEST_NAME = 6
MOST_LEADING = 4
# A marker that this share of the events have is in a name only where it is needed to tell clusters apart.
NEARLY_ALL = 0.9


def name_clusters(values: np.ndarray, labels: np.ndarray, markers: Sequence[str], scatter: np.ndarray) -> list[str]:
    """A different name for each cluster. A sign compares clusters, so a marker that all share is in no name."""
    groups = [values[labels == label] for label in range(labels.max() + 1)]
    if len(groups) == 1:
        return [ONLY_CLUSTER]
    lower, medians, upper = np.stack([np.quantile(group, [0.25, 0.5, 0.75], axis=0) for group in groups], axis=1)
    sizes = np.array([len(group) for group in groups])
    thresholds = np.array([_threshold(column, sizes) for column in medians.T])
    above = np.array([(group > thresholds).mean(axis=0) for group in groups])
    signs = (above >= CLEAR_SHARE).astype(int) - (above <= 1 - CLEAR_SHARE)
    signs *= (signs > 0).any(axis=0) & (signs < 0).any(axis=0)
    doubtful = sizes @ np.minimum(above, 1 - above) / sizes.sum()
    scores = [_lineage_score(*marker) for marker in zip(values.T, thresholds, doubtful, strict=True)]
    ranking = np.lexsort((np.negative(scores), scatter))
    leading = ~scatter & (sizes @ above < NEARLY_ALL * sizes.sum())

    words = [
        {marker: _word(markers[marker], signs[cluster, marker], scatter[marker]) for marker in chosen}
        for cluster, chosen in enumerate(
            _telling_markers(signs, cluster, ranking, leading) for cluster in range(len(groups))
        )
    ]
    spreads = sizes @ (upper - lower) / sizes.sum() + 0.01 * np.ptp(medians, axis=0) + np.finfo(float).tiny
    for cluster, own in enumerate(words):
        alike = [other for other, theirs in enumerate(signs) if not (theirs * signs[cluster] < 0).any()]
        if len(alike) > 1:
            # No sign tells these clusters apart, so say where this one stands on the marker that differs most.
            levels = medians[alike] / spreads
            marker = int(np.ptp(levels, axis=0).argmax())
            rank = np.count_nonzero(medians[alike, marker] < medians[cluster, marker])
            level = "lo" if rank == 0 else "hi" if rank == len(alike) - 1 else "mid"
            # The sign stays, or the brighter of two negative clusters would read as positive.
            sign = "" if scatter[marker] else ("-", "", "+")[signs[cluster, marker] + 1]
            own[marker] = f"{markers[marker]}{sign}({level})"
    return _numbered([_join(own, row * ~scatter, ranking) for own, row in zip(words, signs, strict=True)])


def _threshold(medians: np.ndarray, sizes: np.ndarray) -> float:
    """Midway between the dim and the bright clusters, parted so that their levels differ most (Otsu's rule)."""
    order = np.argsort(medians)
    levels, weights = medians[order], np.sqrt(sizes[order])
    below, sums = weights.cumsum()[:-1], (weights * levels).cumsum()[:-1]
    above = weights.sum() - below
    dim, bright = sums / below, (weights @ levels - sums) / above
    best = np.argmax(below * above * (bright - dim) ** 2)
    return float(dim[best] + bright[best]) / 2


def _lineage_score(values: np.ndarray, threshold: float, doubtful: float) -> float:
    """High for a marker with two clear levels, both common, whose threshold cuts through few clusters.

    Markers of memory and activation are graded, and vary within clusters. `doubtful` is the share of events on the
    other side of the threshold from most of their cluster.
    """
    dim, bright = values[values <= threshold], values[values > threshold]
    if not (len(dim) and len(bright)):
        return 0.0
    separation = (bright.mean() - dim.mean()) ** 2 / (bright.var() + dim.var() + 0.01 * values.var())
    return separation * np.sqrt(min(len(dim), len(bright)) / len(values)) / (doubtful + 0.01)


def _telling_markers(signs: np.ndarray, cluster: int, ranking: np.ndarray, leading: np.ndarray) -> list[int]:
    """The cluster's leading positive markers, and enough others to set it against every other cluster."""
    clear = [int(marker) for marker in ranking if signs[cluster, marker]]
    chosen = [marker for marker in clear if signs[cluster, marker] > 0 and leading[marker]][:MOST_LEADING]
    contrasts = signs * signs[cluster] < 0
    while len(chosen) < LONGEST_NAME and (rest := [marker for marker in clear if marker not in chosen]):
        # Among equals, CD45RA- adds more to CD4+ than CD8- does, if every cluster has just one of CD4 and CD8.
        rest.sort(key=lambda marker: (np.abs(signs[:, marker] @ signs[:, chosen]) == len(signs)).any())
        settles = contrasts[~contrasts[:, chosen].any(axis=1)][:, rest].sum(axis=0)
        if not settles.any() and len(chosen) >= SHORTEST_NAME:
            break
        chosen.append(rest[settles.argmax()])
    return chosen


def _word(marker: str, sign: int, scatter: bool) -> str:
    return marker + (("(lo)", "(hi)") if scatter else "-+")[int(sign > 0)]


def _join(words: dict[int, str], signs: np.ndarray, ranking: np.ndarray) -> str:
    """In the order of the ranking, but the markers that the cluster has come first."""
    order = sorted((marker for marker in ranking if marker in words), key=lambda marker: signs[marker] <= 0)
    return " ".join(words[marker] for marker in order)


def _numbered(names: list[str]) -> list[str]:
    uses, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if uses[name] == 1 else f"{name} #{seen[name]}")
    return numbered
