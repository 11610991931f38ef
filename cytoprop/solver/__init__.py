"""Optimal transport. Arrays in, results out: no files, pandas or printing."""
