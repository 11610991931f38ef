"""Accuracy, CPU time and peak memory of cytoprop and its peers, side by side, each on one thread.

    python benchmarks/peers.py STUDIES [--methods ...] [--scenarios ...] [--seeds 0,1,2] [--every-source]

STUDIES is a study, or a folder of them. A study holds NAME.fcs and NAME.labels.csv for each sample, and a study.json
with `source`, a NAME, and `gain_sd`, the spread of log gains in the drifted scenario. Prints a Markdown table.
CytOpT installs only with `pip install --no-deps cytopt`. Needs Linux or macOS.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from processes import in_own_process, run
from scenarios import SCENARIOS, write_case

METHODS = ("cytoprop", "forest", "cytopt", "cytopt-readme", "published")
HEADER = ("Study", "Scenario", "Method", "Error", "Coverage", "Width", "Flagged", "First s", "Further s", "Peak MiB")


@dataclass(frozen=True)
class Outcome:
    """`first` is the CPU time to the first target's answer: a whole process for cytoprop, but no imports or reading
    for a peer. `further` is that of each later target."""

    estimates: list[dict[str, float]]
    first: float
    further: float
    peak_mib: float
    intervals: list[dict[str, tuple[float, float]]] | None = None
    flagged: int | None = None


def run_cytoprop(case: dict, scratch: Path, seed: int) -> Outcome:
    out = scratch / "out.json"
    command = [sys.executable, "-m", "cytoprop", "estimate", "--source", case["source"], "--labels", case["labels"]]
    command += ["--seed", str(seed), "--jobs", "1", "--quiet", "-o", out]
    one = run("one target", [*command, case["targets"][0]])
    whole = run("all targets", [*command, *case["targets"]])
    results = json.loads(out.read_text())["results"]
    return Outcome(
        [{each["name"]: each["proportion"] for each in result["populations"]} for result in results],
        one.cpu,
        (whole.cpu - one.cpu) / max(1, len(results) - 1),
        whole.peak_mib,
        [{each["name"]: (each["low"], each["high"]) for each in result["populations"]} for result in results],
        sum(result["status"] != "ok" for result in results),
    )


def run_peer(method: str, case: dict, scratch: Path, seed: int) -> Outcome:
    out = scratch / "peer.json"
    script = Path(__file__).with_name("peer_methods.py")
    cost = run(method, [sys.executable, script, method, case["arrays"], str(seed), out])
    found = json.loads(out.read_text())
    estimates = [dict(zip(case["populations"], shares, strict=True)) for shares in found["proportions"]]
    return Outcome(estimates, found["fitting"] + found["seconds"][0], fmean(found["seconds"]), cost.peak_mib)


def summary(runs: list[tuple[Outcome, list[dict[str, float]]]]) -> list[str]:
    errors, covered, widths = [], [], []
    for outcome, truths in runs:
        for estimate, truth in zip(outcome.estimates, truths, strict=True):
            errors.append(sum(abs(estimate.get(name, 0) - truth.get(name, 0)) for name in estimate | truth) / 2)
        for intervals, truth in zip(outcome.intervals or (), truths, strict=False):
            covered += [low <= truth.get(name, 0) <= high for name, (low, high) in intervals.items()]
            widths += [high - low for low, high in intervals.values()]
    outcomes = [outcome for outcome, _ in runs]
    trust = ["", "", ""]
    if covered:
        flagged = sum(outcome.flagged or 0 for outcome in outcomes)
        trust = [f"{fmean(covered):.2f}", f"{fmean(widths):.3f}", f"{flagged} of {len(errors)}"]
    return [
        f"{fmean(errors):.4f}",
        *trust,
        f"{fmean(outcome.first for outcome in outcomes):.2f}",
        f"{fmean(outcome.further for outcome in outcomes):.2f}",
        f"{max(outcome.peak_mib for outcome in outcomes):.0f}",
    ]


def compare(study: Path, scenario: str, options: argparse.Namespace) -> None:
    named = json.loads((study / "study.json").read_text())["source"]
    sources = sorted(path.stem for path in study.glob("*.fcs")) if options.every_source else [named]
    runs = defaultdict(list)
    for source in sources:
        for seed in map(int, options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                scratch = Path(folder)
                case = in_own_process(write_case, study, source, scenario, seed, scratch)
                for method in options.methods:
                    arguments = case, scratch, seed
                    outcome = run_cytoprop(*arguments) if method == "cytoprop" else run_peer(method, *arguments)
                    runs[method].append((outcome, case["truths"]))
    for method, outcomes in runs.items():
        print("| " + " | ".join([study.name, scenario, method, *summary(outcomes)]) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("studies", type=Path)
    for name, default in (("--methods", METHODS), ("--scenarios", SCENARIOS[:1]), ("--seeds", ("0",))):
        parser.add_argument(name, default=",".join(default), type=lambda text: text.split(","), help="%(default)s")
    parser.add_argument("--every-source", action="store_true", help="take each sample as the source in turn")
    options = parser.parse_args()
    if set(options.methods) - set(METHODS) or set(options.scenarios) - set(SCENARIOS):
        parser.error(f"the methods are {', '.join(METHODS)}; the scenarios, {', '.join(SCENARIOS)}")
    if not importlib.util.find_spec("CytOpT") and any("cytopt" in method for method in options.methods):
        print("CytOpT is not installed, and is left out.", file=sys.stderr)
        options.methods = [method for method in options.methods if "cytopt" not in method]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    print("| " + " | ".join(HEADER) + " |\n" + "|---" * len(HEADER) + "|")
    for marker in sorted(options.studies.rglob("study.json")):
        for scenario in options.scenarios:
            compare(marker.parent, scenario, options)


if __name__ == "__main__":
    main()
