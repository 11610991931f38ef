"""What cytoprop adds to the files that it writes, as JSON that other programs pass over."""

import hashlib
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from cytoprop.formats.gate_files.document import Element, coordinates
from cytoprop.formats.sample_gates import SampleGates, Unstable
from cytoprop.gates.scales import is_usable
from cytoprop.gates.shapes import Ellipse, Polygon, Rectangle
from cytoprop.gates.tree import Gate

REMARK = "cytoprop"

Remark = TypeVar("Remark")


class SampleRemark(Struct, frozen=True, omit_defaults=True):
    """`marks` tell the acquisition from its namesakes, in place of keywords that could name a patient."""

    marks: dict[str, str] = {}
    unstable: tuple[Unstable, ...] = ()
    record: bytes = b""  # in a workspace


class _GateRemark(Struct, frozen=True):
    """A gate that the format can only come close to, with a digest of what was written for it."""

    written: str
    gate: Gate


def sample_remark(gates: SampleGates, record: bytes = b"") -> str:
    return msgspec.json.encode(SampleRemark(gates.acquisition.marks, gates.unstable, record)).decode()


def read_sample_remark(text: str | None) -> SampleRemark:
    return _decode(text, SampleRemark) or SampleRemark(record=b"damaged" * ('"record"' in (text or "")))


def gate_remark(gate: Gate, written: Element) -> str:
    return msgspec.json.encode(_GateRemark(_digest(written), replace(gate, path=(), identifier=""))).decode()


def exact_gate(read: Gate, written: Element, text: str | None) -> Gate:
    """The gate that cytoprop counted with, unless what it wrote has been edited since."""
    remark = _decode(text, _GateRemark)
    if remark is None or remark.written != _digest(written) or not _fits(remark.gate, len(read.axes)):
        return read
    return shaped_like(read, remark.gate)


def shaped_like(read: Gate, exact: Gate) -> Gate:
    pairs = zip(exact.axes, read.axes, strict=True)
    axes = tuple(replace(axis, parameter=own.parameter, ratio=own.ratio) for axis, own in pairs)
    return replace(read, shape=exact.shape, axes=axes)


def _fits(gate: Gate, axes: int) -> bool:
    shape = gate.shape
    size = len(shape.sides) if isinstance(shape, Rectangle) else len(shape.centre) if isinstance(shape, Ellipse) else 0
    size = 2 if isinstance(shape, Polygon) and len(shape.vertices) > 2 and 0 <= shape.grid <= 1024 else size
    return size == len(gate.axes) == axes and all(is_usable(axis.scale) for axis in gate.axes)


def _digest(written: Element) -> str:
    return hashlib.blake2b(" ".join(coordinates(written)).encode(), digest_size=8).hexdigest()


def _decode(text: str | None, kind: type[Remark]) -> Remark | None:
    try:
        return msgspec.json.decode(text, type=kind) if text else None
    except msgspec.DecodeError:
        return None
