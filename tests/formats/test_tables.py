import numpy as np
import pytest

from cytoprop.batch.sheet import read_sheet
from cytoprop.errors import InputError
from cytoprop.formats import event_table
from cytoprop.formats.opening import open_sample
from cytoprop.formats.tables import read_table
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.sources.reading import read_gating
from tests.builders import CHANNELS, labels_of, stained, write

VALUES = [[1.5, -20.25], [3000.0, 4.0], [5.0, 6e5]]


@pytest.fixture(params=["cell by cell", "at once"])
def table(tmp_path, monkeypatch, request):
    if request.param == "at once":
        monkeypatch.setattr(event_table, "_WORTH_PANDAS", 0)

    def write_text(text, name="x.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "file,group\na.fcs,x\nb.fcs,\n",
        "My study, May\n\n File ;group;\na.fcs;x;\n;;\nb.fcs\n",
        '"file"\t"group"\n"1"\t"a.fcs"\t"x"\n"2"\t"b.fcs"\t""\n',
        "\ufefffile,group\na.fcs,x,\nb.fcs,,\n",
        "File\nfile,group\na.fcs,x\nb.fcs,\n",
        '"","file","group"\n"1","a.fcs","x"\n"2","b.fcs",""\n',
    ],
)
def test_a_sheet_is_found_by_its_heading(table, text):
    sheet = read_table(table(text), ["file"])
    assert (sheet.column("file"), sheet.column("sample")) == (0, None)
    assert sheet.rows == [["a.fcs", "x"], ["b.fcs", ""]]


@pytest.mark.parametrize(
    ("text", "message"), [("path\na\n", "no column headed 'file'"), ("file,n\n\na,b,c\n", "line 3")]
)
def test_a_sheet_without_its_heading_or_with_stray_cells_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        read_table(table(text), ["file"])


@pytest.mark.parametrize(
    "text",
    [
        "CD3,CD4\n1.5,-20.25\n3000,4\n5,6e5\n",
        '"","CD3","CD4"\n"1",1.5,-20.25\n"2",3000,4\n"3",5,6e+05\n',
        '"CD3"\t"CD4"\n"1"\t1.5\t-20.25\n"2"\t3000\t4\n"3"\t5\t6e+05\n',
        "CD3;CD4\n1,5;-20,25\n3000;4\n\n5;600000\n;\n",
        "Exported today\n$TOT,3\n\nComp-FITC-A :: CD3,Comp-PE-A :: CD4\n1.5,-20.25\n3000,4\n5,6e5\n",
        'CD3,CD4\na.u.,a.u.\n1.5,−20.25\n"3,000.0",4\n5,"600,000.00"\n',
        "CD3;CD4\n1,5;-20,25\n3.000,0;4\n5;600\u202f000\n",
        "\ufeffCD3,CD4\n1.5,-20.25,\n3000,4,\n5,6e5,\n",
        "name,CD3,CD4,\nx,1.5,-20.25,\ny,3000,4,\nz,5,6e5,\n",
    ],
)
def test_event_tables_as_flowjo_and_r_export_them(table, text):
    sample = open_sample(table(text))
    assert [channel.label for channel in sample.channels] == ["CD3", "CD4"]
    assert sample.read([0, 1]).tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no events"),
        ("CD3,CD4\n", "no events"),
        ("1,2\n3,4\n5,6\n", "no header"),
        ("file,group\na,b\nc,d\n", "not a table of events"),
        ("CD3,CD4\n1,2\n3\n5,6\n7,8\n", "line 3 has 1 cells"),
        ("CD3,CD4\n1,2\n3,high\n5,6\n7,8\n", "line 3 has 'high' under 'CD4'"),
        ("CD3,CD4\n1,2\nlow,high\n5,6\n7,8\n9,1\n", "line 3 has 'low'"),
        ('CD3,CD4\n"1,234",2.5\n3.5,4\n5,6\n', "'1,234'"),
        ("CD3;CD4\n85.457;25\n35;4.100\n5;6\n", "'85.457' under 'CD3', which could be thousands"),
        ('CD3,CD4,gate\n1,2,"T\n3,4,B\n5,6,"T\n7,8,B\n', "line 2 has an unclosed quote"),
        ("CD3;CD4\n1.234;2,5\n3,5;4\n5;6\n", "'1.234'"),
    ],
)
def test_a_bad_event_table_names_its_fault(table, text, message):
    with pytest.raises(InputError, match=message):
        open_sample(table(text))


def test_an_event_table_gives_what_its_fcs_file_gives(tmp_path):
    values = stained(500).astype(np.float32)
    np.savetxt(tmp_path / "x.tsv", values, delimiter="\t", header="\t".join(CHANNELS), comments="")
    samples = open_sample(tmp_path / "x.tsv"), open_sample(write(tmp_path / "x.fcs", values))
    from_table, from_fcs = (choose_panel(sample, PanelSettings()).events(sample).scaled() for sample in samples)
    assert np.array_equal(from_table, from_fcs)


