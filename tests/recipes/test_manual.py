import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def run_page(recipes, sample_data):
    shutil.copytree(sample_data, "sample_data")

    def run(page, *options):
        commands = re.findall(r"^cytoprop .*", (recipes.parent / page).read_text(encoding="utf-8"), re.MULTILINE)
        return [subprocess.check_output([*shlex.split(command), *options], text=True) for command in commands]

    return run


def test_estimate(run_page):
    run_page("estimate.md")
    assert len(list(csv.DictReader(Path("results.csv").read_text().splitlines()))) == 6 * 8


def test_whole_studies(run_page, check_counts):
    run_page("batches.md")
    check_counts(Path("counts.csv").read_text())
    assert "stimulated_3" in Path("report.html").read_text(encoding="utf-8")


def test_evaluate(run_page):
    (output,) = run_page("evaluate.md", "--sources", "1", "--format", "json")
    assert json.loads(output)["mean_error"] < 0.06


def test_inspect(run_page):
    channels, populations = run_page("inputs.md")
    assert "CD45RA" in channels
    assert "CD8 effector" in populations


def test_one_clustered_sample_quantifies_a_study(run_page):
    run_page("clustering.md")
    clusters = {each["name"] for each in json.loads(Path("clusters.json").read_text())["populations"]}
    rows = list(csv.DictReader(Path("results.csv").read_text(encoding="utf-8").splitlines()))
    assert len(rows) == 6 * len(clusters)
    assert {row["population"] for row in rows} == clusters


def test_readme(run_page, check_counts):
    run_page("../README.md")
    check_counts(Path("counts.csv").read_text())
    assert "stimulated_3" in Path("report.html").read_text(encoding="utf-8")


def test_every_link_between_pages_leads_somewhere(recipes):
    for page in [*recipes.parent.glob("*.md"), recipes.parents[1] / "README.md"]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings], page.name
