"""Population proportions of ungated cytometry samples from one gated sample."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"
__all__ = ["compare", "estimate", "fit", "load", "suggest"]


def __getattr__(name: str) -> Any:
    """The functions of `api` are loaded on first use, so that the command does not wait for pandas."""
    if name in __all__:
        return getattr(import_module("cytoprop.api"), name)
    raise AttributeError(f"module 'cytoprop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
