"""Spillover matrices, and the FCS keyword that holds one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cytoprop.formats.channels import Channel, detector_key

MAX_CHANNELS = 1000
_MAX_CONDITION = 1e8
_EXPONENT = r"-?\d(\.\d+)?[eE]-\d+"


@dataclass(frozen=True, eq=False)
class Spillover:
    """`matrix[i, j]` is the share of dye i's signal seen in detector j, so that `true @ matrix = measured`."""

    channels: tuple[str, ...]
    matrix: np.ndarray

    @property
    def is_identity(self) -> bool:
        """Up to a token spill, such as the millionth that unmixed spectral files can carry."""
        return bool(np.abs(self.matrix - np.eye(len(self.channels))).max() < 5e-5)

    @property
    def is_invertible(self) -> bool:
        return bool(np.isfinite(self.matrix).all() and np.linalg.cond(self.matrix) < _MAX_CONDITION)

    def same_as(self, other: "Spillover") -> bool:
        """Equal up to the order of channels and the rounding of a saved matrix."""
        mine, theirs = ([detector_key(name) for name in each.channels] for each in (self, other))
        if sorted(mine) != sorted(theirs):
            return False
        order = [theirs.index(key) for key in mine]
        return bool(np.allclose(self.matrix, other.matrix[np.ix_(order, order)], rtol=0, atol=1e-4))

    def columns(self, channels: Sequence[Channel]) -> list[int | None]:
        """Where each of the matrix's detectors is among the channels that are not compensated yet."""
        exact, loose = _columns_by_name(tuple(channels))
        return [exact.get(name, loose.get(detector_key(name))) for name in self.channels]


@lru_cache(maxsize=16)
def _columns_by_name(channels: tuple[Channel, ...]) -> tuple[dict[str, int], dict[str, int]]:
    """By exact name, and by every key that a matrix may know a channel by."""
    plain = [(index, channel) for index, channel in enumerate(channels) if not channel.compensated]
    exact = {channel.name: index for index, channel in plain}
    # Diva names a detector without the -A of its area.
    loose = {detector_key(channel.name).removesuffix("a"): index for index, channel in plain}
    loose |= {detector_key(channel.marker): index for index, channel in plain if channel.marker}
    loose |= {detector_key(channel.name): index for index, channel in plain}
    return exact, loose


def parse_spillover_keyword(text: str, names: Sequence[str]) -> Spillover | None:
    """The matrix in `$SPILLOVER`; None if it lists no values. Raises ValueError if it is damaged."""
    count, *cells = (cell.strip() for cell in text.strip(", ").split(","))
    size = int(count or 0)
    if size == 0 or len(cells) == size:
        return None
    if not 0 < size <= MAX_CHANNELS or not size * (size + 1) <= len(cells) <= size * (2 * size + 1):
        raise ValueError(f"{len(cells)} entries for {size} channels")
    listed = cells[:size]
    if all(cell.isdecimal() and cell not in names and 1 <= int(cell) <= len(names) for cell in listed):
        listed = [names[int(cell) - 1] for cell in listed]
    numbers = cells[size:] if len(cells) == size * (size + 1) else _with_decimal_commas(cells[size:], size)
    matrix = np.array(numbers, float).reshape(size, size)
    if not (np.abs(matrix) < 1e9).all():
        raise ValueError("entries that are not finite")
    return Spillover(tuple(listed), in_fractions(matrix))


def _with_decimal_commas(parts: list[str], size: int) -> list[str]:
    """The entries of a matrix whose commas also split each fraction in two. There must be one way to join them."""
    if any("." in part for part in parts):
        raise ValueError("too many entries")
    if len(parts) == 2 * size**2:
        return [f"{whole}.{fraction}" for whole, fraction in zip(parts[::2], parts[1::2], strict=True)]
    # Whole entries, such as 0 and 1, have no second part. A spill is under 100% unless no reading allows that.
    for spill in ("-?0", r"-?\d"):
        readings: dict[int, list[tuple]] = {0: [()]}  # by the parts used; each is its last entry and those before
        for entry in range(size**2):
            diagonal = entry % (size + 1) == 0
            longer: dict[int, list[tuple]] = {}
            for used, ways in readings.items():
                for number in {".".join(parts[used : used + count]) for count in (1, 2)}:
                    if re.fullmatch(r"1(\.00+)?" if diagonal else rf"{spill}(\.(\d*[1-9]|00+))?|{_EXPONENT}", number):
                        found = longer.setdefault(used + 1 + ("." in number), [])
                        found += [(number, way) for way in ways][: 2 - len(found)]
            readings = longer if len(longer) < 100 else {}
        if len(ways := readings.get(len(parts), [])) == 1:
            numbers, way = [], ways[0]
            while way:
                number, way = way
                numbers.append(number)
            return numbers[::-1]
    raise ValueError("entries that cannot be told apart")


def in_fractions(matrix: np.ndarray) -> np.ndarray:
    return matrix / 100 if np.allclose(np.diag(matrix), 100, rtol=0.01) else matrix


def squared(detectors: tuple[str, ...], spectra: np.ndarray) -> Spillover | None:
    """Spectral matrices have more detectors than dyes. With the rows added here, the inverse is least squares.

    Dye i takes the place of detector i. None if the matrix is unusable.
    """
    if not len(spectra) <= len(detectors) <= MAX_CHANNELS or not (np.abs(spectra) < 1e9).all():
        return None
    if len(spectra) < len(detectors):
        spectra = np.vstack([spectra, np.linalg.svd(spectra)[2][len(spectra) :]])
    spillover = Spillover(detectors, spectra)
    return spillover if spillover.is_invertible else None
