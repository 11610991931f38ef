import flowio
import numpy as np
import pytest
from flowutils import compensate

from cytoprop.simulation import tcells
from cytoprop.simulation.fcs import write_fcs


def acquire(population, drift=0.0, events=4000, seed=0):
    counts = events * (np.array(tcells.POPULATIONS) == population)
    return tcells.acquire(counts, drift, np.random.default_rng(seed))[0]


def column(name):
    return tcells.MARKERS.index(name) if name in tcells.MARKERS else tcells.CHANNELS.index(name)


@pytest.mark.parametrize("drift", [0.0, 2.0])
def test_the_files_own_matrix_removes_the_spillover(tmp_path, drift):
    write_fcs(tmp_path / "a.fcs", acquire("CD4 naive", drift), tcells.CHANNELS, tcells.MARKERS, tcells.KEYWORDS)
    file = flowio.FlowData(tmp_path / "a.fcs")
    raw = file.as_array(preprocess=False)
    matrix, detectors = compensate.get_spill(file.text["spillover"])
    compensated = compensate.compensate(raw, matrix, [file.pnn_labels.index(name) for name in detectors])
    assert np.median(raw[:, column("CD8")]) > 400
    assert np.median(compensated[:, column("CD8")]) < 100
    assert compensated[:, column("CD8")].min() < 0


def test_ungated_events_are_debris_doublets_and_dead_cells():
    values = acquire("Ungated")
    area, height = values[:, column("FSC-A")], values[:, column("FSC-H")]
    doublets, dead = area / height > 1.6, values[:, column("Viability")] > 5000
    assert doublets.mean() == pytest.approx(0.2, abs=0.03)
    assert (dead & ~doublets).mean() == pytest.approx(0.3, abs=0.03)
    assert np.median(area[~doublets & ~dead]) < 30_000


def test_drift_moves_the_stains_and_no_drift_does_not():
    def brightness(drift):
        return [np.median(acquire("CD8 naive", drift, seed=seed)[:, column("CD8")]) for seed in range(12)]

    assert np.std(np.log(brightness(0.0))) < 0.02
    assert 0.12 < np.std(np.log(brightness(1.0))) < 0.45


def test_time_runs_forward_and_values_stay_in_range():
    values = acquire("Non-T", drift=10.0, events=120_000)
    assert np.all(np.diff(values[:, column("Time")]) >= 0)
    assert np.isfinite(values).all()
    assert values.max() < 2**18
