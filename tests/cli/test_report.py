import base64
import html
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    "options",
    [(), ("--markers", "CD3,CD19", "--loss", "truncated", "--iterations", "4", "--no-refine", "--seed", "3")],
)
def test_the_command_in_the_report_repeats_the_estimates(cytoprop, estimate, study, options):
    study.copy("b", "it's $a name.fcs")
    first = estimate("a.fcs", "it's $a name.fcs", "--report", "report.html", *options)
    command = html.unescape(re.search("<pre[^>]*>(.*?)</pre>", Path("report.html").read_text("utf-8"), re.S)[1])
    again = cytoprop(*shlex.split(command.replace("\\\n", ""))[1:], "--jobs", "1")
    assert (first.status, again.status, len(again.rows)) == (0, 0, 6)
    for column in ("proportion", "transport", "loss"):
        assert again.column(column) == first.column(column)


def test_further_sources_lend_only_the_populations_that_the_first_lacks(estimate, study):
    study.write("second", (50, 70, 90), populations=("B", "NK", "Other"))
    estimate("a.fcs", "--source", "second.fcs", "--labels", "second.labels.csv", "--report", "report.html")
    source = json.loads(re.search('id="data">(.*?)</script>', Path("report.html").read_text("utf-8"))[1])["source"]
    dots = Counter(source["names"][label] for label in np.frombuffer(base64.b64decode(source["labels"]), "<u2"))
    assert dots == {"B": 200, "NK": 200, "T": 200, "Other": 90}
