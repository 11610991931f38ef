"""What each mechanism of placing drawn gates earns, and the empirical parameters as chosen without each study.

    python benchmarks/drawn.py figures|mechanisms|parameters STUDY...

A study holds NAME.fcs, a workspace.wsp with each sample's own gates, and a study.json that gives `sources` and
`gain_sd`; `templates.py` makes more of them. Errors are mean gaps in frequency of parent, in points, from one source
on the other samples as they are and with other gains, and from all the listed sources together. Prints Markdown.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scenarios import FEWEST_IN_PARENT, drawn_cases

from cytoprop.drift.detectors import Gains
from cytoprop.formats.opening import open_sample
from cytoprop.methods.drawn.calibration import learn_rules, predict_sources
from cytoprop.methods.drawn.following import Evidence
from cytoprop.methods.drawn.moving import Mover
from cytoprop.methods.drawn.parameters import PARAMETERS
from cytoprop.methods.drawn.sources import learn_source, pooled_values
from cytoprop.methods.drawn.uncertainty import parent_counts
from cytoprop.panel.axes import panel_places
from cytoprop.runtime import one_thread
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.workflows.fit import learn_model
from cytoprop.workflows.sources import GatedSample

SCENARIOS = ("natural", "drifted", "together")
NEVER = 1e9
# The parameters that switch each mechanism off.
MECHANISMS: dict[str, dict[str, float]] = {
    "Nothing": {},
    "Gains of detectors and stains": {"gain_caution": NEVER, "clear_gain": NEVER},
    "The shape of the density": {"shape_evidence": 0},
    "Valleys": {"valley_evidence": 0},
    "The medians on each side": {"cells_share": 0},
    "Holding thresholds": {"nearly_empty": 0},
    "Needing another setup": {"setup_needed": 1 / NEVER, "usual_crossing": NEVER},
    "Learning each plot's rule": {"source_evidence": 0},
    "All sources but the nearest": {"most_sources": 1},
}
# Each is chosen on its own, with the others as they are.
EMPIRICAL = ("usual_move", "neighbourhood", "shape_evidence", "valley_evidence", "cells_share", "source_evidence")
FACTORS = (0.5, 1, 2)
NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class Target:
    sample: int
    values: np.ndarray
    gains: list[Gains]


class Study:
    """Its files are read once, and only the placing of gates is repeated."""

    def __init__(self, folder: Path) -> None:
        described = json.loads((folder / "study.json").read_text())
        listed = [folder / f"{name}.fcs" for name in described["sources"]]
        paths = [*listed, *sorted(set(folder.glob("*.fcs")) - set(listed))]
        gated = [GatedSample.open(path, folder / "workspace.wsp", None) for path in paths]
        model, sources = learn_model(gated, PanelSettings(), ModelSettings())
        trees = [source.tree for source in model.drawn.sources]
        self.name, self.tree, self.fixed = folder.name, trees[0], np.zeros(len(model.panel.markers), bool)
        self.markers = panel_places(self.tree, sources[0].events.markers)
        self.learnt = [learn_source(trees[at], self.tree, sources[at]) for at in range(len(listed))]
        self.truths = [self.shares(each.gating.counts, each.events.stable_count) for each in sources]

        def target(chosen: tuple[int, ...], at: int, path: Path) -> Target:
            events = model.panel.events(open_sample(path), sources[at].gating)
            drift = model.checks.of_sources(chosen).drift([events], self.fixed, 0)
            return Target(at, pooled_values(self.tree, [drift.read(events)]), drift.detectors)

        every = tuple(range(len(listed)))
        self.runs = {("together", every): [target(every, at, path) for at, path in enumerate(paths)]}
        for source in every:
            for at in set(range(len(paths))) - {source}:
                with tempfile.TemporaryDirectory() as scratch:
                    for case in drawn_cases(paths[source], paths[at], described["gain_sd"], 0, Path(scratch)):
                        self.runs.setdefault((case.scenario, (source,)), []).append(target((source,), at, case.path))

    def shares(self, counts: np.ndarray, events: int) -> tuple[np.ndarray, np.ndarray]:
        """Each gate's share of its parent, and whether that is large enough to be scored."""
        parents = parent_counts(self.tree, counts[: len(self.tree.gates)], events)
        return counts[: len(parents)] / np.maximum(parents, 1), parents >= FEWEST_IN_PARENT

    def gaps(self, scenario: str, moved: bool) -> Iterator[float]:
        for chosen, targets in ((key[1], each) for key, each in self.runs.items() if key[0] == scenario):
            sources, columns = zip(*(self.learnt[at] for at in chosen), strict=True)
            evidence = [[Evidence.of(gains, self.fixed) for gains in each.gains] for each in targets]
            rules = learn_rules(list(predict_sources(sources, columns, evidence.__getitem__)))
            for target, against in zip(targets, evidence, strict=True):
                if target.sample not in chosen:
                    mover, tree = Mover(sources, rules, against, self.markers, {}), sources[0].tree
                    inside = mover.move(tree, target.values)[2] if moved else tree.membership(target.values)
                    truth, scored = self.truths[target.sample]
                    yield 100 * np.abs(self.shares(inside.sum(axis=1), len(target.values))[0] - truth)[scored].mean()

    def errors(self, moved: bool = True, most_sources: int = 8, **changes: float) -> np.ndarray:
        with patch.dict(vars(PARAMETERS), changes), patch("cytoprop.methods.drawn.moving._MOST_SOURCES", most_sources):
            return np.array([np.mean(list(self.gaps(scenario, moved))) for scenario in SCENARIOS])


