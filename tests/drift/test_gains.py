import numpy as np
import pandas as pd
import pytest

import cytoprop
from cytoprop.drift.estimate import Reference, find_drift
from cytoprop.drift.setup import setup_keywords
from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.simulation import tcells
from cytoprop.solver.rounding import apportion
from tests.builders import spill_keyword, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RED = np.isin(tcells.MARKERS, ["CD69", "CD8"])
FADE = (1.0, 0.9, 0.8, 0.7, 0.55, 0.4)


def tube(path, shares=tcells.SOURCE_PROPORTIONS, red=1.0, seed=0, keywords=None):
    """The red laser's detectors are at `red` of their gain, under the matrix from before."""
    values = tcells.acquire(apportion(np.divide(shares, sum(shares)), 6000), 0, np.random.default_rng(seed))[0]
    keywords = spill_keyword(tcells.SPILLOVER, list(tcells.STAINS)) | (keywords or {})
    return write(path, values * np.where(RED, red, 1), tcells.CHANNELS, tcells.MARKERS, keywords=keywords)


def drift(source, target):
    panel = choose_panel(open_sample(source), PanelSettings())
    first, events = (panel.events(open_sample(path)) for path in (source, target))
    return find_drift([Reference.of(first, None)], [events], np.zeros(len(panel.markers), bool), 0)


@pytest.mark.parametrize("labels", ["gates.wsp", "source.labels.csv"])
def test_a_fading_laser_is_measured_and_its_medians_stay_level(tmp_path, sample_data, labels):
    groups = [*tcells.GROUP_PROPORTIONS.values()] * 3
    weeks = [tube(tmp_path / f"{red}.fcs", groups[at], red, at) for at, red in enumerate(FADE)]
    results = cytoprop.fit(sample_data / "source.fcs", sample_data / labels).gate(weeks)
    table = results.drift
    truth = pd.to_numeric(table["sample"]).where(table["marker"].isin(["CD69", "CD8"]), 1)
    assert table["gain"].tolist() == pytest.approx(truth.tolist(), rel=0.08)
    assert truth.between(table["low"], table["high"]).mean() > 0.9
    bright = results.medians.query("population == 'CD8 naive' and marker == 'CD8'")
    assert bright["median"].min() < 0.45 * 24_000
    assert bright["median_corrected"].tolist() == pytest.approx([24_000] * len(FADE), rel=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_change_of_composition_is_no_gain(tmp_path, seed):
    shares = tcells.SOURCE_PROPORTIONS * np.random.default_rng(seed).lognormal(0, 1.2, len(tcells.POPULATIONS))
    found = drift(tube(tmp_path / "source.fcs", seed=9), tube(tmp_path / "target.fcs", shares, seed=seed))
    assert found.gains()[0] == pytest.approx(1, rel=0.07) and found.matrix is None


def test_a_source_has_no_drift_from_itself(tmp_path):
    source = tube(tmp_path / "source.fcs")
    assert (drift(source, source).gains()[0] == 1).all()


def test_a_stale_matrix_is_given_rescaled(tmp_path):
    found = drift(tube(tmp_path / "source.fcs"), tube(tmp_path / "target.fcs", red=0.5, seed=1))
    gains = np.where(RED, 0.5, 1)[3:-1]
    assert found.matrix.matrix == pytest.approx(tcells.SPILLOVER * gains / gains[:, None], rel=0.1, abs=0.003)


def test_another_instrument_is_evidence_of_change_and_is_not_named(tmp_path):
    source = tube(tmp_path / "source.fcs", keywords={"$CYT": "Ward 4", "$P4V": 400})
    same, other = (
        tube(tmp_path / f"{name}.fcs", seed=1, keywords={"$CYT": name, "$P4V": 400}) for name in ("WARD 4", "Ward 7")
    )
    assert drift(source, same).change < 0.01 and drift(source, other).change > 10 * drift(source, same).change
    assert "ward" not in str(setup_keywords(open_sample(source))).lower()
