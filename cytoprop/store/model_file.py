"""A model as one file: a line that names the format, the checksum of what the user gave, and compressed MessagePack."""

import re
import zlib
from pathlib import Path

from msgspec import Raw

from cytoprop.errors import InputError, OutputError
from cytoprop.files import output_writer
from cytoprop.formats.access import read_bytes
from cytoprop.store.model import Cache, StoredModel
from cytoprop.store.packing import checksum_of, pack, unpack

FORMAT = 2
MAX_MODEL_BYTES = 2**30

_HEADER = re.compile(rb"cytoprop model (\d{1,9})\n")


def write_model(path: Path, stored: StoredModel, cache: Cache) -> None:
    given = pack(stored)
    if len(packed := pack((Raw(given), cache))) > MAX_MODEL_BYTES:
        raise OutputError(f"{path}: would hold over 1 GiB of events. Give fewer sources, or a smaller --per-class.")
    with output_writer(path) as handle:
        handle.write(b"cytoprop model %d\n%s\n" % (FORMAT, checksum_of(given).encode()))
        handle.write(zlib.compress(packed, 1))


def read_model(path: Path) -> tuple[StoredModel, Cache, str]:
    """With the checksum that it was saved under, which it keeps when a later release adds fields."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    header = _HEADER.match(content)
    if not header:
        raise InputError(f"{path}: is not a cytoprop model. Make one with `cytoprop fit`.")
    if (version := int(header[1])) > FORMAT:
        raise InputError(f"{path}: was saved by a later release of cytoprop. Upgrade cytoprop to use it.")
    checksum, _, compressed = content[header.end() :].partition(b"\n")
    try:
        stream = zlib.decompressobj()
        packed = stream.decompress(compressed, MAX_MODEL_BYTES)
        given, cache = (Raw(packed), Cache("0.2.0")) if version == 1 else unpack(packed, tuple[Raw, Cache])
        if not stream.eof or stream.unused_data or checksum_of(given).encode() != checksum:
            raise ValueError("its checksum differs")
        if version == 1:
            from cytoprop.store.model_format_1 import read_format_1

            return read_format_1(given), cache, checksum.decode()
        return unpack(given, StoredModel), cache, checksum.decode()
    except (zlib.error, ValueError) as fault:
        raise InputError(f"{path}: is damaged. Copy it again, or make it again with `cytoprop fit`.") from fault