@pytest.mark.parametrize(("heading", "by_name"), [("population", False), ("truth", True)])
def test_a_column_of_the_source_gives_the_labels_and_is_no_marker(table, heading, by_name):
    sample = open_sample(table(f"CD3,{heading},CD4\n1,1.1,2\n3,1.10,4\n\n5,NA,7\n"))
    gating = read_gating(heading.upper() if by_name else sample.path, sample)
    assert labels_of(gating) == ["1.1", "1.10", "Ungated"]
    assert choose_panel(sample, PanelSettings(), gating).markers == ("CD3", "CD4")


def test_the_only_column_of_text_is_the_labels(table):
    sample = open_sample(table("CD3,kind,CD4\n1,T,2\n3,B,4\n5,,7\n"))
    assert labels_of(read_gating(sample.path, sample)) == ["T", "B", "Ungated"]


def test_a_channel_of_the_source_gives_the_labels_and_is_no_marker(tmp_path):
    sample = open_sample(write(tmp_path / "x.fcs", [[1, 10], [2, 2], [3, np.nan], [4, 2]], ("CD3", "gate code")))
    gating = read_gating("Gate code", sample)
    assert labels_of(gating) == ["10", "2", "Ungated", "2"]
    assert choose_panel(sample, PanelSettings(), gating).markers == ("CD3",)
    with pytest.raises(InputError, match="does not exist, as a file or as a channel"):
        read_gating("typo.csv", sample)


@pytest.mark.parametrize(
    "rows", ['a,"clotted\nb,\nc,\n', 'a,"clotted\nb,"late"\nc,\n', 'a,"clotted\nb,\nc,needle of 1"\n', 'a,"x\nb\nc']
)
def test_an_unclosed_quote_swallows_no_rows(table, rows):
    with pytest.raises(InputError, match="line 2 has an unclosed quote"):
        read_table(table("file,note\n" + rows), ["file"])


def test_a_note_may_run_over_lines_and_hold_a_quote(table):
    sheet = read_table(table('file,note\na,"clotted,\nredrawn"\nb,1" needle\nc,"x\ny"\n'), ["file"])
    assert sheet.rows == [["a", "clotted,\nredrawn"], ["b", '1" needle'], ["c", "x\ny"]]


@pytest.mark.parametrize("decimals", [0, 1, 3])
@pytest.mark.parametrize(("thousands", "decimal"), [".,", ",.", " ,", "'.", ("", "."), ("", ",")])
def test_thousands_separators_are_never_read_as_decimal_marks(table, thousands, decimal, decimals):
    values = stained(300)[:, :5].round(decimals)
    marks = str.maketrans({",": thousands, ".": decimal})
    rows = [";".join(f"{value:,.{decimals}f}".translate(marks) for value in row) for row in values]
    sample = open_sample(table("\n".join([";".join(CHANNELS[:5]), *rows])))
    assert sample.read(range(5)) == pytest.approx(values, rel=1e-12)


def test_three_decimals_throughout_are_decimals(table):
    values = np.random.default_rng(0).uniform(1, 900, 300).round(3)
    text = "event,CD3\n" + "".join(f"{row},{value:.3f}\n" for row, value in enumerate(values))
    assert open_sample(table(text)).read([1])[:, 0] == pytest.approx(values)


def test_thousands_that_begin_late_in_a_sorted_table_are_found(table):
    values = np.arange(1, 5000) // 4
    text = "CD3;CD4\n" + "".join(f"{value:,};7\n".replace(",", ".") for value in values)
    assert np.array_equal(open_sample(table(text)).read([0])[:, 0], values)


def test_a_first_event_with_missing_values_keeps_its_row(table):
    sample = open_sample(table("CD3,CD4,CD8\n1,NA,NA\n" + "2,3,4\n" * 5))
    assert sample.read([0])[:, 0].tolist() == [1, 2, 2, 2, 2, 2]


def test_a_large_table_that_was_cut_short_is_refused(table):
    with pytest.raises(InputError, match="line 4,002 has 2 cells"):
        open_sample(table("CD3,CD4,CD8\n" + "2.5,3,4\n" * 4000 + "2.5,3"))


def test_groups_of_a_sheet_that_look_alike_are_alike(table):
    groups = ["trait\u00e9  a", "traite\u0301\u00a0a", "TRAITÉ A", "Aa", "AA"]
    rows = read_sheet(table("file,group\n" + "".join(f"x.fcs,{group}\n" for group in groups) + "Mean,\nSD,\n"))
    assert [row.covariates["group"] for row in rows] == ["traité a"] * 3 + ["Aa", "AA"]
