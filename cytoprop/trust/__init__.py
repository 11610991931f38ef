"""How far a result can be trusted: intervals, flags and checks of the acquisition."""
