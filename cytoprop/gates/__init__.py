"""The gate tree: its shapes, their scales, and which events lie inside them."""
