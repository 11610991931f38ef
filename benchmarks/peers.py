"""The errors of cytoprop and its peers against manual gating, over studies, sources and scenarios.

    python benchmarks/peers.py DATA [--methods ...] [--scenarios ...] [--sources N] [--keep FOLDER]

DATA is a study, or a folder of them, as docs/benchmarks.md describes. Needs Linux or macOS. CytOpT installs only with
`pip install tqdm seaborn && pip install --no-deps cytopt`.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from peer_methods import PEERS, run_peer
from processes import CYTOPROP, print_table, run
from scenarios import SCENARIOS, Case, drawn_cases, labelled_cases
from workloads import labels_of, with_only_gates_of

from cytoprop.settings import Loss

OWN = {"cytoprop": [], **{loss.value: ["--loss", loss.value] for loss in Loss}}
RIVALS = ["forest", "discriminant", "unmoved"]
RIGHT, WRONG = 0.03, 0.10  # Errors that should pass, and that should be flagged. A third of each for drawn gates.


def net_error(estimate: pd.Series, truth: pd.Series) -> float:
    """The net share of events in the wrong population."""
    return estimate.sub(truth, fill_value=0).abs().sum() / 2


def judge(rows: pd.DataFrame, truth: pd.Series, drawn: bool) -> Iterator[dict]:
    """cytoprop's rows for one target. With drawn gates, they also hold the unmoved gates' answer."""
    if rows["status"].iloc[0] == "failed":
        yield {"error": 1.0, "flagged": 1}
        return
    if drawn:
        unmoved = rows["unmoved"] / rows["parent"].map(rows["unmoved"]).fillna(1)
        names = [max((name for name in rows.index if path.endswith(f"/{name}")), key=len) for path in truth.index]
        truth, rows = truth.set_axis(names), rows.loc[names]
        yield {"method": "unmoved", "error": (unmoved[names].fillna(0) - truth).abs().mean()}
        error, low, high = (rows["of_parent"].fillna(0) - truth).abs().mean(), "of_parent_low", "of_parent_high"
    else:
        error, low, high = net_error(rows["proportion"], truth), "low", "high"
    yield {
        "error": error,
        "coverage": truth.reindex(rows.index, fill_value=0).between(rows[low], rows[high]).mean(),
        "width": (rows[high] - rows[low]).mean(),
        "flagged": int(rows["status"].iloc[0] != "ok"),
    }


def outcomes(method: str, source: Path, labels: Path, cases: list[Case], seed: int) -> Iterator[tuple[Case, dict]]:
    targets = [case.path for case in cases]
    if method in PEERS:
        for case, shares in zip(cases, run_peer(method, source, labels, targets, seed).proportions, strict=True):
            yield case, {"error": net_error(pd.Series(shares), case.truth)}
        return
    out = targets[0].with_name(f"{method}.csv")
    options = [*OWN[method], "--seed", seed, "--jobs", 1, "-o", out]
    run(*CYTOPROP, "estimate", "--source", source, "--labels", labels, *targets, *options, allow_failure=True)
    table = pd.read_csv(out, dtype={"population": str, "parent": str}, index_col="population")
    for case in cases:
        for found in judge(table[table["sample"] == case.path.stem], case.truth, labels.suffix == ".wsp"):
            if method == "cytoprop" or "method" not in found:
                yield case, found


def measure(source: Path, gain_sd: float, method: str, scenarios: list[str], seed: int) -> list[dict]:
    """A row for each scenario and each other sample of the source's study."""
    workspace = source.with_name("workspace.wsp")
    drawn = workspace.exists()
    if drawn and method in PEERS:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        labels = Path(scratch, "source.wsp") if drawn else labels_of(source)
        if drawn:
            with_only_gates_of(workspace, labels, source)
        cases = [
            case
            for target in sorted(set(source.parent.glob("*.fcs")) - {source})
            for case in (drawn_cases if drawn else labelled_cases)(source, target, gain_sd, seed, Path(scratch))
            if case.scenario in scenarios
        ]
        run_of = {"study": source.parent.name, "source": source.stem, "method": method, "drawn": drawn}
        return [
            run_of | {"scenario": case.scenario, "target": case.path.stem} | found
            for case, found in (outcomes(method, source, labels, cases, seed) if cases else ())
        ]


def recall(folder: Path, source: Path, gain_sd: float, method: str, options: argparse.Namespace) -> list[dict]:
    """The same rows, measuring only the scenarios that the folder lacks."""
    name = f"{source.parent.name} {source.stem} {method} {options.seed}"
    files = {scenario: folder / f"{name} {scenario}.json" for scenario in options.scenarios}
    if lacking := [scenario for scenario, path in files.items() if not path.exists()]:
        rows = measure(source, gain_sd, method, lacking, options.seed)
        for scenario in lacking:
            files[scenario].write_text(json.dumps([row for row in rows if row["scenario"] == scenario]))
    return [row for path in files.values() for row in json.loads(path.read_text())]


def print_errors(rows: pd.DataFrame) -> None:
    errors = rows.pivot_table("error", ["drawn", "study", "scenario"], "method", sort=False)
    cells = errors.map(lambda error: "" if np.isnan(error) else f"{error:.4f}")
    print_table(["Study", "Scenario", *errors], ([*key[1:], *row] for key, row in cells.iterrows()))
    if 0 < (rivals := errors.filter(RIVALS)).size < errors.size:
        ratios = errors.drop(columns=rivals.columns).div(rivals.min(axis=1), axis=0)
        means = np.exp(np.log(ratios).groupby(["drawn", "scenario"], sort=False).mean())
        names = [f"{'Workspaces' if drawn else 'Labels'}, {scenario}" for drawn, scenario in means.index]
        cells = means.map("{:.2f}".format).set_axis(names)
        print_table(["Over the best peer's", *means], ([name, *row] for name, row in cells.iterrows()))


def print_trust(rows: pd.DataFrame) -> None:
    def cells(name: str, group: pd.DataFrame) -> list[str]:
        errors = group["error"] * np.where(group["drawn"], 3, 1)
        right, wrong = group["flagged"][errors < RIGHT], group["flagged"][errors > WRONG]
        flags = f"{right.sum():.0f} of {len(right)}", f"{len(wrong) - wrong.sum():.0f} of {len(wrong)}"
        return [name, f"{group['coverage'].mean():.2f}", f"{group['width'].mean():.3f}", *flags]

    groups = [*rows.groupby("study", sort=False), *rows.groupby("scenario", sort=False), ("All", rows)]
    print_table(["", "Coverage", "Width", "Right, flagged", "Wrong, not flagged"], (cells(*each) for each in groups))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=[*OWN, *PEERS], default=["cytoprop", "forest", "discriminant"])
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--sources", type=int, help="use only the first so many of each study's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for each run's errors; runs that are there are skipped")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        for marker in sorted(options.data.rglob("study.json")):
            study = json.loads(marker.read_text())
            for name, method in product(study["sources"][: options.sources], options.methods):
                rows += recall(folder, marker.with_name(f"{name}.fcs"), study["gain_sd"], method, options)
    table = pd.DataFrame(rows).sort_values("drawn", kind="stable")
    print_errors(table)
    if "cytoprop" in options.methods:
        print_trust(table[table["method"] == "cytoprop"])


if __name__ == "__main__":
    main()
