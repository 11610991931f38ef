"""A model as one file: a line that names the format, a checksum, and the model in compressed MessagePack."""

import hashlib
import re
import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cytoprop.errors import InputError
from cytoprop.files import output_writer
from cytoprop.formats.access import read_bytes
from cytoprop.methods.model import Model

FORMAT = 1
MAX_MODEL_BYTES = 2**30

_HEADER = re.compile(rb"cytoprop model (\d{1,9})\n")
_ARRAY = msgspec.msgpack.Decoder(tuple[str, tuple[int, ...], bytes])


def pack(content: object) -> bytes:
    """The same content always gives the same bytes."""
    return msgspec.msgpack.encode(content, enc_hook=_plain)


def checksum_of(packed: bytes) -> str:
    return hashlib.sha256(packed).hexdigest()


def save_model(model: Model, path: Path) -> None:
    packed = pack(model)
    with output_writer(path) as handle:
        handle.write(b"cytoprop model %d\n%s\n" % (FORMAT, checksum_of(packed).encode()))
        handle.write(zlib.compress(packed, 1))


def load_model(path: Path) -> tuple[Model, str]:
    """With the checksum that it was saved under, which it keeps when a later release adds fields."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    header = _HEADER.match(content)
    if not header:
        raise InputError(f"{path}: is not a cytoprop model. Make one with `cytoprop fit`.")
    if int(header[1]) > FORMAT:
        raise InputError(f"{path}: was saved by a later release of cytoprop. Upgrade cytoprop to use it.")
    checksum, _, compressed = content[header.end() :].partition(b"\n")
    try:
        stream = zlib.decompressobj()
        packed = stream.decompress(compressed, MAX_MODEL_BYTES)
        if not stream.eof or stream.unused_data or checksum_of(packed).encode() != checksum:
            raise ValueError("its checksum differs")
        return msgspec.msgpack.decode(packed, type=Model, dec_hook=_array), checksum.decode()
    except (zlib.error, ValueError, msgspec.DecodeError) as fault:
        raise InputError(f"{path}: is damaged. Copy it again, or make it again with `cytoprop fit`.") from fault


def _plain(value: object) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes()))
    raise TypeError(f"a model cannot hold {type(value).__name__}")


def _array(kind: type, value: Any) -> np.ndarray:
    dtype, shape, data = _ARRAY.decode(value)
    return np.frombuffer(data, dtype).reshape(shape).copy()
