"""Reading samples and gates, and bringing their values to one scale."""

from cytoprop.data.opening import FCS_SUFFIXES, SAMPLE_SUFFIXES, TABLE_SUFFIXES, open_sample, read_gating

__all__ = ["FCS_SUFFIXES", "SAMPLE_SUFFIXES", "TABLE_SUFFIXES", "open_sample", "read_gating"]
