"""Clustering by regularised self-transport: each event sends its mass to the others, and the plan is cut up."""
