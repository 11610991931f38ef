"""`cytoprop review`."""

import os
import sys
import webbrowser
from dataclasses import fields
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from cytoprop.cli.messages import Narrator
from cytoprop.cli.options import (
    Absolute,
    Background,
    Combine,
    Controls,
    ControlTail,
    GivenOptions,
    Jobs,
    Labels,
    ModelFile,
    Quiet,
    ShareGates,
    Sheet,
    Sources,
    Targets,
)
from cytoprop.files import check_suffix
from cytoprop.runtime import cpus_given
from cytoprop.settings import Assay


def review(
    workspace: Annotated[
        Path, Argument(metavar="STUDY.wsp", readable=False, help="Where the work is kept. It is made if need be.")
    ],
    paths: Targets = None,
    *,
    source: Sources = None,
    labels: Labels = None,
    model: ModelFile = None,
    sheet: Sheet = None,
    share_gates: ShareGates = None,
    controls: Controls = None,
    control_tail: ControlTail = None,
    background: Background = None,
    combine: Combine = None,
    absolute: Absolute = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="Port on 127.0.0.1.", show_default="0: any free one")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Your name in the log.", show_default="your login")
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
    options: GivenOptions,
) -> None:
    """Draw, correct and sign off gates in the browser."""
    typed = locals()
    given = {**options, **{each.name: typed[each.name] for each in fields(Assay)}, "sheet": sheet and str(sheet)}
    check_suffix("The workspace, which comes first,", workspace, ".wsp")

    import psutil

    from cytoprop.review.log import Log
    from cytoprop.review.opening import begin
    from cytoprop.review.seeding import Seed
    from cytoprop.review.server import Server, listen
    from cytoprop.review.study import Study
    from cytoprop.review.worker import working
    from cytoprop.review.workspace import opened

    narrator, log = Narrator(quiet), Log(workspace.with_suffix(".log.csv"), reviewer or psutil.Process().username())
    with listen(port) as listener, opened(workspace) as record:
        seed = Seed(source or (), labels or (), model)
        start = begin(workspace, paths or (), seed, given, jobs or cpus_given(), narrator)
        study = Study(start, record, log)
        for warning in filter(None, [*study.start.warnings, start.notice]):
            narrator.warn(warning)
        server = Server(study, listener)

        def ready() -> None:
            print(server.address, flush=True)
            narrator.say(
                f"Open that address to review {len(start.files):,} samples. Ctrl-C ends; all is saved as you go."
            )
            if "SSH_CONNECTION" in os.environ:
                own = listener.getsockname()[1]
                narrator.say(f"First, on your own computer: ssh -N -L {own}:127.0.0.1:{own} THIS_MACHINE")
            # Without a desktop, Python would start a text browser in this terminal.
            desktop = sys.platform in ("win32", "darwin") or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
            if browser and desktop:
                Thread(target=webbrowser.open, args=[server.ticket_address], daemon=True).start()

        with working(study):
            server.serve_until_stopped(ready)
    if study.board.fault:
        narrator.warn(study.board.fault)
    if study.board.fitted.analysis:
        narrator.say(f"For the page's figures: {study.command}")
