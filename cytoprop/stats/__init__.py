"""Statistics of gated targets: marker medians, and tests between groups."""
