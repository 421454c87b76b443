"""ModelFreeSearch: its bounds against the formulas in the docs, its settings, and its files."""

import copy
import itertools
import math

import numpy as np
import pytest

import linbandit_fast as lb
from linbandit_fast._identifiers.model_free.guide import factors_of
from linbandit_fast._identifiers.replays import ModelFreeReplay

NO_RESULTS = np.empty(0, dtype=int), np.empty(0)
# Recorded when the search was first released. Campaigns that are under way depend on it.
AUDIT = [125, 517, 531, 677, 887, 928, 979]


def allowance(pulls, risk):
    return math.sqrt(2 * (pulls + 1) * math.log(0.5 + math.sqrt(pulls + 1) / (2 * risk))) / pulls


def alike(count, **settings):
    return lb.ModelFreeSearch(np.ones((count, 1)), **{"seed": 0, "noise_sd": 1, **settings})


def replay(count, arms=NO_RESULTS[0], rewards=NO_RESULTS[1], **settings):
    return ModelFreeReplay([np.arange(count)], arms, rewards, seed=0, noise_sd=1, **settings)


def play(search, means, size=None, sd=1.0):
    rng, counts = np.random.default_rng(0), np.zeros(len(means), dtype=int)
    while not search.done:
        rows = search.next_batch(size)
        assert size in (None, len(rows))
        search.add_batch(rows, rng.normal(np.asarray(means)[rows], sd))
        counts += np.bincount(rows, minlength=len(means))
    return counts


def test_a_lower_bound_counts_pulls_from_the_nominating_batch_on():
    search = alike(9, best_possible=100, noise_sd=2)
    search.add_batch([1, 4, 7], [50, 70, 99])
    assert (search.recommend(), search.gap_bound) == (7, math.inf)
    search.add_batch([7, 4, 2, 2], [93, 71, 10, 12])  # nominates 2, 4 and 7, in that order
    assert search.gap_bound == pytest.approx(100 - 93 + 2 * allowance(1, 0.05 / 24))
    search.add_batch([7, 7, 0], [95, 97, 99])
    assert search.recommend() == 7
    assert search.gap_bound == pytest.approx(100 - 95 + 2 * allowance(3, 0.05 / 24))


@pytest.mark.parametrize(("count", "top", "risk"), [(60, 0.05, 0.025), (4000, 0.05, 0.1)])
def test_the_bound_is_infinite_until_the_whole_audit_is_in(count, top, risk):
    search = alike(count, top=top)
    leader, rival, last, *others = search._bounds.audit
    assert len(search._bounds.audit) == min(count, 81)
    search.add_batch([leader, leader, rival, *others], [10, 10, 8] + [0] * len(others))
    search.add_batch([rival], [9])
    assert search.gap_bound == math.inf
    search.add_batch([last], [0])
    lower, upper = 10 - allowance(2, 0.05 / 4), 8.5 + allowance(2, risk)
    assert search.gap_bound == pytest.approx(upper - lower)


def test_the_audit_of_a_seed_never_changes():
    search = alike(1000, top=0.5, seed=7)
    search.reseed(1)
    other = lb.ModelFreeSearch(np.eye(1000)[:, :3], top=0.5, epsilon=2, noise_sd=3, seed=7)
    assert search._bounds.audit.tolist() == other._bounds.audit.tolist() == AUDIT
    assert alike(1000, top=0.5, seed=8)._bounds.audit.tolist() != AUDIT


def test_every_arm_is_as_likely_to_be_audited():
    audits = [alike(21, top=0.5, seed=seed)._bounds.audit for seed in range(300)]
    assert np.abs(np.bincount(np.concatenate(audits)) - 300 * 6 / 21).max() < 4 * 7.8


def test_a_share_that_is_a_whole_number_of_arms_is_not_rounded_up():
    assert [replay(100, top=top).top_count for top in (0, 0.001, 0.07, 0.071)] == [1, 1, 7, 8]


def test_unordered_results_nominate_and_bound_from_above_but_never_from_below():
    search = replay(2, [0, 0, 0, 1], [9, 9, 9, 5.0])
    assert (search.recommend(), search.lower_bound, search.gap_bound) == (0, -math.inf, math.inf)
    search.add_batch([0], [8])
    assert search.lower_bound == pytest.approx(8 - allowance(1, 0.05 / 4))
    assert search.gap_bound == pytest.approx(5 + allowance(1, 0.025) - search.lower_bound)


@pytest.mark.parametrize("size", [None, 1, 2, 7, 500])
@pytest.mark.parametrize(
    "settings", [{}, {"noise_sd": None}, {"top": 0.9}, {"best_possible": 3, "epsilon": 1}]
)
def test_equal_rows_are_different_arms_in_batches_of_any_size(size, settings):
    means = [0, 0, 3, 1, 0]
    search = alike(5, **settings)
    play(search, means, size)
    assert search.recommend() == 2 or "top" in settings
    assert len(search.next_batch(size)) == 0


def test_the_guide_spares_most_arms_and_retired_ones_are_never_pulled():
    levels = np.array(list(itertools.product(range(8), repeat=3)))
    arms = lb.ArmSet(np.hstack([np.eye(8)[column] for column in levels.T]))
    arms.retire([511])
    means = levels.sum(axis=1) * 5.0
    counts = play(
        lb.ModelFreeSearch(arms, epsilon=4, noise_sd=1, best_possible=100, seed=0), means, 8
    )
    assert counts[511] == 0
    assert counts.sum() <= 64  # three of 511 will do, so chance needs about 128 to meet one


