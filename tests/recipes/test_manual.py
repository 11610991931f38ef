import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest


def output_of(words):
    """`review` serves until it is stopped."""
    if words[1] != "review":
        return subprocess.check_output(words, text=True)
    with subprocess.Popen([*words, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline()
        server.terminate()
    assert address.startswith("http://127.0.0.1:")
    return address


@pytest.fixture
def run_page(recipes, sample_data):
    shutil.copytree(sample_data, "sample_data")

    def run(page, *options):
        blocks = re.findall(r"```sh\n(.*?)```", (recipes.parent / page).read_text(encoding="utf-8"), re.DOTALL)
        commands = re.findall(r"^cytoprop .*", "".join(blocks), re.MULTILINE)
        return [output_of([*shlex.split(command), *options]) for command in commands]

    return run


@pytest.fixture
def check_gates(check_counts):
    return lambda path: check_counts(Path(path).read_text(), "gate_truth.csv", within=0.15)


def differences(path):
    return pd.read_csv(path, index_col="population").query("fdr < 0.05")["effect"]


@pytest.mark.parametrize("page", ["estimate.md", "models.md", "report.md", "flowjo.md"])
def test_pages_that_move_gates(run_page, check_gates, page):
    run_page(page)
    check_gates("results.csv")


def test_whole_studies(run_page, check_counts):
    run_page("batches.md")
    check_counts(Path("counts.csv").read_text())
    assert "stimulated_3" in Path("report.html").read_text(encoding="utf-8")


def test_evaluate(run_page):
    (output,) = run_page("evaluate.md", "--sources", "1", "--format", "json")
    evaluation = json.loads(output)
    assert evaluation["mean_error"] < 0.01
    assert evaluation["mean_f1"] > 0.95


def test_inspect(run_page):
    (shown,) = run_page("inputs.md")
    assert "CD45RA" in shown
    assert "CD8 effector" in shown


def test_suggest(run_page):
    run_page("suggest.md")
    assert {name.split("_")[0] for name in pd.read_csv("to_gate.csv")["sample"]} == {"control", "stimulated"}


def test_one_clustered_sample_quantifies_a_study(run_page):
    run_page("clustering.md")
    clusters = {each["name"] for each in json.loads(Path("clusters.json").read_text())["populations"]}
    table = pd.read_csv("results.csv").pivot(index="sample", columns="population", values="proportion")
    assert set(table.columns) == clusters
    # The stimulated tubes have many more activated cells than the source or any control.
    assert (table.filter(like="stimulated", axis=0).min() > 3 * table.filter(like="control", axis=0).max()).any()


@pytest.mark.parametrize("page", ["../README.md", "compare.md"])
def test_a_study_goes_from_raw_files_to_a_tested_difference(run_page, check_gates, page):
    run_page(page)
    check_gates("results.csv")
    found = differences("tests.csv")
    assert found["CD4 activated"] > 2
    assert found["CD8 naive"] < -1


def test_every_link_between_pages_leads_somewhere(recipes):
    for page in [*recipes.parent.glob("*.md"), recipes.parents[1] / "README.md"]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings], page.name
