"""CPU time and peak memory of whole processes on one thread, each as a ratio against a peer run beside it.

    python benchmarks/speed.py DATA [PART ...] [--repeats 3] [--openflo-python ENV/bin/python]

DATA holds the studies that docs/benchmarks.md describes. Needs Linux or macOS, FlowKit, and 2 GB of scratch space.
OpenFlo pins its dependencies, so it may have an environment of its own.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle
from pathlib import Path
from typing import Any

import workloads
from lxml import etree
from peer_methods import run_peer
from processes import CYTOPROP, Cost, in_own_process, print_table, run
from workloads import labels_of, source_and_others

EVENTS = 30_000
FLOWKIT = """
import sys, flowkit, pandas
workspace, source, name, out, *targets = sys.argv[1:]
gates = flowkit.Workspace(workspace, flowkit.Sample(source, name)).get_gating_strategy(name)
pandas.concat(gates.gate_sample(flowkit.Sample(target)).report for target in targets).to_csv(out)
"""
OPENFLO = """
import sys, pandas
from openflo.pipeline import FlowSample, cumulative_gate_mask, read_template_gates
workspace, out, *targets = sys.argv[1:]
gates = {gate["id"]: gate for gate in read_template_gates(workspace)[0]}
def counts(target):
    events, masks = FlowSample(target).data, {}
    return [cumulative_gate_mask(gates, each, events, cache=masks).sum() for each in gates]
