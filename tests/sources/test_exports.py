import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.opening import open_sample
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, members_of, spilled, stained, write, write_raw

TRUE = stained()
CD3, CD4, DR = (TRUE[:, 2:5] >= 1000).T
COMPENSATED = [f"FJComp-{name}" if name in CHANNELS[2:5] else name for name in CHANNELS]
EXPORTS = {
    "raw": lambda path, rows: write(path, spilled(TRUE)[rows]),
    "compensated": lambda path, rows: write(path, TRUE[rows] * [1, 1, 1, 1, 1, 0.01], COMPENSATED),
    "compensated, plain names": lambda path, rows: write(path, TRUE[rows]),
    "compensated, no scatter": lambda path, rows: write(path, TRUE[rows, 2:5], COMPENSATED[2:5]),
    "table": lambda path, rows: np.savetxt(
        path.with_suffix(".csv"), spilled(TRUE)[rows], "%.6g", ",", header=",".join(CHANNELS), comments=""
    ),
}


@pytest.fixture
def exported(tmp_path):
    def read(populations, form="raw"):
        folder = tmp_path / "exports"
        folder.mkdir()
        for name, rows in populations.items():
            EXPORTS[form](folder / f"{name}.fcs", rows)
        return read_gating(folder, open_sample(write_raw(folder / "day_1.fcs", TRUE)))

    return read


@pytest.mark.parametrize("form", EXPORTS)
def test_exported_events_are_found_in_the_source(exported, form):
    gating = exported({"export_day_1_CD4_T": CD3 & CD4, "export_day_1_CD4_other": ~CD3 & CD4}, form)
    members = members_of(gating)
    assert not gating.hierarchical
    assert list(members) == ["CD4_other", "CD4_T", "Ungated"]
    assert np.array_equal(members["CD4_T"], CD3 & CD4)
    assert np.array_equal(members["Ungated"], ~CD4)


def test_a_population_inside_another_becomes_its_child(exported):
    everything = np.ones(3000, bool)
    gating = exported({"T": CD3, "CD4": CD3 & CD4, "active": CD3 & CD4 & DR, "DR": CD3 & DR, "Ungated": everything})
    parents = {population.name: population.parent for population in gating.populations}
    assert (parents["T"], parents["CD4"], parents["DR"]) == (None, "T", "T")
    assert parents["active"] in ("CD4", "DR")
    assert np.array_equal(members_of(gating)["DR"], CD3 & DR)
    assert np.array_equal(members_of(gating)["Ungated"], ~CD3)


def test_an_empty_export_is_a_population_without_events(exported):
    gating = exported({"T": CD3, "rare": CD3 & ~CD3})
    assert {each["name"]: each["events"] for each in gating.record()} == {
        "rare": 0,
        "T": CD3.sum(),
        "Ungated": (~CD3).sum(),
    }


def test_events_of_another_sample_are_refused(tmp_path):
    (tmp_path / "exports").mkdir()
    source = open_sample(write_raw(tmp_path / "source.fcs", TRUE))
    with pytest.raises(InputError, match="no exported populations"):
        read_gating(tmp_path / "exports", source)
    write_raw(tmp_path / "exports" / "T.fcs", stained(500, seed=1))
    with pytest.raises(InputError, match=r"T\.fcs: its events cannot be found in"):
        read_gating(tmp_path / "exports", source)
