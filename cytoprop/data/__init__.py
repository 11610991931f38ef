"""Reading samples and gates, and bringing their values to one scale."""
