"""Writing files without ever leaving a partial one, replacing the user's data or losing a result."""

import codecs
import hashlib
import os
import shutil
import stat
import tempfile
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cytoprop.errors import OutputError, failure_reason
from cytoprop.output_kinds import Kind, checksum_path, sealed

Output = Path | None | tuple[Path | None, Kind]

# Windows refuses to replace a file while a virus scanner or another task reads it.
_SECONDS_BEFORE_RETRIES = (0.05, 0.2, 0.5)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A handle whose content replaces `path`, with its permissions, only once it is whole and on disk."""
    destination = Path(os.path.realpath(path))
    partial = _partial_in(destination.parent)
    try:
        try:
            with partial.open("xb") as handle:
                with suppress(OSError):  # There may be no earlier file, and some drives have no permissions.
                    shutil.copystat(destination, partial)
                    if hasattr(os, "chown"):
                        os.chown(partial, -1, destination.stat().st_gid)
                yield handle
                handle.flush()
                os.fsync(handle.fileno())
            _rename(partial, destination)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def label_writer(path: Path) -> Iterator[BinaryIO]:
    """An `atomic_writer` that leaves a checksum, by which labels that the user has corrected are known later."""
    with atomic_writer(path) as handle:
        yield handle
        # Or a run that is killed in between would leave its own labels looking corrected.
        checksum_path(path).unlink(missing_ok=True)
    if digest := file_digest(path):
        write_text(checksum_path(path), digest)


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as handle:
        handle.write(text.encode())


def write_output(path: Path, content: bytes) -> None:
    """For the fruit of a whole run. If it cannot be written, it is kept elsewhere and the error says where."""
    try:
        with atomic_writer(path) as handle:
            handle.write(content)
    except OutputError as fault:
        raise OutputError(f"{fault} {rescue(path, content)}") from fault


def write_csv(path: Path, text: str) -> None:
    write_output(path, csv_start(text) + text.encode())


def write_gates(path: Path, xml: bytes) -> None:
    """Checked again, since the user may have corrected the earlier gates while the run went on."""
    try:
        _check_file(path, Kind.GATES)
    except OutputError as fault:
        raise OutputError(f"{fault} {rescue(path, sealed(xml))}") from fault
    write_output(path, sealed(xml))


def csv_start(text: str) -> bytes:
    """The bytes that open a CSV file with this text in it.

    Excel reads UTF-8 only after a byte-order mark, which plainer readers take for part of the first heading. So the
    mark goes only where Excel would garble something.
    """
    return b"" if text.isascii() else codecs.BOM_UTF8


def rescue(path: Path, content: bytes) -> str:
    """Save what was meant for `path` under a new name, for the owner's eyes only, and say where."""
    for folder in (path.parent, Path(), None):
        with suppress(OSError):
            descriptor, name = tempfile.mkstemp(path.suffix, f"{path.stem[:50]}.rescued-", folder)
            try:
                with os.fdopen(descriptor, "wb") as handle:
                    handle.write(content)
            except OSError:
                Path(name).unlink()
                raise
            return f"Its new content is in {name}"
    return "No other place could take it either."


def write_each(*writers: Callable[[], object]) -> None:
    """Call them all, so that one output's failure does not cost the others, and then raise the failures."""
    faults: list[Exception] = []
    for write in writers:
        try:
            write()
        except Exception as fault:
            faults.append(fault)
    # A reader such as `head` that has had enough is no news beside a real failure.
    if told := [fault for fault in faults if not isinstance(fault, BrokenPipeError)]:
        raise told[0] if len(told) == 1 else OutputError("\n".join(map(failure_reason, told)))
    if faults:
        raise faults[0]


def remove_earlier(path: Path, kind: Kind) -> None:
    """Remove an earlier output that no longer holds. The user's own file of that name stays."""
    with suppress(OSError):
        if path.is_file() and kind.describes(path):
            path.unlink()
            checksum_path(path).unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Output], inputs: Iterable[Path], folders: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace anything but their own kind.

    A bare path is of `Kind.RESULTS`. `folders` are those that the command makes if need be.
    """
    taken = {_identity(path): "an input" for path in inputs}
    places, unmade = set(), set()
    for folder in filter(None, folders):
        real = Path(os.path.realpath(folder))
        place = next(each for each in (real, *real.parents) if os.path.lexists(each))
        if not place.is_dir():
            raise OutputError(f"{folder}: cannot be made a folder, since {place.name} is a file. Choose another name.")
        unmade |= {real} - {place}
        taken |= {_identity(each): "another output" for each in unmade}
        _check_folder(folder, place)
        places.add(real)
    for output in outputs:
        path, kind = output if isinstance(output, tuple) else (output, Kind.RESULTS)
        if path is None:
            continue
        if (identity := _identity(path)) in taken:
            raise OutputError(f"{path}: is also {taken[identity]} of this command. Choose another name.")
        taken[identity] = "another output"
        _check_file(path, kind)
        if (place := Path(os.path.realpath(path)).parent) not in places:
            if not place.is_dir():
                raise OutputError(f"{path}: its folder does not exist. Create it first.")
            _check_folder(path, place)
            places.add(place)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{path}: cannot be made a folder ({error.strerror}). Choose another place.") from error


def file_digest(path: Path) -> str | None:
    """SHA-256, or None if it is not a file that can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as handle:
            return hashlib.file_digest(handle, "sha256").hexdigest()
    except OSError:
        return None


def same_file(first: Path, second: Path) -> bool:
    return _identity(first) == _identity(second)


def folded(name: str) -> str:
    """The same for names that Windows or macOS takes for one."""
    return unicodedata.normalize("NFD", name).casefold()


def _identity(path: Path) -> tuple[int, int] | str:
    """The same for every name of one file. Network drives may number every file 0."""
    with suppress(OSError):
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return folded(os.path.realpath(path))


def _check_file(path: Path, kind: Kind) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise OutputError(f"{path}: is {what}. Give the name of a file.")
        if kind is Kind.STORED_RESULT:  # The folder guards these itself, and other tasks may be replacing them.
            return
        if status.st_size and not kind.describes(path):
            raise OutputError(
                f"{path}: would be replaced, but is not {kind.value} as cytoprop wrote "
                f"{'it' if kind.value.startswith('a ') else 'them'}, and may be your data. "
                "Choose another name, or move that file away."
            )
        if not status.st_mode & 0o222:
            raise OutputError(f"{path}: is read-only. Choose another name, or allow writing to it.")
        path.open("r+b").close()
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise _unwritable(path, error) from error


def _check_folder(output: Path, folder: Path) -> None:
    """By trying, since permissions tell nothing of quotas, read-only drives or Windows."""
    probe = _partial_in(folder)
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise OutputError(
            f"{output}: cannot be written in {folder} ({error.strerror}). Choose another place."
        ) from error


def _partial_in(folder: Path) -> Path:
    # Unique across hosts, since array tasks share folders without locks.
    return folder / f".{uuid.uuid4().hex}.partial"


def _rename(partial: Path, destination: Path) -> None:
    for seconds in _SECONDS_BEFORE_RETRIES:
        with suppress(PermissionError):
            partial.replace(destination)
            return
        time.sleep(seconds)
    partial.replace(destination)


def _unwritable(path: Path, error: OSError) -> OutputError:
    remedy = "Check the folder and its free space."
    if isinstance(error, PermissionError):
        remedy = "Close it if it is open in Excel or another program, or check its permissions."
    return OutputError(f"{path}: cannot be written ({error.strerror}). {remedy}")
