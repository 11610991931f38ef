"""Everything learnt from the gated sources, once a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cytoprop.errors import InputError
from cytoprop.model.draws import AUTO_TARGET_POINTS, Purpose, draw_by_class, generator
from cytoprop.model.gaters.classifier.consensus import consult
from cytoprop.model.gaters.classifier.intervals import standard_errors, widening
from cytoprop.model.gaters.classifier.template import GatedEvents, Template, learn_template
from cytoprop.model.transport import Transport
from cytoprop.settings import MAX_CLASSES, ModelSettings, Normalize
from cytoprop.solver.losses import theory_note

MOST_LEFT_OUT = 6
LEFT_OUT_EVENTS = 10_000


@dataclass(frozen=True)
class Reference:
    """`membership[p, k]` says whether population p holds class k. `widening` is a factor on the intervals."""

    settings: ModelSettings
    markers: tuple[str, ...]
    membership: np.ndarray
    templates: tuple[Template, ...]
    transport: Transport
    widening: float

    @property
    def notes(self) -> tuple[str, ...]:
        used = np.any([template.gates.used for template in self.templates], axis=0)
        notes = []
        if not used.all():
            idle = ", ".join(np.array(self.markers)[~used])
            notes.append(f"The gates do not depend on {idle}.")
        if "theory" in (self.settings.reg, self.settings.iterations):
            notes.append(theory_note(int(np.count_nonzero(self.transport.weights))) or "")
        return tuple(filter(None, notes))

    def record(self) -> dict[str, Any]:
        """What each `auto` became. A target with fewer events than `target_events` is used whole."""
        asked = self.settings.target_events
        target_events = AUTO_TARGET_POINTS if asked == "auto" else asked
        loss = self.transport.loss(target_events if isinstance(target_events, int) else len(self.transport.classes))
        return {
            "reg": loss.reg,
            "iterations": loss.iterations,
            "per_class": np.bincount(self.transport.present[self.transport.classes]).tolist(),
            "target_events": target_events,
            "marker_weights": dict(
                zip(self.markers, self.transport.weights.astype(float).round(3).tolist(), strict=True)
            ),
            "interval_widening": round(self.widening, 3),
        }


def fit_reference(
    sources: Sequence[GatedEvents],
    membership: np.ndarray,
    markers: Sequence[str],
    logarithmic: np.ndarray,
    settings: ModelSettings,
) -> Reference:
    if membership.shape[1] > MAX_CLASSES:
        raise InputError(
            f"The gates divide the sources into {membership.shape[1]:,} kinds of event, and the limit is "
            f"{MAX_CLASSES:,}. Use fewer labels, or fewer gates that overlap."
        )
    templates = tuple(learn_template(source, logarithmic, settings.seed) for source in sources)
    scores = [
        _left_out_scores(number, sources[number], templates, membership, settings)
        for number in range(min(len(sources), MOST_LEFT_OUT) if len(sources) > 1 else 0)
    ]
    transport = Transport.draw(sources, templates, settings)
    return Reference(
        settings, tuple(markers), membership, templates, transport, widening(np.concatenate([[], *scores]))
    )


def _left_out_scores(
    number: int, source: GatedEvents, templates: tuple[Template, ...], membership: np.ndarray, settings: ModelSettings
) -> np.ndarray:
    """The other sources' errors on this one, in standard errors, for the populations that both sides have."""
    own, others = templates[number], templates[:number] + templates[number + 1 :]
    shares = np.zeros(membership.shape[1])
    shares[own.present] = own.gates.shares
    # Events of a class that the others lack would test the flags, not the intervals.
    shares[np.setdiff1d(own.present, np.concatenate([other.present for other in others]))] = 0
    if not shares.any():
        return np.empty(0)
    rng = generator(settings.seed, Purpose.TARGET_ORDER)
    sizes = np.ceil(LEFT_OUT_EVENTS * shares / shares.sum()).astype(int)
    rows = rng.permutation(draw_by_class(source.classes, sizes, rng))
    values = source.values[rows]
    manual = membership @ np.bincount(source.classes[rows], minlength=len(shares)) / len(rows)

    consensus = consult(others, len(shares), values, settings.normalize == Normalize.AUTO)
    estimate = consensus.shares(values)
    scores = (membership @ estimate - manual) / standard_errors(consensus, estimate, membership, len(rows))
    return scores[manual > 0]
