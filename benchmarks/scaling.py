"""How the time and memory of `cytoprop estimate` grow, as ratios against a small run made alongside.

    python benchmarks/scaling.py STUDY [--parts targets,files,panel,growth] [--scale 1] [--repeats 3]

STUDY holds NAME.fcs and NAME.labels.csv for each sample, and a study.json that names the source. Each row is a whole
process at the defaults. Prints a Markdown table. Needs Linux or macOS, two idle cores and 1 GB of scratch space.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from processes import Cost, in_own_process, run

BASE_EVENTS = 30_000
HEADER = ("Row", "Case", "CPU s", "Wall s", "Peak MiB", "Against row", "CPU ratio", "Wall ratio", "Memory ratio")


Row = tuple[Cost, Cost | None]


@dataclass(frozen=True)
class Bench:
    source: Path
    others: list[Path]
    scratch: Path
    scale: float
    repeats: int

    def scaled(self, size: int) -> int:
        return max(2, round(size * self.scale))

    def measure(self, case: str, source: Path, target: Path, jobs: int = 1, repeats: int | None = None) -> Cost:
        """The cheapest of several runs, since other work on the machine only ever adds."""
        gated = ["--source", source, "--labels", source.with_suffix(".labels.csv")]
        options = ["--jobs", str(jobs), "--quiet", "-o", self.scratch / "out.csv"]
        command = [sys.executable, "-m", "cytoprop", "estimate", *gated, target, *options]
        return min((run(case, command) for _ in range(repeats or self.repeats)), key=lambda cost: cost.cpu)

    def make(self, name: str, write: Callable[..., None], *arguments: object) -> Path:
        path = self.scratch / f"{name}.fcs"
        in_own_process(write, path, *arguments)
        return path

    def ordinary_run(self) -> Cost:
        target = self.make("ordinary", write_resampled, self.others[0], BASE_EVENTS)
        return self.measure(f"Study's source, target of {BASE_EVENTS:,} events", self.source, target)

    def mixture_run(self, events: int, markers: int, populations: int) -> Cost:
        source, target = (
            self.make(f"mixture{seed}", write_mixture, events, markers, populations, seed) for seed in (1, 2)
        )
        return self.measure(
            f"Simulated: {events:,} events, {markers} markers, {populations} populations", source, target
        )


def many_targets(bench: Bench) -> Iterator[Row]:
    def batch(count: int, jobs: int) -> Cost:
        folder = bench.scratch / f"{count}-targets-{jobs}"
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"{number}.fcs").symlink_to(bench.others[number % len(bench.others)].resolve())
        return bench.measure(f"{count:,} targets, --jobs {jobs}", bench.source, folder, jobs, repeats=1)

    count = bench.scaled(100)
    yield (few := batch(count, 1)), None
    yield (many := batch(10 * count, 1)), few
    yield batch(10 * count, 2), many


def large_files(bench: Bench) -> Iterator[Row]:
    yield (ordinary := bench.ordinary_run()), None
    events = bench.scaled(10_000_000)
    target = bench.make("large", write_resampled, bench.others[0], events)
    yield bench.measure(f"Target of {events:,} events", bench.source, target), ordinary
    events = bench.scaled(5_000_000)
    source = bench.make("large", write_resampled, bench.source, events, True)
    yield bench.measure(f"Source of {events:,} events", source, bench.others[0]), ordinary


def wide_panel(bench: Bench) -> Iterator[Row]:
    yield (ordinary := bench.ordinary_run()), None
    yield bench.mixture_run(BASE_EVENTS, 40, 60), ordinary


def tenfold_growth(bench: Bench) -> Iterator[Row]:
    yield (base := bench.mixture_run(BASE_EVENTS, 7, 10)), None
    for sizes in ((10 * BASE_EVENTS, 7, 10), (BASE_EVENTS, 70, 10), (BASE_EVENTS, 7, 100)):
        yield bench.mixture_run(*sizes), base


def write_resampled(path: Path, original: Path, events: int, labelled: bool = False) -> None:
    """A real sample at another size. A little noise keeps the copies of an event apart."""
    import flowio
    import numpy as np

    from cytoprop.simulation.fcs import write_fcs

    fcs = flowio.FlowData(original)
    values = fcs.as_array(preprocess=False).astype(np.float32)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(values), size=events)
    noise = (0.01 * np.subtract(*np.quantile(values, [0.75, 0.25], axis=0))).astype(np.float32)
    values = values[rows] + noise * rng.standard_normal((events, len(noise)), np.float32)
    matrices = {key: value for key, value in fcs.text.items() if key in ("spill", "spillover")}
    write_fcs(path, values, fcs.pnn_labels, fcs.pns_labels, matrices)
    if labelled:
        header, *labels = original.with_suffix(".labels.csv").read_text().splitlines()
        path.with_suffix(".labels.csv").write_text("\n".join([header, *(labels[row] for row in rows.tolist()), ""]))


def write_mixture(path: Path, events: int, markers: int, populations: int, seed: int) -> None:
    import numpy as np

    from cytoprop.simulation.fcs import write_fcs
    from cytoprop.simulation.mixtures import Mixture

    rng = np.random.default_rng(seed)
    counts = rng.multinomial(events, rng.dirichlet(np.full(populations, 5)))
    values, classes = Mixture.random(populations, markers, spread=0.1).draw(counts, rng)
    write_fcs(path, values, [f"M{number}" for number in range(markers)])
    path.with_suffix(".labels.csv").write_text("population\n" + "".join(f"P{index}\n" for index in classes))


PARTS = {"targets": many_targets, "files": large_files, "panel": wide_panel, "growth": tenfold_growth}


def print_row(cost: Cost, base: Cost | None, numbers: dict[Cost, int]) -> None:
    cells = [
        str(numbers[cost]),
        cost.case,
        f"{cost.cpu:.2f}",
        f"{cost.wall:.2f}",
        f"{cost.peak_mib:.0f}",
        "",
        "",
        "",
        "",
    ]
    if base:
        ratios = cost.cpu / base.cpu, cost.wall / base.wall, cost.peak_mib / base.peak_mib
        cells[5:] = str(numbers[base]), *(f"{ratio:.2f}" for ratio in ratios)
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--parts", default=",".join(PARTS), type=lambda text: text.split(","))
    parser.add_argument("--scale", type=float, default=1, help="share of the targets and of the large files' events")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each single-target case")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"--parts must be among {', '.join(PARTS)}")
    source = options.study / f"{json.loads((options.study / 'study.json').read_text())['source']}.fcs"
    others = sorted(set(options.study.glob("*.fcs")) - {source})
    print("| " + " | ".join(HEADER) + " |\n" + "|---" * len(HEADER) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(source, others, Path(scratch), options.scale, options.repeats)
        numbers: dict[Cost, int] = {}
        for part in options.parts:
            for cost, base in PARTS[part](bench):
                numbers[cost] = len(numbers) + 1
                print_row(cost, base, numbers)


if __name__ == "__main__":
    main()
