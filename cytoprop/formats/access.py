"""Opening input files, with errors that name them."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cytoprop.errors import InputError


def unreadable(path: Path, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path}: does not exist. Check the path.")
    return InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.")


@contextmanager
def opened(path: Path, buffer_bytes: int = -1) -> Iterator[BinaryIO]:
    """Inputs are read more than once, and a pipe that nobody writes to would stall a whole batch."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path}: is a folder, pipe or device. Give an ordinary file.")
        with path.open("rb", buffer_bytes) as handle:
            yield handle
    except OSError as error:
        raise unreadable(path, error) from error


def read_bytes(path: Path, limit: int) -> bytes:
    with opened(path) as handle:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: is over the limit of {limit >> 20:,} MiB for its kind. Export a part of it.")
        return handle.read()
