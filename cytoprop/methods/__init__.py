"""From gated source events and target events to proportions, intervals and flags. Arrays in, results out."""
