"""The work between people's changes: placing the other samples, and saving what is proposed for them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Thread

from cytoprop.errors import failure_reason
from cytoprop.review.board import Board
from cytoprop.review.placing import place
from cytoprop.review.study import Study
from cytoprop.review.workspace import ChangedOutsideError

_WATCH_SECONDS = 1.0  # between looks at the workspace, for a save by another program
_PAUSE_SECONDS = 0.06  # for the page to ask again, before samples off the screen go on and would slow the answer


@contextmanager
def working(study: Study) -> Iterator[None]:
    thread = Thread(target=_work, args=[study], daemon=True)
    thread.start()
    try:
        yield
    finally:
        study.stop()
        thread.join()
    with study.turn:
        _finish(study)


def _work(study: Study) -> None:
    while not study.stopped:
        with study.spare_turn():
            busy = study.turn.wait_for(lambda: study.stopped or not study.board.finished, _WATCH_SECONDS)
            board = study.board
            if not board.pending and (busy or study.workspace.touched()):
                _finish(study)
        if board.pending:
            (_fit_again if board.outdated else _place_next)(study, board)


def _fit_again(study: Study, board: Board) -> None:
    fitted, fault = board.fitted, ""
    try:
        fitted = study.fit(board)
    except Exception as error:
        fault = failure_reason(error)
    with study.spare_turn():
        if study.board.revision == board.revision:
            study.board = replace(study.board, fitted=fitted, fault=fault, outdated=False)


def _place_next(study: Study, board: Board) -> None:
    files, watched = board.files, study.watched
    at = min(board.pending, key=lambda at: (files[at].name not in watched, not files[at].record.source))
    if files[at].name not in watched and (pause := study.attended + _PAUSE_SECONDS - time.monotonic()) > 0:
        with study.turn:
            study.turn.wait_for(lambda: study.board is not board, pause)
        return
    entry = place(study.start.setup, board.fitted, at, board.entries[at])
    with study.spare_turn():
        if study.board.revision == board.revision:
            study.board = study.board.with_entries({at: entry})
        if files[at].name in watched:
            study.attended = time.monotonic()


def _finish(study: Study) -> None:
    """Save the proposals, so that FlowJo shows what the page does, and derive what needs all the samples."""
    board = study.board
    try:
        try:
            if not study.stopped and study.workspace.prepare(board.files):
                return
            study.workspace.save(board.files)
        except ChangedOutsideError as fault:
            study.read_again(str(fault))
            return
        run, assay = None if board.pending else board.results(), board.fitted.assay
        derives = assay.background or assay.absolute or assay.combine
        study.board = replace(
            board.with_entries(dict(enumerate(board.entries)) if derives else {}),
            derived={result.sample: result for result in run.results} if run else {},
            warnings=run.warnings if run else (),
            fault="",
            finished=True,
        )
    except Exception as fault:
        study.board = replace(study.board, tick=study.board.tick + 1, fault=failure_reason(fault), finished=True)
