import re
from dataclasses import replace

import pytest

from cytoprop.errors import InputError
from cytoprop.output.report.estimate import write_report
from cytoprop.results import SampleResult, Status

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}<!--"


def changed(run, index, **changes):
    results = list(run.results)
    results[index] = replace(results[index], **changes)
    return replace(run, results=tuple(results))


def with_trouble(run):
    run = changed(run, -1, status=Status.CHECK, flags=("CD4 has drifted far",))
    return replace(run, results=(*run.results, SampleResult("bad", "bad.fcs", Status.FAILED, ("is cut short",))))


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


def test_the_page_refers_to_nothing_outside_itself(make_run, page):
    write_report(page, make_run())
    text = page.read_text(encoding="utf-8")
    assert not re.search(r'\ssrc=|href="[^#]|url\(|@import|<link', text)
    assert "default-src 'none'" in text


def test_settings_and_version_are_shown(make_run, page):
    write_report(page, make_run())
    for expected in ("<td>0.0125</td>", "<td>1.2.3</td>", "--seed 7"):
        assert expected in page.read_text(encoding="utf-8")


def test_flagged_samples_come_first_and_every_plot_is_drawn(make_run, page, browse):
    write_report(page, with_trouble(make_run(4)), "arm")
    found = browse(
        page,
        """const inked = (canvas) => canvas.getContext("2d").getImageData(0, 0, 440, 440).data.some(Boolean);
        return {
          rows: texts("#composition tr[data-words] th"),
          reasons: texts("#flagged li"),
          widths: all("td.bar[data-sample='1'] rect").map((bar) => parseFloat(bar.getAttribute("width"))),
          groups: texts("#population-panels figure:first-child text.middle"),
          estimates: texts(".sample:first-child tbody tr:first-child td"),
          inked: all("canvas").filter(inked).length,
          histograms: all(".histograms .after").length,
        };""",
    )
    assert found.pop("widths") == pytest.approx([100 / 6, 100 / 3, 50], abs=0.01)
    assert found == {
        "rows": ["bad", "s3", "s0", "s2", "s1"],
        "reasons": ["is cut short", "CD4 has drifted far"],
        "groups": ["a", "n = 2", "b", "n = 2"],
        "estimates": ["16.7", "15.0–18.3", "16.7"],
        "inked": 4 * 2 * 2,
        "histograms": 4 * 3,
    }


def test_every_sample_can_be_reached_and_explored(make_run, page, browse):
    write_report(page, make_run(30))
    found = browse(
        page,
        """const picture = () => all("canvas")[0].toDataURL();
        all("#composition a").at(-1).click();
        const plain = picture();
        all("button.population")[0].click();
        const picked = picture();
        all("button.population")[0].click();
        const restored = picture();
        choose(all(".axes select")[0], 2);
        choose(all(".axes select")[1], 1);
        const search = document.getElementById("find-sample");
        search.value = "S17";
        search.dispatchEvent(new Event("input"));
        return [texts(".sample h3 bdi"), picked !== plain, restored === plain, texts(".dots .title").slice(0, 2),
          texts("tr[data-words]:not([hidden]) th")];""",
    )
    assert found == [[f"s{index}" for index in range(24, 30)], True, True, ["z", "y"], ["s17"]]


def test_nested_gates_can_be_shown_as_shares_of_their_parent(make_run, page, browse):
    run = make_run(1)
    first, second, third = run.sources[0].populations
    source = replace(run.sources[0], populations=(first, replace(second, parent="A"), third))
    first, second, third = run.results[0].populations
    run = changed(run, 0, populations=(first, replace(second, parent="A", of_parent=0.75), third))
    write_report(page, replace(run, sources=(source,)))
    titles, cells = browse(
        page,
        """choose(all("#population-controls select").at(-1), 1);
        return [texts("#population-panels .title"), texts(".sample tbody tr:nth-child(2) td")];""",
    )
    assert titles == ["% of events", "% of A", "% of events"]
    assert cells[2] == "75.0"


def test_picking_a_gate_includes_its_overlaps_with_others(make_run, page, browse):
    run = make_run(1)
    write_report(page, replace(run, preview=run.preview | {"names": ["A", "AB & C", "B & C"]}))
    picked = browse(page, 'all("button.population")[1].click(); return [...plots.picked.values()];')
    assert picked == [["B", "B & C"]]


def test_names_stay_text(make_run, page, browse):
    run = make_run(2, populations=(HOSTILE, "__proto__"), markers=(HOSTILE, "y"))
    everywhere = {"flags": (HOSTILE,), "notes": (HOSTILE,), "covariates": {HOSTILE: HOSTILE}}
    run = changed(run, 0, sample=HOSTILE, file=HOSTILE + "\udce9", status=Status.CHECK, **everywhere)
    source = replace(run.sources[0], file=HOSTILE)
    settings = {HOSTILE: [HOSTILE], "requested": {"markers": [HOSTILE]}}
    write_report(page, replace(run, sources=(source,), notes=(HOSTILE,), settings=settings), HOSTILE)
    assert "<img" not in page.read_text(encoding="utf-8")
    found = browse(
        page,
        """const places = ["#flagged a", "#flagged li", ".sample h3 bdi", ".population bdi", "#run li", ".settings td"];
        return [all("img").length, places.map((place) => texts(place)[0])];""",
    )
    assert found == [0, [HOSTILE] * 6]


def test_500_samples_of_40_markers_and_60_populations_fit_in_25_mb(make_run, page, browse):
    run = make_run(500, [f"Population {index}" for index in range(60)], [f"Marker {index}" for index in range(40)])
    write_report(page, run, "arm")
    assert page.stat().st_size < 25_000_000
    counts = browse(page, 'return ["td.bar svg", "#population-panels svg", ".sample"].map((each) => all(each).length);')
    assert counts == [501, 60, 12]


def test_a_run_in_which_every_sample_failed_says_why(make_run, page):
    run = with_trouble(make_run(1))
    write_report(page, replace(run, results=run.results[1:]))
    assert "is cut short" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("preview", "cause"), [(None, "no plot data"), ({"format": 99}, "later release")])
def test_results_that_cannot_be_drawn_are_refused(make_run, page, preview, cause):
    with pytest.raises(InputError, match=cause):
        write_report(page, changed(make_run(), 0, preview=preview))
    assert not page.exists()
