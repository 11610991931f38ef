import numpy as np
import openpyxl
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.label_table import read_label_table
from tests.builders import labels_of

LABELS = ["B cells", "Mémoire", "B cells", "T", "T", "Mémoire"] * 20


def lines(pattern, header=None, labels=LABELS):
    rows = [pattern.format(label=label, n=n, zero=n - 1) for n, label in enumerate(labels, 1)]
    return "\n".join(rows if header is None else [header, *rows]) + "\n"


CLEAN = lines("{label}", "population")


@pytest.fixture
def read(tmp_path):
    def read_content(content, events=120):
        (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return labels_of(read_label_table(tmp_path / "labels.csv", events))

    return read_content


FORMS = {
    "clean": CLEAN,
    "write.csv": lines('"{n}","{label}"', '"","x"'),
    "write.csv of a data frame": lines('"{n}","{label}"', '"","my gates"'),
    "write.table": lines('"{n}"\t"{label}"', '"x"'),
    "write.table with spaces": lines('"{n}" "{label}"', '"x"'),
    "pandas": lines("{zero},{label}", ",0"),
    "no header": lines('"{label}"'),
    "no header, numbered": lines("{n},{label}"),
    "unknown header": lines("{label}", "Zellart"),
    "semicolons": lines("{n};{label}", "Event;Population"),
    "event numbers last": lines("{label},{n}", "label,event_id"),
    "other columns": lines("s1,{n}.5,{label},7", "sample,CD3,Cell type,cluster"),
    "title": "Gates of 3 May, by panel\n\n" + CLEAN,
    "title above an unknown header": "Gates of 3 May\n\n" + lines("{label}", "Zellart"),
    "title that is a heading": "Labels\n" + lines("{n},{label}", "event,population"),
    "separator hint": "sep=;\n" + lines("{n};{label}", "event;population"),
    "padded": lines(" {label} ", " Population "),
    "trailing separators": lines("{label},,", "population,,"),
    "empty rows after": CLEAN + "\n\n\n",
    "bare separators after": lines("{n};{label}", "event;population") + ";\n;\n",
    "empty rows between": CLEAN.replace("\n", "\n\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "mac": CLEAN.encode("mac_roman"),
    "utf-16": CLEAN.encode("utf-16"),
    "sorted, with event numbers": "event,population\n"
    + "".join(f"{n},{label}\n" for label, n in sorted((label, n) for n, label in enumerate(LABELS, 1))),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them(read, form):
    assert read(FORMS[form]) == LABELS


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("gates")
    for row in [["My gates"], [], ["Event", "Population"], *enumerate(LABELS, 1)]:
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert labels_of(read_label_table(tmp_path / "labels.xlsx", 120)) == LABELS


@pytest.mark.parametrize("header", ["population", None])
def test_labels_are_kept_as_typed(read, header):
    typed = ["None", "1.1", "1.10", "01", "[cd4+]", "CD19/TCRgd", "=x", "γδ T", "TRUE", "x", "Q1: CD4- , CD8+", "a;b"]
    assert read(lines("{label}", header, typed * 10)) == typed * 10


def test_a_label_typed_in_another_case_or_encoding_joins_its_usual_spelling(read):
    typed = ["b  Cells", "Me\u0301moire", *LABELS[2:]]
    assert read(lines("{label}", "population", typed)) == LABELS


def test_commas_in_every_label_do_not_make_columns(read):
    typed = ["CD4+, CD8-", "CD4-, CD8+"] * 60
    assert read(lines("{label}", "population", typed)) == typed


def test_blank_and_na_are_ungated_and_keep_their_rows(read):
    assert (
        read('population\n\nT\nNA\n""\nB\nungated\n\n\n', 7)
        == ["Ungated", "T"] + ["Ungated"] * 2 + ["B"] + ["Ungated"] * 2
    )


@pytest.mark.parametrize("form", ["clean", "write.csv", "no header", "unknown header", "title"])
@pytest.mark.parametrize("events", [119, 121, 5000])
def test_another_number_of_labels_is_refused_with_both_numbers(read, form, events):
    with pytest.raises(InputError, match=rf"labels\.csv: has 120 labels.* {events:,} events"):
        read(FORMS[form], events)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "0 labels"),
        (lines("{n}", "event"), "event numbers but no labels"),
        (lines("NA", "population"), "gives no event a population"),
        (lines("{label},{label}", "one,two"), "2 columns could be the labels"),
        (CLEAN.replace("T", '"T', 1), "unclosed quote"),
        (bytes(range(256)) * 4, "not a table"),
        (b"PK\x03\x04 broken", "Excel workbook"),
        ('"","x"\n' + "".join(f"{(7 * n) % 120 + 1},{label}\n" for n, label in enumerate(LABELS)), "out of order"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_tables_name_their_fault(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_column_of_measurements_is_refused(read):
    with pytest.raises(InputError, match="different labels"):
        read(lines("{n}.5", "population", range(5000)), 5000)


def test_populations_are_in_natural_order_whatever_the_order_of_rows(tmp_path):
    (tmp_path / "labels.csv").write_text("population\nNA\nc10\nC2\nb\nc10\n")
    gating = read_label_table(tmp_path / "labels.csv", 5)
    assert [population.name for population in gating.populations] == ["b", "C2", "c10", "Ungated"]
    assert gating.class_counts.tolist() == [1, 1, 2, 1]


def test_the_public_table_without_a_header(shared):
    path = shared / "workspaces" / "flowsom_68983_labels.csv"
    assert labels_of(read_label_table(path, 19_225)) == [line.strip('"') for line in path.read_text().splitlines()]


def test_damaged_tables_are_read_or_refused(read):
    rng = np.random.default_rng(0)
    forms = [form if isinstance(form, bytes) else form.encode() for form in FORMS.values()]
    refused = 0
    for trial in range(300):
        content = bytearray(forms[trial % len(forms)][: rng.choice([5, 30, 10_000])])
        for _ in range(3):
            content[rng.integers(min(len(content), 60))] = rng.choice([*b'\n\r\t,;" 0', rng.integers(256)])
        try:
            assert len(read(bytes(content))) == 120
        except InputError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman"])
@pytest.mark.parametrize("name", ["Naïve", "Naïve CD4", "CD4+ – naïve", "Gedächtnis", "5 µm beads"])
def test_accents_are_read_rightly_or_refused(read, name, encoding):
    labels = [name, "Memory CD4", "B cells"] * 40
    try:
        assert read(lines("{label}", "population", labels).encode(encoding)) == labels
    except InputError as error:
        assert "Save it as CSV UTF-8" in str(error)
        assert not encoding.startswith("utf")


@pytest.mark.parametrize("labels", [["γδ T", "CD8⁻"], ["IFNγ+TNFα+", "≥5"], ["T细胞", "Ø"]])
def test_utf_8_is_never_taken_for_anything_else(read, labels):
    assert read(lines("{label}", "population", labels), 2) == labels
