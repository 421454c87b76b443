import copy
import math
import warnings

import numpy as np
import pytest
from harness import traced
from scipy import integrate, stats

import linbandit_fast as lb
from linbandit_fast._identifiers.gap_rule import radius
from linbandit_fast._identifiers.lack_of_fit import beta_cdf, chi_squared_tail

TRIANGLE = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])


def campaign(search, means, sd, rng, size=None):
    while not search.done:
        rows = search.next_batch(size)
        search.add_batch(rows, rng.normal(means[rows], sd))


@pytest.mark.parametrize(
    ("epsilon", "rho"), [(0, 50 / 8), (0.1, 50 / 8), (2, 1 / 4), (4.1, 0.5 / 8)]
)
def test_gap_bound_pools_batches_by_their_precision(epsilon, rho):
    # On the identity a batch's gap has variance sigma^2 (1/n0 + 1/n1), and G-optimal is uniform.
    search = lb.GapElimination(np.eye(2), noise_sd=2.0, delta=0.1, epsilon=epsilon)
    search.add_batch([0, 0, 0, 1], [1.0, 2.0, 3.0, 1.0])
    search.add_batch([1, 0, 1, 0], [0.0, 0.5, 1.0, 1.0])
    search.add_batch([0, 0], [1.0, 1.5])  # Does not span the difference, so it is skipped.
    precisions = np.array([1 / (1 / 3 + 1), 1 / (1 / 2 + 1 / 2)]) / 4
    s, w = precisions @ [1.0, 0.25], precisions.sum()
    assert search.recommend() == 0
    expected = math.sqrt(2 * (w + rho) * math.log((1 + math.sqrt(1 + w / rho) / 0.1) / 2))
    assert search.gap_bound == pytest.approx((expected - s) / w, rel=1e-6)


@pytest.mark.parametrize("w", [0.01, 1.0, 300.0])
@pytest.mark.parametrize("alpha", [0.5, 1e-3])
def test_the_radius_is_where_the_mixture_martingale_reaches_one_over_alpha(w, alpha):
    z = radius(w, 1.0, -math.log(alpha))
    mixture, _ = integrate.quad(
        lambda eta: math.exp(eta * z - eta**2 * w / 2) * stats.halfnorm.pdf(eta), 0, 12, limit=200
    )
    assert 1 <= mixture * alpha < 1.5


def test_the_bound_holds_at_all_times_in_all_but_delta_of_runs():
    # A tie is the worst case: dropping arm 0 is exactly the event that the proof bounds by delta.
    rng, runs, wrong = np.random.default_rng(0), 150, 0
    for _ in range(runs):
        search = lb.GapElimination(np.eye(2), delta=0.3, noise_sd=1)
        for size in [50, 50, 100, 200, 400, 800, 1600]:
            search.add_batch(np.tile([0, 1], size), rng.normal(size=2 * size))
        wrong += 0 not in search.survivors
    assert 0 < wrong <= 0.3 * runs


def test_before_any_data_nothing_is_known():
    search = lb.GapElimination(TRIANGLE)
    assert search.survivors.tolist() == [0, 1, 2]
    assert search.gap_bound == math.inf
    assert math.isnan(search.lack_of_fit)
    assert not search.done


def test_a_batch_that_does_not_span_proves_nothing():
    search = lb.GapElimination(np.eye(3), noise_sd=0.01)
    search.add_batch([0, 1] * 50, [1.0, 0.0] * 50)
    assert search.survivors.tolist() == [0, 2]
    assert search.gap_bound == math.inf
    assert set(search.next_batch()) == {0, 1, 2}


@pytest.mark.parametrize("size", [6, 7, 25])
def test_plates_of_any_size_from_the_rank_find_the_best_arm(size):
    rng = np.random.default_rng(size)
    arms = rng.normal(size=(30, 6))
    means = arms @ rng.normal(size=6)
    search = lb.GapElimination(arms, epsilon=0.3, noise_sd=0.2)
    assert len(search.next_batch(size)) == size
    campaign(search, means, 0.2, rng, size)
    assert means.max() - means[search.recommend()] <= search.gap_bound <= 0.3
    assert means.argmax() in search.survivors
    assert len(search.next_batch()) == 0


def test_the_plan_depends_on_the_batches_alone():
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(40, 5))
    first, replay = lb.GapElimination(arms, seed=1), lb.GapElimination(arms, seed=2)
    for _ in range(5):
        first.next_batch(11)
        rows = first.next_batch()
        assert np.array_equal(np.sort(first.select_many(10**6)), rows)
        rewards = rng.normal(arms[rows, 0])
        first.add_batch(rows, rewards)
        replay.add_batch(rows, rewards)
    assert np.array_equal(first.next_batch(30), replay.next_batch(30))


def test_a_copy_that_recomputes_every_sum_agrees_to_the_last_bit():
    rng = np.random.default_rng(1)
    arms = rng.uniform(size=(30, 4))
    arms[:5, 0] = 1
    kept, copied, leaders = lb.GapElimination(arms, seed=0), lb.GapElimination(arms, seed=0), set()
    for _ in range(40):
        rows = kept.next_batch(12)
        rewards = rng.normal(2 * arms[rows, 0])
        copied = copy.deepcopy(copied)
        for search in kept, copied:
            search.add_batch(rows, rewards)
        assert (kept.gap_bound, kept.lack_of_fit) == pytest.approx(
            (copied.gap_bound, copied.lack_of_fit), rel=0, abs=0, nan_ok=True
        )
        leaders.add(kept.recommend())
    assert len(leaders) > 1 and 1 < len(kept.survivors) < 30


