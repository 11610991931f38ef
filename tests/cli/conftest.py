import csv
import io
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from cytoprop.cli.app import main
from cytoprop.simulation.fcs import write_fcs


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name, sample=None):
        """By population, for one sample; or by sample and population, for all."""
        if sample:
            return {row["population"]: row[name] for row in self.rows if row["sample"] == sample}
        return {(row["sample"], row["population"]): row[name] for row in self.rows}


@pytest.fixture
def cytoprop(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


class Study:
    """Three populations so far apart that any sound method counts them exactly. Paths are relative."""

    populations = ("B", "NK", "T")
    markers = ("CD19", "CD56", "CD3")
    counts = {"source": (200, 200, 200), "a": (300, 120, 180), "b": (90, 210, 300), "c": (240, 60, 300)}  # noqa: RUF012
    gated = ("--source", "source.fcs", "--labels", "source.labels.csv")
    targets = ("a.fcs", "b.fcs", "c.fcs")

    def __init__(self):
        for seed, (name, counts) in enumerate(self.counts.items()):
            self.write(name, counts, seed)

    def events(self, counts, seed=9):
        rng = np.random.default_rng(seed)
        classes = rng.permutation(np.repeat(np.arange(3), counts))
        return 1 + 3 * np.eye(3)[classes] + rng.normal(0, 0.2, (len(classes), 3)), classes

    def write(self, name, counts, seed=9, populations=populations):
        values, classes = self.events(counts, seed)
        write_fcs(Path(f"{name}.fcs"), values, self.markers)
        with Path(f"{name}.labels.csv").open("w", newline="", encoding="utf-8") as handle:
            csv.writer(handle).writerows([["population"], *([populations[index]] for index in classes)])

    def copy(self, name, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"{name}.fcs", path)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study()


@pytest.fixture
def estimate(cytoprop, study):
    return lambda *arguments: cytoprop("estimate", *study.gated, "--jobs", "1", *arguments)
