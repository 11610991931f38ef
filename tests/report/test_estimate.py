import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cytoprop.batch.merge import merge_folder
from cytoprop.errors import InputError
from cytoprop.report.estimate import write_report
from cytoprop.report.names import short_names
from cytoprop.report.preview import source_preview
from cytoprop.store.results import Combination, Gain, SampleResult, Status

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


def test_labelled_samples_can_be_reached_and_explored(make_run, page, tab):
    markers = [f"M{index}" for index in range(25)]
    write_report(page, with_trouble(make_run(4, markers=markers)), "arm")
    found = tab.open(page).run(
        """const picture = () => all(".sequence image")[1].getAttribute("href");
        const found = {
          rows: texts("#composition .row"),
          reasons: texts("#flagged li").map((text) => text.slice(0, 12)),
          widths: all("#composition .cell").slice(-3).map((bar) => +bar.getAttribute("width")),
        };
        press("s2", ".frequencies");
        found.estimates = texts(".estimates tbody tr:first-child td");
        found.histograms = all(".histograms .after").length;
        const plain = picture();
        all("button.population")[0].click();
        found.picked = picture() !== plain;
        await travel(-1);
        found.restored = picture() === plain;
        return found;"""
    )
    widths = np.array(found.pop("widths"))
    assert widths / widths.sum() == pytest.approx([1 / 6, 1 / 3, 1 / 2])
    assert found == {
        "rows": ["Source", "a", "s0", "s2", "b", "s3", "s1"],
        "reasons": ["is cut short", "CD4 has drif"],
        "estimates": ["16.7", "15.0–18.3", "16.7", "100"],
        "histograms": 25,
        "picked": True,
        "restored": True,
    }
    tab.page.get_by_label("Horizontal axis of plot 1").select_option("M24")
    assert tab.texts(".sequence .title")[0] == "M24"
    tab.page.click("button.population")
    assert "events that are not picked" in tab.saved("#view-controls")
    tab.page.click("#tabs >> text=Print")
    tab.page.wait_for_selector(".sample")
    assert tab.page.locator("button.population[aria-pressed=true]").count() == 0
    tab.page.click("#tabs >> text=By population")
    assert tab.texts(".tile .heading") == ["Source", "s3", "s0", "s1", "s2"]


def test_a_flag_about_a_border_links_to_the_markers_that_the_populations_borders_lie_on(make_run, page, tab):
    run, classes = make_run(1, "ABCD", "wxyz"), np.arange(4000) % 4
    quadrants = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 1, 0, 1]])
    source = source_preview(np.random.default_rng(0).normal(quadrants[classes], 0.2), classes, "ABCD", "wxyz")
    preview = run.results[0].preview | {"flags": [["border", [0], [1], False], ["stain", [0], [2], False]]}
    run = changed(run, 0, status=Status.CHECK, flags=("border", "stain"), preview=preview)
    write_report(page, replace(run, preview=run.preview | source | {"pairs": [[0, 2], [1, 0]]}))
    assert tab.open(page).texts("a.show") == ["x × z", "y × w"]


def with_figures(run, **figures):
    """Each figure has a value for each sample, which its first population takes."""
    for index, result in enumerate(run.results):
        first = replace(result.populations[0], **{name: values[index] for name, values in figures.items()})
        run = changed(run, index, populations=(first, *result.populations[1:]))
    return run


def test_groups_have_medians_of_each_measure_and_n_counts_those_with_a_figure(make_run, page, tab):
    nets = [0.01, None, -0.02, None, 0.05, 0.04]
    run = with_figures(
        make_run(6),
        net_of_parent=nets,
        responder=[net and net > 0.03 for net in nets],
        per_ul=[10.0, 1, 30, 2, 2500, 4],
    )
    write_report(page, run, "arm")
    first = ".frequencies tbody :is(th, td:first-of-type)"
    assert (
        "|".join(tab.open(page, "#of=net").texts(first))
        == "a, median|1.0|s0|1.0|s2|−2.0|s4|5.0*|b, median|4.0|s1|–|s3|–|s5|4.0*"
    )
    assert tab.open(page, "#of=per_ul").texts(".median td:first-of-type") == ["30.0", "2.00"]
    tab.open(page, "#view=populations&of=net")
    assert tab.texts("#populations figure:first-child .below") == ["a", "n = 3", "b", "n = 1"]
    assert {"A, by arm", "Net % of all events", "responder", "group median"} < set(tab.saved("#populations figure"))
    assert "No sample has a figure" in tab.texts("#populations figure")[1]


def test_combinations_are_charted_under_their_signs(make_run, page, tab):
    run, signs = make_run(2), [(True, True), (True, False), (False, True), (False, False), ()]
    combinations = tuple(
        Combination(f"c{at}", share, None, 6, 0, 1, gates=("A", "B"), inside=inside)
        for at, (inside, share) in enumerate(zip(signs, (0.01, 0.02, 0.03, 0.94, 0.06), strict=True))
    )
    write_report(page, replace(run, results=tuple(replace(each, combinations=combinations) for each in run.results)))
    assert "".join(tab.open(page, "#view=populations").texts(".sign")) == "+++−−+"
    places = np.array(tab.run('return all("#combinations0 .chart .centre").map((line) => line.getBBox().x)'))
    assert (places - places[0]) / (places[1] - places[0]) == pytest.approx([0, 1, 2, 5], abs=0.01)
    assert tab.saved("#combinations0")[0] == "Combinations of A, B"


