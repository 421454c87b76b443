"""With the noise left out, a bound on it takes its place. benches/ has the long runs."""

import math
import pickle

import numpy as np
import pytest
from scipy import optimize

import linbandit_fast as lb
from linbandit_fast._batch import noise

DELTA = 0.1
SEARCHES = {
    "gap-elimination": lb.GapElimination,
    "static-design": lb.StaticDesign,
    "rage": lb.RAGE,
    "lingape": lb.LinGapE,
    "model-free": lb.ModelFreeSearch,
}


def build(name, means, **settings):
    bound = {"theta_bound": float(np.linalg.norm(means))} if name == "lingape" else {}
    return SEARCHES[name](np.eye(len(means)), **bound, **settings)


def play(search, draw, limit=10**6):
    pulls = 0
    while not search.done and pulls < limit:
        rows = search.select_many(1 + pulls // 8 if type(search) is lb.LinGapE else limit)
        search.update_many(rows, draw(rows))
        pulls += len(rows)
    return search


def gaussian(means, sd, seed):
    rng = np.random.default_rng(seed)
    return lambda rows: rng.normal(np.asarray(means)[rows], sd)


def clicks(rates, seed):
    rng = np.random.default_rng(seed)
    return lambda rows: rng.random(len(rows)) < np.asarray(rates)[rows]


@pytest.mark.parametrize(
    ("freedom", "ratio"), [(6, 5.5), (10, 3.3), (30, 1.85), (100, 1.36), (1000, 1.10)]
)
def test_the_bound_is_where_the_mixture_reaches_ten_over_delta(freedom, ratio):
    rewards = np.random.default_rng(0).normal(size=freedom + 1)
    search = lb.GapElimination(np.eye(2))
    search.add_batch([0] * len(rewards), 7 * rewards / rewards.std(ddof=1))
    rates = 2.0 ** np.arange(-10, 7)

    def excess(s):
        logs = freedom / 2 * (np.log1p(rates) - rates / s**2)
        return np.logaddexp.reduce(logs) - math.log(17 * 10 / 0.05)

    assert search.noise_sd == pytest.approx(7 * optimize.brentq(excess, 1, 9), rel=1e-6)
    assert search.noise_sd == pytest.approx(7 * ratio, rel=0.015)


def test_four_degrees_of_freedom_are_needed_and_exact_repeats_add_none():
    search = lb.ModelFreeSearch(np.eye(4))
    assert search.noise_sd == math.inf
    search.add_batch([0] * 4 + [1] * 12, [3.0, 1.0, 4.0, 1.5] + [0.1] * 12)
    assert (search.noise_sd, search.gap_bound) == (math.inf, math.inf)
    search.add_batch([0], [2.0])  # against the average of the four before it
    expected = math.sqrt((5.6875 + 0.375**2) / 4) * noise.margin(4, math.log(200))
    assert search.noise_sd == pytest.approx(expected)


@pytest.mark.parametrize("draw", [gaussian([0, 500], 1, 0), clicks([0.3, 0.4], 0)])
def test_pulls_that_were_owed_give_the_bound_of_a_whole_batch(draw):
    by_pull, whole = (lb.GapElimination(np.eye(2), epsilon=1e-9, delta=1e-9) for _ in range(2))
    while not whole.done and whole.noise_sd > 2:
        rows = by_pull.select_many(99)
        whole.add_batch(rows, rewards := draw(rows))
        for row, reward in zip(rows, rewards, strict=True):
            by_pull.update(row, float(reward))
        assert by_pull.noise_sd == pytest.approx(whole.noise_sd)


def test_the_residuals_of_a_batch_with_no_repeats_bound_the_noise():
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(103, 3))
    search, rewards = lb.GapElimination(arms), rng.normal(arms[:, 0], 5)
    search.add_batch(range(103), rewards)
    plain = math.sqrt(np.linalg.lstsq(arms, rewards)[1][0] / 100)
    assert search.noise_sd == pytest.approx(1.36 * plain, rel=0.01)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("sd", [0.01, 1, 100, "clicks"])
def test_each_search_is_right_at_any_scale_and_on_clicks(name, sd):
    means = np.array([0.1, 0.7, 0.2]) if sd == "clicks" else sd * np.array([2, 3.2, 2])
    for seed in range(2):
        draw = clicks(means, seed) if sd == "clicks" else gaussian(means, sd, seed)
        search = play(build(name, means, delta=DELTA, seed=seed), draw)
        assert (search.done, search.rejected, search.recommend()) == (True, None, 1)
        least = 0.5 if sd == "clicks" else sd
        assert least <= search.noise_sd < 4 * least


def plain_estimate(freedom, log_odds):
    return 1.0 if freedom else math.inf


def names_the_worse_of_two(method, rng):
    search = method(np.eye(2), delta=0.001, epsilon=1, seed=0)
    rows = search.select_many(4)
    search.update_many(rows, rng.normal(1.01 * (rows == 0)))
    return search.done and search.recommend() == 1


def overrates_an_arm(method, rng):
    search = method(np.eye(2), delta=0.001, best_possible=100)
    search.add_batch([1, 1], rng.normal(size=2))
    return search.gap_bound < 100


