import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cytoprop.solver.rounding import apportion


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30).filter(any), st.integers(1, 10**7))
def test_counts_add_up_and_are_within_one_of_their_share(weights, events):
    counts = apportion(weights, events)
    assert counts.sum() == events
    assert np.all(np.abs(counts - events * np.array(weights) / sum(weights)) < 1)
