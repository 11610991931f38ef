import hashlib
import html
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from cytoprop.report.packing import decode
from cytoprop.simulation.fcs import write_fcs


def page_data():
    return json.loads(re.search('id="data">(.*?)</script>', Path("report.html").read_text("utf-8"))[1])


def command(opening):
    text = html.unescape(re.search(f"{opening}>(.*?)</pre>", Path("report.html").read_text("utf-8"), re.S)[1])
    return shlex.split(text.replace("\\\n", ""))[1:]


def repeated(cytoprop):
    return cytoprop(*command('id="repeat"'), "--jobs", "1")


def test_the_command_for_review_has_the_sources_and_the_settings_that_were_changed(estimate, study):
    estimate("a.fcs", "--report", "report.html", "--fixed-markers", "CD3")
    assert command('<pre class="scroll"') == ["review", "study.wsp", *study.gated, "--fixed-markers", "CD3", "a.fcs"]


@pytest.mark.parametrize(
    "options",
    [(), ("--markers", "CD3,CD19", "--loss", "truncated", "--iterations", "4", "--no-refine", "--seed", "3")],
)
def test_the_command_in_the_report_repeats_the_estimates(cytoprop, estimate, study, options):
    study.copy("b", "it's $a name.fcs")
    first = estimate("a.fcs", "it's $a name.fcs", "--report", "report.html", *options)
    again = repeated(cytoprop)
    assert (first.status, again.status, len(again.rows)) == (0, 0, 6)
    for column in ("proportion", "transport", "loss"):
        assert again.column(column) == first.column(column)


def test_further_sources_lend_only_the_populations_that_the_first_lacks(estimate, study):
    study.write("second", (50, 70, 90), populations=("B", "NK", "Other"))
    estimate("a.fcs", "--source", "second.fcs", "--labels", "second.labels.csv", "--report", "report.html")
    source = page_data()["layout"]
    dots = Counter(source["names"][source["classes"][label][0]] for label in decode(source["labels"], "<u2"))
    assert dots == {"B": 200, "NK": 200, "T": 200, "Other": 90}


def test_the_command_repeats_a_run_from_a_model_and_the_report_has_its_checksums(cytoprop, study):
    Path("aliases.csv").write_text("name,alias\nCD3,T\n")
    fitted = cytoprop("fit", *study.gated, "--aliases", "aliases.csv", "-o", "panel.cytoprop")
    options = ("--model", "panel.cytoprop", "--fixed-markers", "CD3", "--no-clean", "--jobs", "1")
    first, again = cytoprop("estimate", "a.fcs", *options, "--report", "report.html"), repeated(cytoprop)
    assert (again.status, again.column("low")) == (0, first.column("low"))
    page = Path("report.html").read_text("utf-8")
    assert re.search(r"Checksum\s+(\w{64})", fitted.err)[1] in page
    assert hashlib.sha256(Path("a.fcs").read_bytes()).hexdigest() in page
    assert re.search(r"Estimated on \d{4}-\d\d-\d\d", page)


def test_the_command_of_a_merged_folder_shares_gates_by_the_sheet(cytoprop, estimate):
    Path("tubes.csv").write_text("file,sample,donor\na.fcs,resting,1\nb.fcs,stimulated,1\n")
    estimate("--sheet", "tubes.csv", "--share-gates", "donor", "--out-dir", "results")
    first, again = cytoprop("merge", "results", "--report", "report.html"), repeated(cytoprop)
    assert "--share-gates donor" in Path("report.html").read_text("utf-8")
    assert (again.status, len(again.rows), again.column("low")) == (0, 6, first.column("low"))


def test_overlapping_exports_need_no_names_for_their_overlaps(cytoprop, study):
    values, classes = study.events(study.counts["source"], 0)
    Path("exports").mkdir()
    for name, held in {"B or NK": (0, 1), "NK or T": (1, 2), "T": (2,)}.items():
        write_fcs(Path(f"exports/{name}.fcs"), values[[each in held for each in classes]], study.markers)
    cytoprop("estimate", "a.fcs", "--source", "source.fcs", "--labels", "exports", "--report", "report.html")
    data = page_data()
    preview = data["samples"][0]["preview"]
    assert data["layout"]["names"] == ["B or NK", "NK or T", "T"]
    dots = Counter(tuple(preview["classes"][label]) for label in decode(preview["labels"], "<u2"))
    assert dots == {(0,): 300, (0, 1): 120, (2,): 180}
