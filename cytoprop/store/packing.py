"""Plain fields and arrays as MessagePack."""

import hashlib
from typing import Any, TypeVar

import msgspec
import numpy as np

Content = TypeVar("Content")

_ARRAY = msgspec.msgpack.Decoder(tuple[str, tuple[int, ...], memoryview])


def pack(content: object) -> bytes:
    """The same content always gives the same bytes."""
    return msgspec.msgpack.encode(content, enc_hook=_plain)


def unpack(packed: bytes | msgspec.Raw, kind: type[Content]) -> Content:
    """Raises `ValueError` if it is not of that kind."""
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=_array)


def checksum_of(packed: bytes | msgspec.Raw) -> str:
    return hashlib.sha256(packed).hexdigest()


def _plain(value: object) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes()))
    raise TypeError(f"a model cannot hold {type(value).__name__}")


def _array(kind: type, value: Any) -> np.ndarray:
    dtype, shape, data = _ARRAY.decode(value)
    return np.frombuffer(data, dtype).reshape(shape).copy()
