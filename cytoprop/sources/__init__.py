"""A sample with its gates applied."""
