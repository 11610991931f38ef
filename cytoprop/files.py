"""Writing files without ever leaving a partial one or replacing an input."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cytoprop.errors import InputError


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A handle whose content replaces `path` only once it is whole and on disk."""
    destination = Path(os.path.realpath(path))
    # Unique across hosts, since array tasks share folders without locks.
    partial = destination.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        try:
            with partial.open("xb") as handle:
                yield handle
                handle.flush()
                os.fsync(handle.fileno())
            partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Check the folder and its free space."
        ) from error


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as handle:
        handle.write(text.encode())


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input or each other."""
    taken = {_identity(path): "an input" for path in inputs}
    for path in filter(None, outputs):
        destination, identity = Path(os.path.realpath(path)), _identity(path)
        if identity in taken:
            raise InputError(f"{path}: is also {taken[identity]} of this command. Choose another name.")
        if destination.is_dir():
            raise InputError(f"{path}: is a folder. Give the name of a file.")
        if not destination.parent.is_dir():
            raise InputError(f"{path}: its folder does not exist. Create it first.")
        taken[identity] = "another output"


def file_digest(path: Path) -> str | None:
    """SHA-256, or None if it is not a file that can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as handle:
            return hashlib.file_digest(handle, "sha256").hexdigest()
    except OSError:
        return None


def _identity(path: Path) -> tuple[int, int] | str:
    """The same for every name of one file, even where the file system ignores letter case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
