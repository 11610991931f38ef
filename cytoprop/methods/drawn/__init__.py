"""Counting with the user's own gates, moved for each target plot by plot."""
