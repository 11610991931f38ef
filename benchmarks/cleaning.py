"""How well cytoprop and PeacoQC find faults that are put into stable acquisitions, and the CPU time of each.

    python benchmarks/cleaning.py [STABLE.fcs ...]

Without files, simulated tubes are used. Files must share a panel and have their events in order of time; the first is
the source. Needs `pip install peacoqc-rs`, which is run at its defaults on the same compensated, transformed markers.
Prints a Markdown table.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from cytoprop.formats.channels import Role
from cytoprop.formats.opening import open_sample
from cytoprop.panel.events import Events
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.simulation import tcells
from cytoprop.simulation.fcs import write_fcs
from cytoprop.solver.rounding import apportion
from cytoprop.trust.acquisition import check_acquisition

# The stretch of the tube, the share of the dyes' detectors that it strikes, and their gain at its start and its end.
FAULTS = {
    "None": (0.0, 0.0, 0.0, 1.0, 1.0),
    "Laser lost for the last 30%": (0.7, 1.0, 0.4, 0.0, 0.0),
    "Laser lost for the last 70%": (0.3, 1.0, 0.4, 0.0, 0.0),
    "Laser at half power for 20%": (0.3, 0.5, 0.4, 0.5, 0.5),
    "Clog for 10%": (0.4, 0.5, 1.0, 0.3, 0.3),
    "Clog for 2%": (0.5, 0.52, 1.0, 0.3, 0.3),
    "Fading to a fifth over the last 40%": (0.6, 1.0, 1.0, 1.0, 0.2),
}
HARMFUL_GAIN = 0.6  # Events between this and full brightness count as neither faulty nor sound.


def simulated_tubes(folder: Path) -> list[Path]:
    paths = [folder / f"tube_{number}.fcs" for number in range(6)]
    for seed, path in enumerate(paths):
        counts = apportion(tcells.SOURCE_PROPORTIONS, 30_000)
        values, _ = tcells.acquire(counts, float(seed > 0), np.random.default_rng(seed))
        write_fcs(path, values, tcells.CHANNELS, tcells.MARKERS, tcells.KEYWORDS)
    return paths


def with_fault(path: Path, fault: tuple[float, ...], copy: Path) -> np.ndarray:
    """Write the faulty copy, and return each event's gain."""
    start, stop, reach, first_gain, last_gain = fault
    sample = open_sample(path)
    values = sample.read(range(len(sample.channels)))
    dyes = [column for column, channel in enumerate(sample.channels) if channel.role is Role.SIGNAL]
    struck = dyes[len(dyes) - round(reach * len(dyes)) :]
    rows = slice(int(start * len(values)), int(stop * len(values)))
    gains = np.ones(len(values))
    gains[rows] = np.linspace(first_gain, last_gain, len(gains[rows]))
    # Less light leaves the electronic noise as it was.
    noise = np.random.default_rng(0).normal(0, 40, (len(values), len(struck))) * np.sqrt(1 - gains**2)[:, None]
    values[:, struck] = values[:, struck] * gains[:, None] + noise
    keywords = {key: value for key, value in sample.keywords.items() if key in ("spill", "spillover")}
    names, markers = zip(*((channel.name, channel.marker or "") for channel in sample.channels), strict=True)
    write_fcs(copy, values, names, markers, keywords)
    return gains


def cytoprop_keeps(events: Events) -> np.ndarray:
    kept = np.ones(events.sample.event_count, bool)
    for start, stop in check_acquisition(events, events.present).unstable:
        kept[start:stop] = False
    return kept


def peacoqc_keeps(events: Events) -> np.ndarray:
    import peacoqc
    import polars

    columns = {marker.name: column for marker, column in zip(events.markers, events.scaled().T, strict=True)}
    ranges = {name: (float(column.min()), float(column.max())) for name, column in columns.items()}
    return np.array(peacoqc.run_qc(polars.DataFrame(columns), list(columns), ranges).good_cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    os.environ.update(RAYON_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    methods = {"cytoprop": cytoprop_keeps, "PeacoQC": peacoqc_keeps}
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        source, *targets = parser.parse_args().files or simulated_tubes(Path(scratch))
        panel, copy = choose_panel(open_sample(source), PanelSettings()), Path(scratch) / "faulty.fcs"
        print("| Fault | Faulty events kept: cytoprop | PeacoQC | Sound events lost: cytoprop | PeacoQC |")
        print("|---|---|---|---|---|")
        for name, fault in FAULTS.items():
            missed, lost = defaultdict(list), defaultdict(list)
            for target in targets:
                gains = with_fault(target, fault, copy)
                events = panel.events(open_sample(copy))
                for method, keeps in methods.items():
                    start = time.process_time()
                    kept = keeps(events)
                    seconds[method].append(time.process_time() - start)
                    missed[method] += kept[gains < HARMFUL_GAIN].tolist()
                    lost[method] += (~kept[gains == 1]).tolist()
            cells = [f"{np.mean(each[key]):.1%}" if each[key] else "" for each in (missed, lost) for key in methods]
            print("|", " | ".join([name, *cells]), "|")
    ours, theirs = (np.median(seconds[method]) for method in methods)
    print(f"\nCPU time: {ours / theirs:.3f} of PeacoQC's ({1000 * ours:.1f} ms against {1000 * theirs:.0f} ms a tube).")


if __name__ == "__main__":
    main()
