import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import cytoprop as package
from cytoprop.settings import Loss


def numbers(cells):
    return np.array([float(cell) for cell in cells.values()])


@pytest.mark.parametrize("loss", Loss)
def test_a_named_loss_gives_the_proportion(estimate, loss):
    finished = estimate("a.fcs", "--loss", loss, "--per-class", "40", "--target-events", "all")
    assert finished.column("proportion") == finished.column("transport")
    np.testing.assert_allclose(numbers(finished.column("proportion")), [0.5, 0.2, 0.3], atol=0.03)
    row = finished.rows[0]
    assert (row["loss"], row["iterations"] == "10") >= (loss, "truncated" in loss)
    assert 0 < float(row["seconds_transport"]) < float(row["seconds_solve"])


def test_a_blurred_loss_shows_its_bias_unless_the_gates_count(estimate, study):
    study.write("a", (480, 90, 30))
    blurred = ("a.fcs", "--loss", "entropic", "--reg", "1")
    truth = np.array([0.8, 0.15, 0.05])
    assert np.abs(numbers(estimate(*blurred).column("proportion")) - truth).max() > 0.04
    np.testing.assert_allclose(numbers(estimate(*blurred, "--refine").column("proportion")), truth, atol=0.005)


@pytest.mark.filterwarnings("ignore:target 1")
def test_without_normalising_the_exact_loss_is_the_linear_programme():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], 8)
    source = (30 * classes[:, None] + rng.normal(0, 25, (24, 2))).astype(np.float32)
    target = rng.normal(40, 30, (15, 2)).astype(np.float32)
    found = package.estimate(source, classes, target, loss="exact", normalize="none", transform="none")

    cost = ((source[:, None] - target) ** 2).sum(axis=2)
    rows = np.hstack([np.kron(np.eye(24), np.ones(15)), -np.eye(3)[classes] / 8])
    columns = np.hstack([np.tile(np.eye(15), 24), np.zeros((15, 3))])
    best = linprog([*cost.flat, 0, 0, 0], A_eq=np.vstack([rows, columns]), b_eq=[0] * 24 + [1 / 15] * 15)
    assert found["proportion"].tolist() == pytest.approx(best.x[-3:], abs=0.01)


def test_the_published_estimator_has_no_learnt_weights(estimate, study):
    Path("source.labels.csv").write_text(Path("source.labels.csv").read_text().replace("NK", "B"))
    options = ("a.fcs", "--loss", "divergence", "--per-class", "25", "--format", "json")
    settings = json.loads(estimate(*options, "--normalize", "source").out)["settings"]
    assert (set(settings["marker_weights"].values()), settings["per_class"]) == ({1}, [25, 25])
    assert set(json.loads(estimate(*options).out)["settings"]["marker_weights"].values()) != {1}


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (("--reg", "1"), "--reg has no effect with --loss auto"),
        (("--loss", "exact", "--reg", "1"), "--reg has no effect with --loss exact"),
        (("--loss", "entropic", "--refine", "--per-class", "9"), "--per-class has no effect with --refine"),
        (("--loss", "entropic", "--refine", "--normalize", "source"), "--loss has no effect with --refine when"),
        (("--no-refine", "--steps", "5"), "--steps has no effect with --solver fast"),
    ],
)
def test_an_option_that_cannot_affect_the_proportion_says_so(estimate, options, warning):
    assert warning in estimate("a.fcs", "--quiet", *options).err


def test_the_json_gives_the_solves_time_under_the_columns_name(estimate):
    (result,) = json.loads(estimate("a.fcs", "--loss", "entropic", "--format", "json").out)["results"]
    assert 0 < result["seconds_transport"] < result["timings"]["solve"]
