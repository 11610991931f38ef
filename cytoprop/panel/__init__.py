"""From a sample's channels to marker values: matching, compensation and scales."""
