"""A study under review: people's changes, one at a time, each saved and logged before it shows."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Condition, Lock
from typing import Any

from cytoprop.errors import InputError
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.shapes import GatePath
from cytoprop.review import requests, signing, structure
from cytoprop.review.board import Board, Deed, Entry
from cytoprop.review.edit import Edit
from cytoprop.review.fitting import Fitted, fit_files, is_target
from cytoprop.review.log import Log, Row
from cytoprop.review.opening import Start, read_again
from cytoprop.review.recount import Recounter
from cytoprop.review.workspace import ChangedOutsideError, Workspace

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
    """`board` may be read at any time. Only the holder of `turn` replaces it."""

    board: Board

    def __init__(self, start: Start, workspace: Workspace, log: Log) -> None:
        self.workspace, self.log, self.recounter = workspace, log, Recounter()
        self.turn = Condition()
        self.foreground = Lock()  # held for whatever a person is waiting for
        self.watched: Collection[str] = ()
        self.attended = 0.0  # when work was last done for the screen
        self.stopped = False
        self._begin(start, 0, 0)
        self._save(self.board, "Opened")

    def stop(self) -> None:
        with self.turn:
            self.stopped = True
            self.turn.notify_all()

    def watch(self, samples: Sequence[str]) -> None:
        """These are on screen, and are placed first."""
        self.watched = set(samples)

    @contextmanager
    def attending(self) -> Iterator[None]:
        """Work for the screen, which the other samples wait for."""
        with self.foreground:
            yield
            self.attended = time.monotonic()

    def finished(self) -> Board:
        """Waits until every sample is placed, and that is saved."""
        with self.turn:
            self.turn.wait_for(lambda: self.stopped or self.board.finished)
            self.check_running()
            return self.board

    def check_running(self) -> None:
        if self.stopped:
            raise InputError("cytoprop review has stopped.")

    @contextmanager
    def spare_turn(self) -> Iterator[None]:
        """The `turn`, once no one is waiting: threads that compute side by side slow each other."""
        with self.foreground:
            pass
        with self.turn:
            yield
            self.turn.notify_all()

    def change(self, action: requests.Action, tab: str, seen: int) -> None:
        """It is saved and logged when this returns, and not made at all if this raises."""
        with self.foreground, self.turn:
            if any(revision > seen and other != tab for other, revision in self._last_by_tab.items()):
                raise InputError(f"That was not done, since the study has changed meanwhile: {self.board.last.label}.")
            try:
                if isinstance(action, requests.Undo | requests.Redo):
                    self._travel(isinstance(action, requests.Undo), tab)
                else:
                    self._edit(action, tab)
            except ChangedOutsideError as fault:
                self.read_again(str(fault))
                raise InputError(f"That was not done: {fault}") from fault
            finally:
                self.turn.notify_all()

    def fit(self, board: Board, *, previews: bool = False) -> Fitted:
        return fit_files(self.start.setup, board.files, self.start.targets, self.start.first, previews=previews)

    def read_again(self, why: str) -> None:
        with self.workspace.reading():
            self._begin(read_again(self.start), self.board.tick + 1, self.board.revision)
        self._announce(Deed(why, ""))
        self._save(self.board, why)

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
        changed = replace(changed, fitted=self.fit(changed) if teaches else board.fitted, fault="")
        self._save(changed, deed.label, rows, entries)
        self.board = replace(changed, outdated=not teaches, finished=False)
        return Step(deed, {at: former[at] for at in entries}, [*board.fitted.tree.places], [*map(Row.reversed, rows)])

    def _announce(self, deed: Deed) -> None:
        undo, redo = (steps[-1].deed if steps else None for steps in (self._done, self._undone))
        board = self.board
        self.board = replace(board, tick=board.tick + 1, revision=board.revision + 1, last=deed, undo=undo, redo=redo)
        self._last_by_tab[deed.tab] = self.board.revision

    def _save(self, board: Board, label: str, rows: Sequence[Row] = (), only: Collection[int] | None = None) -> None:
        with self.log.recording(label, rows):
            self.workspace.save(board.files, only)

    def _begin(self, start: Start, tick: int, revision: int) -> None:
        """With these files, and with nothing to undo."""
        fitted = fit_files(start.setup, start.files, start.targets, start.first)
        self.start = replace(start, warnings=[*start.warnings, *filter(None, [self.workspace.keep_foreign()])])
        self.workspace.options = start.setup.to_keep()
        self.command = start.setup.command(
            [start.targets[at] for at, file in enumerate(start.files) if is_target(file)]
        )
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._last_by_tab: dict[str, int] = {}
        self.board = Board(tuple(Entry(file, tick=tick, version=tick) for file in start.files), fitted, tick, revision)


def _lesson(file: GatedFile) -> object:
    """All of a sample that bears on the gates of the others."""
    record = file.record
    taught = file.teaches, record.taught, record.source, bool(record.excluded), file.as_given.matrix
    return record.pinned, file.teaches and taught