def test_gains_are_charted_by_date_within_the_limits_of_the_earliest(make_run, page, tab):
    run, gains = make_run(10), [0.4, 0.5, 0.6, 0.8, 0.9, 1.0, 1.1, 1.05, 0.95, 1.02]
    for index, gain in enumerate(gains):
        run = changed(run, index, acquired=f"2025-{10 - index:02}-01", gains=(Gain("APC", gain, gain, gain),))
    write_report(page, run)
    ticks, limits, first = tab.open(page, "#view=drift").run(
        """const ticks = all("#drift text.end").map((tick) => [+tick.getAttribute("y") - 3.5, +tick.textContent]);
        const dots = all("#drift .chart .mark")[0].getAttribute("d").match(/M\\S+ [\\d.]+/g);
        return [ticks, all("#drift .chart .limit").map((line) => line.getBBox().y), +dots[0].split(" ")[1]];"""
    )
    earliest = np.log(gains[5:])
    expected = [*np.exp(earliest.mean() + np.array([-3, 3]) * earliest.std(ddof=1)), 1.02]
    assert np.polyval(np.polyfit(*np.transpose(ticks), 1), [*limits, first]) == pytest.approx(expected, abs=0.003)
    assert "a marker that changed in every cell" in " ".join(tab.saved("#drift figure"))


def test_an_excluded_sample_a_rescaled_matrix_and_the_methods_are_shown(make_run, page, tab):
    run = changed(make_run(1), 0, rescaled_spillover={"channels": ["FITC", "PE"], "rows": [[1, 0.215], [0.02, 1]]})
    excluded = SampleResult("clot", "clot.fcs", Status.EXCLUDED, ("it clotted",))
    write_report(page, replace(run, results=(*run.results, excluded), methods_paragraph="Gated thus."))
    assert tab.open(page).texts("#flagged tbody :is(th, td)") == ["clot", "excluded", "it clotted"]
    assert tab.open(page, "#view=sample").texts(".heat-map.on-screen .on-colour") == ["100.0", "21.5", "2.0", "100.0"]
    assert tab.open(page, "#view=run").page.get_by_text("Gated thus.").is_visible()


def test_no_colour_repeats_within_a_bar(make_run, page, tab):
    write_report(page, make_run(1, [f"P{index}" for index in range(40)]))
    assert len({*tab.open(page).run('return all("#composition .cell").map((bar) => bar.getAttribute("fill"))')}) == 40


def test_names_stay_text(make_run, page, tab):
    run = make_run(2, populations=(HOSTILE, "__proto__"), markers=(HOSTILE, "y"))
    everywhere = {"flags": (HOSTILE,), "notes": (HOSTILE,), "covariates": {HOSTILE: HOSTILE}}
    run = changed(run, 0, sample=HOSTILE, file=HOSTILE + "\udce9", status=Status.CHECK, **everywhere)
    source = replace(run.sources[0], file=HOSTILE)
    settings = {HOSTILE: [HOSTILE], "requested": {"markers": [HOSTILE]}}
    write_report(page, replace(run, sources=(source,), notes=(HOSTILE,), settings=settings), HOSTILE)
    assert "<img" not in page.read_text(encoding="utf-8")
    found = tab.open(page).run(
        """const first = (...places) => places.map((place) => texts(place)[0]);
        const found = first("#flagged a", "#run li", ".settings td");
        for (const tab of ["By population", "Frequencies", "Print", "By sample"]) press(tab);
        return [all("img").length, [...found, ...first(".sample h2 bdi", ".population bdi", ".sample .notes li")]];"""
    )
    assert found == [0, [HOSTILE] * 6]
    assert b"<img" not in tab.save("#view-controls").read_bytes()
    assert "</script><img" in tab.saved("#view-controls")[0]


def test_500_samples_of_40_markers_and_60_populations_fit_in_25_mb(make_run, page):
    run = make_run(500, [f"Population {index}" for index in range(60)], [f"Marker {index}" for index in range(40)])
    write_report(page, run, "arm")
    assert 20_000_000 < page.stat().st_size < 25_000_000


def test_results_of_0_1_0_give_a_report_without_colours_for_overlaps(page, tab):
    run = merge_folder(Path(__file__).with_name("results_0.1.0"), previews=True).run
    assert run.preview["names"] == ["T", "CD4", "CD4 & CD8", "CD8", "Ungated"]
    write_report(page, run)
    legend = tab.open(page).texts("#composition .legend bdi")
    shares, classes = tab.run("const { shares, classes } = SAMPLES[0].preview; return [shares, classes]")
    tab.open(page, "#view=sample").open(page, "#view=gate&gate=CD8")
    caption, markers = tab.texts(".tile figcaption b"), tab.texts(".tile .title")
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
