"""The two ways to gate a target: drawn gates that move, and a classifier for labels."""
