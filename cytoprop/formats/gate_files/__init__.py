"""FlowJo workspaces and Gating-ML, read and written."""
