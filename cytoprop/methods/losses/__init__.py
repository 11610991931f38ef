"""A named transport loss's own estimate."""
