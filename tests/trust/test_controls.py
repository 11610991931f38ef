import numpy as np
import pytest

from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.simulation import tcells
from cytoprop.solver.rounding import apportion
from cytoprop.trust.controls import find_control, find_saturation
from cytoprop.trust.flags import FlagKind
from cytoprop.trust.signal import summarise_signal, typical_signal
from tests.builders import write

DYES = list(tcells.STAINS.values())


def tube(proportions=tcells.SOURCE_PROPORTIONS, drift=1.0, seed=1, without=()):
    """Compensated values."""
    rng = np.random.default_rng(seed)
    values = tcells.acquire(apportion(proportions, 4000), drift, rng)[0]
    values[:, 3:-1] = values[:, 3:-1] @ np.linalg.inv(tcells.SPILLOVER)
    for name in without:
        values[:, tcells.MARKERS.index(name)] = rng.normal(30, 60, len(values))
    return values


class Study:
    def __init__(self, folder):
        self.path = folder / "tube.fcs"
        self.panel = choose_panel(self.open(tube(drift=0, seed=0)), PanelSettings())
        self.markers = self.panel.entries
        self.source = self.signal(tube(drift=0, seed=0))

    def open(self, values):
        return open_sample(write(self.path, values, tcells.CHANNELS, tcells.MARKERS))

    def signal(self, values):
        return summarise_signal(self.panel.events(self.open(values)))

    def control(self, values):
        flag = find_control(self.signal(values), [self.source], self.markers)
        return flag and flag.doubt

    def saturation(self, marker, share):
        values, column = tube(), tcells.MARKERS.index(marker) if marker in DYES else tcells.CHANNELS.index(marker)
        values[:, column] = np.minimum(values[:, column], np.quantile(values[:, column], 1 - share))
        return find_saturation(self.signal(values), [self.source], self.markers, np.ones(len(self.markers), bool))


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def beads():
    values = tube()
    values[:, :3] = np.random.default_rng(0).normal(50_000, 2000, (len(values), 3))
    return values


def test_what_a_control_lacks_is_named(study):
    assert study.control(tube(without=DYES)) == "no positive cells"
    assert study.control(tube(without=[dye for dye in DYES if dye != "CD4"])) == "only CD4 is positive"
    assert study.control(tube(without=["CD8"])) == "no CD8-positive cells"
    assert study.control(beads()) == "beads"


def test_drifted_sorted_and_resting_samples_are_not_controls(study):
    for seed in range(10):
        assert study.control(tube(drift=2, seed=seed)) is None
    for pure in np.eye(len(tcells.POPULATIONS))[:-1]:
        assert study.control(tube(pure)) is None
    assert study.control(tube(without=["CD69"])) is None


def test_a_batch_that_is_mostly_controls_is_its_own_reference(study):
    controls = [tube(without=DYES), beads(), *(tube(without=np.delete(DYES, place)) for place in (0, 2, 4, 6))]
    signals = [study.signal(values) for values in (*controls, *(tube(seed=seed) for seed in range(3)))]
    found = [find_control(signal, [typical_signal(signals)], study.markers) for signal in signals]
    assert [flag is not None for flag in found] == [True] * 6 + [False] * 3


def test_events_on_a_detectors_limit_are_named(study):
    assert study.saturation("FSC-A", 0.1) == ((), ())
    assert study.saturation("CD8", 0.05) == (("5% of events are piled on the upper limit of the CD8 detector",), ())
    assert study.saturation("CD8", 0.2)[1][0].doubt == "CD8 off scale"


def test_a_tube_without_a_stain_is_described_and_never_to_be_left_out(study):
    flag = find_control(study.signal(tube(without=["CD8"])), [study.source], study.markers)
    assert flag.kind is FlagKind.LIKE_CONTROL
    assert "after a depletion" in flag.text and "control" not in flag.text and "leave" not in flag.text
