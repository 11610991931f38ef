from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytoprop.batch.targets import Target, file_stem, gather_gated, gather_targets
from cytoprop.errors import InputError

SHEET = Path("study/sheet.csv")
EXPECTED = [
    Target("Zoë", Path("study/raw/a.fcs"), {"Dose": "01"}),
    Target("b", Path("study/raw/b.fcs"), {"Dose": "NA"}),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study/raw").mkdir(parents=True)
    for name in ("a.fcs", "b.fcs", "C.LMD", "._a.fcs", "a.labels.csv", "notes.csv"):
        Path("study/raw", name).touch()


def names(*paths):
    return [target.sample for target in gather_targets([Path(path) for path in paths], None)]


@pytest.mark.parametrize(
    "content",
    [
        "file,sample,Dose\nraw/a.fcs,Zoë,01\nraw/b.fcs,,NA\n".encode(),
        "Study 7;;\r\n;;\r\nSample;Dose;FILE\r\nZoë;01;raw\\a.fcs\r\n;;\r\n;NA;raw\\b.fcs\r\n;;\r\n".encode("cp1252"),
        "File name\tsample\tDose\n raw/a.fcs \tZoë\t01\nraw/b.fcs\t\tNA".encode("utf-16"),
        '"","file","sample","Dose"\n"1","raw/a.fcs","Zoë","01"\n"2","raw/b.fcs",NA,NA\n'.encode(),
        "file,sample,Dose\nraw/a.fcs,Zoë\xa0,01\nraw/b.fcs,,NA\nTotal,,1\n".encode(),
        "file,sample,Dose\nstudy/raw/a.fcs,Zoë,01\nstudy/raw/b.fcs,,NA\n".encode("utf-8-sig"),
    ],
)
def test_sheets_as_people_save_them(content):
    SHEET.write_bytes(content)
    assert gather_targets([], SHEET) == EXPECTED


def test_an_excel_sheet():
    book = openpyxl.Workbook()
    for row in (["file", "sample", "Dose"], ["raw/a.fcs", "Zoë", "01"], ["raw/b.fcs", None, "NA"]):
        book.active.append(row)
    book.save("study/sheet.xlsx")
    assert gather_targets([], Path("study/sheet.xlsx")) == EXPECTED


def test_a_file_missing_beside_the_sheet_is_not_taken_from_elsewhere():
    Path("c.fcs").touch()
    SHEET.write_text("file\nraw/a.fcs\nc.fcs\n")
    assert gather_targets([], SHEET)[1].path == Path("study/c.fcs")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\na.fcs\n", "no column headed 'file'"),
        ("file,group\n", "lists no files"),
        ("file,group\na.fcs,x\n,y\n", "line 3 has no file"),
        ("file,sample\na.fcs,P1\nb.fcs,p1\n", "lines 2 and 3"),
        ("file\na.fcs\n./a.fcs\n", "lines 2 and 3"),
        ("file,age,Age\na.fcs,1,2\n", "two columns"),
    ],
)
def test_faulty_sheets(content, cause):
    SHEET.write_text(content)
    with pytest.raises(InputError, match=cause):
        gather_targets([], SHEET)


def test_gated_sheets_name_label_files_or_channels():
    SHEET.write_text("file,labels\nraw/a.fcs,raw/a.labels.csv\nraw/b.fcs,Gate\n")
    assert [labels for _, labels in gather_gated(SHEET).values()] == [Path("study/raw/a.labels.csv"), Path("Gate")]


def test_a_folder_gives_its_fcs_files_or_else_its_tables():
    assert names("study/raw", "study/raw/a.fcs") == ["C", "a", "b"]
    for name in ("a.fcs", "b.fcs", "C.LMD"):
        Path("study/raw", name).unlink()
    assert names("study/raw") == ["notes"]
    with pytest.raises(InputError, match="Subfolders"):
        names("study")


def test_namesakes_get_as_much_of_their_path_as_sets_them_apart():
    assert names("x/1/a.fcs", "y/1/a.fcs", "x/2/A.fcs", "b.fcs") == ["x/1/a", "y/1/a", "2/A", "b"]
    assert names("a.fcs", "a.csv") == ["a.fcs", "a.csv"]


@given(
    st.lists(st.text("./%2F\\é:a", min_size=1) | st.text(min_size=1).map(lambda text: "é" * 150 + text), unique=True)
)
def test_file_stems_are_distinct_plain_names(samples):
    stems = [file_stem(sample) for sample in samples]
    assert len(set(stems)) == len(samples)
    assert all(Path(stem).name == stem and stem[0] != "." and len(stem.encode()) <= 200 for stem in stems)


def test_no_sample_is_named_as_a_device_of_windows():
    stems = [file_stem(name) for name in ("CON", "nul", "Aux.1", "COM1", "lpt9 ", "control", "CON 1", "COM10")]
    assert stems == ["%43ON", "%6Eul", "%41ux.1", "%43OM1", "%6Cpt9 ", "control", "CON 1", "COM10"]


def test_names_that_macos_takes_for_one_are_set_apart():
    assert names("x/Zo\u00eb.fcs", "y/Zoe\u0308.fcs") == ["x/Zo\u00eb", "y/Zoe\u0308"]
