"""GapElimination with epsilon = 0."""

import math

import numpy as np
import pytest
from saveables import change_field
from scipy import optimize

import linbandit_fast as lb


def winning_gap(pulls, sd, delta):
    """The gap in one batch of `pulls` on each of three orthogonal arms that wins a bet."""
    # One pull of the uniform design gives a difference variance 6.
    variance = 2 * sd**2 / pulls / 6
    k = np.arange(3000.0)
    stakes, shares = sd * 2 ** (-k / 2) / math.sqrt(3), np.maximum(k - 20, 1) ** -2

    def wealth(gap):
        gains = np.exp(stakes * gap / math.sqrt(6) / variance - stakes**2 / variance / 2)
        return gains @ shares / shares.sum()

    return optimize.brentq(lambda gap: wealth(gap) - 1 / (0.95 * delta), 0, 9 * sd / pulls**0.5)


@pytest.mark.parametrize(("share", "survivors"), [(0.999, [0, 1, 2]), (1.001, [0, 1])])
@pytest.mark.parametrize(("pulls", "sd", "delta"), [(10, 1.0, 0.05), (20_000, 3.0, 0.2)])
def test_an_arm_is_dropped_just_as_the_bet_against_it_is_won(pulls, sd, delta, share, survivors):
    search = lb.GapElimination(np.eye(3), noise_sd=sd, delta=delta)
    search.add_batch([0, 1, 2], [0.2, 0.1, 0.0])  # Only names the leader.
    gap = share * winning_gap(pulls, sd, delta)
    search.add_batch(np.repeat([0, 1, 2], pulls), np.repeat([gap, gap, 0], pulls))
    assert search.survivors.tolist() == survivors


def test_gap_bound_comes_from_the_pairwise_rule_with_a_twentieth_of_delta():
    search = lb.GapElimination(np.eye(3), delta=0.1, noise_sd=1)
    search.add_batch([0, 1, 2] * 8, [1.0, 0.5, 0.0] * 8)
    w, rho, alpha = 8 / 2, 50 / 2, 0.05 * 0.1 / 2
    radius = math.sqrt(2 * (w + rho) * math.log((1 + math.sqrt(1 + w / rho) / alpha) / 2))
    assert search.gap_bound == pytest.approx(radius / w - 0.5)


def test_a_best_arm_among_many_equals_is_dropped_in_at_most_delta_of_runs():
    # Each arm is a best one. Backing the arm that led *after* each batch would drop most of them.
    rng, dropped = np.random.default_rng(0), []
    for _ in range(12):
        search = lb.GapElimination(np.eye(20), delta=0.3)
        for pulls in 2 ** np.arange(12):
            search.add_batch(np.tile(np.arange(20), pulls), rng.normal(size=20 * pulls))
        dropped.append(1 - len(search.survivors) / 20)
    assert 0 < np.mean(dropped) <= 0.3


def test_one_arm_is_kept_when_the_bets_against_all_are_won_at_once():
    search = lb.GapElimination(np.eye(3), noise_sd=1)
    search.add_batch([0, 1, 2], [0.2, 0.1, 0.0])
    verdict = search._history.verdict
    verdict.bets[:] = [[90.0, 80.0, 99.0], [1.0, 1.0, 1.0]]
    search.add_batch([0, 1, 2], [0.0, 0.0, 0.0])
    assert (search.done, search.recommend(), search.gap_bound) == (True, 1, 0)


def test_batches_shrink_as_the_end_nears():
    def growth_after(share):
        search = lb.GapElimination(np.eye(3), noise_sd=1)
        search.add_batch([0, 1, 2], [0.2, 0.1, 0.0])
        gap = share * winning_gap(5000, 1.0, 0.05)
        search.add_batch(np.repeat([0, 1, 2], 5000), np.repeat([gap, 0, 0], 5000))
        return len(search.next_batch()) / 15_003

    assert growth_after(0.0) == pytest.approx(0.25, abs=1e-3)
    assert growth_after(0.95) == pytest.approx(0.02, abs=1e-3)


def test_the_largest_rewards_and_the_least_noise_do_not_overflow():
    search = lb.GapElimination(np.eye(3), noise_sd=1e-150)
    search.add_batch([0], [0.0])
    search.add_batch(np.tile([0, 1, 2], 9), np.tile([0, 1e150, -1e150], 9))
    assert (search.done, search.recommend()) == (True, 1)


@pytest.mark.parametrize(
    ("field", "value"),
    [("betting", 1), ("epsilon", 0.1), ("bets", -np.ones((2, 3))), ("bets", [0.0])],
)
def test_a_file_with_bad_bets_is_refused(field, value, tmp_path):
    lb.GapElimination(np.eye(3)).save(path := tmp_path / "search.npz")
    change_field(path, field, lambda _: value)
    with pytest.raises(ValueError, match=f"npz: .*{field}"):
        lb.load(path)
