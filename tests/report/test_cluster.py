import numpy as np
import pytest

from cytoprop.clustering.options import ClusterSettings
from cytoprop.formats.opening import open_sample
from cytoprop.output.report.cluster import write_report
from cytoprop.settings import PanelSettings
from cytoprop.simulation.fcs import write_fcs
from cytoprop.workflows.cluster import cluster_sample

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
