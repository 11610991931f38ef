import re
from dataclasses import replace
from pathlib import Path

import pytest

from cytoprop.batch.merge import merge_folder
from cytoprop.errors import InputError
from cytoprop.report.estimate import write_report
from cytoprop.report.names import short_names
from cytoprop.store.results import SampleResult, Status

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
    assert not re.search(r'\ssrc=|href="[^#]|[\s:]url\(|@import|<link', text)
    assert "default-src 'none'" in text


def test_settings_and_version_are_shown(make_run, page):
    write_report(page, make_run())
    for expected in ("<td>0.0125</td>", "<td>1.2.3</td>", "--seed 7"):
        assert expected in page.read_text(encoding="utf-8")


def test_labelled_samples_can_be_reached_and_explored(make_run, page, browse):
    markers = [f"M{index}" for index in range(25)]
    write_report(page, with_trouble(make_run(4, markers=markers)), "arm")
    found = browse(
        page,
        """const picture = () => all(".sequence image")[1].getAttribute("href");
        const found = {
          rows: texts("#composition tbody th"),
          reasons: texts("#flagged li").map((text) => text.slice(0, 12)),
          widths: all("#composition tr:last-child rect").map((bar) => parseFloat(bar.getAttribute("width"))),
        };
        press("Frequencies");
        found.groups = texts("#populations figure:first-child text.middle");
        press("Overview");
        press("s2", "#composition");
        found.estimates = texts(".estimates tbody tr:first-child td");
        found.histograms = all(".histograms .after").length;
        const plain = picture();
        all("button.population")[0].click();
        found.picked = picture() !== plain;
        await travel(-1);
        found.restored = picture() === plain;
        found.offered = all(".axes select")[0].length;
        choose("Horizontal axis of plot 1", "M24");
        found.axis = texts(".sequence .title")[0];
        press("By population");
        found.tiles = texts(".tile .heading");
        return found;""",
    )
    assert found.pop("widths") == pytest.approx([100 / 6, 100 / 3, 50], abs=0.01)
    assert found == {
        "rows": ["Source", "s3", "s0", "s2", "s1"],
        "reasons": ["is cut short", "CD4 has drif"],
        "groups": ["a", "n = 2", "b", "n = 2"],
        "estimates": ["16.7", "15.0–18.3", "16.7", "100"],
        "histograms": 25,
        "picked": True,
        "restored": True,
        "offered": 25,
        "axis": "M24",
        "tiles": ["Source", "s3", "s0", "s1", "s2"],
    }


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
        """const first = (...places) => places.map((place) => texts(place)[0]);
        const found = first("#flagged a", "#run li", ".settings td");
        for (const tab of ["By population", "Frequencies", "Print", "By sample"]) press(tab);
        found.push(...first(".sample h2 bdi", ".population bdi", ".sample .notes li"));
        const saved = new DOMParser().parseFromString(figureOf(all(".sequence")[0]).text, "image/svg+xml");
        return [all("img").length, saved.querySelectorAll("img, script, parsererror").length, found];""",
    )
    assert found == [0, 0, [HOSTILE] * 6]


def test_500_samples_of_40_markers_and_60_populations_fit_in_25_mb(make_run, page):
    run = make_run(500, [f"Population {index}" for index in range(60)], [f"Marker {index}" for index in range(40)])
    write_report(page, run, "arm")
    assert 20_000_000 < page.stat().st_size < 25_000_000


def test_results_of_0_1_0_give_a_report_without_colours_for_overlaps(page, browse):
    run = merge_folder(Path(__file__).with_name("results_0.1.0"), previews=True).run
    assert run.preview["names"] == ["T", "CD4", "CD4 & CD8", "CD8", "Ungated"]
    write_report(page, run)
    legend, shares, classes, caption, markers = browse(
        page,
        """const legend = texts("#composition .legend bdi");
        press("By sample");
        press("By population");
        choose("Population", "CD8");
        const { shares, classes } = SAMPLES[0].preview;
        return [legend, shares, classes, texts(".tile figcaption b"), texts(".tile .title")];""",
    )
    assert legend == ["rest of T", "CD4", "CD8", "Ungated"]
    assert shares == pytest.approx([20 / 150, 90 / 150, 20 / 150, 20 / 150], abs=0.01)
    assert (classes, caption, markers[0]) == ([[0], [1], [1, 2], [2], [3]], ["50.0%", "53.9%"], "CD8")


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["export_Specimen_001_A1_Live cells", "export_Specimen_001_A10_Live cells"], ["A1", "A10"]),
        (["2025_07_26 dose 0.5 ug", "2025_07_26 dose 0.25 ug"], ["0.5", "0.25"]),
        (["a long name of a tube", "a long name of a tube 2"], ["tube", "tube 2"]),
        (["control_1", "control_2"], ["control_1", "control_2"]),
        (["export_Specimen_001_A1"], ["export_Specimen_001_A1"]),
    ],
)
def test_long_names_lose_the_words_that_they_all_share(names, short):
    assert short_names(names) == short


def test_a_run_in_which_every_sample_failed_says_why(make_run, page):
    run = with_trouble(make_run(1))
    write_report(page, replace(run, results=run.results[1:]))
    assert "is cut short" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("preview", "cause"), [(None, "no plot data"), ({"format": 99}, "later release")])
def test_results_that_cannot_be_drawn_are_refused(make_run, page, preview, cause):
    with pytest.raises(InputError, match=cause):
        write_report(page, changed(make_run(), 0, preview=preview))
    assert not page.exists()
