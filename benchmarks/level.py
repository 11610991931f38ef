"""Whether `compare` holds its 5% level in awkward designs, and its power, beside limma and edgeR on the same counts.

    python benchmarks/level.py [--studies 100] [DESIGN...]

Each study has 20 populations, whose shares and spreads differ, and samples whose events vary by 30%. It is simulated
once with no difference, and once with four populations doubled in the second group. limma is run as propeller runs it,
and edgeR by quasi-likelihood; both need Rscript, with statmod. Prints a Markdown table.
"""

import argparse
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special, stats

from cytoprop.stats.comparison import compare_groups
from cytoprop.stats.question import CountedSample, Question
from cytoprop.store.results import Status

POPULATIONS, CHANGED = 20, 4
RARE, MIXED = (1e-5, 1e-4), (1e-5, 0.1)
PEERS = """
suppressMessages(library(edgeR))
for (file in commandArgs(TRUE)) {
  study <- read.csv(file, header = FALSE)
  counts <- t(study[-(1:3)])
  events <- study[[3]]
  pairs <- if (max(table(study[[2]], study[[1]])) == 1 && anyDuplicated(study[[2]])) factor(study[[2]])
  design <- if (is.null(pairs)) model.matrix(~ factor(study[[1]])) else model.matrix(~ factor(study[[1]]) + pairs)
  tested <- 2:(max(study[[1]]) + 1)
  logits <- t(log((t(counts) + 0.5) / (events - t(counts) + 0.5)))
  cat(topTable(eBayes(lmFit(logits, design), robust = TRUE), tested, Inf, sort.by = "none")$P.Value, "")
  fit <- glmQLFit(estimateGLMCommonDisp(DGEList(counts, lib.size = events), design), design, robust = TRUE,
                  abundance.trend = FALSE)
  cat(glmQLFTest(fit, tested)$table$PValue, "")
}
"""


@dataclass(frozen=True)
class Design:
    """`sizes`, `events` and `spreads` are by group."""

    sizes: tuple[int, ...]
    events: tuple[float, ...] = (1e5,) * 3
    spreads: tuple[float, ...] = (0.35,) * 3
    shares: tuple[float, float] = (1e-3, 0.1)
    paired: bool = False
    visits: int = 1


DESIGNS = {
    "3 v 3": Design((3, 3)),
    "6 v 6": Design((6, 6)),
    "6 v 6, rare": Design((6, 6), shares=RARE),
    "4 pairs, rare to common": Design((4, 4), shares=MIXED, paired=True),
    "4 v 4 v 4": Design((4, 4, 4)),
    "12 v 4": Design((12, 4)),
    "12 v 4 thrice as variable": Design((12, 4), spreads=(0.2, 0.6)),
    "12 thrice as variable v 4": Design((12, 4), spreads=(0.6, 0.2)),
    "20 v 2 thrice as variable": Design((20, 2), spreads=(0.2, 0.6)),
    "10 v 10 v 3 thrice as variable": Design((10, 10, 3), spreads=(0.2, 0.2, 0.6)),
    "10 v 10 with a tenth of the events, rare": Design((10, 10), (1e5, 1e4), shares=RARE),
    "30 v 30 with a hundredth, rare, variable": Design((30, 30), (1e6, 1e4), (1, 1), RARE),
    "10 pairs with a tenth, rare": Design((10, 10), (2e5, 2e4), shares=RARE, paired=True),
    "20 v 4 with a tenth, variable, rare to common": Design((20, 4), (2e5, 2e4), (0.2, 0.6), MIXED),
    "6 v 6 donors, three visits each": Design((6, 6), visits=3),
}


def simulate(design: Design, fold: float, rng: np.random.Generator) -> np.ndarray:
    """A row per sample: its group, donor, events and counts."""
    group = np.repeat(range(len(design.sizes)), design.sizes)
    donor = np.concatenate([np.arange(size) for size in design.sizes]) if design.paired else np.arange(len(group))
    spreads = np.outer(np.take(design.spreads, group), rng.lognormal(0, 0.3, POPULATIONS))
    logits = rng.uniform(*special.logit(design.shares), POPULATIONS) + rng.normal(0, spreads)
    logits += design.paired * rng.normal(0, 0.7, logits.shape)[donor]
    logits[group == 1, :CHANGED] += np.log(fold)
    group, donor, logits = (np.repeat(each, design.visits, axis=0) for each in (group, donor, logits))
    logits += (design.visits > 1) * rng.normal(0, 0.15, logits.shape)
    events = (np.take(design.events, group) * rng.lognormal(0, 0.3, len(group))).astype(int)
    return np.column_stack([group, donor, events, rng.binomial(events[:, None], special.expit(logits))])


def ours(study: np.ndarray) -> list[float]:
    names = [f"P{place}" for place in range(POPULATIONS)]
    samples = [
        CountedSample(
            str(at),
            "",
            Status.OK,
            {"group": str(group), "donor": str(donor)},
            events,
            dict(zip(names, counts, strict=True)),
        )
        for at, (group, donor, events, *counts) in enumerate(study.tolist())
    ]
    tests = compare_groups(samples, dict.fromkeys(names), Question("group", "donor")).populations
    return [1 if test.p_value is None else test.p_value for test in tests]


def peers(studies: list[np.ndarray]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        script, files = Path(scratch, "peers.R"), [Path(scratch, f"{at}.csv") for at in range(len(studies))]
        script.write_text(PEERS)
        for file, study in zip(files, studies, strict=True):
            np.savetxt(file, study, "%d", ",")
        printed = subprocess.run(["Rscript", script, *files], capture_output=True, text=True, check=True).stdout
    return list(np.array(printed.split(), float).reshape(len(studies), 2, -1).swapaxes(0, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("designs", nargs="*", default=DESIGNS, metavar="DESIGN")
    parser.add_argument("--studies", type=int, default=100)
    options = parser.parse_args()
    print("Each cell: cytoprop / limma / edgeR, in %.\n")
    print(
        "| Design | Null tests with p < 0.05 | Null studies with a finding | Power at an FDR of 5% |\n|---|---|---|---|"
    )
    for name in options.designs:
        rng = np.random.default_rng(0)
        studies = [simulate(DESIGNS[name], fold, rng) for fold in (1, 2) for _ in range(options.studies)]
        p_values = np.array([[*map(ours, studies)], *(peers(studies) if shutil.which("Rscript") else [])])
        null, changed = np.split(stats.false_discovery_control(p_values, axis=2) < 0.05, 2, axis=1)
        level = (p_values[:, : options.studies] < 0.05).mean(axis=(1, 2))
        rates = level, null.any(axis=2).mean(axis=1), changed[..., :CHANGED].mean(axis=(1, 2))
        cells = (" / ".join(f"{100 * rate:.{int(own is level)}f}" for rate in own) for own in rates)
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
