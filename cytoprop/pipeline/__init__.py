"""Each job from files to results, with no printing."""
