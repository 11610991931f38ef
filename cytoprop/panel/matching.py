"""Finding the source's markers in another file."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel, detector_key, name_key, split_pulse
from cytoprop.formats.sample import Sample

Aliases = Mapping[str, str]  # from the key of a name to the key that stands for its group

_GREEK = str.maketrans("αβγδεζκλ", "abgdezkl")
# Dyes and metal tags that labs write beside the antibody, as in `CD4 PE-Cy7` and `145Nd_CD4`.
_TAG = re.compile(
    r"(?<![a-z0-9])("
    r"(b[uv]v?|bb|af|ax|a|sb|r[byr]?|v|cf|ef|qd|qdot|efluor|alexa( ?fluor)?|fire|vio(bright)?|dazzle)[ -]?[3-8]\d\d"
    r"|fitc|r?pe|percp|apc|ecd|cy(anine)? ?\d([.-]5)?|pc\d([.-]5)?|h7|pacific ?(blue|orange)|amcyan|texas ?red"
    r"|(89|1\d\d|20\d)[a-z]{1,2}|(?!cd)[a-z]{2}(1\d\d|209)(di)?"
    r"|(spark|kiravia|starbright|nova ?fluor|real|zombie|super ?bright|brilliant|cfluor)[ -]?([a-z]+[ -]?)?[3-8]\d\d"
    r"|ko|kro|pb|(ko|pb|violet|n?uv|pe)-?[3-8]\d\d|krome ?orange|pacb|vio(blue|green)|(bd )?horizon"
    r"|a?a7[05]0|apc7[05]0|(pe|apc|percp)(cy\d(\.?5)?|h7|cf594|r700)"
    r")(?![a-z0-9])"
)
# Before a pulse's ending, a last word with a wavelength names the detector, whatever the dye: `CD19 Y585-PE-A`.
_DETECTOR = re.compile(r" (?!cd)[a-z][a-z-]*[3-8]\d\d(?!\d)\S*$")


@dataclass(frozen=True)
class Match:
    columns: list[int | None]
    notes: tuple[str, ...]
    flags: tuple[str, ...]


def usable_columns(channels: Sequence[Channel]) -> list[int]:
    """All but the raw channels whose compensated copy is there too."""
    copied = {detector_key(channel.name) for channel in channels if channel.compensated}
    return [
        index
        for index, channel in enumerate(channels)
        if channel.compensated or detector_key(channel.name) not in copied
    ]


def find_named(sample: Sample, names: Sequence[str], aliases: Aliases) -> list[int]:
    """The columns that a user means by these marker or channel names."""
    keys = _Keys(sample.channels, aliases)
    columns, missing = [], []
    for name in names:
        found = (
            [index for index in keys.columns if name in (sample.channels[index].marker, sample.channels[index].name)]
            or keys.with_marker(name)
            or keys.with_name(name)
            or keys.with_antibody(name)
        )
        if len(found) > 1:
            raise InputError(
                f"{sample.path}: {name!r} could be any of {_listed(sample, found)}. Give the channel's own name."
            )
        columns += found
        missing += [name] * (not found)
    if missing:
        raise InputError(
            f"{sample.path}: has no marker or channel {_with_nearest(missing, sample, keys.columns)}. "
            "`cytoprop inspect` lists its channels."
        )
    return list(dict.fromkeys(columns))


def match_channels(
    wanted: Sequence[Channel], sample: Sample, aliases: Aliases, optional: Collection[int] = ()
) -> Match:
    """By marker, then by channel; but a detector that carries another marker is no match.

    The `optional` places of `wanted` may stay unmatched.
    """
    keys = _Keys(sample.channels, aliases)

    def unmarked(columns: list[int]) -> list[int]:
        return [index for index in columns if sample.channels[index].typed or not sample.channels[index].marker]

    rules: list[Callable[[Channel], list[int]]] = [
        lambda channel: keys.with_marker(channel.marker) if channel.marker else keys.with_name(channel.name),
        lambda channel: keys.with_name(channel.marker) if channel.marker else keys.with_marker(channel.name),
        lambda channel: keys.with_antibody(channel.label, channel.name),
        lambda channel: keys.with_name(channel.name) if channel.typed else unmarked(keys.with_name(channel.name)),
    ]
    found: dict[int, int] = {}
    for rule in rules:
        for place, channel in enumerate(wanted):
            if place in found:
                continue
            free = [index for index in rule(channel) if index not in found.values()]
            if len(free) > 1:
                free = _likest(channel, free, sample.channels)
            if len(free) == 1 or (free and wanted.count(channel) > 1):
                found[place] = free[0]
    if missing := [
        channel.label for place, channel in enumerate(wanted) if place not in found and place not in optional
    ]:
        spare = [index for index in keys.columns if index not in found.values()]
        raise InputError(
            f"{sample.path}: has no match for the source's {_with_nearest(missing, sample, spare)}. "
            "Name equivalents in an --aliases table, or choose shared markers with --markers."
        )
    places = sorted(found)
    notes, flags = _moves(
        [wanted[place] for place in places],
        [sample.channels[found[place]] for place in places],
        {wanted[place].label for place in optional},
    )
    if absent := [wanted[place].label for place in sorted(optional) if place not in found]:
        notes += (f"lacks {', '.join(absent)}, which the gates do not use",)
    return Match([found.get(place) for place in range(len(wanted))], notes, flags)


def _likest(channel: Channel, columns: list[int], channels: Sequence[Channel]) -> list[int]:
    """Of several that bear its marker: those on its detector, or else those that measure the pulse as it does."""
    measure = split_pulse(channel.name)[1]
    return [index for index in columns if channels[index].name == channel.name] or [
        index for index in columns if measure and split_pulse(channels[index].name)[1] == measure
    ]


def _moves(
    wanted: Sequence[Channel], found: Sequence[Channel], optional: set[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A note on markers that changed detector, and a flag if two changed places, which is usually a typing slip."""
    moved = {
        detector_key(old.name): (detector_key(new.name), old.label, new.name)
        for old, new in zip(wanted, found, strict=True)
        if old.marker and new.marker and detector_key(old.name) != detector_key(new.name)
    }
    flags = tuple(
        f"{label} and {moved[new][1]} have swapped detectors: check the marker names"
        for old, (new, label, _) in moved.items()
        if old < new and new in moved and moved[new][0] == old and not {label, moved[new][1]} <= optional
    )
    listed = ", ".join(f"{label} on {name}" for _, label, name in moved.values())
    return (f"on other detectors than in the source: {listed}",) * bool(moved), flags


