import re

import pytest

from cytoprop.output.comparison import probability
from cytoprop.report.comparison import write_report
from cytoprop.stats.comparison import compare_groups
from cytoprop.stats.question import CountedSample, Question
from cytoprop.store.results import Status

HOSTILE = "</script><b>CD69+"
LONG = "CD4 effector memory, re-expressing CD45RA"
GROUPS = {"unstimulated control": 1, "staphylococcal enterotoxin B": 9, "cytomegalovirus pp65": 3, "PMA, ionomycin": 20}


def compared(groups, path):
    samples = [
        CountedSample(
            f"{group} {donor}",
            "",
            Status.CHECK if (donor, fold) == (2, 9) else Status.OK,
            {"group": group, "donor": f"D{donor}"},
            10_000,
            {LONG: 5000 + 90 * (donor * fold % 5), "empty": 0, HOSTILE: fold * (20 + donor) + donor},
            ("it clotted",) * ((donor, fold) == (2, 9)),
        )
        for donor in range(4)
        for group, fold in [*GROUPS.items()][:groups]
    ]
    question = Question("group", "donor", control="unstimulated control")
    comparison = compare_groups(samples, {LONG: None, "empty": LONG, HOSTILE: LONG}, question)
    write_report(path, comparison)
    return comparison


def test_the_report_shows_the_tests_the_donors_and_why_a_sample_is_flagged(tab, tmp_path):
    compared(2, tmp_path / "tests.html")
    tab.open(tmp_path / "tests.html")
    assert (tab.texts(".differs th"), tab.texts("figcaption bdi")) == ([HOSTILE], [HOSTILE, LONG, "empty"])
    assert tab.page.locator("#population-2 .joined").count() == 4
    assert tab.texts("#population-2 .donor") == ["D3", "D2", "D1", "D0"]
    assert tab.texts("#samples li") == ["it clotted"]
    colours = tab.run('return all("#population-2 .mark").map((marks) => marks.getAttribute("fill"))')
    assert colours[0] != colours[1] == colours[2]
    assert min(map(float, tab.texts("#population-0 text.end:not(.below)"))) > 45
    saved = tab.saved("#population-2")
    assert saved[0] == f"{HOSTILE}, by group"
    assert {"% of all events", "flagged sample", "group mean", "one donor"} < set(saved)
    assert any(line.startswith("Odds ratio over unstimulated") for line in tab.saved("#effects"))


@pytest.mark.parametrize(("groups", "paper"), [(2, "A4"), (2, "Letter"), (4, "A4"), (4, "Letter")])
def test_every_column_is_printed(tab, tmp_path, groups, paper):
    comparison = compared(groups, tmp_path / "tests.html")
    pages, smallest = tab.open(tmp_path / "tests.html").printed(paper)
    text = "".join(pages).partition("Each population")[0]
    for test in comparison.populations:
        assert set(test.doubt.split()) <= set(text.split())
        if test.effects:
            assert re.search(rf"{probability(test.p_value)} +{probability(test.fdr)}", text)
    assert len(re.findall(r"\d \([\d.]+ to [\d.]+\)", text)) == 2 * (groups - 1)
    assert smallest > 6