def figures(studies: list[Study]) -> Iterator[list[str]]:
    yield ["Study", *(f"{each.title()}, and unmoved" for each in SCENARIOS), "ms for a plot"]
    for study in studies:
        cells = [
            f"{moved:.2f}, {unmoved:.2f}" for moved, unmoved in zip(study.errors(), study.errors(False), strict=True)
        ]
        start = time.process_time()
        plots = len(list(study.gaps("natural", True))) * len(study.tree.plots)
        yield [study.name, *cells, f"{1000 * (time.process_time() - start) / plots:.1f}"]


def mechanisms(studies: list[Study]) -> Iterator[list[str]]:
    yield ["Switched off", *(f"{study.name}: {', '.join(SCENARIOS)}" for study in studies)]
    for name, changes in MECHANISMS.items():
        yield [name, *(", ".join(f"{error:.2f}" for error in study.errors(**changes)) for study in studies)]


def parameters(studies: list[Study]) -> Iterator[list[str]]:
    usual = [study.errors() for study in studies]
    best: list[dict[str, float]] = [{} for _ in range(len(studies) + 1)]
    for name in EMPIRICAL:
        values = [factor * asdict(PARAMETERS)[name] for factor in FACTORS]
        errors = [
            usual if factor == 1 else [each.errors(**{name: value}) for each in studies]
            for factor, value in zip(FACTORS, values, strict=True)
        ]
        logs = np.log(np.array(errors) + NEGLIGIBLE).mean(axis=2)
        for left_out, chosen in enumerate(best):
            chosen[name] = values[int(logs[:, np.arange(len(studies)) != left_out].mean(axis=1).argmin())]
    yield ["Left out", *EMPIRICAL, "Its errors with those", "As shipped"]
    for at, chosen in enumerate(best):
        scored = [studies[at].errors(**chosen), usual[at]] if at < len(studies) else [[], []]
        cells = (", ".join(f"{error:.2f}" for error in each) for each in scored)
        yield [studies[at].name if at < len(studies) else "None", *(f"{value:g}" for value in chosen.values()), *cells]


if __name__ == "__main__":
    tables = {each.__name__: each for each in (figures, mechanisms, parameters)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("studies", nargs="+", type=Path)
    options = parser.parse_args()
    with one_thread():
        for number, row in enumerate(tables[options.table](list(map(Study, options.studies)))):
            print("| " + " | ".join(row) + " |" + ("\n" + "|---" * len(row) + "|") * (number == 0), flush=True)
