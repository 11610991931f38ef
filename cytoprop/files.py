"""Writing files without ever leaving a partial one, replacing the user's data or losing a result.

An output replaces a file only if that is, byte for byte, what cytoprop wrote. Any other file stays: if it looks like
results it is first copied to another name, and otherwise the output is refused. No guess can thus cost a byte.
"""

import codecs
import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
import unicodedata
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from cytoprop.errors import OutputError, UsageError, failure_reason

_HEAD_BYTES = 2**16
_SEAL = b"<!-- cytoprop sha256 %s -->\n"
_SEAL_BYTES = len(_SEAL % (b"0" * 64))
# A model, or a labelled FCS copy of releases up to 0.2.0. Nobody edits these in place.
_BINARY_OUTPUT = re.compile(
    rb"cytoprop model \d|FCS3\.1.{52}(.)\$BEGINDATA\1\d{15}\1.*\1CYTOPROP\1labelled copy", re.DOTALL
)
_LIKE_RESULTS = re.compile(
    rb"[^\n<{]*(\b(proportion|median|manual|gain|p_value|squared_error)\b|sample.*,status,)"
    rb"|(sample,file,reason|(\xef\xbb\xbf)?number,population\n0,NA)\n"
    rb'|\{\s+"schema": |\x89PNG|%PDF|(?s:.{0,2000})(<!DOCTYPE svg|name="generator" content="cytoprop )'
)
_OTHER_FORMATS = (".csv", ".json", ".xlsx", ".html", ".pdf", ".fcs", ".wsp", ".xml")
# Windows refuses to replace a file while a virus scanner or another task reads it.
_SECONDS_BEFORE_RETRIES = (0.05, 0.2, 0.5)


@contextmanager
def atomic_writer(path: Path, before_rename: Callable[[Path, Path], None] | None = None) -> Iterator[BinaryIO]:
    """A handle whose content replaces whatever is at `path`, with its permissions, once it is whole and on disk."""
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
            if before_rename:
                before_rename(partial, path)
            _rename(partial, destination)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


def output_writer(path: Path) -> AbstractContextManager[BinaryIO]:
    """An `atomic_writer` that spares the user's file, even one that was saved while the run went on."""
    return atomic_writer(path, _make_way)


def write_text(path: Path, text: str) -> None:
    with atomic_writer(path) as handle:
        handle.write(text.encode())


def write_output(path: Path, content: bytes) -> None:
    """For the fruit of a whole run. If it cannot be written, it is kept elsewhere and the error says where."""
    try:
        with output_writer(path) as handle:
            handle.write(content)
    except OutputError as fault:
        raise OutputError(f"{fault} {rescue(path, content)}") from fault


def write_csv(path: Path, text: str) -> None:
    write_output(path, csv_start(text) + text.encode())


def write_gates(path: Path, xml: bytes) -> None:
    """With a closing comment that holds its checksum, which no longer fits once any program has changed it."""
    write_output(path, _sealed(xml))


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


def remove_earlier(path: Path) -> None:
    """Remove an earlier output that no longer holds. The user's own file of that name stays."""
    with suppress(OSError):
        if path.is_file() and _is_unchanged(path):
            path.unlink()
            _checksum_path(path).unlink(missing_ok=True)


def keep_copy(path: Path, folder: Path | None = None) -> Path:
    """The copy is named by its content, so that the same file is never kept twice."""
    copy = (folder or path.parent) / f"{path.stem[:100]}.earlier-{(file_digest(path) or '')[:8]}{path.suffix}"
    with atomic_writer(copy) as handle, path.open("rb") as earlier:
        shutil.copymode(path, handle.name)
        shutil.copyfileobj(earlier, handle)
    return copy


