import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.event_table import from_array
from cytoprop.formats.opening import open_sample
from cytoprop.formats.spillover_file import read_spillover_file
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings, Transform
from tests.builders import CHANNELS, MARKERS, SPILL, spill_keyword, spilled, stained, write, write_raw

TRUE = stained()
RAW = spilled(TRUE)


@pytest.fixture
def sample(tmp_path):
    def make(values, keywords=None, names=CHANNELS, markers=MARKERS):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.fcs"
        return open_sample(write(path, values, names, markers, keywords=keywords))

    return make


def linear(source, target=None, **settings):
    return choose_panel(source, PanelSettings(transform=Transform.NONE, **settings)).events(target or source)


def same(events, values):
    return np.allclose(events.scaled(), values[:, :5], atol=0.05)


@pytest.mark.parametrize(
    "keywords",
    [
        spill_keyword(),
        {"SPILL": spill_keyword()["$SPILLOVER"]},
        spill_keyword(names=("3", "4", "5")),
        spill_keyword(SPILL[::-1, ::-1], CHANNELS[4:1:-1]),
        spill_keyword(100 * SPILL),
        {"SPILL": spill_keyword()["$SPILLOVER"].replace(".", ",")},
        {"SPILL": "3,FITC-A,PE-A,APC-A,1,0,25,0,02,0,1,1,0,15,0,0,05,1"},
        {"SPILL": "3,3,4,5,1,0,25,2E-02,0,1,1,1,5E-01,0,000,0,05,1"},
    ],
)
def test_the_matrix_in_its_many_forms(sample, keywords):
    assert same(linear(sample(RAW, keywords)), TRUE)


def test_a_channel_that_the_matrix_omits_is_left(sample):
    matrix = np.eye(3)
    matrix[:2, :2] = SPILL[:2, :2]
    assert same(linear(sample(spilled(TRUE, matrix), spill_keyword(SPILL[:2, :2], CHANNELS[2:4]))), TRUE)


def test_a_matrix_without_values_is_none(sample):
    assert same(linear(sample(RAW, {"$SPILLOVER": "2,FITC-A,PE-A"})), RAW)


def test_a_marker_is_compensated_for_dyes_that_are_not_markers(sample):
    assert np.allclose(linear(sample(RAW, spill_keyword()), markers=("CD4",)).scaled()[:, 0], TRUE[:, 3], atol=0.05)


@pytest.mark.parametrize("prefix", ["Comp-", "FJComp-"])
def test_flowjo_exports_are_compensated_already_and_match_the_plain_names(sample, prefix):
    names = [prefix + name if name in CHANNELS[2:5] else name for name in CHANNELS]
    raw, export = sample(RAW, spill_keyword(), markers=()), sample(TRUE, spill_keyword(), names, markers=())
    for events in (linear(raw, export), linear(export, raw)):
        assert same(events, TRUE)
        assert not events.flags


def test_of_a_channel_exported_both_ways_the_compensated_one_is_used(sample):
    names = [*CHANNELS, *(f"Comp-{name}" for name in CHANNELS[2:5])]
    both = sample(np.column_stack([RAW, TRUE[:, 2:5]]), spill_keyword(), names, MARKERS + MARKERS[2:5])
    assert same(linear(both), TRUE)
    assert same(linear(sample(RAW, spill_keyword()), both), TRUE)


def test_compensated_values_that_kept_their_matrix_are_not_compensated_again(sample):
    raw, done = sample(RAW, spill_keyword()), sample(TRUE, spill_keyword())
    for events in (linear(done), linear(raw, done), linear(done, raw)):
        assert same(events, TRUE)
    assert "not compensated again" in linear(done).notes[0]


@pytest.mark.parametrize(("values", "flag"), [(RAW, "the source's was used"), (TRUE, "compensated already")])
def test_a_target_without_a_matrix_is_made_comparable_and_flagged(sample, values, flag):
    source = sample(RAW, spill_keyword())
    by_marker = from_array("table", ["FSC-A", "SSC-A", *MARKERS[2:5]], values[:, :5])
    for target in (sample(values), sample(values, spill_keyword(np.eye(3))), by_marker):
        events = linear(source, target)
        assert same(events, TRUE)
        assert flag in events.flags[0]


