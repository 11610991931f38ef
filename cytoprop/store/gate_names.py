"""Finding the populations that a user's words name."""

import unicodedata
from collections.abc import Sequence

from cytoprop.errors import UsageError, some_of


def find_gates(option: str, typed: str, names: Sequence[str]) -> list[list[str]]:
    """For each gate in a comma-separated list, the populations that it can mean. A gate's name may hold commas."""
    pieces, found = [piece for piece in typed.split(",") if piece.strip()], []
    while pieces:
        for end in range(len(pieces), 0, -1):
            if meant := _meant(",".join(pieces[:end]), names):
                break
        else:
            raise UsageError(f"{option}: there is no gate {pieces[0].strip()!r}. The gates are {some_of(names, 30)}.")
        found.append(meant)
        del pieces[:end]
    return found


def _meant(typed: str, names: Sequence[str]) -> list[str]:
    """By the whole name, else by the end of its path, else as FlowJo's "Q1: CD4- , CD8+" is called Q1."""
    if typed.strip() in names:
        return [typed.strip()]
    key, keys = _key(typed), {name: _key(name) for name in names}
    return (
        [name for name in names if keys[name] == key]
        or [name for name in names if keys[name].endswith(f"/{key}")]
        or [name for name in names if f"/{key}:" in f"/{keys[name]}" and "/" not in keys[name].split(f"{key}:")[-1]]
    )


def _key(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
