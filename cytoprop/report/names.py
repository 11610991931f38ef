"""Samples' names as short as they can be shown."""

import re
from collections.abc import Sequence

_LONG = 16


def short_names(names: Sequence[str]) -> list[str]:
    """Long names without the whole words that they all begin and end with."""
    if len(names) < 2 or max(map(len, names)) <= _LONG:
        return list(names)
    # Words and what parts them, in turn. A dot within a number parts nothing.
    parts = [re.split(r"((?:[\s_/\\-]|(?<!\d)\.|\.(?!\d))+)", name) for name in names]
    for end in (0, -1):
        shared = slice(2) if end == 0 else slice(-2, None)
        while all(len(each) > 2 and each[shared] == parts[0][shared] for each in parts):
            shorter = [each[2:] if end == 0 else each[:-2] for each in parts]
            if not all(map(any, shorter)):
                break
            parts = shorter
    return ["".join(each) for each in parts]
