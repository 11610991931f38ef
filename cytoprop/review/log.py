"""The log beside the workspace: who changed what and when. Rows are only ever added."""

import codecs
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path

from cytoprop.errors import OutputError
from cytoprop.output.tables import csv_text


@dataclass(frozen=True)
class Row:
    """The figures are fractions of the gate's parent."""

    sample: str = ""
    gate: str = ""
    state_before: str = ""
    state_after: str = ""
    of_parent_before: float | None = None
    of_parent_after: float | None = None

    def reversed(self) -> "Row":
        return Row(
            self.sample, self.gate, self.state_after, self.state_before, self.of_parent_after, self.of_parent_before
        )


_HEADER = ["time", "user", "change", *(field.name for field in fields(Row))]


@dataclass(frozen=True)
class Log:
    path: Path
    user: str

    @contextmanager
    def recording(self, change: str, rows: Sequence[Row]) -> Iterator[None]:
        """Opened before the change is saved, so that none is made that cannot be logged, and written after."""
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        cells = ([now, self.user, change, *vars(row).values()] for row in rows or [Row()])
        header, lines = csv_text(_HEADER, []).encode(), csv_text(_HEADER, cells).encode(errors="replace")
        try:
            with self.path.open("a+b") as handle:
                handle.seek(0)
                first = handle.readline(1000)
                if first and not first.removeprefix(codecs.BOM_UTF8).startswith(header.strip()):
                    raise OutputError(f"{self.path}: is not a log as cytoprop writes it. Move that file away.")
                yield
                # Excel needs the mark to read whatever names come later.
                handle.write(lines.removeprefix(header) if first else codecs.BOM_UTF8 + lines)
                handle.flush()
                os.fsync(handle.fileno())
        except OSError as error:
            raise OutputError(
                f"{self.path}: cannot be written ({error.strerror}). Close it if it is open in Excel."
            ) from error
