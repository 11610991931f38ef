import re
from dataclasses import replace

import pytest

from cytoprop.report.evaluation import write_report
from cytoprop.store.results import Agreement, Comparison, Evaluation, SampleAccuracy, Status

NAME = "<b>CD4</b>"


def sample(name, manual, estimate):
    comparison = Comparison(NAME, manual, estimate, estimate - 0.02, estimate + 0.02, manual_events=round(100 * manual))
    return SampleAccuracy(name, Status.OK, (), abs(estimate - manual), float(comparison.covered), (comparison,))


def test_bland_altman_plots_put_bias_and_limits_where_the_axis_says(tmp_path, tab):
    samples = (sample("a", 0.2, 0.21), sample("b", 0.3, 0.33), SampleAccuracy("c", Status.FAILED, ("is cut short",)))
    agreement = Agreement(NAME, 0.25, bias=0.02, lower_limit=-0.0077, upper_limit=0.0477, coverage=0.5)
    write_report(tmp_path / "report.html", Evaluation("1.2.3", {}, 0.02, 0.5, 0.04, samples, (agreement,)))
    found = tab.open(tmp_path / "report.html").run(
        """const heights = (kind) => all(`#agreement-panels ${kind}`).map((line) => line.getBBox().y);
        const ticks = all("#agreement-panels text.end").map((tick) => [tick.textContent, +tick.getAttribute("y")]);
        const dots = all("#agreement-panels .mark")[0].getBBox();
        return {
          ticks: Object.fromEntries(ticks), zero: heights(".zero")[0],
          lines: [...heights(".centre"), ...heights(".dashed"), dots.y + dots.height / 2],
          names: texts("#agreement-panels bdi"), order: texts("#errors tbody th"),
        };""",
    )
    per_point = (found["ticks"]["2"] - found["ticks"]["0"]) / 2
    points = [(line - found["zero"]) / per_point for line in found["lines"]]
    assert points == pytest.approx([2, -0.77, 4.77, 2], abs=0.05)
    assert (found["names"], found["order"]) == ([NAME], ["c", "b", "a"])
    assert {"Estimate − manual, points", "limits of agreement"} < set(tab.saved("#agreement-panels"))


def test_populations_show_their_events_and_the_largest_bias_comes_first(tmp_path, tab):
    def compared(name, few):
        counts = {"large": 5000, "tiny": few}
        return SampleAccuracy(
            name,
            Status.OK,
            (),
            0.01,
            1,
            tuple(Comparison(at, 0.1, 0.1, 0, 1, 0.5, manual_events=counts[at]) for at in counts),
        )

    agreements = tuple(
        Agreement(name, 0.1, bias, -0.1, 0.1, 1, 0.5) for name, bias in (("large", 0.01), ("tiny", -0.02))
    )
    write_report(
        tmp_path / "a.html", Evaluation("1", {}, 0.01, 1, 0.04, (compared("a", 11), compared("b", 0)), agreements, 0.5)
    )
    cells = tab.open(tmp_path / "a.html").texts("#agreement tbody :is(th, td:first-of-type, td:last-child)")
    assert cells == ["tiny", "0 to 11", "◇ 0.5000", "large", "5,000", "0.5000"]


def test_errors_have_enough_digits_to_rank_them_beside_f1_and_the_unmoved_gates(tmp_path):
    def scored(name, estimate):
        plain = sample(name, 0.2, estimate)
        comparison = replace(plain.populations[0], f1=0.9876, unmoved=0.25, unmoved_f1=0.8123)
        return replace(plain, populations=(comparison,), large_f1=0.9876, unmoved_error=0.05)

    samples, agreement = (scored("a", 0.20121), scored("b", 0.20124)), Agreement(NAME, 0.2, 0, 0, 0, 1, 0.9876)
    write_report(tmp_path / "a.html", Evaluation("1", {}, 0.001, 1, 0.04, samples, (agreement,), 0.9876, 0.05, 0.8123))
    cells = re.findall(r'<td class="number">([\d.]+)</td>', (tmp_path / "a.html").read_text("utf-8"))
    assert " ".join(cells).endswith("0.9876 5.000 0.8123 0.124 5.000 0.9876 100 0.121 5.000 0.9876 100")
