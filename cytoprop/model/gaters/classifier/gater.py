"""The gater for label tables: classifiers that are learnt from the sources count each aligned target."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.gating import REMOVED
from cytoprop.model.draws import Purpose, generator, source_rows
from cytoprop.model.drift.drift import Drift
from cytoprop.model.gated import GatedSource, GatedTarget, Shares, TransportFit
from cytoprop.model.gaters.classifier.consensus import Consensus, find_consensus
from cytoprop.model.gaters.classifier.estimate import ALIGNED_EVENTS, estimate
from cytoprop.model.gaters.classifier.flags import Review
from cytoprop.model.gaters.classifier.novelty import odd_events
from cytoprop.model.gaters.classifier.parameters import PARAMETERS
from cytoprop.model.gaters.classifier.reference import Reference, learn_reference
from cytoprop.model.gaters.classifier.transport import transport_weights
from cytoprop.model.gaters.classifier.uncertainty import Uncertainty
from cytoprop.model.trust.intervals import NORMAL_QUANTILE, shares
from cytoprop.panel.events import Events
from cytoprop.settings import MAX_CLASSES, ModelSettings

DRAWN_EVENTS = 10_000  # The boundaries are placed on these; then every event is counted.
PROBED_EVENTS = 1000
FEWEST_TO_LEARN = 10


@dataclass(frozen=True, eq=False)
class Source:
    """A gated sample. If it comes again as a target, known by its `fingerprint`, its events keep their `classes`."""

    reference: Reference
    fingerprint: str
    classes: np.ndarray


@dataclass(frozen=True, eq=False)
class Classifier:
    """`membership` is (populations, classes), and `within` the same for each population's parent."""

    sources: tuple[Source, ...]
    populations: tuple[str, ...]
    membership: np.ndarray
    within: np.ndarray

    @property
    def marker_weights(self) -> np.ndarray:
        return np.max([source.reference.boundaries.marker_weights for source in self.sources], axis=0)

    @property
    def warnings(self) -> tuple[str, ...]:
        references = [source.reference for source in self.sources]
        most = np.max([self.membership[:, each.present] @ each.counts for each in references], axis=0)
        few = ", ".join(name for name, count in zip(self.populations, most, strict=True) if count < FEWEST_TO_LEARN)
        text = f"no source has {FEWEST_TO_LEARN} events of {few}, so such cells may be missed. Add a source with more"
        return (text,) if few else ()

    def of_sources(self, chosen: Sequence[int]) -> "Classifier":
        return replace(self, sources=tuple(self.sources[at] for at in chosen))

    def gate(self, target: Events, group: Sequence[Events], fixed: np.ndarray, settings: ModelSettings) -> GatedTarget:
        present = np.all([tube.present for tube in group], axis=0)
        # A source's gates are right for it, and so for the tubes that share them.
        own = [each for each in self.sources if any(each.fingerprint == tube.sample.fingerprint for tube in group)][:1]
        references, classes = [each.reference for each in own or self.sources], self.membership.shape[1]
        values, pinned = _draw(group, settings.seed), fixed | ~present | bool(own)
        consensus = find_consensus(references, classes, values, pinned, settings, PARAMETERS)
        given = own[0].classes if own and own[0].fingerprint == target.sample.fingerprint else None
        labels = _label_all(target, consensus, given)
        counts = np.sum([np.bincount(labels[rows] + 1, minlength=classes + 1)[1:] for rows in target.blocks()], axis=0)

        alone = consensus
        if len(group) > 1:  # The boundaries are the group's, but faults and doubts are the tube's own.
            alone = find_consensus(references, classes, _draw([target], settings.seed), pinned, settings, PARAMETERS)
        review = Review(alone, self.membership, self.populations, [m.name for m in target.markers], present, PARAMETERS)
        uncertainty, everything = Uncertainty.of(alone), np.ones_like(self.membership)
        ambiguities, (odd, showing) = (
            list(review.ambiguities()),
            odd_events(alone, alone.values[:PROBED_EVENTS], present),
        )

        def interval(within: np.ndarray) -> Shares:
            errors = uncertainty.errors(self.membership, within, PARAMETERS) * (given is None)
            found, shared = shares(self.membership @ counts, within @ counts, errors), counts / counts.sum()
            for _, change in ambiguities:
                other = (shared + change).clip(0)
                other = self.membership @ other / np.maximum(within @ other, 1e-12)
                low, high = (other + side * NORMAL_QUANTILE * errors for side in (-1, 1))
                found = Shares(found.value, np.minimum(found.low, low.clip(0)), np.maximum(found.high, high.clip(0, 1)))
            return found

        each_class = np.eye(classes, dtype=bool)
        expected = float(uncertainty.errors(each_class, np.ones_like(each_class), PARAMETERS).sum() / 2)
        errors = uncertainty.errors(self.membership, everything, PARAMETERS)
        flags = review.faults(int(counts.sum())) or [flag for flag, _ in ambiguities]
        flags = flags or [*review.novelty(odd, showing), *review.misplacement(errors, expected, pinned)]
        # The last column is for events that are in no class.
        lookup = np.pad(self.membership, ((0, 0), (0, 1)))
        return GatedTarget(
            events=target,
            usable=int(counts.sum()),
            counts=self.membership @ counts,
            of_all=interval(everything),
            of_parent=interval(self.within),
            members=lambda rows: lookup[:, labels[rows]],
            correct=lambda values: self._first_drift(consensus, fixed | ~present, settings).corrected(values),
            transport=self._transport(alone, settings),
            flags=tuple(flags) if given is None else (),
            unexplained=float(odd.mean()),
            odd=lambda rows: odd_events(alone, np.nan_to_num(target.scaled(rows)), present)[0] & (labels[rows] >= 0),
        )

    def _first_drift(self, consensus: Consensus, fixed: np.ndarray, settings: ModelSettings) -> Drift:
        first = self.sources[0].reference
        found = [each for each in consensus.estimates if each.reference is first]
        return (found[0] if found else estimate(first, consensus.values, fixed, settings, PARAMETERS)).drift

    def _transport(self, consensus: Consensus, settings: ModelSettings) -> TransportFit:
        """By the closest of the sources that know the most classes."""
        judge, start = consensus.estimates[consensus.known.sum(axis=1).argmax()], time.perf_counter()
        # A loss that gives the estimate itself is solved afterwards, on its own draws.
        settings = settings if settings.gates_count else ModelSettings()
        solution, loss = transport_weights(
            judge.reference, judge.drift.remove(consensus.values[:ALIGNED_EVENTS]), settings
        )
        weights = self.membership[:, judge.reference.present] @ judge.reference.ungrouped(solution.proportions)
        seconds = time.perf_counter() - start
        return TransportFit(weights.clip(0, 1), loss, solution.value, solution.iterations, solution.converged, seconds)


