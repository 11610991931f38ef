"""Population proportions of ungated cytometry samples from one gated sample."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """`cytoprop.estimate` is loaded on first use, so that the command does not wait for pandas."""
    if name == "estimate":
        return import_module("cytoprop.api").estimate
    raise AttributeError(f"module 'cytoprop' has no attribute {name!r}")
