"""Writing FCS 3.1, a block of events at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from cytoprop.files import atomic_writer, output_writer
from cytoprop.formats.channels import Channel, name_key
from cytoprop.formats.fcs import FcsSample
from cytoprop.formats.fcs_text import HEADER_BYTES
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover

POPULATION = "population"
_USUAL_RANGE = 262_144
_EXACT_IN_SINGLE = 2**24
_BLOCK_VALUES = 2**20
_HEADER_LIMIT = 99_999_999  # Offsets beyond this stand in TEXT alone.


def write_fcs(
    path: Path,
    channels: Sequence[Channel],
    event_count: int,
    blocks: Iterable[np.ndarray],
    spillover: Spillover | None = None,
    keywords: Mapping[str, str] | None = None,
    double: bool = False,
) -> None:
    """`blocks` of linear values, (events, channels), make up `event_count` events. `keywords` are spelt in full."""
    text = {"$BYTEORD": "1,2,3,4", "$DATATYPE": "D" if double else "F", "$MODE": "L", "$NEXTDATA": "0"}
    text |= dict.fromkeys(("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT"), "0")
    text |= {"$PAR": str(len(channels)), "$TOT": str(event_count)}
    dtype = np.dtype("<f8" if double else "<f4")
    for number, channel in enumerate(channels, 1):
        own = {"N": channel.name, "S": channel.marker or "", "B": 8 * dtype.itemsize, "E": "0,0", "R": _USUAL_RANGE}
        own |= {"G": channel.gain} if channel.gain != 1 else {}
        text |= {f"$P{number}{key}": str(value) for key, value in own.items()}
    if spillover:
        cells = [len(spillover.channels), *spillover.channels, *spillover.matrix.ravel().tolist()]
        text["$SPILLOVER"] = ",".join(map(str, cells))
    gains = np.array([channel.gain for channel in channels])
    with (output_writer if "CYTOPROP" in (keywords or {}) else atomic_writer)(path) as handle:
        handle.write(_header_and_text(text | dict(keywords or {}), event_count * len(channels) * dtype.itemsize))
        written = 0
        for block in blocks:
            handle.write(np.ascontiguousarray(block * gains if (gains != 1).any() else block, dtype).data)
            written += len(block)
        if written != event_count:
            raise ValueError(f"{written} events were given for a file of {event_count}")
        handle.write(b"0" * 8)  # no checksum


def write_labelled(path: Path, sample: Sample, labels: Iterable[np.ndarray], highest_label: int) -> None:
    """A copy with a `population` channel, in place of any that it has. `labels` come in blocks, in the file's order.

    Of the keywords, only those that give the values their meaning are copied.
    """
    columns = [index for index, channel in enumerate(sample.channels) if name_key(channel.name) != POPULATION]
    ranges, double = _ranges(sample, columns)
    keywords = {f"$P{number}R": str(top) for number, top in enumerate([*ranges, highest_label + 1], 1)}
    for number, column in enumerate(columns, 1):
        keywords[f"$P{number}TYPE"] = sample.keywords.get(f"p{column + 1}type", "")
    keywords["CYTOPROP"] = "labelled copy"
    if "timestep" in sample.keywords:
        keywords["$TIMESTEP"] = str(sample.time_step)

    def blocks() -> Iterator[np.ndarray]:
        first, step = 0, 1 + _BLOCK_VALUES // len(sample.channels)
        for given in labels:
            for part in np.split(given, range(step, len(given), step)):
                yield np.column_stack([sample.read(columns, np.arange(first, first + len(part))), part])
                first += len(part)

    channels = [*(sample.channels[column] for column in columns), Channel(POPULATION)]
    write_fcs(path, channels, sample.event_count, blocks(), sample.spillover, keywords, double)


def _ranges(sample: Sample, columns: Sequence[int]) -> tuple[list[int], bool]:
    """The top of each channel's scale, and whether single precision would round whole numbers or doubles."""
    if isinstance(sample, FcsSample):
        stored = [sample.data.storage[column] for column in columns]
        tops = [10**each.decades * each.log_zero if each.decades else each.range or _USUAL_RANGE for each in stored]
        double = any(each.size > 4 if each.is_float else each.range > _EXACT_IN_SINGLE for each in stored)
    else:
        each_column = (sample.read([column]) for column in columns)
        tops = [values.max(initial=0, where=np.isfinite(values)) + 1 for values in each_column]
        double = max(tops, default=0) > _EXACT_IN_SINGLE
    return [math.ceil(top) for top in tops], double


def _header_and_text(keywords: Mapping[str, str], data_bytes: int) -> bytes:
    cells = [cell for key, value in keywords.items() if value for cell in (key, value)]
    # Readers disagree about an escaped delimiter, so take one that needs no escaping.
    delimiter = next((each for each in "|/\\\f" if not any(each in cell for cell in cells)), "\f")
    cells = [cell.replace(delimiter, " ") for cell in cells]

    # `files` knows our copies by this beginning.
    def segment(start: int, end: int) -> bytes:
        return delimiter.join(["", "$BEGINDATA", f"{start:015d}", "$ENDDATA", f"{end:015d}", *cells, ""]).encode()

    start = HEADER_BYTES + len(segment(0, 0))
    end = start + data_bytes - 1
    offsets = (HEADER_BYTES, start - 1, *((start, end) if end <= _HEADER_LIMIT else (0, 0)), 0, 0)
    return b"FCS3.1    " + b"".join(b"%8d" % offset for offset in offsets) + segment(start, end)
