"""Finding a file among the samples of a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass

from cytoprop.formats.sample import Sample


@dataclass(frozen=True)
class SampleIdentity:
    """What a workspace remembers of a file."""

    name: str
    file_name: str
    acquired_name: str
    event_count: int | None


def find_sample(sample: Sample, identities: Sequence[SampleIdentity], *, by_count_alone: bool) -> list[int]:
    """The entries that fit best: by file name, then by `$FIL`, and last by nothing but the number of events."""
    fitting = [index for index, each in enumerate(identities) if each.event_count in (None, sample.event_count)]
    named = False
    for name in filter(None, (_stem(sample.path.name), _stem(sample.acquired_name))):
        same = [
            index
            for index in fitting
            if name
            in map(_stem, (identities[index].name, identities[index].file_name, identities[index].acquired_name))
        ]
        if same:
            fitting, named = same, True
    if named:
        return fitting
    return [index for index in fitting if by_count_alone and identities[index].event_count is not None]


def _stem(name: str) -> str:
    return name.strip().casefold().removesuffix(".fcs").removesuffix(".lmd")
