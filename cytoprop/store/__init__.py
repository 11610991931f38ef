"""What users store: the schemas of results and models, and their migrations. It imports no method."""