@pytest.mark.parametrize("values", [RAW, TRUE], ids=["raw", "compensated"])
def test_beside_a_source_without_a_matrix_a_target_is_made_comparable_and_flagged(sample, values):
    events = linear(sample(values), sample(RAW, spill_keyword()))
    assert same(events, values)
    assert "has no spillover matrix" in events.flags[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"$SPILLOVER": "3,FITC-A,PE-A,APC-A,1,0"}, "is damaged"),
        ({"$SPILLOVER": "3,FITC-A,PE-A,APC-A,1,0,1,0,1,0,1,0,1,0,1,0,0,1,7,7"}, "is damaged"),
        (spill_keyword(np.ones((3, 3))), "cannot be inverted"),
        (spill_keyword(names="xyz"), "none of the channels"),
    ],
)
def test_an_unusable_matrix_is_refused_unless_compensation_is_off(sample, keywords, message):
    with pytest.raises(InputError, match=message):
        linear(sample(RAW, keywords))
    assert same(linear(sample(RAW, keywords), compensation="none"), RAW)


MATRIX_FILES = {
    "FlowJo": ",FITC-A :: CD3,PE-A :: CD4,APC-A\nFITC-A :: CD3,1,0.25,0.02\nPE-A :: CD4,0.1,1,0.15\nAPC-A,0,0.05,1\n",
    "Diva, square": "Compensation\n;FITC;PE;APC\nFITC;100,00;25,00;2,00\nPE;10,00;100,00;15,00\nAPC;0;5,00;100,00\n",
    "Diva, list": "Fluorochrome,- % Fluorochrome,Spectral Overlap\n"
    "PE,FITC,25\nAPC,FITC,2\nFITC,PE,10\nAPC,PE,15\nFITC,APC,0.00\nPE,APC,5\n",
    "no row names": "FITC-A\tPE-A\tAPC-A\n1\t0.25\t0.02\n0.1\t1\t0.15\n0\t0.05\t1\n",
    "R, write.table": '"FITC-A"\t"PE-A"\t"APC-A"\n"FITC-A"\t1\t0.25\t0.02\n"PE-A"\t0.1\t1\t0.15\n"APC-A"\t0\t0.05\t1\n',
    "R": '"","FITC.A","PE.A","APC.A"\n"1",1,0.25,0.02\n"2",0.1,1,0.15\n"3",0,0.05,1\n',
    "units, remarks": "PE-A,FITC-A,APC-A,,Note\n%,%,%,,\n25,100,2,FITC-A,ok\n100,10,15,PE-A,ok\n5,0,100,APC-A,\n",
    "rows in another order": "x,FITC-A,PE-A,APC-A\nAPC-A,0%,5%,100%\nFITC-A,100%,25%,2%\nPE-A,10%,100%,15%\n",
}


@pytest.mark.parametrize("form", MATRIX_FILES)
def test_a_matrix_file_replaces_every_file_s_own(sample, tmp_path, form):
    source, target = sample(RAW), sample(RAW, spill_keyword(np.eye(3) + 0.1 * np.eye(3, k=1)))
    (tmp_path / "matrix.csv").write_text(MATRIX_FILES[form])
    events = linear(source, target, compensation=tmp_path / "matrix.csv")
    assert same(events, TRUE)
    assert not events.flags


def test_a_matrix_file_is_not_applied_to_compensated_values(sample, tmp_path):
    (tmp_path / "matrix.csv").write_text(MATRIX_FILES["FlowJo"])
    settings = PanelSettings(compensation=tmp_path / "matrix.csv")
    for source in (sample(TRUE, spill_keyword()), sample(np.arcsinh(TRUE / 150))):
        assert "--compensation is not applied" in choose_panel(source, settings).warnings[0]
    assert "applied already?" in linear(sample(TRUE), compensation=tmp_path / "matrix.csv").flags[0]


