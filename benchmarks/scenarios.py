"""A study's targets as they are, with another composition, or with other detector gains."""

import json
from pathlib import Path

SCENARIOS = ("natural", "skewed", "drifted")
LEAST_KEPT = 0.03


def write_case(study: Path, source: str, scenario: str, seed: int, folder: Path) -> dict:
    """FCS files for cytoprop and, for the peers, the same events already compensated and transformed.

    `skewed` removes one population and keeps between 3% and all of each other. `drifted` multiplies every channel by
    its own gain, and adjusts the spillover matrix as a new compensation would.
    """
    import flowio
    import numpy as np
    from flowutils.compensate import get_spill

    from cytoprop.formats.opening import open_sample
    from cytoprop.panel.panel import choose_panel
    from cytoprop.settings import PanelSettings
    from cytoprop.simulation.fcs import write_fcs
    from cytoprop.sources.reading import read_gating

    rng = np.random.default_rng(seed)
    gain_sd = json.loads((study / "study.json").read_text())["gain_sd"]
    source_file, labels_file = study / f"{source}.fcs", study / f"{source}.labels.csv"
    sample = open_sample(source_file)
    gating = read_gating(labels_file, sample)
    panel = choose_panel(sample, PanelSettings(), gating)
    arrays, targets, truths = [panel.events(sample).scaled(), gating.classes], [], []
    for path in sorted(set(study.glob("*.fcs")) - {source_file}):
        fcs = flowio.FlowData(path)
        values = fcs.as_array(preprocess=False)
        manual = read_gating(path.with_suffix(".labels.csv"), open_sample(path))
        classes, names = manual.classes, [population.name for population in manual.populations]
        gains = np.exp(rng.normal(0, gain_sd if scenario == "drifted" else 0, fcs.channel_count))
        if scenario == "skewed":
            kept = LEAST_KEPT ** rng.random(len(names)) * (np.arange(len(names)) != rng.integers(len(names)))
            rows = rng.random(len(classes)) < (kept / kept.max())[classes]
            values, classes = values[rows], classes[rows]
        keywords = {}
        if text := fcs.text.get("spill") or fcs.text.get("spillover"):
            matrix, detectors = get_spill(text)
            own = gains[[fcs.pnn_labels.index(name) for name in detectors]]
            cells = (f"{share:.8g}" for share in (matrix * np.outer(1 / own, own)).flat)
            keywords["SPILLOVER"] = ",".join([str(len(detectors)), *detectors, *cells])
        targets.append(folder / path.name)
        write_fcs(targets[-1], values * gains, fcs.pnn_labels, fcs.pns_labels, keywords)
        arrays.append(panel.events(open_sample(targets[-1])).scaled())
        shares = np.bincount(classes, minlength=len(names)) / len(classes)
        truths.append(dict(zip(names, (manual.membership @ shares).tolist(), strict=True)))
    np.savez(folder / "arrays.npz", *arrays)
    return {
        "source": source_file,
        "labels": labels_file,
        "targets": targets,
        "arrays": folder / "arrays.npz",
        "populations": [population.name for population in gating.populations],
        "truths": truths,
    }
