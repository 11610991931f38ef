import numpy as np
import pytest

from cytoprop.formats.gating import REMOVED
from cytoprop.formats.opening import open_sample
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, write
from tests.sources.gate_xml import CD3, CD4, TRUE

LABELS = np.where(CD3, np.where(CD4, "CD4", "CD8"), np.where(CD4, "Monocytes", "NA"))
ROWS = np.arange(3000)


@pytest.fixture
def removed(tmp_path):
    def read(values, labels, clock=True):
        columns = len(CHANNELS) - (not clock)
        sample = open_sample(write(tmp_path / "s.fcs", values[:, :columns], CHANNELS[:columns]))
        (tmp_path / "labels.csv").write_text("\n".join(["population", *labels]))
        gating = read_gating(tmp_path / "labels.csv", sample)
        assert gating.class_counts.sum() == (gating.classes != REMOVED).sum()
        assert bool(gating.notes) == (gating.classes == REMOVED).any()
        return gating.classes == REMOVED

    return read


@pytest.mark.parametrize("clock", [True, False])
@pytest.mark.parametrize("cut", [ROWS < 500, (ROWS > 1000) & (ROWS < 2900), ROWS % 1000 > 850], ids=range(3))
def test_labels_blank_over_stretches_are_no_population(removed, cut, clock):
    found = removed(TRUE, np.where(cut, "NA", LABELS), clock)
    assert found[cut].all()
    assert found[~cut].sum() < 15


def test_a_dimmed_stretch_at_the_end_is_found_by_the_clock(removed):
    dimmed = np.where((ROWS >= 2500)[:, None], TRUE * [0.3, 0.3, 0.3, 0.3, 0.3, 1], TRUE)
    assert removed(dimmed, np.where(ROWS >= 2500, "NA", LABELS))[2500:].all()


def test_a_stretch_is_found_in_shuffled_rows(removed):
    order = np.random.default_rng(1).permutation(3000)
    assert removed(TRUE[order], np.where(ROWS < 700, "NA", LABELS)[order])[order < 700].all()


@pytest.mark.parametrize("clock", [True, False])
@pytest.mark.parametrize("key", [LABELS, LABELS == "NA", ROWS], ids=["sorted", "ungated last", "as acquired"])
def test_ungated_cells_stay_however_the_rows_are_sorted(removed, key, clock):
    order = np.argsort(key, kind="stable")
    assert not removed(TRUE[order], LABELS[order], clock).any()


def test_sorted_rows_with_a_made_up_clock_are_no_stretch(removed):
    order = np.argsort(np.char.replace(LABELS, "NA", "CD5"), kind="stable")
    assert not removed(np.column_stack([TRUE[order, :5], ROWS]), LABELS[order]).any()