@pytest.mark.parametrize(
    ("name", "errs", "runs"),
    [
        ("gap-elimination", names_the_worse_of_two, 250),
        ("static-design", names_the_worse_of_two, 250),
        ("model-free", overrates_an_arm, 100),
    ],
)
def test_the_plain_estimate_for_the_bound_breaks_the_guarantee(name, errs, runs, monkeypatch):
    def errors():
        rng = np.random.default_rng(0)
        return sum(errs(SEARCHES[name], rng) for _ in range(runs))

    assert errors() == 0
    monkeypatch.setattr(noise, "margin", plain_estimate)
    assert errors() >= 3  # over ten times delta


@pytest.mark.parametrize(("name", "gap"), [("rage", 0.6), ("lingape", 2), ("phased", 1.2)])
def test_rules_with_room_to_spare_also_rest_on_the_bound(name, gap, monkeypatch):
    """They would seldom err even so. What the plain estimate breaks is their proofs' premise."""
    means = np.array([gap, 0.0])

    def run(seed):
        draw, pulls, least = gaussian(means, 1, seed), 0, math.inf
        is_search = name in SEARCHES
        it = build(name, means, seed=0) if is_search else lb.PhasedElimination(np.eye(2), seed=0)
        while not (it.done if is_search else len(it.survivors) == 1):
            it.update_many(rows := it.select_many(1 if name == "lingape" else 999), draw(rows))
            pulls, least = pulls + len(rows), min(least, it.noise_sd)
        return pulls, least < 1

    pulls, too_low = np.sum([run(seed) for seed in range(20)], axis=0)
    monkeypatch.setattr(noise, "margin", plain_estimate)
    fewer, often = np.sum([run(seed) for seed in range(20)], axis=0)
    assert too_low == 0 and often >= 5 and fewer < pulls


def test_the_bound_holds_at_all_times_in_all_but_a_tenth_of_delta_of_runs():
    squares = np.random.default_rng(0).chisquare(1, size=(4000, 300)).cumsum(axis=1)
    margins = [noise.margin(nu, math.log(10 / 0.5)) for nu in range(1, 301)]
    bounds = np.sqrt(squares / np.arange(1, 301)) * margins
    assert 0.01 < np.mean(bounds.min(axis=1) < 1) <= 0.05


def test_means_near_fifty_with_noise_of_ten_are_not_taken_for_unit_noise():
    means = np.array([50, 48, 47, 46, 45.0])
    for seed in range(8):
        search = play(lb.GapElimination(np.eye(5), epsilon=0.5), gaussian(means, 10, seed))
        assert (search.recommend(), search.rejected) == (0, None)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_never_finishes_while_all_results_are_equal(name):
    search = play(build(name, [1, 1], epsilon=100), lambda rows: np.full(len(rows), 0.1), 100)
    assert (search.done, search.noise_sd) == (False, math.inf)


@pytest.mark.parametrize("name", SEARCHES)
def test_results_with_no_scatter_are_given_half_their_range(name):
    means = np.array([0.0, 4.0, 1.0])
    search = play(build(name, means), means.take)
    assert (search.done, search.recommend(), search.noise_sd) == (True, 1, 2)


def test_rare_clicks_are_given_half_their_range_and_not_their_small_scatter():
    search = lb.GapElimination(np.eye(2))
    search.add_batch([0, 1] * 500, [1, 0] * 3 + [0] * 994)
    assert (search.done, search.noise_sd) == (False, 0.5)


def test_phased_elimination_keeps_the_best_arm_under_large_noise():
    means = np.array([50, 48, 47, 46, 25.0])
    for seed in range(10):
        policy, draw = lb.PhasedElimination(np.eye(5), seed=seed), gaussian(means, 10, seed)
        for _ in range(3):
            policy.update_many(rows := policy.select_many(10**6), draw(rows))
        assert 0 in policy.survivors and 4 not in policy.survivors
        assert 10 <= policy.noise_sd < 12


@pytest.mark.parametrize("noise_kind", ["gaussian:sd=0.7", "bernoulli"])
def test_lingape_makes_the_same_run_in_rust_by_the_pull_and_across_restarts(noise_kind):
    class Restarted:
        def __init__(self, arms, seed):
            self.search = lb.LinGapE(arms, theta_bound=1, epsilon=1, seed=seed)

        done = property(lambda self: self.search.done)

        def select(self):
            return self.search.select()

        def recommend(self):
            return self.search.recommend()

        def update(self, arm, reward):
            self.search.update(arm, reward)
            self.search = pickle.loads(pickle.dumps(self.search))

    def native(arms, seed):
        return lb.LinGapE(arms, theta_bound=1, epsilon=1, seed=seed)

    problem = lb.Problem.linear([[1, 0], [0, 1], [0.5, 0.4]], [0.9, 0.1], noise=noise_kind)
    first, second = (lb.identify(problem, {"it": each}, jobs=1) for each in (native, Restarted))
    assert first.pulls["it"].tolist() == second.pulls["it"].tolist()
