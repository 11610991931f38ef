"""How well each detector's gain is measured, as some fade and the sample's composition changes.

    python benchmarks/gains.py STUDY...

A study holds NAME.fcs and NAME.labels.csv for each sample, with raw values. Half of each sample is the source. The
other half is the target, with the last quarter of its stains' detectors dimmed under the matrix that it had. Where it
is thinned, each population keeps 3% to 100% of its events. Prints a Markdown table.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cytoprop.drift.estimate import Reference, find_drift
from cytoprop.formats.event_table import TableSample
from cytoprop.formats.opening import open_sample
from cytoprop.panel.events import Events
from cytoprop.panel.panel import choose_panel
from cytoprop.panel.scales import RAW
from cytoprop.settings import PanelSettings

FADE = (0.9, 0.7, 0.55, 0.4)
FEWEST_EVENTS = 5000


def part(events: Events, rows: np.ndarray, gains: np.ndarray) -> Events:
    sample = events.sample
    values = sample.read(range(len(sample.channels)), np.flatnonzero(rows))
    values[:, list(events.columns)] *= gains
    fields = {"path": sample.path, "channels": sample.channels, "keywords": sample.keywords}
    return replace(events, sample=TableSample(event_count=len(values), values=values, **fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="+", type=Path)
    rng, found = np.random.default_rng(0), defaultdict(list)
    for path in (path for study in parser.parse_args().studies for path in sorted(study.glob("*.fcs"))):
        sample = open_sample(path)
        events = choose_panel(sample, PanelSettings()).events(sample)
        stains = np.flatnonzero([marker.kind in RAW for marker in events.markers])
        if not len(stains) or sample.event_count < FEWEST_EVENTS:
            continue
        classes = pd.factorize(pd.read_csv(path.with_suffix(".labels.csv"), keep_default_na=False)["population"])[0]
        faded, half = np.isin(range(len(events.markers)), stains[-len(stains) // 4 :]), rng.random(len(classes)) < 0.5
        source = Reference.of(part(events, half, np.ones(len(faded))), None)
        for gains in (np.where(faded, gain, 1) for gain in FADE):
            kept = np.exp(rng.uniform(np.log(0.03), 0, classes.max() + 1))
            for name, rows in (
                ("As it is", True),
                ("Thinned", rng.random(len(classes)) < (kept / kept.max())[classes]),
            ):
                drift = find_drift([source], [part(events, ~half & rows, gains)], np.zeros(len(faded), bool), 0)
                estimate, low, high = drift.gains()
                cells = np.column_stack([np.abs(estimate / gains - 1), (low <= gains) & (gains <= high)])
                found[name, "Faded"] += cells[faded].tolist()
                found[name, "Steady"] += cells[~faded].tolist()
    print("| Composition | Detector | Mean error | Within 8% | Within the interval |\n|---|---|---|---|---|")
    for (name, detector), rows in found.items():
        errors, covered = np.transpose(rows)
        print(f"| {name} | {detector} | {errors.mean():.1%} | {(errors < 0.08).mean():.0%} | {covered.mean():.0%} |")


if __name__ == "__main__":
    main()