class _Keys:
    """A file's channels under each of the spellings by which they can be found."""

    def __init__(self, channels: Sequence[Channel], aliases: Aliases) -> None:
        self.channels, self.aliases = channels, aliases
        self.columns = usable_columns(channels)
        self.names = {index: self.key(channels[index].name) for index in self.columns}
        self.markers = {index: self.key(marker) for index in self.columns if (marker := channels[index].marker)}

    def key(self, name: str) -> str:
        spelling = spelling_of(name) or name
        return self.aliases.get(spelling, spelling)

    def with_name(self, name: str) -> list[int]:
        key = self.key(name)
        return [index for index, each in self.names.items() if each == key]

    def with_marker(self, name: str) -> list[int]:
        key = self.key(name)
        return [index for index, each in self.markers.items() if each == key]

    def with_antibody(self, name: str, channel_name: str = "") -> list[int]:
        key = self.antibody(name, channel_name)
        return [index for index, each in self.antibodies.items() if key and each == key]

    @cached_property
    def antibodies(self) -> dict[int, str]:
        return {index: self.antibody(self.channels[index].label, self.channels[index].name) for index in self.columns}

    def antibody(self, name: str, channel_name: str = "") -> str:
        """The name without its dye or metal; empty if it is nothing else."""
        stem, measure = split_pulse(re.sub("[®™]", "", name.split(";")[0]))
        rest = stem.casefold()
        if measure and measure == split_pulse(channel_name)[1]:
            rest = _DETECTOR.sub("", rest)
        rest = _TAG.sub(" ", rest)
        if len(name_key(rest)) < 2:
            return ""
        # The area is meant unless the name says otherwise. Without a dye, the ending may be the antibody's: HLA-A.
        if rest == stem.casefold() and not (
            measure and channel_name != name and measure == split_pulse(channel_name)[1]
        ):
            return self.key(name.split(";")[0])
        return self.key(rest) + ("" if measure in ("", "A") else f" {measure}")


def spelling_of(name: str) -> str:
    return detector_key(name).translate(_GREEK)


def _listed(sample: Sample, columns: Sequence[int]) -> str:
    return ", ".join(repr(sample.channels[index].name) for index in columns)


def _with_nearest(names: Sequence[str], sample: Sample, columns: Sequence[int]) -> str:
    known = {
        name_key(text): text
        for index in columns
        for text in (sample.channels[index].name, sample.channels[index].label)
    }

    def described(name: str) -> str:
        nearest = difflib.get_close_matches(name_key(name)[:100], known, n=2, cutoff=0.4)
        return f"{name!r} (nearest: {', '.join(repr(known[key]) for key in nearest)})" if nearest else repr(name)

    return ", ".join(map(described, names[:20])) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
