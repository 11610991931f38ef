"""Users' files: samples, tables, labels and drawn gates."""
