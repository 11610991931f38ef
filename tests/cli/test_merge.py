import json
import os
import shutil
from pathlib import Path

import pytest

OUT = ("--out-dir", "results")


def without_timings(finished):
    return [{name: cell for name, cell in row.items() if not name.startswith("seconds")} for row in finished.rows]


def samples(finished):
    return {row["sample"]: row["status"] for row in finished.rows}


@pytest.fixture
def sheet(study):
    Path("sheet.csv").write_text("file,group\nc.fcs,x\na.fcs,y\nb.fcs,x\n")
    return ("--sheet", "sheet.csv")


def test_merged_shards_equal_one_run_and_draw_a_report_without_the_files(cytoprop, estimate, sheet):
    whole = estimate(*sheet)
    for shard in ("2/2", "1/2"):
        assert estimate(*sheet, *OUT, "--shard", shard).status == 0
    assert sorted(path.name for path in Path("results").rglob("*.json")) == ["a.json", "b.json", "c.json"]
    for path in Path().glob("*.*"):
        path.unlink()
    merged = cytoprop("merge", "results", "--report", "report.html", "--group-by", "GROUP")
    assert merged.status == 0
    assert without_timings(merged) == without_timings(whole)
    assert "CD56" in Path("report.html").read_text()
    assert json.loads(cytoprop("merge", "results", "--format", "json").out)["sheet"] == "sheet.csv"


def test_merge_names_a_shard_that_never_started_and_a_failure(cytoprop, estimate, sheet):
    Path("c.fcs").write_text("not FCS")
    assert estimate(*sheet, *OUT, "--shard", "1/2").status == 1
    merged = cytoprop("merge", "results", "--wide", "count")
    assert merged.status == 1
    assert [(row["sample"], row["group"], row["status"]) for row in merged.rows] == [
        ("c", "x", "failed"),
        ("a", "y", "ok"),
        ("b", "x", "failed"),
    ]
    assert "b: missing" in merged.err
    assert "c: c.fcs" in merged.err


def test_merge_refuses_to_mix_settings_until_all_are_redone(cytoprop, estimate, sheet):
    estimate(*sheet, *OUT)
    estimate(*sheet, *OUT, "--shard", "1/3", "--seed", "1")
    refused = cytoprop("merge", "results", "-o", "out.csv")
    assert refused.status == 1
    assert "--seed 1 and 0" in refused.err
    assert not Path("out.csv").exists()
    assert "1 reused" in estimate(*sheet, *OUT, "--seed", "1").err
    assert cytoprop("merge", "results").status == 0


def test_results_copied_from_another_folder_are_joined_only_if_alike(cytoprop, estimate):
    estimate("a.fcs", *OUT)
    estimate("b.fcs", "--out-dir", "alike")
    estimate("c.fcs", "--out-dir", "unlike", "--no-refine")
    shutil.copy("alike/b.json", "results")
    assert samples(cytoprop("merge", "results")) == {"a": "ok", "b": "ok"}
    shutil.copy("unlike/c.json", "results")
    assert "different settings" in cytoprop("merge", "results").err


def test_only_what_changed_is_run_again(cytoprop, estimate, study, sheet, monkeypatch):
    estimate(*sheet, *OUT)
    before = Path("a.fcs").stat()
    study.write("a", (120, 300, 180))
    os.utime("a.fcs", ns=(before.st_atime_ns, before.st_mtime_ns))
    Path("results/b.json").write_text(Path("results/b.json").read_text()[:200])
    assert "b: missing" in cytoprop("merge", "results").err
    assert "1 reused" in estimate(*sheet, *OUT).err
    assert float(cytoprop("merge", "results").column("proportion")["a", "NK"]) == pytest.approx(0.5, abs=0.02)

    Path("source.labels.csv").write_text(Path("source.labels.csv").read_text().replace("NK", "ILC"))
    assert "reused" not in estimate(*sheet, *OUT).err
    monkeypatch.setattr("cytoprop.batch.folder.__version__", "99")
    assert "reused" not in estimate(*sheet, *OUT).err


