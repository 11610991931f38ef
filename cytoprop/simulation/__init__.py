"""Simulated samples whose true proportions are known."""
