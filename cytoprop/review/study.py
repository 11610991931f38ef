"""A study under review: people's changes one at a time, and between them the placing of the other samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Condition, Lock, Thread
from typing import Any

from cytoprop.errors import InputError, failure_reason
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.shapes import GatePath
from cytoprop.review import requests, signing, structure
from cytoprop.review.board import Board, Deed, Entry
from cytoprop.review.edit import Edit
from cytoprop.review.fitting import Fitted, fit_files, is_target
from cytoprop.review.log import Log, Row
from cytoprop.review.opening import Start, read_again
from cytoprop.review.placing import place
from cytoprop.review.recount import Recounter
from cytoprop.review.workspace import ChangedOutsideError, Workspace
from cytoprop.store.results import Run
from cytoprop.workflows.assay import with_derived

_WATCH_SECONDS = 1.0
_EDITS: dict[type, Callable[[Edit, Any], str]] = {
    requests.Move: signing.move,
    requests.Accept: signing.accept,
    requests.Reopen: signing.reopen,
    requests.Pin: signing.pin,
    requests.Exclude: signing.exclude,
    requests.Draw: structure.draw,
    requests.Combine: structure.combine,
    requests.Copy: structure.copy,
    requests.Rename: structure.rename,
    requests.Delete: structure.delete,
}


@dataclass(frozen=True)
class Step:
    """What takes a change back: the samples that it touched as they were, and the gates that the study had."""

    deed: Deed
    entries: Mapping[int, Entry]
    paths: Sequence[GatePath]
    rows: Sequence[Row]


class Study:
    """`board` may be read at any time. Only the holder of `_turn` replaces it."""

    board: Board

    def __init__(self, start: Start, workspace: Workspace, log: Log) -> None:
        self.workspace, self.log, self.recounter = workspace, log, Recounter()
        self._turn, self._queue = Condition(), Lock()
        self._watched: Sequence[str] = ()
        self._stopped = False
        self._take(start, Deed("", ""), None)
        self._save(self.board, "Opened", [])

    @contextmanager
    def running(self) -> Iterator[None]:
        worker = Thread(target=self._work, daemon=True)
        worker.start()
        try:
            yield
        finally:
            self.stop()
            worker.join()

    def stop(self) -> None:
        with self._turn:
            self._stopped = True
            self._turn.notify_all()

    def watch(self, samples: Sequence[str]) -> None:
        """These are on screen, and are placed first."""
        self._watched = samples

    def finished(self) -> Board:
        """Waits until every sample is placed, and that is saved."""
        with self._turn:
            self._turn.wait_for(lambda: self._stopped or not (self.board.pending or self._unsaved))
            self.check_running()
            return self.board

    def check_running(self) -> None:
        if self._stopped:
            raise InputError("cytoprop review has stopped.")

    def change(self, action: requests.Action, tab: str, seen: int) -> None:
        """It is saved and logged when this returns, and not made at all if this raises."""
        with self._queue, self._turn:
            if any(revision > seen and other != tab for other, revision in self._last_by_tab.items()):
                raise InputError(f"That was not done, since the study has changed meanwhile: {self.board.last.label}.")
            try:
                self.workspace.check()
                if isinstance(action, requests.Undo | requests.Redo):
                    self._travel(isinstance(action, requests.Undo), tab)
                else:
                    self._edit(action, tab)
            except ChangedOutsideError as fault:
                self._read_again(str(fault))
                raise InputError(f"That was not done: {fault}") from fault
            finally:
                self._turn.notify_all()

    def _edit(self, action: requests.Action, tab: str) -> None:
        edit = Edit(self.board, self.recounter)
        deed = Deed(_EDITS[type(action)](edit, action), tab)
        if edit.entries:
            lasting = not isinstance(action, requests.Rename | requests.Delete)
            edit.check_teachers(self.board.fitted.tree.places if lasting else ())
            self._done.append(self._commit(edit.entries, deed, edit.rows))
            self._undone.clear()
            self._announce(deed)

    def _travel(self, back: bool, tab: str) -> None:
        steps, others = (self._done, self._undone) if back else (self._undone, self._done)
        if not steps:
            raise InputError(f"There is nothing to {'undo' if back else 'redo'}.")
        step, entries = steps[-1], self.board.entries
        # The other samples have been given the new gates since.
        gone = self.board.fitted.tree.places.keys() - step.paths
        cleared = {at: structure.rebuilt(entry, gone) for at, entry in enumerate(entries)} if gone else {}
        deed = Deed(f"{'Undid' if back else 'Redid'}: {step.deed.label}", tab)
        others.append(replace(self._commit(cleared | dict(step.entries), deed, step.rows), deed=step.deed))
        steps.pop()
        self._announce(deed)

    def _commit(self, entries: Mapping[int, Entry], deed: Deed, rows: Sequence[Row]) -> Step:
        board, former = self.board, self.board.entries
        teaches = any(_lesson(entry.file) != _lesson(former[at].file) for at, entry in entries.items())
        stale = (
            range(len(former)) if teaches else {*entries, *(n for at in entries for n in board.fitted.followers(at))}
        )
        new = {at: replace(entries.get(at, former[at]), result=None) for at in stale}
        if teaches:
            values = [{path: figure.value for path, figure in entry.figures.items()} for entry in former]
            new = {at: replace(entry, before=values[at]) for at, entry in new.items()}
        changed = board.with_entries(new)
        # Gates that nothing can be learnt from are refused here, before they are saved.
        changed = replace(changed, fitted=self._fit(changed) if teaches else board.fitted, fault="")
        self._save(changed, deed.label, rows)
        self.board, self._outdated, self._unsaved = changed, not teaches, True
        return Step(deed, {at: former[at] for at in entries}, [*board.fitted.tree.places], [*map(Row.reversed, rows)])

    def _announce(self, deed: Deed) -> None:
        undo, redo = (steps[-1].deed if steps else None for steps in (self._done, self._undone))
        board = self.board
        self.board = replace(board, tick=board.tick + 1, revision=board.revision + 1, last=deed, undo=undo, redo=redo)
        self._last_by_tab[deed.tab] = self.board.revision

    def _fit(self, board: Board) -> Fitted:
        return fit_files(self.start.setup, board.files, self.start.targets, self.start.first)

    def _save(self, board: Board, label: str, rows: Sequence[Row]) -> None:
        with self.log.recording(label, rows):
            self.workspace.save(board.files, self.start.setup.to_keep())

    def _take(self, start: Start, deed: Deed, former: Board | None) -> None:
        """Begin with these files, and with nothing to undo."""
        fitted, tick = fit_files(start.setup, start.files, start.targets, start.first), former.tick + 1 if former else 0
        entries = tuple(Entry(file, tick=tick, version=tick) for file in start.files)
        start = replace(start, warnings=[*start.warnings, *filter(None, [self.workspace.keep_foreign()])])
        self.start, self._outdated, self._unsaved = start, False, True
        self.command = start.setup.command(
            [start.targets[at] for at, file in enumerate(start.files) if is_target(file)]
        )
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._last_by_tab: dict[str, int] = {}
        self.board = Board(entries, fitted, tick, former.revision if former else 0)
        if former:
            self._announce(deed)

    def _read_again(self, why: str) -> None:
        with self.workspace.reading():
            self._take(read_again(self.start), Deed(why, ""), self.board)
        self._save(self.board, why, [])

    def _work(self) -> None:
        while True:
            with self._queue:  # A person's change goes first.
                pass
            with self._turn:
                busy = self._turn.wait_for(lambda: self._stopped or self.board.pending or self._unsaved, _WATCH_SECONDS)
                if not (busy or self.workspace.touched()):
                    continue
                if self._stopped or not self.board.pending:
                    self._finish()
                    self._turn.notify_all()
                    if self._stopped:
                        return
                    continue
                board, outdated, setup = self.board, self._outdated, self.start.setup
            if outdated:
                self._refit(board)
                continue
            at = self._most_urgent(board)
            entry = place(setup, board.fitted, at, board.entries[at])
            with self._turn:
                if self.board.entries[at : at + 1] == board.entries[at : at + 1] and self.board.fitted is board.fitted:
                    self.board = self.board.with_entries({at: entry})

    def _most_urgent(self, board: Board) -> int:
        files, watched = board.files, set(self._watched)
        return min(board.pending, key=lambda at: (files[at].name not in watched, not files[at].record.source))

    def _refit(self, board: Board) -> None:
        """The model lists what is accepted, though it learns nothing from that."""
        fitted, fault = board.fitted, ""
        try:
            fitted = self._fit(board)
        except Exception as error:
            fault = failure_reason(error)
        with self._turn:
            if self.board.revision == board.revision:
                self.board, self._outdated = replace(self.board, fitted=fitted, fault=fault), False

    def _finish(self) -> None:
        """Derive what needs all the samples, and save the proposals, so that FlowJo shows what the page does."""
        self._unsaved = False
        try:
            try:
                self.workspace.check()
                self.workspace.save(self.board.files, self.start.setup.to_keep())
            except ChangedOutsideError as fault:
                return self._read_again(str(fault))
            run = None if self.board.pending else results_of(self.board)
            derived = {result.sample: result for result in run.results} if run else {}
            board = self.board.with_entries(dict(enumerate(self.board.entries)) if _derives(self.board) else {})
            self.board = replace(board, derived=derived, fault="", warnings=run.warnings if run else ())
        except Exception as fault:
            self.board = replace(self.board, tick=self.board.tick + 1, fault=failure_reason(fault))


def results_of(board: Board) -> Run | None:
    """As `estimate` gives them, once every sample is placed."""
    if not board.fitted.analysis:
        return None
    results = tuple(entry.result for entry in board.entries if entry.result and is_target(entry.file))
    return with_derived(replace(board.fitted.analysis.run, results=results), board.fitted.assay)


def _derives(board: Board) -> bool:
    assay = board.fitted.assay
    return bool(assay.background or assay.absolute or assay.combine)


def _lesson(file: GatedFile) -> object:
    """All of a sample that bears on the gates of the others."""
    record = file.record
    return record.pinned, file.teaches and (
        file.teaches,
        record.taught,
        record.source,
        bool(record.excluded),
        file.as_given.matrix,
    )
