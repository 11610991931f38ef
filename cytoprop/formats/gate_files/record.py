"""What a workspace that cytoprop writes keeps of each sample, in a keyword, since FlowJo drops unknown elements."""

import zlib

import msgspec
from msgspec import Struct

from cytoprop.formats.sample_gates import NO_GATES, Record, SampleGates
from cytoprop.gates.shapes import Boolean, Region
from cytoprop.gates.tree import Gate

_MAX_BYTES = 2**26


class Written(Struct, frozen=True):
    """A gate, and the channels' names and the shape that stand for it in the workspace."""

    gate: Gate
    names: tuple[str, ...]
    shape: Region | Boolean


class Saved(Struct, frozen=True):
    name: str
    gates: SampleGates = NO_GATES
    groups: tuple[str, ...] = ()
    record: Record = msgspec.field(default_factory=Record)
    written: tuple[Written, ...] = ()

    def packed(self) -> bytes:
        return zlib.compress(msgspec.json.encode(self), 1)


def unpacked(packed: bytes) -> Saved | None:
    """None if there is no record, or a damaged one."""
    try:
        return msgspec.json.decode(zlib.decompressobj().decompress(packed, _MAX_BYTES), type=Saved)
    except (zlib.error, msgspec.DecodeError):
        return None
