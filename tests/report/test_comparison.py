from cytoprop.report.comparison import write_report
from cytoprop.stats.comparison import compare_groups
from cytoprop.stats.design import CountedSample, Question
from cytoprop.store.results import Status

HOSTILE = "</script><b>CD69+"


def test_the_report_shows_the_tests_and_joins_each_donors_samples(browse, tmp_path):
    samples = [
        CountedSample(
            f"{group}{donor}",
            "",
            Status.OK,
            {"group": group, "donor": str(donor)},
            10_000,
            {"T": 5000 + 90 * (donor * fold % 5), "empty": 0, HOSTILE: fold * (20 + donor) + donor},
        )
        for donor in range(4)
        for group, fold in (("control", 1), ("treated", 9))
    ]
    comparison = compare_groups(samples, {"T": None, "empty": "T", HOSTILE: "T"}, Question("group", "donor"))
    write_report(tmp_path / "tests.html", comparison)
    script = """return [texts(".differs th"), texts("figcaption bdi"), all("#population-2 .joined").length,
                        all(".tests circle").length];"""
    assert browse(tmp_path / "tests.html", script) == [[HOSTILE], [HOSTILE, "T", "empty"], 4, 2]
