import json

import numpy as np
import pytest

from cytoprop.report.packing import decode
from cytoprop.report.preview import BINS, EVENTS_KEPT, source_preview, target_dots, target_histograms, thinned
from cytoprop.simulation.mixtures import Mixture


def gated(means, sizes, **options):
    values, classes = Mixture(np.array(means, float), 0.05).draw(sizes, np.random.default_rng(0))
    names = options.pop("names", [f"P{index}" for index in range(len(sizes))])
    markers = [f"M{index}" for index in range(values.shape[1])]
    return values, source_preview(values, classes, names, markers, **options)


def on_axis(axis, fraction):
    return axis["low"] + fraction * (axis["high"] - axis["low"])


def test_dots_lie_where_their_population_does():
    means = [[0, 1], [1, 0], [2, 2]]
    _, preview = gated(means, [3000, 2000, 1000])
    dots, labels = decode(preview["dots"]).reshape(-1, 2), decode(preview["labels"], "<u2")
    np.testing.assert_allclose(np.bincount(labels) / EVENTS_KEPT, [1 / 2, 1 / 3, 1 / 6], atol=0.002)
    for label, mean in enumerate(means):
        middle = (dots[labels == label].mean(axis=0) + 0.5) / 256
        assert list(map(on_axis, preview["axes"], middle)) == pytest.approx(mean, abs=0.01)


def test_a_rare_population_stays_visible_even_when_thinned():
    _, preview = gated([[0, 0], [1, 1]], [50_000, 80])
    assert np.bincount(decode(preview["labels"], "<u2"))[1] == 60
    fewer = thinned(preview, 5334)
    assert np.bincount(decode(fewer["labels"], "<u2")).tolist() == [985, 15]
    assert len(decode(fewer["dots"])) == 2000


def test_the_first_plot_shows_the_markers_that_part_the_populations():
    means = np.zeros((3, 20))
    means[1, 17] = means[2, 5] = 1
    _, preview = gated(means, [500, 500, 500])
    assert set(preview["pairs"][0]) == {5, 17}
    assert [pair[0] for pair in preview["own_pairs"][1:]] == [17, 5]


def test_histograms_show_the_alignment():
    values, source = gated([[0, 0], [2, 2]], [1000, 1000])
    drifted = values[values[:, 0] < 1] + [0.5, 0]
    target = target_histograms(source, drifted, lambda each: each - [0.5, 0])
    before, after = (decode(target[when]).reshape(2, BINS).argmax(axis=1) for when in ("before", "after"))
    assert on_axis(source["axes"][0], (before[0] + 0.5) / BINS) == pytest.approx(0.5, abs=0.05)
    assert on_axis(source["axes"][0], (after[0] + 0.5) / BINS) == pytest.approx(0, abs=0.05)
    assert before[1] == after[1]


def test_an_overlap_counts_towards_its_first_population_in_the_whole_files_shares():
    options = {"names": ["A", "B"], "holders": [[0], [1], [0, 1]], "counts": np.array([100, 600, 300])}
    _, preview = gated([[0], [1], [2]], [100, 100, 100], **options)
    assert (preview["classes"], preview["shares"]) == ([[0], [1], [0, 1]], [0.4, 0.6])


def test_a_flagged_marker_gets_dots_though_no_population_needs_it():
    values, source = gated([[0, 0, 0], [2, 2, 2]], [100, 100], offered=[0])
    odd = np.arange(200) < 7
    target = target_dots(source, values, np.zeros(200, int), [[0]], odd, flagged=[2])
    assert (target["plotted"], len(decode(target["dots"])), len(decode(target["odd"]))) == ([0, 2], 400, 14)


def test_an_outlier_in_a_small_population_does_not_stretch_the_axes():
    values, classes = Mixture(np.array([[0.0, 0], [1, 1]]), 0.05).draw([1000, 12], np.random.default_rng(0))
    values[np.flatnonzero(classes)[0]] = [-1e30, 1e30]
    for axis in source_preview(values, classes, ["A", "B"], ["x", "y"])["axes"]:
        assert -1 < axis["low"] < 0 < 1 < axis["high"] < 3


def test_only_transformed_markers_get_decades():
    def rescale(linear):
        return np.column_stack([linear[:, 0], np.arcsinh(linear[:, 1] / 150)])

    linear, transformed = gated([[0, 0], [1, 1]], [50, 50], rescale=rescale)[1]["axes"]
    assert linear["decades"] is None
    assert dict(transformed["decades"])[1000] == pytest.approx(np.arcsinh(1000 / 150), abs=1e-3)


def test_one_constant_marker_and_an_empty_class_give_valid_json():
    preview = source_preview(np.ones((3, 1), np.float32), np.array([0, 0, 0]), ["A", "B"], ["x"])
    assert json.loads(json.dumps(preview, allow_nan=False)) == preview
    assert preview["axes"][0]["low"] < 1 < preview["axes"][0]["high"]