def check_suffix(option: str, path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise UsageError(f"{option} must end in {' or '.join(filter(None, suffixes))}, not {path.name!r}.")


def check_folder_name(option: str, path: Path | None) -> None:
    if path and path.suffix.lower() in _OTHER_FORMATS and not path.is_dir():
        raise UsageError(f"{option} is a folder, for a file per sample. Name it {path.stem!r}, not {path.name!r}.")


def check_outputs(
    outputs: Iterable[Path | None],
    inputs: Iterable[Path],
    folders: Iterable[Path | None] = (),
    *,
    report: Path | None = None,
    model: Path | None = None,
    stored: Iterable[Path] = (),
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace the user's data.

    `folders` are those that the command makes if need be. `report` and `model` are outputs whose suffix is checked too.
    `stored` are the results in an --out-dir, which guards them itself.
    """
    check_suffix("--report", report, ".html", ".htm", "")
    if model and model.suffix.lower() in _OTHER_FORMATS:
        raise UsageError(f"A model is no {model.suffix} file. Name it {model.with_suffix('.cytoprop').name!r}.")
    taken = {_identity(path): "an input" for path in inputs}
    taken |= {_identity(path): "another output" for path in stored}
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
    for path in filter(None, [*outputs, report, model]):
        if (identity := _identity(path)) in taken:
            raise OutputError(f"{path}: is also {taken[identity]} of this command. Choose another name.")
        taken[identity] = "another output"
        _check_file(path)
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
        status = path.stat()
        times = status.st_mtime_ns, status.st_ctime_ns
        # A tube is asked about for each that shares its gates. A file's times tell nothing of the last seconds.
        digest = _digest if time.time_ns() - max(times) > 3e9 else _digest.__wrapped__
        return digest(path.absolute(), (status.st_ino, status.st_size, *times)) if path.is_file() else None
    except OSError:
        return None


@lru_cache(maxsize=1000)
def _digest(path: Path, _stamp: tuple[int, ...]) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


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


def _make_way(partial: Path, path: Path) -> None:
    recorded = None if _vouches_for_itself(partial) else file_digest(partial)
    earlier = file_digest(path) if recorded else None
    if path.is_file() and _needs_copy(path) and not (recorded and earlier == recorded):
        warnings.warn(f"{path} may hold your own work, so it is kept as {keep_copy(path).name}", stacklevel=1)
    if recorded:
        # Both, since a run that is killed now leaves the earlier file.
        with suppress(OutputError):
            write_text(_checksum_path(path), " ".join(filter(None, dict.fromkeys([recorded, earlier]))))


def _needs_copy(path: Path) -> bool:
    """Before the file is replaced. One that may not be replaced at all is refused."""
    if not path.stat().st_size or _is_unchanged(path):
        return False
    if _LIKE_RESULTS.match(_head(path)) or (path.suffix.lower() == ".xlsx" and _checksum_path(path).exists()):
        return True
    raise OutputError(
        f"{path}: would be replaced, but is not as cytoprop wrote it, and may be your data. "
        "Choose another name, or move that file away."
    )


def _is_unchanged(path: Path) -> bool:
    checksums = _checksum_path(path)
    with suppress(OSError):
        # In this order, since another task may be replacing both.
        if checksums.exists() and (file_digest(path) or "").encode() in checksums.read_bytes().split():
            return True
    return _vouches_for_itself(path)


def _vouches_for_itself(path: Path) -> bool:
    """Any other output has its checksum in a hidden file beside it."""
    head = _head(path)
    content = path.read_bytes() if head.startswith(b"<") and not _LIKE_RESULTS.match(head) else b""
    return bool(_BINARY_OUTPUT.match(head)) or _sealed(content[:-_SEAL_BYTES]) == content


def _sealed(xml: bytes) -> bytes:
    return xml + _SEAL % hashlib.sha256(xml).hexdigest().encode()


def _checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sum")


def _head(path: Path) -> bytes:
    with path.open("rb") as handle:
        return handle.read(_HEAD_BYTES)


def _check_file(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise OutputError(f"{path}: is {what}. Give the name of a file.")
        _needs_copy(path)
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
