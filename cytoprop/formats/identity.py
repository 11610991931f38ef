"""Telling whether a file is the acquisition that a workspace lists, from digests that name no one."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from cytoprop.formats.numbers import parse_number
from cytoprop.formats.sample import Sample

_CLOCK = ("btim", "begindatetime")
_VALUES = "values"
KEYWORDS = (*_CLOCK, "etim", "date", "guid", "spillover", "spill", "fil")


class Acquisition(Struct, frozen=True):
    """`marks` has a digest of each keyword that a copy keeps and that another acquisition would not share.

    Where the file itself has been seen, there is one of its values too.
    """

    events: int | None
    file_names: tuple[str, ...]
    marks: dict[str, str]

    @classmethod
    def described(cls, events: int | None, names: Iterable[str], keywords: Mapping[str, str]) -> "Acquisition":
        """`keywords` are in lower case, without $."""
        texts = {key: keywords.get(key, "").strip().casefold() for key in KEYWORDS}
        texts["fil"] = _stem(texts["fil"])
        # Programs rewrite a matrix's names and digits, so only some of its rounded values count.
        cells = (texts.pop("spillover") or texts["spill"]).split(",")
        numbers = map(parse_number, cells[:: 1 + len(cells) // 200])
        texts["spill"] = ",".join(f"{number:z.3f}" for number in numbers if number is not None)
        file_names = sorted({_digest(_stem(name)) for name in names if _stem(name)})
        return cls(events, tuple(file_names), {key: _digest(text) for key, text in texts.items() if text})

    @classmethod
    def of(cls, sample: Sample) -> "Acquisition":
        file = cls.described(sample.event_count, [sample.path.name], sample.keywords)
        return cls(file.events, file.file_names, file.marks | {_VALUES: sample.fingerprint})

    def likeness(self, file: "Acquisition") -> int:
        """How well a file's names fit: 2 for its own, and 1 more for the one that it was acquired under."""
        known = {*self.file_names, *filter(None, [self.marks.get("fil")])}
        return 2 * bool(known.intersection(file.file_names)) + (file.marks.get("fil") in known)

    def is_acquisition_of(self, file: "Acquisition") -> bool:
        """A name is enough only where nothing else is known: tubes of every day are called Tube_001."""
        shared = self.marks.keys() & file.marks.keys()
        differing = {key for key in shared if self.marks[key] != file.marks[key]}
        # FlowJo renames a sample by changing its $FIL, and a processed copy has other values.
        if self.events not in (None, file.events) or differing - {"fil", _VALUES}:
            return False
        if _VALUES in shared - differing:
            return True
        if self.marks.keys() & {*_CLOCK, _VALUES}:
            return bool(shared.intersection(_CLOCK)) and (not differing or self.likeness(file) > 0)
        return self.likeness(file) > 0

    def is_unchanged_in(self, sample: Sample) -> bool:
        """Unlike a processed copy, it has the very values, where those are known."""
        if _VALUES in self.marks:
            return self.marks[_VALUES] == sample.fingerprint
        return self.is_acquisition_of(Acquisition.of(sample))


def find_acquisition(file: Acquisition, listed: Sequence[Acquisition]) -> list[int]:
    """The places of the entries that are this acquisition, under whatever name; of several, the best named."""
    return best_named(file, {at: each for at, each in enumerate(listed) if each.is_acquisition_of(file)})


def best_named(file: Acquisition, candidates: Mapping[int, Acquisition]) -> list[int]:
    best = max((each.likeness(file) for each in candidates.values()), default=0)
    return [at for at, each in candidates.items() if each.likeness(file) == best]


def _stem(name: str) -> str:
    return name.strip().casefold().removesuffix(".fcs").removesuffix(".lmd")


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
