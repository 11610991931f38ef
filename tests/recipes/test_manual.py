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
