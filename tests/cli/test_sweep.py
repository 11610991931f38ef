import csv
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from cytoprop.settings import Loss
from cytoprop.simulation.fcs import write_fcs

QUICK = ("--repeats", "2", "--jobs", "1")
GATED = (
    "--source",
    "source.fcs",
    "--labels",
    "source.labels.csv",
    "--target",
    "a.fcs",
    "--target-labels",
    "a.labels.csv",
)


def errors(finished):
    assert finished.status == 0, finished.err
    return [float(row["squared_error"]) for row in finished.rows]


def test_writes_a_row_for_each_loss_reg_and_repeat_and_a_figure(cytoprop, tmp_path):
    table, plot = tmp_path / "out.csv", tmp_path / "out.png"
    finished = cytoprop("sweep", "--simulated", "--reg", "0.1, theory", *QUICK, "-o", table, "--plot", plot)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert (finished.status, finished.out, len(rows)) == (0, "", 2 * (1 + 4 * 2))
    assert list(rows[0])[:6] == ["loss", "reg", "iterations", "repeat", "squared_error", "seconds"]
    assert {row["loss"] for row in rows} == set(Loss)
    settings = {(row["loss"], round(float(row["reg"]), 2), row["iterations"]) for row in rows}
    assert {("exact", 0, ""), ("truncated", 0.27, "5"), ("divergence", 0.52, ""), ("entropic", 0.1, "")} < settings
    assert imread(plot).std() > 0.05
    assert "Prefer --loss " in finished.err


def test_every_loss_sees_the_same_draws(cytoprop):
    exact, entropic = (
        errors(cytoprop("sweep", "--simulated", "--losses", loss, "--reg", "0.001", *QUICK))
        for loss in ("exact", "entropic")
    )
    assert abs(exact[0] - exact[1]) > 2e-3
    assert entropic == pytest.approx(exact, abs=5e-4)


def test_the_seed_decides_the_errors_and_jobs_does_not(cytoprop):
    command = ("sweep", "--simulated", "--losses", "divergence", "--reg", "0.1", "--repeats", "3")
    alone = errors(cytoprop(*command, "--jobs", "1"))
    assert errors(cytoprop(*command, "--jobs", "2")) == alone
    assert errors(cytoprop(*command, "--jobs", "1", "--seed", "1")) != alone


def test_error_falls_as_the_sample_grows_under_the_theory(cytoprop):
    command = ("sweep", "--simulated", "--losses", "divergence", "--reg", "theory", "--repeats", "8", "--jobs", "1")
    small, large = (np.mean(errors(cytoprop(*command, "--per-class", n, "--target-events", n))) for n in (10, 160))
    assert large < small / 3


def test_gated_samples_are_scored_against_the_whole_target(cytoprop, study):
    command = ("sweep", *GATED, "--losses", "divergence", "--reg", "0.02", "--per-class", "20", *QUICK)
    assert max(errors(cytoprop(*command, "--target-events", "600"))) < 1e-6
    assert min(errors(cytoprop(*command, "--target-events", "7"))) > 1e-3


def test_a_population_that_the_source_lacks_counts_as_error(cytoprop, study):
    study.write("a", (300, 120, 180), populations=("B", "NK", "Other"))
    finished = cytoprop("sweep", *GATED, "--losses", "entropic", "--reg", "0.02", "--target-events", "600", *QUICK)
    assert errors(finished) == pytest.approx([2 * 0.3**2] * 2, abs=1e-4)
    assert "30.0% of the target is in populations that the source lacks" in finished.err


def test_the_targets_drift_is_not_corrected(cytoprop, study):
    values, _ = study.events(study.counts["a"], seed=1)
    write_fcs(Path("a.fcs"), values + np.array([2, 0, 0]), study.markers)
    command = ("sweep", *GATED, "--losses", "entropic", "--reg", "0.5", "--target-events", "600", *QUICK)
    assert min(errors(cytoprop(*command))) > 0.01


def test_descent_takes_the_steps_asked_for(cytoprop):
    finished = cytoprop(
        "sweep", "--simulated", "--losses", "truncated", "--reg", "0.1", "--solver", "descent", "--steps", "3", *QUICK
    )
    assert [(row["solver_iterations"], row["converged"]) for row in finished.rows] == [("3", "false")] * 2
    assert "2 of 2 solves did not converge" in finished.err


@pytest.mark.parametrize("losses", ["exact", "entropic"])
def test_one_loss_at_one_reg_can_be_drawn(cytoprop, tmp_path, losses):
    plot = tmp_path / "out.svg"
    finished = cytoprop(
        "sweep", "--simulated", "--losses", losses, "--reg", "0.1", "--repeats", "1", "--plot", plot, "-q"
    )
    assert (finished.status, finished.err) == (0, "")
    assert "<svg" in plot.read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "Give --simulated"),
        (GATED[:6], 2, "--target-labels"),
        (("--simulated", *GATED[:2]), 2, "draws its own data"),
        (("--simulated", "--losses", "exact,nonsense"), 2, "--losses must be"),
        (("--simulated", "--reg", "0.1,-1"), 2, "--reg must be"),
        (("--simulated", "--reg", ","), 2, "--reg"),
        (("--simulated", "--iterations", "0"), 2, "--iterations must be"),
        (("--simulated", "-o", "out.json"), 2, "must end in .csv"),
        (("--simulated", "--plot", "out.bmp"), 2, "--plot must end in"),
        (("--simulated", "--per-class", "100000", "--target-events", "500000"), 1, "memory"),
        ((*GATED, "-o", "a.labels.csv"), 1, "is also an input"),
    ],
)
def test_bad_requests_get_one_clear_error(cytoprop, study, arguments, status, message):
    finished = cytoprop("sweep", *arguments)
    assert (finished.status, finished.out) == (status, "")
    assert message in finished.err
