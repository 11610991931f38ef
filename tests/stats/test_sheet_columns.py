from datetime import datetime

import pytest

from cytoprop.batch.sheet import look_up
from cytoprop.errors import InputError
from cytoprop.formats.columns import find_column, in_order, sheet_dates, spelt_alike


def test_a_column_is_found_whatever_its_spelling_but_for_a_sign():
    columns = ["Time point", "CMV-", "HLA-DR+"]
    assert [find_column(typed, columns) for typed in ("time_point", "cmv−", "hla dr+")] == columns
    assert find_column("CMV+", columns) is find_column("CMV", columns) is None


def test_letter_case_parts_genotypes_alone():
    assert len({*spelt_alike(["WT", "wt", "anti-CD3", "Anti-CD3", "d1", "D1"])}) == 3
    assert len({*spelt_alike(["AA", "Aa", "aa", "B/b", "b/b"])}) == 5


@pytest.mark.parametrize(
    "cells",
    [("2025-02-01", "2025-01-13"), ("1.2.2025", "13.1.2025"), ("2/1/25", "1/13/25"), ("01-FEB-25", "2025-Jan-13")],
)
def test_dates_are_read_as_the_whole_column_allows(cells):
    assert sheet_dates([*cells, ""]) == [datetime(2025, 2, 1), datetime(2025, 1, 13), None]
    assert in_order(cells) == [*reversed(cells)]


def test_other_text_is_no_date_and_an_ambiguous_one_is_named():
    assert sheet_dates(["1-2", "SEPT9"]) is None
    with pytest.raises(ValueError, match="01/02/2025"):
        sheet_dates(["03/03/2025", "01/02/2025"])


def test_a_row_is_not_lent_to_a_namesake_in_another_folder(tmp_path):
    sheet, files = tmp_path / "sheet.csv", {f"day{day}/A01": f"/data/day{day}/A01.fcs" for day in (1, 2)}
    sheet.write_text("file,group\nday1\\A01.fcs,a\nB01.fcs,b\n")
    assert look_up(sheet, files | {"x": "raw/B01.fcs"}) == {"day1/A01": {"group": "a"}, "x": {"group": "b"}}
    sheet.write_text("file,group\nA01.fcs,a\n")
    with pytest.raises(InputError, match="line 2 fits day1/A01, day2/A01"):
        look_up(sheet, files)
