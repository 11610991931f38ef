import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

from cytoprop.errors import InputError, UsageError
from cytoprop.formats.event_table import from_array
from cytoprop.formats.gating import from_sequence
from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings, Transform
from tests.builders import CHANNELS, MARKERS, spill_keyword, stained, write, write_raw

TRUE = stained()
UNNAMED = ["ch1", "ch2", "ch3", "ch4"]


def panel_of(sample, **settings):
    return choose_panel(sample, PanelSettings(**settings))


def treatments(panel):
    return [(entry["values"], entry["transform"]) for entry in panel.record()["markers"]]


def ion_counts(seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.where(rng.random((3000, 4)) < 0.3, rng.lognormal(5.5, 0.5, (3000, 4)), 0.7))
    return np.where(counts > 0, counts - rng.random(counts.shape), 0)


def displayed(values):
    """On a scale of 0 to 4096, with a few far negative outliers."""
    shown = 900 + 450 * np.arcsinh(values / 200)
    shown[::200] = -15_000
    return shown


def channel_numbers(values):
    """As a four-decade log amplifier stores them."""
    return np.clip(256 * np.log10(np.maximum(values + 150, 1) / 10), 0, 1023).round()


@pytest.fixture
def source(tmp_path):
    return open_sample(write_raw(tmp_path / "source.fcs", TRUE))


def test_raw_fluorescence_is_compensated_and_transformed_but_scatter_stays_linear(source):
    panel = pickle.loads(pickle.dumps(panel_of(source)))
    cofactors = [entry["cofactor"] for entry in panel.record()["markers"][2:]]
    values = panel.events(source).scaled()
    assert panel.markers == ("FSC-A", "SSC-A", "CD3", "CD4", "HLA-DR")
    assert panel.logarithmic.tolist() == [False, False, True, True, True]
    assert cofactors == pytest.approx([200] * 3, rel=0.15)
    assert values[:, :2] == pytest.approx(TRUE[:, :2])
    assert values[:, 2:] == pytest.approx(np.arcsinh(TRUE[:, 2:5] / cofactors), abs=1e-4)
    assert "3 raw fluorescence, asinh" in panel.describe()


def test_a_target_gets_its_own_matrix_and_the_cofactors_of_the_source(source, tmp_path):
    other = np.array([[1, 0.4, 0], [0.2, 1, 0.3], [0, 0.1, 1]])
    brighter = stained(seed=1) * 3
    panel, rows = panel_of(source), np.arange(5, 3000, 7)
    events = panel.events(open_sample(write_raw(tmp_path / "t.fcs", brighter, other, markers=())))
    assert events.scaled(rows) == pytest.approx(panel.rescale(brighter[rows, :5]), rel=1e-5, abs=1e-4)
    assert (events.flags, events.notes) == ((), ())


def test_without_negative_values_the_cofactor_follows_the_dim_cells():
    values = np.column_stack([TRUE[:, :2], np.abs(TRUE[:, 2:5]) + 1])
    for gain in (0.01, 1, 50):
        panel = panel_of(from_array("x", CHANNELS[:5], values * gain))
        assert all(20 < entry.cofactor / gain < 200 for entry in panel.entries[2:])


@pytest.mark.parametrize("gain", [1 / 3, 1, 3])
def test_ion_counts_get_a_cofactor_of_five_even_unnamed(gain):
    sample = from_array("x", UNNAMED, ion_counts() * gain)
    assert panel_of(sample).events(sample).scaled() == pytest.approx(np.arcsinh(ion_counts() * gain / 5), abs=1e-5)


def test_time_and_bookkeeping_are_no_markers():
    names = ["Time", "Event_length", "Center", "Residual", "beadDist", "Event #", "HDR-T", "cluster", "Nd145Di :: CD4"]
    assert panel_of(from_array("x", names, np.tile(ion_counts(), 3)[:, :9])).markers == ("CD4",)


