"""Which of the source's channels are markers."""

import re

import numpy as np

from cytoprop.errors import InputError, UsageError
from cytoprop.formats.channels import Channel, Role, name_key, split_pulse
from cytoprop.formats.sample import Sample
from cytoprop.panel.matching import usable_columns

_NUMBERED_STAIN = re.compile(r"(?<![a-z])(fl|cd|ch) ?\d", re.IGNORECASE)
_ENOUGH_EVENTS = 200  # to know a channel by its values
_MOST_CODES = 100
_TAIL = 0.01
_SURPRISE = 15  # Chance leaves out every one of this many expected events once in three million times.


def choose_columns(
    source: Sample, probe: np.ndarray, named: list[int], gated: list[int], unused: set[int], label_channel: str | None
) -> list[int]:
    """Those `named` by the user, or else all that vary and are not `unused`; and always the `gated` ones."""
    for channel in (source.channels[column] for column in named):
        if channel.role is Role.TIME or channel.name == label_channel:
            raise UsageError(f"--markers: {channel.name!r} is the time or the labels, not a marker. Leave it out.")
    drawn = {column for column in gated if source.channels[column].role is not Role.TIME}
    if named:
        return named + sorted(drawn - set(named))
    varies = np.fmax.reduce(probe) > np.fmin.reduce(probe)
    columns = drawn | {column for column in usable_columns(source.channels) if varies[column] and column not in unused}
    if not columns:
        raise InputError(f"{source.path}: has no channel that varies, other than time and bookkeeping. Check the file.")
    return sorted(columns)


def find_bookkeeping(
    source: Sample, probe: np.ndarray, classes: np.ndarray | None, label_channel: str | None
) -> set[int]:
    """The channels that say nothing more about the cell, by name or by value. `probe` is in the file's order."""
    whole = (probe == np.round(probe)).all(axis=0)
    signals = [column for column, channel in enumerate(source.channels) if channel.role is Role.SIGNAL]
    linear = [column for column in signals if not source.channels[column].log_amplified]
    among_fractions = 2 * whole[linear].sum() < len(linear)
    unmixed = any(channel.declared == "unmixedfluorescence" for channel in source.channels)

    imaged = any(
        name_key(channel.name).endswith("area") and channel.role is Role.CLEAN_UP for channel in source.channels
    )

    def is_bookkeeping(column: int, channel: Channel) -> bool:
        values = probe[:, column]
        if unmixed and channel.declared == "rawfluorescence":
            return True
        if channel.role is Role.CLEAN_UP or (imaged and name_key(channel.name) in ("x", "y")):
            return classes is None or not _is_gated_on(values, classes)
        if channel.role is not Role.SIGNAL:
            return channel.role in (Role.TIME, Role.BOOKKEEPING)
        if _is_detector(channel) or len(values) < _ENOUGH_EVENTS:
            return False
        return _is_clock(values) or bool(whole[column] and _is_code(values, among_fractions))

    return {
        column
        for column, channel in enumerate(source.channels)
        if channel.name == label_channel or is_bookkeeping(column, channel)
    }


def _is_detector(channel: Channel) -> bool:
    """Whether the file says so: by a marker, a type, an amplifier, or a name such as FL3, CD8, PE-A or Nd145Di."""
    named = channel.metal or split_pulse(channel.name)[1] or _NUMBERED_STAIN.search(channel.name)
    return bool(channel.marker or channel.declared or channel.log_amplified or named)


def _is_clock(values: np.ndarray) -> bool:
    """It never falls, and rises steadily. A marker that a table is sorted by rises in an S."""
    if not (np.isfinite(values).all() and (np.diff(values) >= 0).all() and values[-1] > values[0]):
        return False
    return bool(np.abs((values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, len(values))).max() < 0.1)


def _is_code(values: np.ndarray, among_fractions: bool) -> bool:
    """Whole numbers that are a yes or no, or row numbers in any order, or few where measurements have fractions."""
    distinct = np.unique(values)
    numbered = len(distinct) == len(values) == np.ptp(distinct) + 1
    return numbered or len(distinct) <= (_MOST_CODES if among_fractions else 2)


def _is_gated_on(values: np.ndarray, classes: np.ndarray) -> bool:
    """A gate shuts its populations out of one end of the channel."""
    shares = np.bincount(classes) / len(classes)
    low, high = np.nanquantile(values, [_TAIL, 1 - _TAIL])
    return any(
        len(tail) * shares[np.bincount(tail, minlength=len(shares)) == 0].sum() > _SURPRISE
        for tail in (classes[values <= low], classes[values >= high])
    )
