import errno
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from cytoprop.errors import InputError, UsageError
from cytoprop.files import atomic_writer, check_outputs, write_csv, write_gates, write_output

DATA = {
    "sheet": "sample,file,group\na,a.fcs,x\n",
    "suggestions, since gated": "sample,file,reason,labels\na,a.fcs,typical,a.wsp\n",
    "events": "CD3,CD4\n1.5,2\n",
    "labels": "population\nT\nB\n",
    "labels with signs": "population\nCD3+ CD4+\nCD3+ CD8+\n",
    "clusters, one renamed": "population\nCD3+ CD19-\nB cells\n",
    "numbered labels": "number,population\n1,T\n2,B\n",
    "matrix": "FITC-A,PE-A\n1,0.1\n0.02,1\n",
    "workspace": '<?xml version="1.0"?><Workspace/>\n',
    "FCS": "FCS3.1          58      80" + " " * 32 + "/$TOT/1/$PAR/1/",
    "FlowJo's export of a copy": "FCS3.1          58      90" + " " * 32 + "/$TOT/1/CYTOPROP/labelled copy/",
    "workbook": "PK\x03\x04\x00\xff",
}


@pytest.mark.parametrize("content", DATA.values(), ids=DATA)
def test_no_output_replaces_data(tmp_path, content):
    (tmp_path / "out.csv").write_bytes(content.encode("latin-1"))
    with pytest.raises(InputError, match="may be your data"):
        check_outputs([tmp_path / "out.csv"], [])


def visible(folder):
    return sorted(path.read_bytes() for path in folder.glob("[!.]*"))


def test_an_unchanged_output_is_replaced_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "out.csv"
    write_csv(path, "old")
    path.chmod(0o640)
    mode = path.stat().st_mode
    os.utime(path, (0, 0))
    check_outputs([path], [])
    write_csv(path, "new")
    assert (visible(tmp_path), path.stat().st_mode) == ([b"new"], mode)
    assert path.stat().st_mtime > 0


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("out.csv", b"\xef\xbb\xbfsample,population,proportion,count,age\na,B,0.1,10,44\n"),
        ("out.csv", b"sample;population;proportion\r\n"),
        ("out.csv", b"sample,group,status,B,T\na,x,ok,75,25\n"),
        ("out.json", b'{\n  "schema": 1}'),
        ("out.html", b'<!DOCTYPE html>\n<meta name="generator" content="cytoprop 0.2.0">'),
        ("out.pdf", b"%PDF-1.4 a thesis"),
        ("out.xlsx", b"PK saved by Excel"),
    ],
)
def test_edited_results_and_their_like_are_kept_once(tmp_path, name, theirs):
    path = tmp_path / name
    write_output(path, b"first")
    path.write_bytes(theirs)
    check_outputs([path], [])
    with pytest.warns(UserWarning, match=r"kept as out\.earlier-"):
        write_output(path, b"second")
    write_output(path, b"third")
    assert visible(tmp_path) == sorted([theirs, b"third"])


def test_results_without_a_checksum_are_not_copied_if_they_come_out_the_same(tmp_path):
    (tmp_path / "out.csv").write_text("population,proportion")
    write_csv(tmp_path / "out.csv", "population,proportion")
    assert len(visible(tmp_path)) == 1


@pytest.mark.parametrize("output", [{"report": Path("f.pdf")}, {"model": Path("f.csv")}])
def test_a_wrong_suffix_is_refused(output):
    with pytest.raises(UsageError, match=r"f\."):
        check_outputs([], [], **output)


def test_gates_are_replaced_until_the_user_corrects_them(tmp_path):
    path = tmp_path / "gates.wsp"
    write_gates(path, b'<gate x="1"/>')
    write_gates(path, b'<gate x="2"/>')
    corrected = path.read_bytes().replace(b'x="2"', b'x="7"')
    path.write_bytes(corrected)
    with pytest.raises(InputError, match=r"may be your data.*gates\.rescued-"):
        write_gates(path, b'<gate x="3"/>')
    assert path.read_bytes() == corrected
    assert b'x="3"' in next(tmp_path.glob("gates.rescued-*.wsp")).read_bytes()


def test_files_differ_on_a_drive_that_numbers_them_all_0(tmp_path, monkeypatch):
    for name in ("out.csv", "labels.csv"):
        (tmp_path / name).touch()
    real = Path.stat
    monkeypatch.setattr(
        Path, "stat", lambda path, **how: os.stat_result((real(path, **how)[0], 0, *real(path, **how)[2:]))
    )
    check_outputs([tmp_path / "out.csv"], [tmp_path / "labels.csv"])
    with pytest.raises(InputError, match="is also an input"):
        check_outputs([tmp_path / "OUT.csv"], [tmp_path / "out.csv"])


@pytest.mark.parametrize(("method", "cause"), [("open", "open in Excel"), ("touch", "cannot be written in")])
def test_a_locked_file_or_a_closed_folder_is_found_at_once(tmp_path, monkeypatch, method, cause):
    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    (tmp_path / "out.csv").touch()
    monkeypatch.setattr(Path, method, refuse)
    with pytest.raises(InputError, match=cause):
        check_outputs([tmp_path / "out.csv"], [])


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "out.csv").touch(0o444)
    with pytest.raises(InputError, match="read-only"):
        check_outputs([tmp_path / "out.csv"], [])


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "out.csv")
    with pytest.raises(InputError, match="pipe or device"):
        check_outputs([tmp_path / "out.csv"], [])


@pytest.mark.parametrize(("name", "start"), [("NK", b"sam"), ("γδ", b"\xef\xbb\xbf")])
def test_csv_has_the_mark_that_excel_needs_only_if_it_does(tmp_path, name, start):
    path = tmp_path / "out.csv"
    write_csv(path, f"sample,population\na,{name}\n")
    assert path.read_bytes()[:3] == start
    assert pd.read_csv(path).to_dict("list") == {"sample": ["a"], "population": [name]}
    if shutil.which("Rscript"):
        script = ["Rscript", "-e", 'rows <- read.csv("out.csv"); cat(rows$sample, rows$population)']
        read = subprocess.run(script, cwd=tmp_path, env=os.environ | {"LC_ALL": "C.UTF-8"}, capture_output=True)
        assert read.stdout.decode() == f"a {name}"


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_safe_under_any_of_its_names(tmp_path, link):
    (tmp_path / "labels.csv").write_text("population")
    getattr(tmp_path / "out.csv", link)(tmp_path / "labels.csv")
    with pytest.raises(InputError, match="is also an input"):
        check_outputs([tmp_path / "out.csv"], [tmp_path / "labels.csv"])


def test_two_outputs_cannot_share_a_name_and_a_broken_input_is_no_obstacle(tmp_path):
    (tmp_path / "loop.fcs").symlink_to(tmp_path / "loop.fcs")
    with pytest.raises(InputError, match="is also another output"):
        check_outputs([tmp_path / "out.csv", None, tmp_path / "out.csv"], [tmp_path / "loop.fcs"])


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as handle:
        handle.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]
