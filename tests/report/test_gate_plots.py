"""Drawn gates: the plot data of the simulated study, and the page that is drawn from it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytoprop.batch.targets import Target
from cytoprop.formats.opening import open_sample
from cytoprop.gates.polygons import in_polygon
from cytoprop.report import gate_plots
from cytoprop.report.estimate import write_report
from cytoprop.report.packing import LEVELS, coarsened, decode_grid, encode_grid
from cytoprop.report.plots import target_plots
from cytoprop.report.size import fitted, json_length
from cytoprop.settings import Outputs
from cytoprop.store.results import Status
from cytoprop.trust.flags import Flag
from cytoprop.workflows.fit import fit_or_load
from cytoprop.workflows.target import estimate_target

DEEP = "CD4 central memory"


@pytest.fixture(scope="module")
def analysis(sample_data):
    return fit_or_load([sample_data / "source.fcs"], [sample_data / "gates.wsp"], None, {}, previews=True)


@pytest.fixture(scope="module")
def gated(analysis, sample_data):
    return analysis.model.gate(analysis.model.panel.events(open_sample(sample_data / "targets/stimulated_2.fcs")))


@pytest.fixture(scope="module")
def run(analysis, gated, sample_data):
    """Three samples. The last has a doubt about a deep gate, odd events, and an unstable stretch."""
    names, model = ("control_1", "stimulated_1", "stimulated_2"), analysis.model
    targets = [Target(name, sample_data / f"targets/{name}.fcs", {}) for name in names]
    results = [estimate_target(model, Outputs(keep_all=True), target) for target in targets]
    results = [
        replace(each, status=Status.OK, flags=(), populations=tuple(replace(at, doubt="") for at in each.populations))
        for each in results
    ]
    traced = model.panel.markers.index(next(iter(gated.trace.levels)))
    flags = (Flag("looks strange", "strange", (place(analysis, DEEP),)), Flag("was unsteady", markers=(traced,)))
    trace = replace(gated.trace, left_out=((gated.trace.times[2], gated.trace.times[9]),))
    results[-1] = replace(
        results[-1],
        status=Status.CHECK,
        flags=tuple(flag.text for flag in flags),
        populations=tuple(replace(each, doubt="strange" * (each.name == DEEP)) for each in results[-1].populations),
        preview=target_plots(model, replace(gated, flags=flags, odd=lambda rows: rows % 50 == 0, trace=trace)),
    )
    return replace(analysis.run, results=tuple(results))


def place(analysis, name):
    return [population.name for population in analysis.model.populations].index(name)


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), unique=True), st.integers(1, 4))
def test_a_grid_gives_back_its_events(cells, count):
    x, y = np.repeat(np.array(cells, int).reshape(-1, 2), count, axis=0).T
    found = decode_grid(encode_grid(x, y, 1))
    assert set(zip(*(each.tolist() for each in found), strict=True)) == {(*cell, count) for cell in cells}


def test_a_coarser_grid_is_shorter_and_keeps_the_events_in_place():
    x, y = np.random.default_rng(0).normal([[80], [170]], 15, (2, 20_000)).astype(int)
    grid = coarsened(encode_grid(x, y, 2), 700)
    across, up, counts = decode_grid(grid)
    assert len(grid["cells"]) <= 700
    assert counts.sum() == pytest.approx(20_000, rel=0.1)
    assert np.average([across, up], axis=1, weights=counts) == pytest.approx([x.mean(), y.mean()], abs=1.5)


def test_each_plot_has_its_parents_events_and_its_outlines_hold_what_was_counted(analysis, gated):
    preview = target_plots(analysis.model, gated)
    json.dumps(preview, allow_nan=False)
    for layout, plot in zip(analysis.run.preview["plots"], preview["plots"], strict=True):
        parent = gated.usable if layout["parent"] is None else gated.counts[layout["parent"]]
        assert plot["events"] == parent
        if "grid" not in plot:
            continue
        x, y, counts = decode_grid(plot["grid"])
        for gate, outline in zip(layout["gates"], plot["outlines"], strict=True):
            inside = in_polygon((x + 0.5) / LEVELS, (y + 0.5) / LEVELS, np.reshape(outline, (-1, 2)) / 1000)
            assert counts[inside].sum() / counts.sum() == pytest.approx(gated.counts[gate] / parent, abs=0.015)


def test_a_small_parent_gets_more_events_than_a_draw_would_give_it(analysis, gated, monkeypatch):
    monkeypatch.setattr(gate_plots, "EVENTS_SHOWN", 400)
    monkeypatch.setattr(gate_plots, "_ENOUGH_IN_PARENT", 300)
    events = [plot["events"] for plot in target_plots(analysis.model, gated)["plots"]]
    assert 180 < min(events) <= max(events) < 440


def test_a_large_study_keeps_within_its_room(run):
    previews = [result.preview for result in run.results]
    room = json_length(previews) // 2
    assert 0.6 * room < json_length(fitted(previews, room)) <= room


def test_a_deep_gate_can_be_checked_in_a_sample_and_across_samples(run, analysis, tmp_path, browse):
    write_report(tmp_path / "report.html", run)
    found = browse(
        tmp_path / "report.html",
        """const last = ".sequence .tile:last-child";
        const path = (kind) => all(`${last} ${kind}`).map((each) => each.getAttribute("d")).join();
        const found = {
          sequence: texts(".sequence .heading"), events: texts(`${last} .aside`)[0], axes: texts(`${last} .title`),
          sides: path(".source-gate").match(/L/g).length,
          same: path(".source-gate").match(/[\\d.]+/g).every((place) => path(".gate").includes(place)),
          decades: texts(`${last} .power`).length > 3,
          row: texts(`${last} tr`).find((text) => text.startsWith("CD4 central memory")),
        };
        press("CD4 central memory", last);
        found.order = texts(".tile .heading").slice(0, 2);
        found.doubted = texts(".doubted .heading, .doubted p.doubt");
        all(".doubted > a")[0].click();
        found.enlarged = texts("#zoom[open] .heading");
        const saved = new DOMParser().parseFromString(figureOf(all(".enlarged")[0]).text, "image/svg+xml");
        found.saved = [saved.querySelectorAll("image").length, saved.querySelector(".gate").getAttribute("stroke")];
        await travel(-2);
        found.back = [texts(".sample h2 bdi")[0], all("#zoom[open]").length, all(".sequence .tile").length];
        return found;""",
        "#view=sample&sample=stimulated_1&path=CD4+central+memory",
    )
    deep, parent = (run.results[1].populations[place(analysis, name)] for name in (DEEP, "CD4 T"))
    own, whole = (run.sources[0].populations[place(analysis, name)].count for name in (DEEP, "CD4 T"))
    figures = (100 * each for each in (deep.of_parent, deep.of_parent_low, deep.of_parent_high, own / whole))
    assert found == {
        "sequence": ["All events", "Cells", "Singlets", "Live", "T cells", "CD4 T"],
        "events": f"{parent.count:,}",
        "axes": ["CD45RA", "CCR7"],
        "sides": 4,
        "same": False,
        "decades": True,
        "row": DEEP + "{:.1f}{:.1f}–{:.1f}{:.1f}".format(*figures),
        "order": ["Source", "stimulated_2"],
        "doubted": ["stimulated_2", "strange"],
        "enlarged": ["Source", "stimulated_2"],
        "saved": [2, "rgb(0, 0, 0)"],
        "back": ["stimulated_1", 0, 6],
    }


def test_flags_lead_to_their_plots_and_print_says_what_it_leaves_out(run, tmp_path, browse):
    write_report(tmp_path / "report.html", run)
    found = browse(
        tmp_path / "report.html",
        """all("#flagged a.show")[0].click();
        const found = [texts("#zoom h2 .soft"), all(".enlarged .odd").length];
        await travel(-1);
        all("#flagged a.show")[1].click();
        found.push(all(".enlarged .left-out").length);
        await travel(-1);
        Object.assign(all("#find")[0], { value: "CONTROL" }).dispatchEvent(new Event("input"));
        press("Print");
        while (all("#view-controls button:disabled").length) await new Promise((done) => setTimeout(done));
        return [...found, texts(".sample h2 bdi"), all("#filter:not([hidden])")[0].firstChild.data];""",
    )
    assert found == [
        ["CD45RA × CCR7 in CD4 T"],
        1,
        4,
        ["control_1"],
        "Filter on: only the 1 of 3 samples that match “CONTROL”. ",
    ]