@pytest.mark.parametrize("name", ["FSC-H", "SSC-B-A", "FS INT LIN", "SS Log", "VSSC1-A", "FL9 :: 405-SSC", "FITC-W"])
def test_scatter_and_widths_stay_linear_under_any_maker_s_name(name):
    assert treatments(panel_of(from_array("x", [name, "CD4"], TRUE[:, 2:4])))[0] == ("linear", "none")


@pytest.mark.parametrize(
    "values",
    [
        np.arcsinh(TRUE[:, 2:5] / 150),
        displayed(TRUE[:, 2:5]),
        np.arcsinh(ion_counts()[:, :3] / 5),
        np.arcsinh(TRUE[:, 2:5] / 150) / 9,
    ],
    ids=["arcsinh", "display", "counts", "unit"],
)
def test_transformed_values_are_left_alone_although_the_matrix_is_still_there(tmp_path, values):
    with_empty = np.column_stack([values, np.zeros((3000, 2))])
    sample = open_sample(write(tmp_path / "x.fcs", with_empty, (*CHANNELS[2:5], "a", "b"), keywords=spill_keyword()))
    assert panel_of(sample).events(sample).scaled() == pytest.approx(values, rel=1e-6)


def test_each_channel_of_a_partly_transformed_file_is_treated_by_its_own_kind():
    values = np.column_stack([TRUE[:, :3], np.arcsinh(TRUE[:, 3:5] / 150)])
    assert treatments(panel_of(from_array("x", CHANNELS[:5], values)))[2:] == [
        ("raw fluorescence", "asinh"),
        ("already transformed", "none"),
        ("already transformed", "none"),
    ]


def test_stains_on_a_display_scale_beside_a_raw_one_are_left_alone():
    values = np.column_stack([TRUE[:, :3], displayed(TRUE[:, 3:5])])
    assert panel_of(from_array("x", CHANNELS[:5], values)).logarithmic.tolist() == [False, False, True, False, False]


def test_empty_detectors_do_not_make_a_raw_file_look_transformed(tmp_path):
    values = TRUE * [1, 1, 1, 0, 0, 1]
    sample = open_sample(write_raw(tmp_path / "x.fcs", values, np.eye(3) + np.diag([0, 0.1], 1)))
    assert "compensated from the file's own matrix" in panel_of(sample).describe()


def test_logarithms_beside_raw_values_are_refused_either_way():
    values = np.column_stack([TRUE[:, 2:5], stained(seed=1)[:, 2]])
    raw, transformed = from_array("x", UNNAMED, values), from_array("x", UNNAMED, np.arcsinh(values / 150))
    with pytest.raises(InputError, match="are already transformed, but the source's are raw"):
        panel_of(raw).events(transformed)
    with pytest.raises(InputError, match="are raw or on another scale, but the source's are already transformed"):
        panel_of(transformed).events(raw)
    assert "seem to be already transformed" in panel_of(raw, transform=Transform.NONE).events(transformed).flags[0]


@pytest.mark.parametrize(
    ("values", "export"),
    [
        (TRUE[:, 2:5], displayed),
        (TRUE[:, 2:5], channel_numbers),
        (ion_counts()[:, :3], lambda counts: np.arcsinh(counts / 5)),
        (np.arcsinh(TRUE[:, 2:5] / 150), lambda values: 0.1 + values / 9),
    ],
)
def test_a_target_that_seems_to_be_on_another_scale_is_flagged(values, export):
    events = panel_of(from_array("x", UNNAMED[:3], values)).events(from_array("y", UNNAMED[:3], export(values)))
    assert "check how the sample was exported" in events.flags[0]


@pytest.mark.parametrize("unit", [1e-4, 1 / 30, 1, 300])
def test_raw_values_are_raw_in_any_unit(unit):
    assert panel_of(from_array("x", CHANNELS[:5], TRUE[:, :5] * unit)).logarithmic[2:].all()


@pytest.mark.parametrize("names", [UNNAMED[:3], CHANNELS[2:5]])
@pytest.mark.parametrize("unit", [0.25, 1, 4])
def test_channel_numbers_are_not_transformed_again(names, unit):
    assert not panel_of(from_array("x", names, channel_numbers(TRUE[:, 2:5]) * unit)).logarithmic.any()


