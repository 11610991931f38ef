"""Population proportions of ungated cytometry samples from one gated sample."""

__version__ = "0.1.0"