@pytest.mark.parametrize("text", ["", "a,b\n1,0\n", "a,b\n1.2,-0.3\n-0.4,1.2\n", "a,b\n1,1\n1,1\n", "a,b\n1,\n0,1\n"])
def test_a_file_that_is_no_spillover_matrix_is_refused(tmp_path, text):
    (tmp_path / "matrix.csv").write_text(text)
    with pytest.raises(InputError, match=r"matrix\.csv: .*spillover matrix"):
        read_spillover_file(tmp_path / "matrix.csv")


def test_compensation_agrees_with_flowutils(tmp_path):
    from flowutils.compensate import compensate

    source = open_sample(write_raw(tmp_path / "x.fcs", TRUE))
    assert same(linear(source), compensate(source.read(range(6)), SPILL, [2, 3, 4]))


@pytest.mark.parametrize(("in_source", "in_target"), [(1e-6, 0), (0, 1e-6), (1e-6, 9e-7)])
def test_a_token_spill_is_no_matrix(sample, in_source, in_target):
    source, target = (
        sample(TRUE, spill_keyword(np.eye(3) + spill * np.eye(3, k=1))) for spill in (in_source, in_target)
    )
    events = linear(source, target)
    assert same(events, TRUE)
    assert not events.flags


@pytest.mark.parametrize("dyes", [("B2-A", "B4-A"), ("FITC", "PE")])
def test_a_matrix_with_more_detectors_than_dyes_unmixes_by_least_squares(tmp_path, dyes):
    spectra, names = np.array([[0.3, 1, 0.5, 0.1], [0, 0.2, 0.6, 1]]), ["B1-A", "B2-A", "B3-A", "B4-A"]
    rows = [["", *names], *([dye, *map(str, row)] for dye, row in zip(dyes, spectra, strict=True))]
    (tmp_path / "matrix.csv").write_text("\n".join(map(",".join, rows)))
    measured = TRUE[:, 2:4] @ spectra + np.random.default_rng(0).normal(0, 30, (len(TRUE), 4))
    events = linear(from_array("x", names, measured), compensation=tmp_path / "matrix.csv")
    assert events.linear()[:, [1, 3]] == pytest.approx(np.linalg.lstsq(spectra.T, measured.T)[0].T)


def test_a_mass_without_a_row_in_the_matrix_keeps_its_own_signal(tmp_path):
    (tmp_path / "matrix.csv").write_text(",Nd144Di,Nd145Di,Nd146Di\nNd144Di,1,0.1,0.05\nNd146Di,0,0.2,1\n")
    counts = np.abs(TRUE[:, 2:5])
    measured = counts @ [[1, 0.1, 0.05], [0, 1, 0], [0, 0.2, 1]]
    sample = from_array("x", ["Nd144Di", "Nd145Di", "Nd146Di"], measured)
    assert linear(sample, compensation=tmp_path / "matrix.csv").linear() == pytest.approx(counts)


def test_flowjo_s_own_matrix_file(sample, tmp_path):
    rows = (
        f'<t:spillover d:parameter="{dye}">'
        + "".join(
            f'<t:coefficient d:parameter="{at}" t:value="{x}"/>' for at, x in zip(CHANNELS[2:5], row, strict=True)
        )
        + "</t:spillover>"
        for dye, row in zip(CHANNELS[2:5], SPILL, strict=True)
    )
    space = "http://www.isac-net.org/std/Gating-ML/v2.0"
    spaces = f'xmlns:t="{space}/transformations" xmlns:d="{space}/datatypes"'
    (tmp_path / "m.mtx").write_text(f"<x {spaces}><t:spilloverMatrix>{''.join(rows)}</t:spilloverMatrix></x>")
    assert same(linear(sample(RAW), compensation=tmp_path / "m.mtx"), TRUE)