def test_the_estimate_of_the_runs_left_is_near_what_they_come_to():
    means = np.r_[5.0, np.linspace(0, 4, 29)]
    search = replay(30)
    assert 30 < search.runs_left() < 40
    search.add_batch(np.arange(30), means)
    assert 0.5 < search.runs_left() / play(search, means, 4, sd=0).sum() < 2


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_units_of_the_rewards_do_not_matter(scale):
    x = np.linspace(0, 1, 40)

    def counts(unit):
        goal = {"epsilon": 2 * unit, "noise_sd": unit, "best_possible": 20 * unit, "seed": 0}
        return play(lb.ModelFreeSearch(x[:, None], **goal), 20 * unit * x, 6, unit).tolist()

    assert counts(scale) == counts(1)


def test_one_arm_needs_no_pulls():
    assert (alike(1).done, alike(1).recommend(), alike(1).gap_bound) == (True, 0, 0)


def test_it_runs_in_a_study_under_its_name():
    result = lb.identify(lb.problems.soare(3, angle=0.5), "model-free", runs=2)
    assert result.correct["model-free"].all()


def test_one_hot_columns_become_text_factors():
    a, b = np.array(list(itertools.product(range(3), range(4)))).T
    dose = np.arange(12.0)
    first, second, number = factors_of(np.c_[np.ones(12), np.eye(3)[a], np.eye(4)[b, 1:], dose])
    for found, levels in [(first, a), (second, b)]:
        assert found.dtype.kind == "i"
        np.testing.assert_array_equal(found[:, None] == found, levels[:, None] == levels)
    np.testing.assert_array_equal(number, dose)


def test_many_numbers_give_way_to_their_principal_axes():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=200)
    factors = factors_of(np.outer(hidden, rng.normal(size=64)) + 0.1 * rng.normal(size=(200, 64)))
    assert len(factors) == 12
    assert abs(np.corrcoef(factors[0], hidden)[0, 1]) > 0.99


@pytest.mark.parametrize(
    ("batches", "words"),
    [
        ([([3, 3], [40, 60])], "noise_sd: repeats of arm 3 have a standard deviation of 14.14"),
        ([([3], [40]), ([3], [60])], "noise_sd: repeats of arm 3"),
        ([(np.arange(40) // 2, [0, 4] * 20)], "noise_sd: repeats of the arms .* 2.828"),
        ([([5] * 4, [102.5] * 4)], "best_possible: the mean of arm 5 is at least 100.8"),
        ([([5], [120])], "best_possible: the mean of arm 5"),
    ],
)
def test_results_that_refute_a_setting_give_one_warning(batches, words):
    search = alike(30, best_possible=100)
    with pytest.warns(lb.MisfitWarning, match=words) as caught:
        for batch in [*batches, ([29, 29], [0, 50])]:
            search.add_batch(*batch)
    assert [warning.filename for warning in caught] == [__file__]
    assert (search.done, search.gap_bound, search.rejected) == (
        True,
        math.inf,
        str(caught[0].message),
    )


def test_a_lucky_result_above_the_best_possible_refutes_nothing():
    search = alike(30, best_possible=100)
    search.add_batch([5, 6], [103, -1e9])
    search.add_batch([5, 6], [100, -1e9 + 1])
    assert search.rejected is None


def test_a_table_alone_can_refute_and_its_search_does_not_warn():
    table = replay(3, [1, 1], [0, 20.0])
    later = replay(3)
    later.add_batch([1, 1], [0, 20])
    assert table.refutation == later.refutation == ("noise_sd", 1, pytest.approx(200**0.5))


def test_repeats_reported_one_by_one_are_compared_across_a_save(tmp_path):
    search = alike(2)
    rows = search.select_many(12)
    search.update(rows[0], 50.0)
    search.save(tmp_path / "search")
    loaded, rewards = lb.load(tmp_path / "search"), np.zeros(11)
    with pytest.warns(lb.MisfitWarning, match=f"arm {rows[0]} have .* of 20.41"):
        loaded.update_many(rows[1:], rewards)  # one 50 and five zeros


def test_a_saved_search_keeps_its_audit_and_plans_the_same(tmp_path):
    x = np.linspace(0, 1, 300)
    search = lb.ModelFreeSearch(x[:, None], top=0.2, best_possible=9, epsilon=0.1, delta=0.1)
    for rows in [search.next_batch(9), [7, 7, 8, 299, 299]]:
        search.add_batch(rows, x[rows] + np.arange(len(rows)) % 2)
    search.save(tmp_path / "search")
    for twin in [lb.load(tmp_path / "search"), copy.deepcopy(search)]:
        assert (twin.top, twin.best_possible, twin.epsilon, twin.delta) == (0.2, 9, 0.1, 0.1)
        assert (twin.gap_bound, twin.noise_sd) == (search.gap_bound, search.noise_sd)
        np.testing.assert_array_equal(twin._bounds.audit, search._bounds.audit)
        np.testing.assert_array_equal(twin.next_batch(20), search.next_batch(20))


@pytest.mark.parametrize(
    "setting",
    [{"top": 1}, {"top": 5}, {"top": -0.1}, {"best_possible": math.nan}, {"noise_sd": 0}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        alike(3, **setting)
    with pytest.raises(AttributeError, match=next(iter(setting))):
        setattr(alike(3), *next(iter(setting.items())))
