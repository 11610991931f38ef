"""Results as tables, documents and terminal text."""
