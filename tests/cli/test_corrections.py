"""Correcting in FlowJo, from one run of `estimate` to the next."""

import shutil
from pathlib import Path

import pytest
from lxml import etree

from cytoprop.formats.opening import open_sample
from cytoprop.simulation.fcs import write_fcs
from cytoprop.sources.reading import read_gating
from tests.sources.test_study import save_in_flowjo

DATA = Path(__file__).parents[2] / "sample_data"
TARGETS = ("control_1.fcs", "control_3.fcs")


def narrow_lymphocytes(root):
    gate = root.xpath("//SampleNode[@name='control_3.fcs']//Population[Gate/*/*[local-name()='vertex']]/Gate")[0]
    for vertex in gate.iter("{*}vertex"):
        vertex[0].set(vertex[0].keys()[0], str(float(vertex[0].values()[0]) * 0.85))


def in_own_gates(name, workspace):
    gating = read_gating(workspace, open_sample(Path(f"{name}.fcs")))
    return {each.name: str(count) for each, count in zip(gating.populations, gating.counts, strict=True)}


@pytest.fixture
def proposed(cytoprop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (DATA / "source.fcs", *(DATA / "targets" / name for name in TARGETS)):
        shutil.copy(path, path.name)
    gated = ("--source", "source.fcs", "--labels", DATA / "gates.wsp")
    return cytoprop("estimate", *gated, *TARGETS, "-j", 1, "--gates-out", "a.wsp")


def test_the_workspace_alone_repeats_a_run_and_keeps_a_correction_through_further_runs(cytoprop, proposed):
    save_in_flowjo(Path("a.wsp"))
    assert cytoprop("estimate", "--labels", "a.wsp", *TARGETS, "-j", 1).column("count") == proposed.column("count")

    save_in_flowjo(Path("a.wsp"), narrow_lymphocytes)
    second = cytoprop("estimate", "--labels", "a.wsp", *TARGETS, "-j", 1, "--gates-out", "b.wsp")
    gate = etree.parse("a.wsp").xpath("//Population[Gate/*/*[local-name()='vertex']]/@name")[0]
    own = in_own_gates("control_3", "a.wsp")[gate]
    assert second.column("count", "control_3")[gate] == own != proposed.column("count", "control_3")[gate]
    assert "learning from source, control_3" in second.err

    alone = {}
    for target in TARGETS:
        alone |= cytoprop("estimate", "--labels", "b.wsp", target, "-j", 1).column("count")
    assert alone == second.column("count")


def test_own_gates_count_as_flowjo_would_and_a_group_gated_in_two_ways_is_warned_of(cytoprop, proposed):
    save_in_flowjo(Path("a.wsp"), narrow_lymphocytes)
    Path("sheet.csv").write_text("file,donor\n" + "".join(f"{name},1\n" for name in TARGETS))
    finished = cytoprop(
        "estimate", "--labels", "a.wsp", "--own-gates", "--sheet", "sheet.csv", "--share-gates", "donor"
    )
    for name in ("control_1", "control_3"):
        assert finished.column("count", name) == in_own_gates(name, "a.wsp")
    assert "control_1, control_3 are of one group, but were gated differently" in finished.err


@pytest.mark.parametrize("fitted", [("--source", "source.fcs", "--labels", DATA / "gates.wsp"), ("--labels", "a.wsp")])
def test_a_correction_in_a_workspace_written_from_a_model_is_used(cytoprop, proposed, fitted):
    cytoprop("fit", *fitted, "-o", "panel.cytoprop")
    cytoprop("estimate", "--model", "panel.cytoprop", "control_3.fcs", "--gates-out", "b.wsp")
    save_in_flowjo(Path("b.wsp"), narrow_lymphocytes)
    again = cytoprop("estimate", *fitted, "--labels", "b.wsp", "control_3.fcs")
    (gate,) = (name for name, state in again.column("gate_state", "control_3").items() if state == "corrected")
    assert again.column("count", "control_3")[gate] == in_own_gates("control_3", "b.wsp")[gate]


def test_a_borrowed_matrix_is_not_read_back_as_the_samples_own(cytoprop, proposed):
    sample = open_sample(Path("control_1.fcs"))
    names, markers = zip(*((each.name, each.marker or "") for each in sample.channels), strict=True)
    write_fcs(Path("bare.fcs"), sample.read(range(len(names))), names, markers)
    first = cytoprop("estimate", "--labels", "a.wsp", "bare.fcs", "--gates-out", "b.wsp")
    again = cytoprop("estimate", "--labels", "b.wsp", "bare.fcs")
    assert "the source's was used" in first.err
    assert (again.column("count"), again.column("flags")) == (first.column("count"), first.column("flags"))