pandas.DataFrame(map(counts, targets)).to_csv(out)
"""
API = "import sys, cytoprop; cytoprop.estimate(sys.argv[1], sys.argv[2], sys.argv[3:], jobs=1)"

Row = tuple[str, Cost, str, Cost]  # The work and its cost, and what it is set against.
_numbers = count()


@dataclass(frozen=True)
class Study:
    name: str
    source: Path
    labels: Path
    others: list[Path]

    @classmethod
    def at(cls, folder: Path) -> "Study":
        source, others = source_and_others(folder)
        workspace = folder / "workspace.wsp"
        return cls(folder.name, source, workspace if workspace.exists() else labels_of(source), others)

    @property
    def gated(self) -> list[object]:
        return ["--source", self.source, "--labels", self.labels]


@dataclass(frozen=True)
class Bench:
    labelled: Study
    drawn: Study
    spectral: Study
    scratch: Path
    repeats: int
    openflo_python: str

    def new(self, suffix: str = "") -> Path:
        return self.scratch / f"file{next(_numbers)}{suffix}"

    def best(self, *command: object) -> Cost:
        """The cheapest of several runs, since other work on the machine only ever adds."""
        return min(run(*command) for _ in range(self.repeats))

    def estimate(self, *arguments: object, out: Path | None = None) -> Cost:
        return self.best(*CYTOPROP, "estimate", *arguments, "--jobs", 1, "-o", out or self.new(".csv"))

    def further(self, gated: Sequence[object], targets: list[Path]) -> Cost:
        return self.each_further([*CYTOPROP, "estimate", *gated, "--jobs", 1, "-o", self.new(".csv")], targets)

    def each_further(self, command: Sequence[object], targets: list[Path]) -> Cost:
        """What each target after the first adds."""
        first, every = self.best(*command, targets[0]), self.best(*command, *targets)
        return Cost((every.seconds - first.seconds) / (len(targets) - 1), every.peak_mib)

    def model(self, *gated: object) -> list[object]:
        run(*CYTOPROP, "fit", *gated, "-o", path := self.new(".cytoprop"))
        return ["--model", path]

    def resampled(self, originals: list[Path], count: int, events: int = EVENTS, labelled: bool = False) -> list[Path]:
        return in_own_process(workloads.resample, originals, self.new(), count, events, labelled)

    def copies(self, originals: list[Path], count: int) -> list[Path]:
        return [shutil.copyfile(path, self.new(".fcs")) for path, _ in zip(cycle(originals), range(count))]

    def made(self, write: Callable[..., None], original: Path, suffix: str, *arguments: Any) -> Path:
        in_own_process(write, original, path := self.new(suffix), *arguments)
        return path

    def sheet(self, header: str, rows: list[str]) -> Path:
        (path := self.new(".csv")).write_text("\n".join([header, *rows, ""]))
        return path


def _source_alone(bench: Bench, study: Study) -> tuple[Study, list[object]]:
    """The study without the other samples' gates, on which a peer would spend its time, and FlowKit's command."""
    study = replace(study, labels=bench.made(workloads.with_only_gates_of, study.labels, ".wsp", study.source))
    name = workloads.entry_of(etree.parse(study.labels), study.source).find("SampleNode").get("name")
    return study, [sys.executable, "-c", FLOWKIT, study.labels, study.source, name, bench.new()]


def small_files(bench: Bench) -> Iterator[Row]:
    for study, flowkit in (_source_alone(bench, each) for each in (bench.drawn, bench.spectral)):
        targets, peer = bench.resampled(study.others, 25), "FlowKit, gates unmoved"
        work = f"`{study.name}`, each further file of {EVENTS:,} events"
        yield work, bench.further(study.gated, targets), peer, bench.each_further(flowkit, targets)
        yield "The first", bench.estimate(*study.gated, targets[0]), peer, bench.best(*flowkit, targets[0])


def million(bench: Bench) -> Iterator[Row]:
    study, flowkit = _source_alone(bench, bench.drawn)
    targets = bench.resampled(study.others, 5, 10**6)
    own = f"`{study.name}`, each further file of a million events", bench.further(study.gated, targets)
    openflo = [bench.openflo_python, "-c", OPENFLO, study.labels, bench.new()]
    yield *own, "OpenFlo, gates unmoved", bench.each_further(openflo, targets)
    yield *own, "FlowKit, gates unmoved", bench.each_further(flowkit, targets)


def out_dir(bench: Bench) -> Iterator[Row]:
    study, _ = _source_alone(bench, bench.drawn)
    for files, events in ((24, EVENTS), (4, 10**6)):
        given = [*study.gated, *bench.resampled(study.others, files, events)]
        # A new folder each time, since a second run would find its results.
        stored = min(
            run(*CYTOPROP, "estimate", *given, "-j", 1, "--out-dir", bench.new()) for _ in range(bench.repeats)
        )
        yield f"`--out-dir`, {files} × {events:,} events", stored, "A plain run", bench.estimate(*given)


def forest(bench: Bench) -> Iterator[Row]:
    study = bench.labelled
    runs = [in_own_process(run_peer, "forest", study.source, study.labels, study.others) for _ in range(bench.repeats)]
    first = "Forest's fit and prediction", min(Cost(each.fitting + each.predicting) for each in runs)
    yield "Labels, first target", bench.estimate(*study.gated, study.others[0]), *first
    yield "The same with `--model`", bench.estimate(*(model := bench.model(*study.gated)), study.others[0]), *first
    further = bench.further(model, bench.copies(study.others, 4 * len(study.others) + 1))
    yield "Labels, each further target", further, "Forest's prediction", min(Cost(each.predicting) for each in runs)


def evaluate(bench: Bench) -> Iterator[Row]:
    samples = bench.resampled([bench.labelled.source, *bench.labelled.others], 20, labelled=True)
    sheet = bench.sheet("file,labels", [f"{each},{labels_of(each)}" for each in samples])
    cost = run(*CYTOPROP, "evaluate", "--sheet", sheet, "--jobs", 1, "-o", bench.new(".csv"))
    plain = bench.estimate("--source", samples[0], "--labels", labels_of(samples[0]), *samples)
    yield f"`evaluate` on 20 samples of {EVENTS:,} events", cost, "`estimate` on the same", plain


def sources(bench: Bench) -> Iterator[Row]:
    study = bench.labelled
    samples = bench.resampled([study.source, *study.others], 10, labelled=True)
    gated = [word for each in samples for word in ("--source", each, "--labels", labels_of(each))]
    targets = bench.copies(study.others, 15)
    ten, one = (bench.further(bench.model(*words), targets) for words in (gated, gated[:4]))
    yield "Ten sources in a `--model`, each further target", ten, "One source", one
    study = bench.drawn
    *samples, first = files = bench.resampled(study.others, 40)
    alone = bench.estimate(*study.gated, first), bench.further(bench.model(*study.gated), files[30:])
    for number in (5, 30):
        workspace = bench.new(".wsp")
        run(*CYTOPROP, "estimate", *study.gated, *samples[: number - 1], "--gates-out", workspace)
        gated = [word for each in (study.source, *samples[: number - 1]) for word in ("--source", each)]
        gated += ["--labels", workspace]
        yield f"Drawn gates, {number} sources, first target", bench.estimate(*gated, first), "One source", alone[0]
        yield "Each further target", bench.further(bench.model(*gated), files[30:]), "One source", alone[1]


def table(bench: Bench) -> Iterator[Row]:
    path = bench.made(workloads.event_table, *bench.resampled(bench.labelled.others, 1, 10**6), ".csv")
    pandas = bench.best(sys.executable, "-c", "import sys, pandas; pandas.read_csv(sys.argv[1])", path)
    yield "`inspect` on a table of a million events", bench.best(*CYTOPROP, "inspect", path), "`read_csv`", pandas


def large(bench: Bench) -> Iterator[Row]:
    for study in (bench.labelled, bench.drawn):
        small, big = (bench.estimate(*study.gated, *bench.resampled(study.others, 1, n)) for n in (EVENTS, 10**7))
        yield f"`{study.name}`, a target of 10 million events", big, f"{EVENTS:,} events", small
    study = bench.labelled
    small, big = (
        bench.estimate("--source", source, "--labels", labels_of(source), study.others[0])
        for events in (EVENTS, 5 * 10**6)
        for source in bench.resampled([study.source], 1, events, labelled=True)
    )
    yield f"`{study.name}`, a source of 5 million events", big, f"{EVENTS:,} events", small


def workspaces(bench: Bench) -> Iterator[Row]:
    for study, samples in ((bench.drawn, 600), (bench.spectral, 2300)):
        workspace = bench.made(workloads.with_more_samples, study.labels, ".wsp", samples)
        cost = bench.estimate("--source", study.source, "--labels", workspace, study.others[0])
        work = f"A workspace of {samples:,} samples, {workspace.stat().st_size / 2**20:.0f} MiB"
        yield work, cost, f"`{study.name}` as it is", bench.estimate(*study.gated, study.others[0])


def growth(bench: Bench) -> Iterator[Row]:
    def simulated(events: int = EVENTS, markers: int = 7, populations: int = 10) -> Cost:
        source, target = in_own_process(workloads.mixtures, bench.new(), events, markers, populations)
        return bench.estimate("--source", source, "--labels", labels_of(source), target)

    base, study = simulated(), bench.drawn
    yield f"Labels, {10 * EVENTS:,} events", simulated(events=10 * EVENTS), f"{EVENTS:,}", base
    yield "Labels, 70 markers", simulated(markers=70), "7", base
    yield "Labels, 100 populations", simulated(populations=100), "10", base
    more = bench.made(workloads.with_more_gates, study.labels, ".wsp", 10)
    cost = bench.estimate("--source", study.source, "--labels", more, *study.others)
    yield f"`{study.name}`, every gate ten times", cost, "Once", bench.estimate(*study.gated, *study.others)


def samples(bench: Bench) -> Iterator[Row]:
    for study in (bench.labelled, bench.drawn):
        targets = bench.copies(study.others, 200)
        few, many = (bench.estimate(*study.gated, *targets[:count]) for count in (20, 200))
        yield f"`{study.name}`, 200 targets", many, "20 targets", few


def _commands(bench: Bench, size: str, study: Study, targets: list[Path]) -> Iterator[Row]:
    """Each command and output, against a plain `estimate` of the same files."""
    sheet = bench.sheet(
        "file,group,donor,negative_for,volume_ul",
        [f"{path},{'AB'[at % 2]},{at // 2},{'' if at % 2 else 'CCR7'},50" for at, path in enumerate(targets)],
    )
    given, results, folder = [*study.gated, "--sheet", sheet], bench.new(".csv"), bench.new()
    plain = f"`estimate`, {size}", bench.estimate(*given, out=results)
    yield "`--model`", bench.estimate(*bench.model(*study.gated), "--sheet", sheet), *plain
    outputs = {"--report": ".html", "--gates-out": ".wsp", "--medians": ".csv", "--event-labels": "", "--fcs-out": ""}
    for option, suffix in outputs.items():
        yield f"`{option}`", bench.estimate(*given, option, bench.new(suffix)), *plain
    yield "`-o FILE.xlsx`", bench.estimate(*given, out=bench.new(".xlsx")), *plain
    derived = ("--background", "group=A", "--absolute", "volume", "--drift", bench.new(".csv"))
    assay = ("--share-gates", "donor", "--controls", "negative_for", *derived)
    yield "An assay's options together", bench.estimate(*given, *assay), *plain
    # Once, since a second run would find its results in the folder.
    yield "`--out-dir`", run(*CYTOPROP, "estimate", *given, "--jobs", 1, "--out-dir", folder), *plain
    yield "`cytoprop.estimate`", bench.best(sys.executable, "-c", API, study.source, study.labels, *targets), *plain
    for name, *arguments in (
        ("fit", *study.gated, "-o", bench.new(".cytoprop")),
        ("merge", folder),
        ("compare", results, "--by", "group"),
        ("suggest", *targets),
        ("cluster", *targets),
    ):
        yield f"`{name}`", bench.best(*CYTOPROP, name, *arguments), *plain


def commands(bench: Bench) -> Iterator[Row]:
    return _commands(bench, f"6 × {EVENTS:,} events", bench.drawn, bench.resampled(bench.drawn.others, 6))


def large_commands(bench: Bench) -> Iterator[Row]:
    return _commands(bench, "6 × a million events", bench.drawn, bench.resampled(bench.drawn.others, 6, 10**6))


def many_commands(bench: Bench) -> Iterator[Row]:
    return _commands(bench, f"60 × {EVENTS:,} events", bench.drawn, bench.resampled(bench.drawn.others, 60))


PARTS = {
    part.__name__: part
    for part in (
        *(small_files, million, out_dir, forest, evaluate, sources, table, large, workspaces),
        *(growth, samples, commands, large_commands, many_commands),
    )
}


def cells(row: Row) -> list[str]:
    work, cost, against, peer = row
    ratio = cost.seconds / peer.seconds
    return [work, f"{cost.seconds:.3g}", f"{cost.peak_mib:.0f}", against, f"{peer.seconds:.3g}", f"{ratio:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each case, of which the cheapest counts")
    parser.add_argument("--openflo-python", default=sys.executable, help="an interpreter that has OpenFlo")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    studies = [Study.at(options.data / name) for name in ("studies/hipc", "flowjo/tissues-wsp", "flowjo/seb-wsp")]
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            rows = PARTS[part](Bench(*studies, Path(scratch), options.repeats, options.openflo_python))
            print_table(("Work", "CPU s", "Peak MiB", "Against", "Its CPU s", "Ratio"), map(cells, rows))


if __name__ == "__main__":
    main()
