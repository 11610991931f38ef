import io
from datetime import datetime

import openpyxl
import pytest

from cytoprop.output.workbook import run_workbook
from cytoprop.store.results import PopulationEstimate, Run, SampleResult, Status


def workbook(group_by, **sheet):
    results = [
        SampleResult(
            name,
            "",
            Status.CHECK,
            ("#N/A\x07",),
            covariates={column: cells[at] for column, cells in sheet.items()},
            populations=(PopulationEstimate("=A1", (at + 1) / 10, 0, at, 0, 1, of_parent=0.5),),
        )
        for at, name in enumerate(["SEPT9", "1-2", "007"])
    ]
    return openpyxl.load_workbook(io.BytesIO(run_workbook(Run("1", {}, (), results=tuple(results)), group_by)))


def test_names_stay_text_and_dates_sort_as_dates():
    book = workbook("day", day=["01.02.2025", "13.01.2025", "01.02.2025"], age=["4,5", "", "30"], id=["01", "1", "2"])
    assert list(book["% of total"].values) == [
        ("sample", "day", "age", "id", "status", "=A1"),
        ("1-2", datetime(2025, 1, 13), None, "1", "check", 20),
        ("SEPT9", datetime(2025, 2, 1), 4.5, "01", "check", 10),
        ("007", datetime(2025, 2, 1), 30, "2", "check", pytest.approx(30)),
    ]
    assert not any(cell.data_type in "fe" for sheet in book for row in sheet for cell in row)
    assert book.sheetnames[:3] == ["% of parent", "% of total", "Counts"] and book["Flags"].max_row == 4


def test_groups_lie_side_by_side_with_their_donors_in_one_order():
    book = workbook(None, Group="bab", donor="211")
    assert list(book["% of total by group"].values)[:2] == [
        ("group", "a", None, "b", "b"),
        ("sample", "1-2", None, "007", "SEPT9"),
    ]


def test_an_ambiguous_date_stays_text_and_is_named():
    book = workbook(None, day=["01/02/2025"] * 3)
    assert book["Counts"]["B2"].value == "01/02/2025" and "'01/02/2025'" in list(book["Settings"].values)[-1][1]