def test_an_interrupted_batch_leaves_no_trace_in_the_sums(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    broken, whole = (lb.GapElimination(np.eye(2), noise_sd=1) for _ in range(2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "logaddexp", interrupt)
        broken.add_batch([0, 1], [9.0, 0.0])
    for search in broken, whole:
        search.add_batch([0, 1], [1.0, 0.0])
    assert broken.gap_bound == whole.gap_bound > 0


def test_a_size_under_the_rank_is_refused():
    with pytest.raises(ValueError, match="size must be at least 2"):
        lb.GapElimination(TRIANGLE).next_batch(1)


@pytest.mark.parametrize(
    ("rows", "rewards", "error", "message"),
    [
        ([0, 1, 0], [1.0, np.nan, 0.0], ValueError, "rewards"),
        ([0, 1], [1.0], ValueError, "rewards"),
        ([0, 3], [1.0, 0.0], IndexError, "rows"),
        ([0, -1], [1.0, 0.0], IndexError, "rows"),
        ([0, 2], [1.0, 0.0], ValueError, "retired"),
        ([], [], ValueError, "rows"),
    ],
)
def test_a_bad_batch_changes_nothing(rows, rewards, error, message):
    arms = lb.ArmSet(TRIANGLE)
    arms.retire([2])
    search = lb.GapElimination(arms)
    with pytest.raises(error, match=message):
        search.add_batch(rows, rewards)
    assert search.gap_bound == math.inf


def test_a_batch_cannot_overtake_one_whose_rewards_are_partly_seen():
    search = lb.GapElimination(TRIANGLE)
    search.update(search.select(), 1.0)
    with pytest.raises(ValueError, match="under way"):
        search.add_batch([0, 1], [0.0, 0.0])


def test_the_leader_and_bound_wait_for_the_whole_batch():
    search = lb.GapElimination(np.eye(2), noise_sd=0.01)
    *most, last = search.select_many(100)
    search.update_many(most, most)
    assert search.gap_bound == math.inf
    search.update(last, float(last))
    assert (search.done, search.recommend()) == (True, 1)


def test_survivors_list_every_copy_of_an_arm():
    search = lb.GapElimination([[0, 1], [1, 0], [1, -0.0]], noise_sd=0.01)
    search.add_batch([0, 2], [0.0, 1.0])
    assert (search.done, search.recommend(), search.survivors.tolist()) == (True, 1, [1, 2])


def test_most_pulls_go_to_the_poor_arm_of_soares_example():
    problem, rng = lb.problems.soare(), np.random.default_rng(0)
    search, counts = lb.GapElimination(problem.arms), np.zeros(3)
    while not search.done:
        rows = search.next_batch()
        counts += np.bincount(rows, minlength=3)
        search.add_batch(rows, rng.normal(problem.means[rows]))
    assert counts[1] / counts.sum() > 0.98


def test_lack_of_fit_is_the_chi_squared_p_value():
    search = lb.GapElimination(TRIANGLE, noise_sd=2.0)
    search.add_batch([0, 1], [1.0, 2.0])
    assert math.isnan(search.lack_of_fit)
    search.add_batch([2, 2], [5.0, 7.0])
    # The one testable contrast is 1 + 2 - 6, with variance 4 (1 + 1 + 1/2).
    assert search.lack_of_fit == pytest.approx(stats.chi2.sf(9 / 10, 1))


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 41, 4000])
def test_the_chi_squared_tail_agrees_with_scipy(freedom):
    for statistic in [0.0, 1e-9, freedom / 2, freedom, freedom + 200, math.inf]:
        expected = stats.chi2.sf(statistic, freedom)
        assert chi_squared_tail(statistic, freedom) == pytest.approx(expected, rel=1e-9, abs=0)


def test_with_the_noise_left_out_lack_of_fit_is_the_f_tests_p_value():
    search = lb.GapElimination(TRIANGLE)
    search.add_batch([0, 1, 2], [1.0, 2.0, 5.0])
    assert math.isnan(search.lack_of_fit)
    search.add_batch([2], [7.0])
    assert search.lack_of_fit == pytest.approx(stats.f.sf(9 / 2.5 / 2, 1, 1))


@pytest.mark.parametrize("fitted", [1, 2, 7, 400, 20_001])
@pytest.mark.parametrize("repeats", [1, 6, 1001, 10**6])
def test_the_beta_function_agrees_with_scipy(fitted, repeats):
    for p_value in [1e-30, 1e-4, 0.3, 0.5, 0.7, 0.999]:
        x = stats.beta.ppf(p_value, repeats / 2, fitted / 2)
        assert beta_cdf(x, repeats / 2, fitted / 2) == pytest.approx(p_value, rel=1e-6, abs=0)


def test_a_real_table_is_found_not_to_be_linear(data):
    frame = lb.tables.read(data / "aryl_amination.csv")
    arms = lb.tables.features(frame.drop(columns="yield")).to_numpy()
    search = lb.GapElimination(arms, epsilon=5.0, noise_sd=3.0, seed=0)
    rows = search.next_batch(96)
    with pytest.warns(lb.MisfitWarning):
        search.add_batch(rows, frame["yield"].to_numpy()[rows])


@pytest.mark.parametrize("method", [lb.GapElimination, lb.RAGE])
def test_memory_does_not_grow_with_the_pairs_of_arms(method):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(5000, 3))
    with traced() as memory, warnings.catch_warnings(action="ignore", category=lb.MisfitWarning):
        search = method(arms, seed=0)
        for _ in range(2):
            rows = search.select_many(10**5)
            search.update_many(rows, rng.normal(size=len(rows)))
    assert memory.peak < 5000**2 / 2
