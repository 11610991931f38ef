"""Gates drawn in other programs: FlowJo workspaces, Gating-ML and exported populations."""
