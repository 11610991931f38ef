"""The sbatch script. With CYTOPROP_TEST_SLURM=1, also on a private one-node Slurm (packages slurm-wlm and munge)."""

import getpass
import ipaddress
import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=test Nodes={host} Default=YES State=UP
"""


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@pytest.fixture
def slurm(monkeypatch):
    if os.environ.get("CYTOPROP_TEST_SLURM") != "1":
        pytest.skip("starts a private Slurm: set CYTOPROP_TEST_SLURM=1")
    host = socket.gethostname().partition(".")[0]
    # Slurm listens on the address of the host's name.
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        pytest.skip("the host's name must resolve to a loopback address")
    with ExitStack() as stack:
        # Not tmp_path, which can be too long for a socket's name.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "spool").mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        facts = {"host": host, "user": getpass.getuser(), "folder": folder, "ports": free_ports()}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(**facts))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: run("sinfo", "--noheader", "--format=%t").stdout.strip() == "idle")
        stack.callback(run, "scancel", "--partition=test")
        yield


def test_the_script_takes_its_tasks_share(recipes, study_options, monkeypatch):
    gated, sheet = study_options[:4], study_options[4:]
    assert run("cytoprop", "fit", *gated, "-o", "panel.cytoprop").returncode == 0
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "2")
    options = ("--model", "panel.cytoprop", *sheet, "--out-dir", "results")
    assert run("bash", recipes / "estimate.sbatch", *options).returncode == 0
    assert [path.name for path in Path("results").glob("*.json")] == ["control_2.json"]


def test_an_array_with_tasks_submitted_again(slurm, recipes, study_options, check_counts, monkeypatch):
    def submit(*arguments):
        return run("sbatch", "--wait", *arguments).returncode

    monkeypatch.setenv("SHARDS", "4")
    script = (recipes / "estimate.sbatch", *study_options, "--out-dir", "results")
    assert submit("--array=0-3", *script) == 0
    whole = run("cytoprop", "merge", "results", "--wide", "count")
    check_counts(whole.stdout)

    for lost in ("control_1", "control_3", "stimulated_1", "stimulated_2"):
        Path(f"results/{lost}.json").unlink()
    assert run("cytoprop", "merge", "results").stderr.count("missing") == 4
    assert submit("--array=0,1,3", *script) == 0
    assert run("cytoprop", "merge", "results", "--wide", "count").stdout == whole.stdout


def test_plain_auto_covers_every_target_or_asks_for_the_size(slurm, recipes, study_options, check_counts):
    Path("auto.sh").write_text('#!/bin/sh\nexec cytoprop estimate --shard auto --out-dir results "$@"\n')
    assert run("sbatch", "--wait", "--array=1,2,7", "--output=gaps.log", "auto.sh", *study_options).returncode == 2
    assert "auto/N" in Path("gaps.log").read_text()
    assert run("sbatch", "--wait", "--array=2-6:2", "auto.sh", *study_options).returncode == 0
    check_counts(run("cytoprop", "merge", "results", "--wide", "count").stdout)
