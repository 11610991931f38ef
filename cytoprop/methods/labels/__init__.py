"""Gating by a classifier, for sources that come with a label for each event."""
