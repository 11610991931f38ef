import numpy as np
import pytest

from cytoprop.batch.targets import gather_targets
from cytoprop.formats.opening import open_sample
from cytoprop.methods.clustering.options import ClusterSettings
from cytoprop.report.cluster import write_report
from cytoprop.settings import PanelSettings
from cytoprop.simulation.fcs import write_fcs
from cytoprop.workflows.cluster import cluster_sample
from cytoprop.workflows.cluster_study import cluster_study

MARKUP = "CD3 <img src=x onerror=faults.push(1)>"


@pytest.mark.parametrize(("markers", "counts"), [((MARKUP, "CD4", "CD8"), (300, 200, 100)), (("CD3",), (2000,))])
def test_report_draws_medians_events_and_spectrum(browse, tmp_path, markers, counts):
    centres = 1 + 3 * np.repeat(np.eye(len(markers)), counts, axis=0)
    write_fcs(tmp_path / "a.fcs", np.random.default_rng(0).normal(centres, 0.1), markers)
    clustered = cluster_sample(open_sample(tmp_path / "a.fcs"), PanelSettings(), ClusterSettings(), preview=True)
    write_report(tmp_path / "a.html", clustered.result, clustered.preview)
    headings, medians, plots, images, dots = browse(
        tmp_path / "a.html",
        """return [texts("#heat-map thead .marker"), texts("#heat-map td.marker"), all("#plots image").length,
           all("img").length, all("#eigenvalues .mark").map((path) => path.getAttribute("d").split("M").length - 1)]""",
    )
    assert (headings, images) == (list(markers), 0)
    assert np.array(medians, float) == pytest.approx(1 + 3 * np.eye(len(markers)).ravel())
    assert plots > 0
    assert dots == [clustered.result.plan.parts, 31 - clustered.result.plan.parts]


def test_a_study_of_forty_markers_fits_the_page(browse, tmp_path):
    markers = [f"Brilliant Violet {number}-A" for number in range(40)]
    for name, counts in {"a": (150, 50), "b": (80, 120)}.items():
        centres = 1 + 3 * np.repeat(np.eye(40)[:2], counts, axis=0)
        write_fcs(tmp_path / f"{name}.fcs", np.random.default_rng(0).normal(centres, 0.1), markers)
    study = cluster_study(gather_targets([tmp_path], None), PanelSettings(), ClusterSettings(), preview=True)
    write_report(tmp_path / "a.html", study.run.pooled, study.preview, study.run.results)
    headings, overflow, percentages = browse(
        tmp_path / "a.html",
        """const map = all("#heat-map")[0];
           return [texts("#heat-map thead .marker"), map.scrollWidth - map.clientWidth,
                   texts("#sample-map td.marker")]""",
    )
    assert (headings, overflow) == (markers, 0)
    assert list(map(float, percentages)) == [75, 25, 40, 60]
