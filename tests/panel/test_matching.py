import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.formats.event_table import from_array
from cytoprop.panel.aliases import read_aliases
from cytoprop.panel.matching import find_named, match_channels


def sample(*headings):
    return from_array("target.fcs", headings, np.zeros((1, len(headings))))


SOURCE = sample("FSC-A", "FITC-A :: HLA-DR", "PE-A :: CD4")


def match(*headings, source=SOURCE, aliases=None):
    return match_channels(source.channels, sample(*headings), aliases or {})


@pytest.mark.parametrize(
    "headings",
    [
        ("PE-A :: CD4", "FITC-A :: HLA-DR", "FSC-A"),
        ("PE-A :: cd4", "FITC-A :: hla dr", "fsc.a"),
        ("APC-A :: CD4", "FITC-A :: HLADR", "FSC-A", "PE-A :: CD8"),
        ("PE-A", "FITC-A :: -", "FSC-A"),
        ("PE-A :: stain", "FITC-A :: stain", "FSC-A"),
        ("CD4", "HLA.DR", "FSC.A"),
        ("Comp-PE-A", "FJComp-FITC-A", "FSC-A"),
        ("B695-A :: CD4 PerCP-Cy5.5", "Yb174Di :: 174Yb_HLA-DR", "FSC-A"),
    ],
)
def test_markers_are_found_by_name_then_by_channel(headings):
    found = match(*headings)
    assert (found.columns, found.flags) == ([2, 1, 0], ())


def test_a_source_without_marker_names_matches_by_channel_or_by_the_target_s_markers():
    assert match("PE-A :: CD8", "FITC-A :: CD4", source=sample("CD4", "PE-A")).columns == [1, 0]


@pytest.mark.parametrize("other", ["CD8", "CD45", "CD40 PE"])
def test_another_marker_on_the_same_detector_is_no_match(other):
    with pytest.raises(InputError, match=rf"target\.fcs: has no match for the source's 'CD4' \(nearest: '{other}'"):
        match("FSC-A", "FITC-A :: HLA-DR", f"PE-A :: {other}")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Tet NP366", "Tet NP396"),
        ("CD127", "CD123"),
        ("IL-17A", "IL-17F"),
        ("CD45RA", "CD45RO"),
        ("PE-Cy5-5-A", "PerCP-Cy5-5-A"),
    ],
)
def test_leaving_out_the_dye_never_joins_two_markers(one, other):
    with pytest.raises(InputError):
        match(f"FL1 :: {other}", source=sample(f"FL1 :: {one}"))


def test_every_unmatched_marker_is_listed():
    with pytest.raises(InputError, match=r"'HLA-DR'.*'CD4'.*--aliases"):
        match("FSC-A", "APC-A")


def test_two_markers_that_swapped_detectors_are_flagged():
    found = match("FSC-A", "FITC-A :: CD4", "PE-A :: HLA-DR")
    assert found.columns == [0, 2, 1]
    assert "HLA-DR and CD4 have swapped detectors" in found.flags[0]


@pytest.mark.parametrize(
    "text",
    [
        "marker,alias\nCD4,L3T4\nHLA-DR,MHC II\n",
        "Panel 2\n\nl3t4;T4\nT4;CD4\nMHC-II;Ia;HLADR\n",
        "CD4\tL3T4\nMHCII\tHLADR",
    ],
)
def test_an_alias_table_joins_names_in_either_direction(tmp_path, text):
    (tmp_path / "aliases.csv").write_text(text)
    aliases = read_aliases(tmp_path / "aliases.csv")
    assert match("FL1 :: L3T4", "FL2 :: MHC II", "FSC-A", aliases=aliases).columns == [2, 1, 0]


def test_remarks_in_an_alias_table_join_nothing(tmp_path):
    (tmp_path / "aliases.csv").write_text("Marker,Alias 1,Remarks\nCD4,L3T4,mouse\nCD8,Lyt2,mouse\n")
    with pytest.raises(InputError, match="no match for the source's 'CD4'"):
        match("FSC-A", "FITC-A :: HLA-DR", "PE-A :: Lyt2", aliases=read_aliases(tmp_path / "aliases.csv"))


def test_a_misspelt_marker_is_answered_with_the_nearest():
    with pytest.raises(InputError, match=r"'HLA-DQ' \(nearest: 'HLA-DR'"):
        find_named(SOURCE, ["CD4", "HLA-DQ"], {})


def pulses(*stains):
    return [f"{dye}-{measure} :: {marker}".replace("?", measure) for dye, marker in stains for measure in "AH"]


@pytest.mark.parametrize("pattern", ["{marker}", "{marker}-?", "{marker} {dye}", "{marker} {dye}-?", "{dye}_{marker}"])
def test_a_marker_on_area_and_height_follows_its_antibody_to_another_dye(pattern):
    def stained(*stains):
        return pulses(*((dye, pattern.format(dye=dye, marker=marker)) for dye, marker in stains))

    for source in (stained(("PE", "CD4"), ("APC", "CD8")), pulses(("PE", "CD4"), ("APC", "CD8"))):
        assert match(*stained(("PE", "CD8"), ("APC", "CD4")), source=sample(*source)).columns == [2, 3, 0, 1]
        with pytest.raises(InputError, match=r"no match for the source's '.*CD8"):
            match(*stained(("PE", "CD4"), ("APC", "CD14")), source=sample(*source))


def test_the_plain_name_of_a_marker_means_its_area():
    assert find_named(sample("PE-H :: CD4", "PE-A :: CD4", "PE-W :: CD4"), ["cd4", "CD4-H"], {}) == [1, 0]


def test_dyes_and_endings_in_the_channel_s_own_name_are_seen_through():
    source = sample("CD4 PE-A", "CD4 PE-H", "CD8 APC-Cy7-A")
    assert match("CD8 BV421-A", "CD4 FITC-H", "CD4 FITC-A", source=source).columns == [2, 1, 0]


@pytest.mark.parametrize("dye", ["PerCP/Cyanine5.5", "Alexa Fluor® 700", "VioBright 515", "BD Horizon V450"])
def test_a_dye_is_seen_through_as_catalogues_spell_it(dye):
    assert match("FL2-A :: CD8", "FL1-A :: CD3 FITC", source=sample(f"FL2-A :: CD3 {dye}")).columns == [1]


@pytest.mark.parametrize("dye", ["PB450", "KO525", "V450-PB", "Y585-PE", "Violet610", "APC-A750", "NovaB610"])
def test_a_detector_named_in_the_marker_is_seen_through(dye):
    source = sample(f"FL4-A :: CD19 {dye}-A", f"FL4-H :: CD19 {dye}-H")
    assert match("FL4-H :: CD19 BV421-H", "FL4-A :: CD19 BV421-A", source=source).columns == [1, 0]