def test_a_corrected_sheet_costs_no_estimate_and_leaves_no_trace(cytoprop, estimate, sheet):
    estimate(*sheet, *OUT)
    Path("sheet.csv").write_text("file,group\na.fcs,z\nb.fcs,x\n")
    assert "2 reused" in estimate(*sheet, *OUT).err
    merged = cytoprop("merge", "results")
    assert {row["sample"]: row["group"] for row in merged.rows} == {"a": "z", "b": "x"}
    assert "no longer lists 'c'" in merged.err


def test_a_sample_that_now_means_another_file_is_missing_until_it_is_run(cytoprop, estimate):
    Path("sheet.csv").write_text("file,sample,group\na.fcs,P1,x\nb.fcs,P2,x\n")
    estimate("--sheet", "sheet.csv", *OUT)
    Path("sheet.csv").write_text("file,sample,group\na.fcs,P1,y\nc.fcs,P2,y\n")
    assert estimate("--sheet", "sheet.csv", *OUT, "--shard", "3/3", "--report", "empty.html").status == 0
    merged = cytoprop("merge", "results")
    assert samples(merged) == {"P1": "ok", "P2": "failed"}
    assert {row["group"] for row in merged.rows} == {"y"}


def test_a_moved_study_is_not_run_again(estimate, sheet, tmp_path, monkeypatch):
    estimate(*sheet, *OUT)
    shutil.copytree(tmp_path, tmp_path / "moved", ignore=shutil.ignore_patterns("moved"))
    monkeypatch.chdir("moved")
    assert "3 reused" in estimate(*sheet, *OUT).err


def test_missing_event_labels_are_made_on_resuming(estimate, sheet):
    arguments = (*sheet, *OUT, "--event-labels", "events")
    estimate(*arguments)
    Path("events/a.predicted.csv").unlink()
    assert "2 reused" in estimate(*arguments).err
    assert Path("events/a.predicted.csv").read_text().split() == Path("a.labels.csv").read_text().split()


def test_namesakes_never_replace_each_other(cytoprop, estimate, study):
    study.copy("a", "day1/tube.fcs")
    study.copy("b", "day2/tube.fcs")
    estimate("day1", *OUT)
    Path("sheet.csv").write_text("file,sample\nday2/tube.fcs,tube\n")
    assert "would replace" in estimate("--sheet", "sheet.csv", *OUT).err
    assert estimate("day2", *OUT).status == 0
    assert "1 reused" in estimate("day2", *OUT).err
    assert samples(cytoprop("merge", "results")) == {"tube": "ok", "day2/tube": "ok"}
    estimate("day1", "day2", *OUT)
    assert samples(cytoprop("merge", "results")) == {"day1/tube": "ok", "day2/tube": "ok"}


def test_other_files_in_the_folder_are_neither_replaced_nor_merged(cytoprop, estimate):
    Path("results").mkdir()
    Path("results/a.json").write_text('{"donor": 7}')
    assert estimate("a.fcs", *OUT).status == 1
    assert Path("results/a.json").read_text() == '{"donor": 7}'
    estimate("b.fcs", *OUT)
    for _ in range(2):
        assert cytoprop("merge", "results", "-o", "results/all.json").status == 0
    assert [result["sample"] for result in json.loads(Path("results/all.json").read_text())["results"]] == ["b"]
    assert cytoprop("merge", "results", "-o", "results/b.json").status == 1


def test_the_output_may_lie_in_the_new_folder_but_not_on_a_result(estimate):
    assert estimate("a.fcs", *OUT, "-o", "results/a.json").status == 1
    assert estimate("a.fcs", *OUT, "-o", "results/all.csv").status == 0
    assert sorted(path.name for path in Path("results").glob("a*")) == ["a.json", "all.csv"]


def test_a_folder_of_the_first_release_still_merges(cytoprop):
    merged = cytoprop("merge", Path(__file__).with_name("schema_1_folder"), "--wide", "count")
    assert merged.out == "sample,group,status,B,T\na,x,ok,75,25\nb,y,failed,,\n"


def test_flat_labels_of_the_first_release_are_disjoint_as_they_are(cytoprop):
    merged = cytoprop("merge", Path(__file__).with_name("schema_1_folder"), "--wide", "proportion", "--disjoint")
    assert merged.out == "sample,group,status,B,T\na,x,ok,0.75,0.25\nb,y,failed,,\n"


