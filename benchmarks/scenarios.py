"""A study's targets as they are, with another composition, or with other detector gains, and the truth about each."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
from flowutils.compensate import get_spill
from lxml import etree
from workloads import entry_of, labels_of, write_like

SCENARIOS = ("natural", "skewed", "drifted", "mixed", "sorted")
LEAST_KEPT = 0.03
PURITY = 0.95
FEWEST_SORTED = 500
FEWEST_IN_PARENT = 200


@dataclass(frozen=True)
class Case:
    """`truth` is each label's share of all events or, by its path, each drawn gate's share of its parent."""

    scenario: str
    path: Path
    truth: pd.Series


def read_labels(sample: Path) -> pd.Series:
    return pd.read_csv(labels_of(sample), dtype=str, keep_default_na=False)["population"]


def labelled_cases(source: Path, target: Path, gain_sd: float, seed: int, folder: Path) -> Iterator[Case]:
    """A drifted file's spillover matrix follows its gains, as a new compensation would."""
    rng, fcs, labels = _generator(seed, source, target), flowio.FlowData(target), read_labels(target)
    gains, every = np.exp(rng.normal(0, gain_sd, fcs.channel_count)), np.ones(len(labels), bool)
    skewed, pure = _skewed(labels, rng), _sorted(labels, read_labels(source), rng)
    for scenario, kept in zip(SCENARIOS, (every, skewed, every, skewed, pure), strict=True):
        if kept.any():
            own, path = gains ** (scenario in ("drifted", "mixed")), folder / f"{scenario}_{target.name}"
            write_like(fcs, path, fcs.as_array(preprocess=False)[kept] * own, **_spillover_after(fcs, own))
            yield Case(scenario, path, labels[kept].value_counts(normalize=True))


def drawn_cases(source: Path, target: Path, gain_sd: float, seed: int, folder: Path) -> Iterator[Case]:
    """A workspace has no label for each event, so only the gains change: scatter's by a third, and time's not."""
    workspace, fcs = etree.parse(source.with_name("workspace.wsp")), flowio.FlowData(target)
    known, counted = (dict(_frequencies(entry_of(workspace, each).find("SampleNode"))) for each in (source, target))
    truth = pd.Series({path: share for path, share in counted.items() if path in known}).dropna()
    spreads = np.full(fcs.channel_count, gain_sd)
    spreads[fcs.scatter_indices] /= 3
    if fcs.time_index is not None:
        spreads[fcs.time_index] = 0
    for scenario, logs in (("natural", 0), ("drifted", _generator(seed, source, target).normal(0, spreads))):
        path = folder / f"{scenario}_{target.name}"
        write_like(fcs, path, fcs.as_array(preprocess=False) * np.exp(logs))
        yield Case(scenario, path, truth)


def _generator(seed: int, source: Path, target: Path) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(source.name.encode()), zlib.crc32(target.name.encode())])


def _skewed(labels: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """One population is removed, and each of the others thinned. A tenth of the events remain, at least."""
    classes, names = labels.factorize()
    while True:
        chances = LEAST_KEPT ** rng.random(len(names)) * (np.arange(len(names)) != rng.integers(len(names)))
        if (kept := rng.random(len(labels)) < (chances / chances.max())[classes]).mean() >= 0.1:
            return kept


def _sorted(labels: pd.Series, source_labels: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """One gated population with a few of the other events, or nothing if none is large enough."""
    sizes = labels[labels.isin(source_labels) & (labels != "Ungated")].value_counts().sort_index()
    if (large := sizes.index[sizes >= FEWEST_SORTED]).empty:
        return np.zeros(len(labels), bool)
    chosen = (labels == rng.choice(large)).to_numpy()
    return chosen | (rng.random(len(labels)) < (1 / PURITY - 1) * chosen.sum() / (~chosen).sum())


def _spillover_after(fcs: flowio.FlowData, gains: np.ndarray) -> dict[str, str]:
    keywords = {}
    for key in fcs.text.keys() & {"spill", "spillover"}:
        matrix, detectors = get_spill(fcs.text[key])
        own = gains[[fcs.pnn_labels.index(name) for name in detectors]]
        cells = (f"{share:.8g}" for share in (matrix * np.outer(1 / own, own)).flat)
        keywords[key] = ",".join([str(len(detectors)), *detectors, *cells])
    return keywords


def _frequencies(parent: etree._Element, above: str = "") -> Iterator[tuple[str, float]]:
    """From FlowJo's own counts. Missing where the parent is small."""
    events = int(parent.get("count"))
    for gate in parent.iterfind("Subpopulations/Population"):
        path = f"{above}/{gate.get('name')}"
        yield path, int(gate.get("count")) / events if events >= FEWEST_IN_PARENT else np.nan
        yield from _frequencies(gate, path)
