"""Regularised self-transport: each event sends one unit of mass to the others. `solve.py` is the way in."""
