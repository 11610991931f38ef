"""What the user is told about a doubtful result."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from cytoprop.errors import some_of


class FlagKind(Enum):
    """`LIKE_CONTROL` says that stains are missing, which is no fault in a tube that is meant to lack them.

    `NEW_CELLS` says that some events are unlike any of the sources'.
    """

    OTHER = auto()
    LIKE_CONTROL = auto()
    NEW_CELLS = auto()


@dataclass(frozen=True)
class Flag:
    """A reason to look at a result.

    `text` names the populations and markers, says whether the fault was corrected, and says what to do. `doubt` is the
    same in a few words, shown beside each of `populations`. `markers` are places in the panel.
    """

    text: str
    doubt: str = ""
    populations: tuple[int, ...] = ()
    markers: tuple[int, ...] = ()
    kind: FlagKind = FlagKind.OTHER


@dataclass(frozen=True)
class Trace:
    """An acquisition in bins of equally many events. `times` are their edges, in seconds if the file says so.

    `levels` has, for the markers that moved most, each bin's mean on the panel's scale. `left_out` are spans of time.
    """

    times: tuple[float, ...]
    rates: tuple[float, ...]
    levels: dict[str, tuple[float, ...]]
    left_out: tuple[tuple[float, float], ...]


def largest(sizes: np.ndarray, share: float) -> tuple[int, ...]:
    """The places of the `sizes` above this share of the largest, largest first."""
    return tuple(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > share * sizes.max())].tolist())


def listed(kind: str, names: Sequence[str], places: Sequence[int]) -> str:
    return f"the {kind}{'s' * (len(places) > 1)} {some_of([names[at] for at in places], 3)}"