@pytest.mark.parametrize("gain", [1 / 3, 1, 3])
@pytest.mark.parametrize("stained_dyes", [0, 1, 3])
def test_unstained_and_sorted_tubes_are_treated_like_the_source(stained_dyes, gain):
    values = stained(20_000, seed=2)[:, :5]
    tube = values[((values[:, 2:] > 1000) == (np.arange(3) < stained_dyes)).all(axis=1)] * gain
    panel = panel_of(from_array("x", CHANNELS[:5], TRUE[:, :5]))
    events = panel.events(from_array("y", CHANNELS[:5], tube))
    assert events.scaled() == pytest.approx(panel.rescale(tube), rel=1e-5, abs=1e-4)
    # One dim peak in every channel, and no noise, is also how a display scale looks.
    assert not events.flags or (stained_dyes == 3 and gain < 1)


def test_source_events_without_a_class_are_ignored():
    values = TRUE[:, :5].copy()
    values[:1000, 2:] -= 50_000
    sample = from_array("x", CHANNELS[:5], values)
    gating = replace(from_sequence(sample, ["a"] * 3000), classes=np.repeat([-1, 0], [1000, 2000]))
    cofactors = [entry.cofactor for entry in choose_panel(sample, PanelSettings(), gating).entries[2:]]
    assert cofactors == pytest.approx([200] * 3, rel=0.15)


@pytest.mark.parametrize("fault", ["absent", "missing values", "transformed", "dead"])
def test_a_marker_that_the_gates_do_not_use_costs_nothing(fault):
    panel = panel_of(from_array("x", CHANNELS[:5], TRUE[:, :5]))
    values = stained(seed=1)[:, :5]
    values[:, 4] = {"missing values": np.nan, "transformed": np.arcsinh(values[:, 4] / 150)}.get(fault, 0)
    width = 4 if fault == "absent" else 5
    target = from_array("y", CHANNELS[:width], values[:, :width])
    events = panel.requiring(np.arange(5) < 4).events(target)
    scaled, rows = events.finite(np.arange(3000))
    assert (len(rows), events.flags) == (3000, ())
    assert scaled[:, :4] == pytest.approx(panel.rescale(values)[:, :4], rel=1e-5, abs=1e-4)
    assert events.present[4] == (fault in ("missing values", "dead"))


def test_a_required_marker_must_be_there():
    with pytest.raises(InputError, match="no match for the source's 'APC-A'"):
        panel_of(from_array("x", CHANNELS[:5], TRUE[:, :5])).events(from_array("y", CHANNELS[:4], TRUE[:, :4]))


def test_options_override_the_choices(source):
    plain = panel_of(source, transform=Transform.NONE, compensation="none", markers=("hla dr", "FITC-A"))
    assert plain.markers == ("HLA-DR", "CD3")
    assert plain.events(source).scaled() == pytest.approx(source.read([4, 2]))
    given = panel_of(source, cofactor=50, markers=("CD4",))
    assert given.events(source).scaled()[:, 0] == pytest.approx(np.arcsinh(TRUE[:, 3] / 50), abs=1e-4)


def test_logicle_is_zero_at_zero_and_logarithmic_when_bright(source):
    panel = panel_of(source, transform=Transform.LOGICLE, cofactor=100, markers=("CD4",))
    low, zero, high, bright, brighter, missing = panel.rescale(np.array([[-50, 0, 50, 3e4, 3e5, np.nan]]).T)[:, 0]
    assert (zero, low) == pytest.approx((0, -high), abs=1e-6)
    assert brighter - bright == pytest.approx(np.log(10), rel=0.01)
    assert np.isnan(missing)


def test_a_forced_transform_of_transformed_values_is_obeyed_with_a_warning():
    panel = panel_of(from_array("x", UNNAMED, np.arcsinh(ion_counts() / 5)), transform=Transform.ASINH)
    assert panel.logarithmic.all()
    assert "seem transformed" in panel.warnings[0]


