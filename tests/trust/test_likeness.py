import numpy as np
import pytest

import cytoprop
from cytoprop.simulation import tcells
from cytoprop.solver.rounding import apportion
from tests.builders import spill_keyword, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DYES = list(tcells.STAINS.values())


@pytest.fixture(scope="module", params=["gates.wsp", "source.labels.csv"])
def model(request, sample_data):
    return cytoprop.fit(sample_data / "source.fcs", sample_data / request.param)


@pytest.fixture
def estimate(model, tmp_path):
    def estimate(values, matrix=tcells.SPILLOVER):
        keywords = spill_keyword(matrix, list(tcells.STAINS))
        rows = model.estimate(write(tmp_path / "a.fcs", values, tcells.CHANNELS, tcells.MARKERS, keywords=keywords))
        return rows.fillna({"flags": "", "doubt": ""}).set_index("population")

    return estimate


def cells(shares=tcells.SOURCE_PROPORTIONS):
    return tcells.acquire(apportion(shares, 4000), 0.5, np.random.default_rng(3))


def stain(values, rows, dye, brightness):
    amounts = np.random.default_rng(0).lognormal(np.log(brightness), 0.4, len(rows))
    values[rows, 3:-1] += np.outer(amounts, tcells.SPILLOVER[DYES.index(dye)])
    return values


def doubted(rows, words):
    return set(rows.index[rows["doubt"].str.contains(words)])


def test_other_proportions_of_known_cells_raise_nothing(estimate):
    rows = estimate(cells((0.02, 0.05, 0.5, 0.03, 0.05, 0.2, 0.1, 0.05))[0])
    assert not doubted(rows, "unlike|compensated") and rows["unexplained"].iloc[0] < 0.02


def test_a_new_population_puts_only_its_gates_in_doubt(estimate):
    values, classes = cells()
    rows = estimate(stain(values, np.flatnonzero(classes == 0), "CD8", 20_000))
    assert rows["unexplained"].iloc[0] == pytest.approx(0.19, abs=0.05)
    assert 0 < len(doubted(rows, "unlike")) <= 2 and all(name[:3] in ("CD4", "CD8") for name in doubted(rows, "unlike"))


@pytest.mark.parametrize(("error", "words"), [(0.09, "too low in CCR7"), (-0.09, "too high in CCR7")])
def test_a_wrong_matrix_is_named_with_its_dyes(estimate, error, words):
    matrix = tcells.SPILLOVER.copy()
    matrix[DYES.index("CD45RA"), DYES.index("CCR7")] += error
    rows = estimate(cells()[0], matrix)
    assert f"bright in CD45RA lie {words}" in rows["flags"].iloc[0]
    assert "CD8 naive" in doubted(rows, "compensated") and not doubted(rows, "compensated") & {"T cells", "CD8 memory"}


def test_a_response_during_the_tube_is_counted_and_only_it_is_in_doubt(estimate):
    values, classes = cells()
    rows = estimate(stain(values, np.flatnonzero((classes == 1) & (np.arange(4000) > 2400)), "CD69", 7000))
    assert rows["unstable_events"].iloc[0] == 0
    assert rows["proportion"]["CD4 activated"] == pytest.approx(0.01 + 0.4 * 0.17, abs=0.02)
    assert "CD4 activated" in doubted(rows, "during") and "CD8 naive" not in doubted(rows, "during")


def test_windows_of_time_expect_a_response(shared):
    case = shared / "cases/kinetic_windows"
    rows = cytoprop.fit(case / "source.fcs", case / "gates.wsp").estimate(case / "target.fcs")
    assert set(rows["status"]) == {"ok"} and not rows["unstable_events"].any()
