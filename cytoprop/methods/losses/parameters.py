"""What a named loss's estimate depends on, besides the user's options and the method for labels."""

from dataclasses import dataclass

VERSION = 2  # Rises with any change in this package or the solver that alters a result.


@dataclass(frozen=True)
class Parameters:
    scaling_events: int = 40_000  # Enough for a marker's 1st and 99th percentiles.


PARAMETERS = Parameters()