@pytest.mark.parametrize("settings", [{"markers": ("Time",)}, {"cofactor": 5, "transform": Transform.NONE}])
def test_impossible_options(source, settings):
    with pytest.raises(UsageError):
        panel_of(source, **settings)


@pytest.mark.filterwarnings("error")
def test_non_finite_events_are_dropped_and_counted(tmp_path):
    values = TRUE.copy()
    values[[3, 10, 11], [0, 3, 5]] = np.inf, np.nan, np.nan
    sample = open_sample(write_raw(tmp_path / "x.fcs", values))
    _, rows = panel_of(sample).events(sample).finite(np.arange(12))
    assert rows.tolist() == [0, 1, 2, 4, 5, 6, 7, 8, 9, 11]
    with pytest.raises(InputError, match="no event has a finite value"):
        panel_of(sample).events(open_sample(write(tmp_path / "y.fcs", values * np.nan, CHANNELS, MARKERS))).finite(
            np.arange(9)
        )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("studies/hipc/miami_3a.fcs", "7 markers: 7 already transformed"),
        ("studies/gvhd/sample11.fcs", "2 linear; 4 already transformed"),
        ("cases/dim_well/dim_well.fcs", "6 raw fluorescence"),
        ("studies/cytof/sample01.fcs", "8 markers: 8 ion counts, asinh with cofactor 5"),
        ("studies/activation/activation_08.fcs", r"17 markers: 6 linear; 11 raw fluorescence.*file's own matrix"),
        ("fcs/bd_lsr2_comp_transformed.fcs", r"5 raw fluorescence.* 13 already transformed.*no compensation"),
        ("fcs/bd_lsr2_uncompensated.fcs", r"18 raw fluorescence.*file's own matrix"),
        ("fcs/cytof_cytonorm.fcs", "52 markers: 52 ion counts"),
        ("fcs/accuri_c6_plus.fcs", r"8 raw fluorescence.*file's own matrix"),
        ("fcs/macsquant_fcs31.fcs", r"6 raw fluorescence.*no compensation"),
        ("fcs/guava_easycyte.fcs", "6 raw fluorescence"),
        ("fcs/bd_index_sorted.fcs", "6 raw fluorescence"),
    ],
)
def test_public_files_are_recognised(shared, name, expected):
    assert re.search(expected, panel_of(open_sample(shared / name)).describe())


@pytest.mark.parametrize("colours", [1, 2, 3])
@pytest.mark.parametrize("brightness", [100, 3000])
def test_one_dim_peak_beside_raw_scatter_is_raw(colours, brightness):
    stains = brightness * np.random.default_rng(0).lognormal(0, 0.3, (3000, colours))
    sample = from_array("x", CHANNELS[: 2 + colours], np.column_stack([TRUE[:, :2], stains]))
    assert panel_of(sample).logarithmic[2:].all()


@pytest.mark.parametrize("scale", [displayed, channel_numbers])
def test_stains_on_a_display_scale_beside_raw_scatter_are_left_alone(scale):
    sample = from_array("x", CHANNELS[:5], np.column_stack([TRUE[:, :2], scale(TRUE[:, 2:5])]))
    assert not panel_of(sample).logarithmic.any()


def test_the_shape_and_place_of_segmented_cells_are_no_markers():
    others = [
        "Area",
        "Eccentricity",
        "X_position",
        "Y",
        "centroid-0",
        "Cell: Perimeter",
        "ObjectNumber",
        "axis_major_length",
        "Entire Cell Area (pixels)",
        "Nucleus/Cell area ratio",
        "CenterX_global_px",
    ]
    stains = ["Cell_CD3_Er170", "Cell_CD4_Gd156", "Cell_CD8_Dy162", "Cell_CD20_Dy161"]
    shapes = np.random.default_rng(0).normal(0, 300, (3000, len(others)))
    panel = panel_of(from_array("x", stains + others, np.column_stack([ion_counts(), shapes])))
    assert {entry.name: entry.cofactor for entry in panel.entries} == dict.fromkeys(stains, 5)
