import csv
import io

import pytest

from cytoprop.output.tables import Measure, csv_text, wide_table
from cytoprop.store.results import GatedPopulation, PopulationEstimate, Run, SampleResult, Source, Status


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+CD4", "'+CD4"),
        ("-2+3", "'-2+3"),
        (" @x", "' @x"),
        ("\t=x", "'\\t=x"),
        ("a\r=x", "a\\r=x"),
        ("-2.5", "-2.5"),
        (-0.25, "-0.25"),
        ('CD4+, "hi"\nlo', 'CD4+, "hi"\nlo'),
        (12_000_000_000, "12000000000"),
    ],
)
def test_cells(value, cell):
    assert list(csv.reader(io.StringIO(csv_text(["x"], [[value]])))) == [["x"], [cell]]


def test_wide_headings_never_repeat():
    names = ("sample", "T")
    source = Source("s", "l", 2, tuple(GatedPopulation(name, None, 1, 0.5) for name in names))
    estimates = tuple(PopulationEstimate(name, 0.5, 0.5, count, 0, 1) for count, name in enumerate(names))
    result = SampleResult("a", "a", Status.OK, covariates={"T": "37", "sheet_T": "x"}, populations=estimates)
    assert csv_text(*wide_table(Run("1", {}, (source,), results=(result,)), Measure.COUNT)).splitlines() == [
        "sample,sheet_sheet_T,sheet_T,status,population_sample,T",
        "a,37,x,ok,0,1",
    ]
