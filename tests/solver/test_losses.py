import pytest

from cytoprop.errors import SolverError
from cytoprop.settings import Loss
from cytoprop.solver.losses import TransportLoss, choose_loss, theory_note


def test_theory_gives_the_papers_own_numbers():
    loss = choose_loss(Loss.TRUNCATED, "theory", "theory", markers=6, smallest=50)
    assert (round(loss.reg, 2), loss.iterations) == (0.27, 14)


def test_theory_for_the_divergence():
    loss = choose_loss(Loss.TRUNCATED_DIVERGENCE, "theory", "theory", markers=6, smallest=64)
    assert (loss.reg, loss.iterations) == (pytest.approx(0.5), 8)


def test_theory_treats_few_markers_as_four_and_says_so():
    loss = choose_loss(Loss.TRUNCATED, "theory", "theory", markers=2, smallest=100)
    assert (loss.reg, loss.iterations) == (pytest.approx(0.1), 100)
    assert "as if there were 4" in theory_note(2)
    assert theory_note(5) is None


def test_auto_follows_the_size_of_the_costs():
    reg = choose_loss(Loss.DIVERGENCE, "auto", 10, markers=7, smallest=50).reg
    assert choose_loss(Loss.DIVERGENCE, "auto", 10, markers=14, smallest=50, spread=10).reg == pytest.approx(200 * reg)


def test_settings_that_a_loss_does_not_use_are_dropped():
    assert choose_loss(Loss.EXACT, "theory", 10, 7, 50) == TransportLoss(Loss.EXACT, 0.0, None)
    assert choose_loss(Loss.ENTROPIC, 0.3, 10, 7, 50).iterations is None


@pytest.mark.parametrize(("reg", "iterations"), [(0, 5), (float("nan"), 5), (float("inf"), 5), (0.1, 0), (0.1, None)])
def test_impossible_settings_are_refused(reg, iterations):
    with pytest.raises(SolverError):
        TransportLoss(Loss.TRUNCATED, reg, iterations)
