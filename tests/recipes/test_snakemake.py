import json
import shutil
import subprocess
from pathlib import Path

import pytest


def test_the_workflow_gives_counts_and_a_report(recipes, sample_data, check_counts):
    if not shutil.which("snakemake"):
        pytest.skip("needs snakemake on PATH")
    study = Path(shutil.copytree(sample_data, "my study"))
    files = {"source": "source.fcs", "labels": "source.labels.csv", "sheet": "samples.csv"}
    config = [*(f"{key}={study / name}" for key, name in files.items()), "shards=2", "options=--seed 3"]
    config.append("estimate_options=--share-gates group")
    subprocess.run(["snakemake", "-s", recipes / "Snakefile", "--cores", "1", "--config", *config], check=True)
    check_counts(Path("counts.csv").read_text())
    requested = json.loads(Path("results/control_1.json").read_text())["settings"]["requested"]
    assert (requested["seed"], requested["share_gates"]) == (3, "group")
    assert "stimulated_3" in Path("report.html").read_text(encoding="utf-8")