def test_a_new_sheet_each_week_adds_to_the_folder(cytoprop, estimate, study):
    def run(week, *tubes):
        rows = [f"week{week}/{tube}.fcs,{week}" for tube in tubes]
        Path("sheet.csv").write_text("\n".join(["file,week", "c.fcs,0", *rows]))
        return [estimate("--sheet", "sheet.csv", *OUT, "--shard", shard).status for shard in ("1/2", "2/2")]

    for week in (1, 2):
        Path(f"week{week}").mkdir()
        study.write(f"week{week}/T1", (100 + week, 300, 180))
        study.write(f"week{week}/T2", (200 + week, 300, 180))
        assert run(week, "T1", "T2") == [0, 0]
    weeks = {row["sample"]: row["week"] for row in cytoprop("merge", "results").rows}
    assert weeks == {"c": "0", "T1": "1", "T2": "1", "week2/T1": "2", "week2/T2": "2"}
    Path("week1").rename("archived")
    run(2, "T1")
    assert samples(cytoprop("merge", "results")) == dict.fromkeys(["c", "T1", "T2", "week2/T1"], "ok")


@pytest.mark.parametrize("rolling", [True, False])
def test_a_sheet_that_overlaps_last_weeks_keeps_the_old_weeks(cytoprop, estimate, study, rolling):
    def run(*weeks):
        rows = [f"week{week}/T.fcs,{week}" if week else "c.fcs,0" for week in weeks]
        Path("sheet.csv").write_text("\n".join(["file,week", *rows]))
        return estimate("--sheet", "sheet.csv", *OUT)

    def b_cells():
        merged = cytoprop("merge", "results", "--wide", "count")
        assert (merged.status, "left out" in merged.err) == (0, False)
        return {int(row["week"]): int(row["B"]) for row in merged.rows if row["week"] != "0"}

    for week in (1, 2, 3):
        Path(f"week{week}").mkdir()
        study.write(f"week{week}/T", (100 + week, 300, 180))
        finished = run(week - 1 if rolling else 0, week)
    assert "results: keeps " in finished.err
    assert b_cells() == {1: 101, 2: 102, 3: 103}
    for name in ("T.json", "week1%2FT.json"):
        Path("results", name).unlink(missing_ok=True)
    assert b_cells() == {2: 102, 3: 103}


@pytest.mark.parametrize("change", ["setting", "file"])
def test_a_result_that_was_edited_is_kept_when_it_is_made_again(cytoprop, estimate, study, change):
    estimate("a.fcs", "b.fcs", *OUT)
    edited = Path("results/a.json").read_text().replace("{", '{"note": "thawed twice", ', 1)
    Path("results/a.json").write_text(edited)
    if change == "file":
        study.write("a", (120, 300, 180))
    assert "are kept in" in estimate("a.fcs", "b.fcs", *OUT, "--seed", int(change == "setting")).err
    assert [path.read_text() for path in Path("results/earlier").iterdir()] == [edited]
    assert samples(cytoprop("merge", "results")) == {"a": "ok", "b": "ok"}


def test_the_result_of_a_file_that_was_replaced_is_kept(estimate, study):
    estimate("a.fcs", *OUT)
    before = Path("results/a.json").read_bytes()
    study.write("a", (120, 300, 180))
    assert "have since changed are kept" in estimate("a.fcs", *OUT).err
    assert [path.read_bytes() for path in Path("results/earlier").iterdir()] == [before]


@pytest.mark.parametrize("option", ["--out-dir", "--event-labels", "--fcs-out"])
def test_a_files_name_is_refused_for_a_folder(estimate, option):
    assert f"{option} is a folder" in estimate("a.fcs", option, "out.csv").err
    assert not Path("out.csv").exists()


def test_merge_derives_what_the_latest_run_asked_for_though_all_was_reused(cytoprop, estimate):
    Path("sheet.csv").write_text("file,volume_ul\na.fcs,50\n")
    estimate("--sheet", "sheet.csv", *OUT)
    assert "1 reused" in estimate("--sheet", "sheet.csv", *OUT, "--absolute", "volume").err
    assert cytoprop("merge", "results").column("per_ul", "a") == {"B": "6", "NK": "2.4", "T": "3.6"}