def learn(sources: Sequence[GatedSource], settings: ModelSettings) -> Classifier:
    first = sources[0].gating
    if first.patterns.shape[1] > MAX_CLASSES:
        raise InputError(
            f"{first.origin}: its overlapping populations divide the events into {first.patterns.shape[1]:,} kinds, "
            f"and the limit is {MAX_CLASSES:,}. Use fewer that overlap, or give the workspace with their gates."
        )
    learnt = []
    for source in sources:
        events, gating = source.events, source.gating
        values, rows = events.finite(source_rows(gating.classes, settings))
        logarithmic = np.array([marker.cofactor is not None for marker in events.markers])
        reference = learn_reference(values, gating.classes[rows], gating.class_counts, logarithmic)
        learnt.append(Source(reference, events.sample.fingerprint, gating.classes.astype(np.int16)))
    inside = dict(zip((population.name for population in first.populations), first.membership, strict=True))
    within = [inside[each.parent] if each.parent else np.ones_like(first.membership[0]) for each in first.populations]
    return Classifier(tuple(learnt), tuple(inside), first.membership, np.array(within))


def _draw(tubes: Sequence[Events], seed: int) -> np.ndarray:
    """Finite values in random order, as many from each tube."""
    values = np.vstack([tube.finite(tube.draw(-(-DRAWN_EVENTS // len(tubes)), seed))[0] for tube in tubes])
    return values.T[:, generator(seed, Purpose.TARGET_ORDER).permutation(len(values))].T


def _label_all(target: Events, consensus: Consensus, given: np.ndarray | None) -> np.ndarray:
    """A class for every row of the file, or `REMOVED` for one that is unstable or not finite."""
    labels, markers = np.full(target.sample.event_count, REMOVED, np.int16), np.flatnonzero(consensus.used)
    for rows in target.blocks():
        values = target.scaled(rows, markers)
        finite = np.isfinite(values).all(axis=1)
        found = consensus.label(values if finite.all() else np.nan_to_num(values, posinf=0, neginf=0))
        if given is not None:
            found = np.where(given[rows] == REMOVED, found, given[rows])
        labels[rows] = np.where(finite, found, REMOVED)
    return labels
