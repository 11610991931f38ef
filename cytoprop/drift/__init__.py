"""Estimating an instrument's drift, and removing it."""
