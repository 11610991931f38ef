"""Real processes, really killed."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc, signals and resource limits")

TARGETS = 8
# Each target is held back, so that a signal arrives in mid-run however fast the machine is.
SLOW_COMMAND = """
import multiprocessing, time
from cytoprop.cli.app import main
from cytoprop.workflows.target import Estimator
multiprocessing.set_start_method("fork")
estimate = Estimator.estimate
Estimator.estimate = lambda *arguments: time.sleep(0.25) or estimate(*arguments)
main()
"""


def finished_files():
    return sorted(Path("results").glob("*.json"))


def wait_until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def living(group):
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, process_group = stat.read_text().rpartition(")")[2].split()[:3]
            members += [int(stat.parent.name)] * (int(process_group) == group and state != "Z")
    return members


@pytest.fixture
def command(study):
    for number in range(TARGETS):
        study.copy("abc"[number % 3], f"tubes/{number}.fcs")
    return ["estimate", *study.gated, "tubes", "--out-dir", "results"]


@pytest.fixture
def running(command):
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_COMMAND, *command, "--jobs", "2"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run that was started in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(finished_files)
            yield process
        finally:
            for member in living(process.pid):
                os.kill(member, signal.SIGKILL)


def assert_completes(cytoprop, command):
    assert cytoprop(*command).status == 0
    merged = cytoprop("merge", "results")
    assert merged.status == 0
    assert merged.column("proportion") == cytoprop(*command[:-2]).column("proportion")
    assert len(merged.rows) == 3 * TARGETS


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, 143), (os.kill, signal.SIGKILL, -9)],
)
def test_the_same_command_completes_a_killed_run(cytoprop, command, running, send, number, status):
    send(running.pid, number)
    assert "Traceback" not in running.communicate(timeout=120)[1]
    assert running.returncode == status
    wait_until(lambda: not living(running.pid))
    kept = {path: path.read_bytes() for path in finished_files()}
    assert 0 < len(kept) < TARGETS
    assert cytoprop("merge", "results").err.count("missing") == TARGETS - len(kept)
    assert_completes(cytoprop, command)
    assert all(path.read_bytes() == content for path, content in kept.items())


def test_a_killed_worker_costs_only_its_target(cytoprop, command, running):
    os.kill(max(set(living(running.pid)) - {running.pid}), signal.SIGKILL)
    messages = running.communicate(timeout=120)[1]
    assert running.returncode == 1
    assert "worker process died" in messages
    assert f"{TARGETS - 1} ok, 0 to check, 1 failed" in messages
    assert_completes(cytoprop, command)


def test_a_full_disk_leaves_whole_files_only(cytoprop, command):
    import resource

    cytoprop(*command, "--shard", "1/2")
    kept = {path: path.read_bytes() for path in Path("results").rglob("*.*") if path.is_file()}
    finished = subprocess.run(
        [sys.executable, "-B", "-m", "cytoprop", *command],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert finished.returncode == 1
    assert "cannot be written" in finished.stderr
    assert {path: path.read_bytes() for path in Path("results").rglob("*.*") if path.is_file()} == kept
    assert_completes(cytoprop, command)


def test_tasks_share_a_folder_at_the_same_time(cytoprop, command):
    shards = ("1/2", "2/2", "1/1")
    tasks = [subprocess.Popen([sys.executable, "-m", "cytoprop", *command, "--shard", shard]) for shard in shards]
    assert [task.wait() for task in tasks] == [0, 0, 0]
    assert len(finished_files()) == TARGETS
    assert cytoprop("merge", "results").status == 0


def in_shell(command, redirection, **streams):
    script = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "cytoprop", *command]
    return subprocess.run(script, text=True, **({"stderr": subprocess.PIPE} | streams))


@pytest.fixture
def unread_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("redirection", ["2>&- >&-", ""])
def test_results_are_written_though_nobody_reads_the_messages(study, unread_pipe, redirection):
    command = ["estimate", *study.gated, "a.fcs", "-o", "out.csv"]
    assert in_shell(command, redirection, stderr=unread_pipe).returncode == 0
    assert Path("out.csv").read_text().count(",ok,") == 3


def test_a_closed_standard_output_is_an_error_before_any_work(study):
    finished = in_shell(["estimate", *study.gated, "a.fcs"], ">&-")
    assert (finished.returncode, finished.stderr.splitlines()) == (
        1,
        ["Error: Standard output is closed. Name a file for the results with -o."],
    )


def test_a_reader_that_leaves_costs_no_other_output(study, unread_pipe):
    finished = in_shell(["estimate", *study.gated, "a.fcs", "--report", "report.html", "-q"], "", stdout=unread_pipe)
    assert (finished.returncode, finished.stderr) == (1, "")
    assert Path("report.html").exists()


def test_output_sent_to_a_file_is_fit_for_excel(study):
    study.write("source", study.counts["source"], populations=("B", "NK", "γδ"))
    in_shell(["estimate", *study.gated, "a.fcs"], "> out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfsample,")
