"""The error with the three sources that `suggest` picks, over that with the first three by name.

    python benchmarks/suggestions.py STUDY...

A study holds NAME.fcs for each sample, with NAME.labels.csv or one workspace.wsp. The error is the mean, over the
samples that are not sources, of half the summed gaps in proportion; for a workspace, of the mean gap in frequency of
parent. Prints a Markdown table.
"""

import argparse
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

from cytoprop.batch.targets import gather_targets
from cytoprop.runtime import one_thread
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.workflows.fit import learn_model
from cytoprop.workflows.sources import GatedSample
from cytoprop.workflows.suggest import suggest


def compare(study: Path) -> tuple[float, float]:
    targets, workspace = gather_targets([study], None), study / "workspace.wsp"
    labels = [workspace if workspace.exists() else each.path.with_suffix(".labels.csv") for each in targets]
    gated = [GatedSample.open(each.path, gates, None) for each, gates in zip(targets, labels, strict=True)]
    model, sources = learn_model(gated, PanelSettings(), ModelSettings())

    def error(chosen: tuple[int, ...]) -> float:
        errors = []
        for source in (each for at, each in enumerate(sources) if at not in chosen):
            found, counts = model.of_sources(chosen).gate(source.events), source.gating.counts
            parents = np.array([found.usable if at is None else counts[at] for at in model.parents])
            gaps = np.abs(found.of_parent.value - counts / np.maximum(parents, 1))
            errors.append(gaps[parents >= 200].mean() if model.nested else gaps.sum() / 2)
        return fmean(errors)

    names = [each.sample for each in targets]
    picked = sorted(names.index(each.sample) for each in suggest(targets, 3, None, PanelSettings()).samples)
    return error(tuple(picked)), error(tuple(np.argsort(names)[:3].tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", nargs="+", type=Path)
    options = parser.parse_args()
    print("| Study | Suggested | By name | Ratio |\n|---|---|---|---|")
    ratios = []
    for study in options.studies:
        with one_thread():
            suggested, by_name = compare(study)
        ratios.append(suggested / by_name)
        print(f"| {study.name} | {suggested:.4f} | {by_name:.4f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
