import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from cytoprop.report.plots import FORMAT
from cytoprop.report.preview import source_preview, target_preview
from cytoprop.simulation.mixtures import Mixture
from cytoprop.store.results import GatedPopulation, PopulationEstimate, Run, SampleResult, Source, Status

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1300,900",
    "--virtual-time-budget=20000",
]
WATCH = """<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent.trim());
const press = (text, within = "") => all(`${within} :is(a, button)`).find((each) => each.textContent == text).click();
function choose(label, text) {
  const list = all(`select[aria-label="${label}"]`)[0];
  list.value = text;
  list.dispatchEvent(new Event("change"));
}
const travel = (steps) => new Promise((done) => (addEventListener("popstate", done), history.go(steps)));
function finish(found) {
  all("script, image").forEach((each) => each.remove());
  faults.push(...(document.body.innerHTML.match(/NaN|Infinity|undefined/g) ?? []));
  document.title = JSON.stringify({ found, faults, drawn: document.body.dataset.drawn });
  document.body.replaceChildren();
}
</script>"""


@pytest.fixture
def browse(tmp_path):
    """Open a page in Chromium, run the body of an async function in it, and return what that returns."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")

    def browse(path, script, address=""):
        probe = (
            f"<script>(async () => {{ {script} }})().then(finish, (fault) => finish(faults.push(fault.stack)))</script>"
        )
        page = path.read_text(encoding="utf-8").replace("</head>", f"{WATCH}</head>") + probe
        (tmp_path / "probed.html").write_text(page, encoding="utf-8")
        # Chromium's sandbox does not start for root.
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = [chromium, *FLAGS, *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        dom = subprocess.run(
            [*command, (tmp_path / "probed.html").as_uri() + address], capture_output=True, check=True, timeout=180
        ).stdout.decode()
        outcome = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
        assert (outcome["faults"], outcome.get("drawn")) == ([], "yes")
        return outcome["found"]

    return browse


@pytest.fixture
def make_run():
    """A run of like samples, named s0, s1, ..., whose populations are in the ratio 1 : 2 : 3 ..."""

    def make_run(samples=3, populations=("A", "B", "C"), markers=("x", "y", "z")):
        mixture = Mixture.random(len(populations), len(markers), spread=0.05)
        counts = 100 * np.arange(1, len(populations) + 1)
        shares, events = counts / counts.sum(), int(counts.sum())
        values, classes = mixture.draw(counts, np.random.default_rng(0))
        source = source_preview(values, classes, populations, markers) | {"format": FORMAT}
        holders = [[each] for each in range(len(populations))]
        target = target_preview(source, values + 0.02, classes, holders, lambda each: each - 0.02)
        target |= {"format": FORMAT, "shares": shares.tolist(), "flags": [], "absent": []}
        rows = list(zip(populations, counts.tolist(), shares.tolist(), strict=True))
        result = SampleResult(
            "s",
            "s.fcs",
            Status.OK,
            events=events,
            populations=tuple(PopulationEstimate(name, p, p, count, 0.9 * p, 1.1 * p) for name, count, p in rows),
            preview=target,
        )
        gates = tuple(GatedPopulation(name, None, count, share) for name, count, share in rows)
        return Run(
            version="1.2.3",
            settings={"reg": 0.0125, "requested": {"seed": 7}},
            sources=(Source("source.fcs", "labels.csv", events, gates),),
            results=tuple(
                replace(result, sample=f"s{index}", covariates={"arm": "ab"[index % 2]}) for index in range(samples)
            ),
            preview=source,
        )

    return make_run
