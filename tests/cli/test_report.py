import html
import re
import shlex
from pathlib import Path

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
